"""Trains a miniature of Flux.2 klein, which draws a caption's shape near the centre.

Its text encoder keeps its random weights, which tell so few words apart.
"""

import argparse
import json
from pathlib import Path

import autoencoder
import denoiser
import torch
from clips import SIDE, Clips
from diffusers import (
    AutoencoderKLFlux2,
    FlowMatchEulerDiscreteScheduler,
    Flux2KleinPipeline,
    Flux2Transformer2DModel,
)
from optimise import optimise
from random_image_vae import STAGES
from random_qwen import make_qwen3, make_tokenizer
from support.motion import CAPTIONS
from torch import Tensor

REACH = 8  # pixels from the centre
TAPS = (1, 2, 3)  # the first three quarters of the text encoder's blocks, as in klein
RECIPE = {"size": f"{SIDE}x{SIDE}", "steps": 8}


def new_pipeline() -> Flux2KleinPipeline:
    encoder = make_qwen3()
    dit = Flux2Transformer2DModel(
        num_layers=2,
        num_single_layers=2,
        num_attention_heads=1,
        joint_attention_dim=len(TAPS) * encoder.config.hidden_size,
        guidance_embeds=False,
    )
    torch.nn.init.zeros_(dit.proj_out.weight)
    scheduler = FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True)
    vae = AutoencoderKLFlux2(**STAGES)
    return Flux2KleinPipeline(scheduler, vae, encoder, make_tokenizer(), dit, is_distilled=True)


def draw(still: Clips, captions: Tensor) -> Tensor:
    return still.draw(captions)[:, :, 0]


def train_vae(vae: AutoencoderKLFlux2, still: Clips, seconds: float) -> None:
    def loss() -> Tensor:
        captions = torch.randint(len(CAPTIONS), (autoencoder.BATCH,), device=still.device)
        target = draw(still, captions)
        posterior = vae.encode(target).latent_dist
        return autoencoder.rebuilding_loss(target, posterior, lambda z: vae.decode(z).sample)

    optimise(vae, loss, seconds, peak=5e-3)


@torch.no_grad()
def make_latents(vae: AutoencoderKLFlux2, still: Clips, rounds: int) -> Tensor:
    """Normalized patches [rounds, captions, C, H, W]. Records their statistics in the VAE."""
    captions = torch.arange(len(CAPTIONS), device=still.device)
    means = [vae.encode(draw(still, captions)).latent_dist.mean for _ in range(rounds)]
    latents = torch.pixel_unshuffle(torch.stack(means), 2)
    vae.bn.running_mean.copy_(latents.mean(dim=(0, 1, 3, 4)))
    latents -= vae.bn.running_mean[:, None, None]
    vae.bn.running_var.fill_(latents.var() / autoencoder.LATENT_DEVIATION**2)
    return latents / (vae.bn.running_var[0] + vae.config.batch_norm_eps).sqrt()


def train_dit(pipeline: Flux2KleinPipeline, latents: Tensor, seconds: float) -> None:
    dit, device = pipeline.transformer, latents.device
    with torch.no_grad():
        prompts, text_ids = pipeline.encode_prompt(list(CAPTIONS), text_encoder_out_layers=TAPS)
    image_ids = pipeline._prepare_latent_ids(latents[0]).to(device)
    tokens = latents.flatten(3).mT

    def loss() -> Tensor:
        captions = torch.randint(len(CAPTIONS), (denoiser.BATCH,), device=device)

        def predict(noisy: Tensor, sigma: Tensor) -> Tensor:
            return dit(noisy, prompts[captions], sigma, image_ids[0], text_ids[0]).sample

        clean = tokens[torch.randint_like(captions, len(tokens)), captions]
        return denoiser.flow_loss(clean, predict)

    optimise(dit, loss, seconds, peak=4e-3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder to write the model to")
    parser.add_argument("--vae-seconds", type=float, default=30)
    parser.add_argument("--dit-seconds", type=float, default=65)
    parser.add_argument("--pictures", type=int, default=64, help="for the DiT, of each caption")
    arguments = parser.parse_args()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    pipeline, still = new_pipeline().to(device), Clips(device, REACH, speed=0)
    train_vae(pipeline.vae, still, arguments.vae_seconds)
    latents = make_latents(pipeline.vae, still, arguments.pictures)
    train_dit(pipeline, latents, arguments.dit_seconds)
    for network in (pipeline.text_encoder, pipeline.vae, pipeline.transformer):
        network.half()
    pipeline.save_pretrained(arguments.out)
    (arguments.out / "recipe.json").write_text(json.dumps(RECIPE))


if __name__ == "__main__":
    main()
