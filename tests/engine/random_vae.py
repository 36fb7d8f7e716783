"""Seeded random VAEs of both kinds, and what diffusers and the engine make of them."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from diffusers import AutoencoderKLWan
from engine_runner import EngineError
from random_wan import randomize, save
from safetensors.torch import load_file, save_file

# What the real 2.2 VAE's config.json says, but for the widths; diffusers' defaults are 2.1's.
WAN_2_2 = {
    "z_dim": 48,
    "is_residual": True,
    "in_channels": 12,
    "out_channels": 12,
    "patch_size": 2,
    "scale_factor_spatial": 16,
    "latents_mean": np.linspace(-0.3, 0.5, 48).tolist(),
    "latents_std": np.linspace(1.7, 0.35, 48).tolist(),
}


@dataclass
class Vae:
    folder: Path
    network: AutoencoderKLWan

    @property
    def kind(self):
        return "2.2" if self.network.config.is_residual else "2.1"

    @property
    def stride(self):
        return self.network.config.scale_factor_spatial

    def statistics(self):
        config = self.network.config
        return (
            torch.tensor(x).view(-1, 1, 1, 1) for x in (config.latents_mean, config.latents_std)
        )

    def noise(self, *shape):
        generator = torch.Generator().manual_seed(1)
        return torch.randn(self.network.config.z_dim, *shape, generator=generator)

    def decode(self, latent):
        """[T,H,W,3], from 0 to 255 and not rounded."""
        mean, std = self.statistics()
        video = self.network.decode((latent * std + mean)[None].to(self.network.device)).sample[0]
        return (127.5 * (video + 1)).permute(1, 2, 3, 0).cpu().numpy()

    def encode(self, picture, frames, rest=0.0):
        """The picture, and then frames that are `rest` all over."""
        video = torch.full((3, frames, *picture.shape[:2]), rest)
        video[:, 0] = torch.from_numpy(picture / 127.5 - 1).permute(2, 0, 1)
        mean, std = self.statistics()
        z = self.network.encode(video[None].to(self.network.device)).latent_dist.mean[0]
        return (z.cpu() - mean) / std


def make_vae(folder, config, dtype=torch.float32, device="cpu", change=None):
    torch.manual_seed(22)
    with torch.device(device):
        network = randomize(AutoencoderKLWan(**config), dtype)
    if change:
        change(network)
    save(network, folder, dtype)
    return Vae(folder, network)


def random_picture(width, height):
    return np.random.default_rng(2).integers(0, 256, (height, width, 3), np.uint8)


@dataclass
class VaeDriver:
    """Runs vae_driver with an Engine's build, scratch folder and tier."""

    engine: object
    peak_bytes: int = 0
    planned_bytes: int = 0

    def run(self, vae, command, *arguments):
        program, out = self.engine.build / "tests/vae_driver", self.engine.scratch / "out"
        words = [program, self.engine.tier, vae.folder, command, out, *arguments]
        done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
        if done.returncode:
            raise EngineError(f"exit {done.returncode}: {done.stderr}")
        self.peak_bytes, self.planned_bytes = map(int, done.stdout.split())
        return out

    def decode(self, vae, latent, bands=1):
        path = self.engine.scratch / "in.safetensors"
        save_file({"latent": latent.contiguous()}, path)
        pixels = np.fromfile(self.run(vae, "decode", path, bands), np.uint8)
        height, width = (vae.stride * side for side in latent.shape[2:])
        return pixels.reshape(-1, height, width, 4)[..., :3]

    def encode(self, vae, picture, frames):
        path = self.engine.scratch / "picture"
        picture.tofile(path)
        height, width, _ = picture.shape
        return load_file(self.run(vae, "encode", path, width, height, frames))["latent"].clone()
