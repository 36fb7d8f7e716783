"""Trains the demo model's three networks in turn, each for a given time, and saves it."""

import argparse
from pathlib import Path

import autoencoder
import denoiser
import rehearsal
import text
import torch
from clips import Clips
from diffusers import UniPCMultistepScheduler, WanPipeline
from safetensors.torch import save_file

NETWORKS = ("text_encoder", "vae", "transformer")
REHEARSAL_REACH = 18  # pixels; fewer paths to choose from make a few steps enough


def new_pipeline() -> WanPipeline:
    return WanPipeline(
        tokenizer=text.new_tokenizer(),
        text_encoder=text.new_encoder(),
        vae=autoencoder.new_vae(),
        transformer=denoiser.new_dit(),
        scheduler=UniPCMultistepScheduler(
            prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=3.0
        ),
    )


def save(pipeline: WanPipeline, folder: Path) -> None:
    """Writes diffusers' layout with f16 weights."""
    pipeline.tokenizer = text.new_tokenizer()  # a used one remembers its last call's padding
    pipeline.save_pretrained(folder)
    for name in NETWORKS:
        # This keeps the token embedding under both its names, for readers that do not tie them.
        weights = {key: w.half() for key, w in getattr(pipeline, name).state_dict().items()}
        (path,) = (folder / name).glob("*.safetensors")
        save_file(weights, path, {"format": "pt"})


def load_weights(pipeline: WanPipeline, folder: Path) -> None:
    earlier = WanPipeline.from_pretrained(folder)
    for name in NETWORKS:
        getattr(pipeline, name).load_state_dict(getattr(earlier, name).state_dict())
    config = earlier.vae.config
    pipeline.vae.register_to_config(
        latents_mean=config.latents_mean, latents_std=config.latents_std
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder to write the model to")
    parser.add_argument("--resume", type=Path, help="a model to start from")
    parser.add_argument("--text-seconds", type=float, default=25, help="0 skips the phase")
    parser.add_argument("--vae-seconds", type=float, default=65, help="0 skips the phase")
    parser.add_argument("--dit-seconds", type=float, default=40, help="0 skips the phase")
    parser.add_argument("--rehearsal-seconds", type=float, default=160, help="0 skips the phase")
    parser.add_argument("--clips", type=int, default=256, help="for the DiT, of each caption")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    pipeline, clips = new_pipeline(), Clips(device)
    if arguments.resume:
        load_weights(pipeline, arguments.resume)
    if arguments.text_seconds:
        text.train(pipeline.text_encoder, arguments.text_seconds)
    pipeline.to(device)
    if arguments.vae_seconds:
        autoencoder.train(pipeline.vae, clips, arguments.vae_seconds)
    if arguments.dit_seconds:
        latents = autoencoder.make_latents(pipeline.vae, clips, arguments.clips)
        denoiser.train(pipeline, latents, arguments.dit_seconds)
    if arguments.rehearsal_seconds:
        central = Clips(device, REHEARSAL_REACH)
        latents = autoencoder.make_latents(pipeline.vae, central, arguments.clips)
        rehearsal.train(pipeline, latents, arguments.rehearsal_seconds)
    save(pipeline, arguments.out)


if __name__ == "__main__":
    main()
