"""A training loop that runs for a given time: Muon for matrices, AdamW for the rest."""

import time
from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor, nn

WARM_UP = 0.03  # of the time
MOMENTUM = 0.95
WEIGHT_DECAY = 0.02
STEPS_PER_LOOK = 10  # between looks at the clock, which wait for the device
REPORTS = 10


class Muon:
    """Momentum with orthogonalized updates (Jordan et al., 2024), sized like Adam's."""

    def __init__(self, weights: list[nn.Parameter], rate: Tensor) -> None:
        by_shape = defaultdict(list)
        for weight in weights:
            by_shape[weight.shape].append(weight)
        self.rate = rate
        self.groups = [
            (group, torch.zeros_like(torch.stack(group).flatten(2))) for group in by_shape.values()
        ]

    @torch.no_grad()
    def step(self) -> None:
        for weights, momentum in self.groups:
            gradient = torch.stack([weight.grad for weight in weights]).flatten(2)
            momentum.lerp_(gradient, 1 - MOMENTUM)
            update = orthogonalize(gradient.lerp(momentum, MOMENTUM))
            update *= 0.2 * max(update.shape[1:]) ** 0.5 * self.rate
            for weight, change in zip(weights, update, strict=True):
                weight.mul_(1 - WEIGHT_DECAY * self.rate).sub_(change.reshape(weight.shape))


def orthogonalize(matrices: Tensor) -> Tensor:
    """Moves the singular values of each matrix close to 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x


def mixed_precision(device: torch.device) -> torch.autocast:
    """bf16 on a GPU. A CUDA graph must repeat the casts of weights, so they are not cached."""
    return torch.autocast(device.type, torch.bfloat16, device.type == "cuda", cache_enabled=False)


def as_cuda_graph(step: Callable[[], None]) -> Callable[[], None]:
    """Records a step, since launching the kernels of networks this small outlasts running them."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph.replay


def optimise(model: nn.Module, loss: Callable[[], Tensor], seconds: float, peak: float) -> None:
    """Lowers loss(), at a learning rate that climbs to peak and falls to zero as time runs out."""
    weights = list(model.parameters())
    device = weights[0].device
    rate, loss_sum = torch.zeros((), device=device), torch.zeros((), device=device)
    muon = Muon([w for w in weights if is_matrix(w)], rate)
    others = [w for w in weights if not is_matrix(w)]
    adam = torch.optim.AdamW(
        others, rate, (0.9, 0.99), weight_decay=0, fused=True, capturable=rate.is_cuda
    )

    def step() -> None:
        model.zero_grad()
        with mixed_precision(device):
            value = loss()
        value.backward()
        nn.utils.clip_grad_norm_(weights, 1.0)
        muon.step()
        adam.step()
        loss_sum.add_(value.detach())

    run = as_cuda_graph(step) if rate.is_cuda else step
    start, steps = time.monotonic(), 0
    for report in range(1, REPORTS + 1):
        loss_sum.zero_()
        first = steps
        while (progress := (time.monotonic() - start) / seconds) < report / REPORTS:
            rate.fill_(peak * min(progress / WARM_UP, 1 - progress))
            for _ in range(STEPS_PER_LOOK):
                run()
            steps += STEPS_PER_LOOK
            if not loss_sum.isfinite():
                raise FloatingPointError(f"the loss is not finite at step {steps}")
        if steps > first:
            mean = loss_sum.item() / (steps - first)
            print(f"{type(model).__name__}: step {steps}, loss {mean:.5f}", flush=True)


def is_matrix(weight: Tensor) -> bool:
    return weight.ndim > 1 and min(weight.shape[:2]) >= 8
