"""reelfarm-bench's workloads in diffusers, on the same weights and inputs."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel

# As in workloads.c.
DITS = {
    "1.3b": {"num_attention_heads": 12, "ffn_dim": 8960, "num_layers": 30},
    "5b": {"num_attention_heads": 24, "ffn_dim": 14336, "num_layers": 30}
    | {"in_channels": 48, "out_channels": 48},
    "14b": {"num_attention_heads": 40, "ffn_dim": 13824, "num_layers": 40},
    "tiny": {"num_attention_heads": 1, "ffn_dim": 384, "num_layers": 4, "text_dim": 64},
}
VAES: dict[str, dict[str, Any]] = {
    "1.3b": {},
    "5b": {"base_dim": 160, "decoder_base_dim": 256, "z_dim": 48, "is_residual": True}
    | {"in_channels": 12, "out_channels": 12, "patch_size": 2, "scale_factor_spatial": 16},
    "14b": {},
    "tiny": {"base_dim": 8, "dim_mult": [1, 2, 4, 8], "num_res_blocks": 1},
}
LATENT_SEED, TEXT_SEED, TEXT_ROWS, TIMESTEP = 1, 2, 512, 500.0

# As in random_weights.c.
PERIOD, STARTS = 1_000_003, 4093


@dataclass(frozen=True)
class Video:
    model: str
    width: int
    height: int
    frames: int


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int  # 0 on a CPU


@dataclass(frozen=True)
class Outcome:
    output: torch.Tensor
    timings: dict[str, Timing]


def noise(seed: int, *shape: int) -> torch.Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@cache
def weight_noise(count: int) -> torch.Tensor:
    return noise(count, min(count + STARTS, PERIOD))


def random_weight(name: str, shape: torch.Size, device: torch.device) -> torch.Tensor:
    """In f32, with the values of a bf16 tensor."""
    count, start = math.prod(shape), 0
    for byte in name.encode():
        start = (start * 131 + byte) % STARTS
    is_layer = name.endswith(".weight") and len(shape) > 1
    is_gain = "norm" in name and "bias" not in name
    deviation = math.sqrt(shape[0] / count) if is_layer else 0.1
    period = float(is_gain) + deviation * weight_noise(count).to(device)
    truncated = (period.view(torch.int32) & ~0xFFFF).view(torch.float32)
    repeated = truncated.repeat(math.ceil((start + count) / len(period)))
    return repeated[start : start + count].view(shape)


def fill(network: torch.nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    """Gives weights to a network that has none, in the types that from_pretrained would."""
    in_f32 = network._keep_in_fp32_modules or ()
    weights = {
        name: random_weight(name, like.shape, device).to(
            torch.float32 if any(part in name.split(".") for part in in_f32) else dtype, copy=True
        )
        for name, like in network.named_parameters()
    }
    network.load_state_dict(weights, assign=True)
    network.eval().requires_grad_(False)


def make_dit(model: str, device: torch.device) -> WanTransformer3DModel:
    with torch.device("meta"):
        dit = WanTransformer3DModel(**DITS[model])
    fill(dit, device, torch.bfloat16)
    config = dit.config
    rope = type(dit.rope)(config.attention_head_dim, config.patch_size, config.rope_max_seq_len)
    dit.rope = rope.to(device)  # its tables are no weights, and were lost on the meta device
    return dit


def make_vae(model: str, device: torch.device, dtype: torch.dtype) -> AutoencoderKLWan:
    with torch.device("meta"):
        vae = AutoencoderKLWan(**VAES[model])
    del vae.encoder
    fill(vae, device, dtype)
    return vae


def latent_of(video: Video) -> torch.Tensor:
    config = VAES[video.model]
    channels, stride = config.get("z_dim", 16), config.get("scale_factor_spatial", 8)
    shape = (video.frames // 4 + 1, video.height // stride, video.width // stride)
    return noise(LATENT_SEED, 1, channels, *shape)


def time_runs(
    work: Callable[[], torch.Tensor], device: torch.device, runs: int
) -> tuple[torch.Tensor, Timing]:
    """The last result, on the host, and the median time. The caller warms up."""
    on_gpu = device.type == "cuda"
    if on_gpu:
        torch.cuda.synchronize(device)
        torch.cuda.reset_peak_memory_stats(device)
    seconds = []
    for _ in range(runs):
        result = None  # or the peak would count two
        start = time.perf_counter()
        result = work()
        if on_gpu:
            torch.cuda.synchronize(device)
        seconds.append(time.perf_counter() - start)
    assert result is not None
    peak = torch.cuda.max_memory_allocated(device) if on_gpu else 0
    return result[0].cpu().float(), Timing(statistics.median_high(seconds), peak)


def run_pass(video: Video, device: torch.device, runs: int, compiled: bool) -> Outcome:
    """The output is the eager velocity."""
    dit = make_dit(video.model, device)
    latent = latent_of(video).to(device, torch.bfloat16)
    text = noise(TEXT_SEED, 1, TEXT_ROWS, dit.config.text_dim).to(device, torch.bfloat16)
    timestep = torch.tensor([TIMESTEP], device=device)

    def predict() -> torch.Tensor:
        return dit(latent, timestep, text).sample

    timings = {}
    predict()
    velocity, timings["bf16"] = time_runs(predict, device, runs)
    if compiled:
        torch.compiler.reset()  # or a second size would be compiled as a dynamic one
        dit.compile_repeated_blocks(fullgraph=True)
        predict()
        _, timings["compiled"] = time_runs(predict, device, runs)
    return Outcome(velocity, timings)


def decode_in(
    dtype: torch.dtype, video: Video, device: torch.device, runs: int
) -> tuple[torch.Tensor, Timing]:
    vae = make_vae(video.model, device, dtype)
    latent = latent_of(video).to(device, dtype)
    vae.decode(latent[:, :, :3])  # later frames bring no new shapes
    return time_runs(lambda: vae.decode(latent).sample, device, runs)


def run_decode(video: Video, device: torch.device, runs: int) -> Outcome:
    """The output is the f32 frames: [T,H,W,3], from 0 to 255 and not rounded."""
    timings = {}
    _, timings["bf16"] = decode_in(torch.bfloat16, video, device, runs)
    frames, timings["f32"] = decode_in(torch.float32, video, device, runs)
    return Outcome((127.5 * (frames + 1)).permute(1, 2, 3, 0), timings)
