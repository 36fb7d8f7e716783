"""Teaches the demo model's DiT to continue a first frame, as Wan's I2V models were made."""

import argparse
from pathlib import Path

import autoencoder
import denoiser
import torch
from clips import SPEED, Clips
from diffusers import AutoencoderKLWan, WanPipeline, WanTransformer3DModel
from optimise import mixed_precision
from support.motion import CAPTIONS
from torch import Tensor

MASK_CHANNELS = 4


@torch.no_grad()
def make_examples(vae: AutoencoderKLWan, clips: Clips, rounds: int) -> Tensor:
    """[rounds, captions, C, T, H, W]. As in Wan's I2V models, a clip's latent is followed by a mask
    of the first frame, and by the latent of that frame with grey ones after it."""
    captions = torch.arange(len(CAPTIONS), device=clips.device)
    mean, deviation = (
        torch.tensor(values, device=clips.device).view(-1, 1, 1, 1)
        for values in (vae.config.latents_mean, vae.config.latents_std)
    )

    def latent_of(video: Tensor) -> Tensor:
        with mixed_precision(clips.device):
            return (autoencoder.encode(vae, video).mean - mean) / deviation

    def example() -> Tensor:
        video = clips.draw(captions)
        latent, first_frame = latent_of(video), torch.zeros_like(video)
        first_frame[:, :, 0] = video[:, :, 0]
        mask = torch.zeros_like(latent[:, :MASK_CHANNELS])
        mask[:, :, 0] = 1
        return torch.cat([latent, mask, latent_of(first_frame)], dim=1)

    return torch.stack([example() for _ in range(rounds)])


def with_conditions(dit: WanTransformer3DModel) -> WanTransformer3DModel:
    """A copy that also reads the mask and the first frame, and at first ignores them."""
    added = MASK_CHANNELS + dit.config.in_channels
    state = dit.state_dict()
    weight = state["patch_embedding.weight"]
    zeros = weight.new_zeros(len(weight), added, *weight.shape[2:])
    state["patch_embedding.weight"] = torch.cat([weight, zeros], dim=1)
    wider = denoiser.new_dit(dit.config.in_channels + added)
    wider.load_state_dict(state)
    return wider


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", type=Path, help="the demo model's folder")
    parser.add_argument("out", type=Path, help="the folder to write the DiT to")
    parser.add_argument("--seconds", type=float, default=35)
    parser.add_argument("--clips", type=int, default=128, help="of each caption")
    arguments = parser.parse_args()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    pipeline = WanPipeline.from_pretrained(arguments.demo)
    pipeline.transformer = with_conditions(pipeline.transformer)
    pipeline.to(device)
    # At this speed a shape that starts at the centre stays in the frame, whichever way it goes.
    examples = make_examples(pipeline.vae, Clips(device, speed=SPEED / 2), arguments.clips)
    denoiser.train(pipeline, examples, arguments.seconds)
    pipeline.transformer.half().save_pretrained(arguments.out)


if __name__ == "__main__":
    main()
