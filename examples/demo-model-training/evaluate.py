"""Renders every caption with diffusers, scores the videos and draws a contact sheet."""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from clips import FRAMES, SIDE, coverage
from diffusers import UniPCMultistepScheduler, WanPipeline
from PIL import Image
from support.motion import CAPTIONS, LIT, judge


class Sampling(NamedTuple):
    steps: int
    cfg: float
    shift: float

    @classmethod
    def parse(cls, text: str) -> "Sampling":
        steps, cfg, shift = text.split(",")
        return cls(int(steps), float(cfg), float(shift))


class WanUniPC(UniPCMultistepScheduler):
    """UniPC on the noise levels of Wan's own code, which differ a little from diffusers'."""

    def set_timesteps(self, steps: int, device: torch.device) -> None:
        super().set_timesteps(device=device, sigmas=0.999 * (1 - np.arange(steps) / steps))


def render(pipeline: WanPipeline, sampling: Sampling, seed: int) -> np.ndarray:
    """One video for each caption, each from its own noise, as uint8 [captions, T, H, W, 3]."""
    pipeline.scheduler = WanUniPC.from_config(pipeline.scheduler.config, flow_shift=sampling.shift)
    videos = pipeline(
        list(CAPTIONS),
        negative_prompt="",
        height=SIDE,
        width=SIDE,
        num_frames=FRAMES,
        num_inference_steps=sampling.steps,
        guidance_scale=sampling.cfg,
        generator=torch.Generator().manual_seed(seed),
        max_sequence_length=512,
        output_type="pt",
    ).frames
    return (255 * videos).round().byte().movedim(2, -1).cpu().numpy()


def overlap(video: np.ndarray, is_square: bool) -> float:
    """Intersection over union of the lit pixels and a true shape at each frame's centroid."""
    lit = torch.from_numpy(video > LIT).any(dim=-1)
    profiles = torch.stack([lit.sum(dim=1), lit.sum(dim=2)], dim=1)
    centres = (profiles * torch.arange(SIDE)).sum(dim=2) / profiles.sum(dim=2).clamp(min=1)
    ideal = coverage(centres[None], torch.tensor([is_square]))[0] > 0.5
    return float((lit & ideal).sum() / (lit | ideal).sum())


def score(videos: np.ndarray) -> str:
    motions, shapes, overlaps = 0, 0, []
    for video, (caption, verdict) in zip(videos, CAPTIONS.items(), strict=True):
        is_square = "square" in caption
        overlaps.append(overlap(video, is_square))
        motions += judge(video) == verdict
        shapes += overlaps[-1] > overlap(video, not is_square)
    return (
        f"colour and direction {motions}/{len(videos)}, shape {shapes}/{len(videos)}, "
        f"overlap {np.mean(overlaps):.3f} (worst {min(overlaps):.3f})"
    )


def contact_sheet(videos: np.ndarray) -> Image.Image:
    """The first, middle and last frames of each video, with the four directions in a row."""
    tiles = np.pad(videos[:, :: FRAMES // 2], [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)])
    rows = tiles.reshape(-1, 4 * 3, *tiles.shape[2:])
    return Image.fromarray(np.vstack([np.hstack(row) for row in rows]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("sheets", type=Path, help="the folder to write contact sheets to")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument(
        "--sampling",
        type=Sampling.parse,
        nargs="+",
        metavar="STEPS,CFG,SHIFT",
        help="by default, what the model's recipe.json says",
    )
    arguments = parser.parse_args()
    if not arguments.sampling:
        recipe = json.loads((arguments.model / "recipe.json").read_text())
        arguments.sampling = [Sampling(*(recipe[field] for field in Sampling._fields))]

    pipeline = WanPipeline.from_pretrained(arguments.model)
    pipeline.to("cuda" if torch.cuda.is_available() else "cpu")
    pipeline.set_progress_bar_config(disable=True)
    arguments.sheets.mkdir(parents=True, exist_ok=True)
    for sampling in arguments.sampling:
        for seed in range(arguments.seeds):
            videos = render(pipeline, sampling, seed)
            print(f"{sampling}, seed {seed}: {score(videos)}", flush=True)
            if seed == 0:
                contact_sheet(videos).save(arguments.sheets / "{}-{}-{}.png".format(*sampling))


if __name__ == "__main__":
    main()
