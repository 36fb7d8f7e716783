"""Fine-tunes the DiT on the states that its own sampling reaches.

Few steps and strong guidance lead to states that flow matching never shows: two shapes blended, or
a colour overdone. The data is small enough that the ideal answer to any state can be computed.
"""

import denoiser
import torch
from diffusers import WanPipeline
from optimise import optimise
from support.motion import CAPTIONS
from torch import Tensor

RUNS = 2  # of the sampler, for each caption
MIN_SIGMA = 0.3  # errors at lower noise count no more than at this


class IdealDenoiser:
    """The mean of a caption's latents, each weighted by how well it explains a noisy state."""

    def __init__(self, latents: Tensor) -> None:
        self.pool = latents.flatten(2).transpose(0, 1).contiguous()
        self.energy = self.pool.square().sum(dim=2)[:, None] / 2

    def __call__(self, x: Tensor, sigma: Tensor) -> Tensor:
        """Takes states [N, captions, values] and their noise levels [N, captions, 1]."""
        x, sigma = x.transpose(0, 1), sigma.transpose(0, 1)
        with torch.autocast(x.device.type, enabled=False):
            fit = (x @ self.pool.mT - (1 - sigma) * self.energy) * (1 - sigma) / sigma**2
            return (fit.softmax(dim=2) @ self.pool).transpose(0, 1)


class Samplers:
    """Sampling runs [RUNS, captions] with random settings, each restarted when it ends."""

    def __init__(self, values: int, device: torch.device) -> None:
        self.x = torch.randn(RUNS, len(CAPTIONS), values, device=device)
        self.last_guess = torch.zeros_like(self.x)
        self.step = torch.zeros_like(self.x[..., :1])
        self.dice = torch.rand(4, *self.step.shape, device=device)

    def sigma(self, ahead: int = 0) -> Tensor:
        steps, shift = (4 + 16 * self.dice[0] ** 2).round(), 2 + 5 * self.dice[1]
        return denoiser.shifted(0.999 * (1 - (self.step + ahead) / steps), shift)

    @torch.no_grad()
    def advance(self, with_caption: Tensor, without: Tensor) -> None:
        """Takes a step, given the DiT's two guesses at the clean latent."""
        guess = without.lerp(with_caption, 1 + 5.5 * self.dice[2] ** 1.5)
        # Euler follows the guess; UniPC also extrapolates from the one before.
        aim = guess + (self.step > 0) * self.dice[3] * (guess - self.last_guess)
        kept = self.sigma(ahead=1) / self.sigma()
        ended = kept < 1e-3
        self.x.copy_(torch.where(ended, torch.randn_like(aim), aim.lerp(self.x, kept)))
        self.last_guess.copy_(guess)
        self.step.add_(1).masked_fill_(ended, 0)
        self.dice.copy_(torch.where(ended, torch.rand_like(self.dice), self.dice))


def train(pipeline: WanPipeline, latents: Tensor, seconds: float) -> None:
    """Each step takes the samplers' states with and without captions, and freshly noised data."""
    dit, device = pipeline.transformer, latents.device
    prompts = denoiser.prepare(pipeline)
    captioned, empty = prompts[:-1], prompts[-1].expand_as(prompts[:-1])
    rows = torch.cat([captioned] * RUNS + [empty] * RUNS + [captioned])
    ideal, samplers = IdealDenoiser(latents), Samplers(latents[0, 0].numel(), device)

    def loss() -> Tensor:
        clean = latents[torch.randint(len(latents), (1,), device=device)].flatten(2)
        level = denoiser.shifted(torch.rand_like(clean[..., :1]).clamp(min=1e-3), denoiser.SHIFT)
        x = torch.cat([samplers.x, samplers.x, clean.lerp(torch.randn_like(clean), level)])
        sigma = torch.cat([samplers.sigma(), samplers.sigma(), level])
        velocity = dit(x.view(-1, *latents.shape[2:]), (1000 * sigma.flatten()).floor(), rows)
        guess = x - sigma * velocity.sample.reshape(x.shape)
        samplers.advance(guess[:RUNS], guess[RUNS : 2 * RUNS])
        return ((guess - ideal(x, sigma)) / sigma.clamp(min=MIN_SIGMA)).square().mean()

    optimise(dit, loss, seconds, peak=3e-3)
