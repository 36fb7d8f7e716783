"""The 2-D VAE against diffusers in f32, on seeded random weights."""

import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKLFlux2
from engine_runner import TIERS, EngineError, cosine, psnr
from random_image_vae import KINDS, decode_latent, encode_picture, ldm_names, make_image_vae
from safetensors.torch import load_file, save_file

DECODE_DECIBELS, NORM_ERROR = (45, 0.005) if TIERS[0] == "coop" else (50, 0.001)  # bf16, or f16
ENCODE_COSINE = 0.9999


@dataclass
class Driver:
    build: Path
    scratch: Path
    figures: tuple = ()

    def run(self, vae, *arguments):
        words = [self.build / "tests/image_vae_driver", TIERS[0], vae, *arguments]
        done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
        if done.returncode:
            raise EngineError(done.stderr)
        self.figures = tuple(map(int, done.stdout.split()))

    def decode(self, vae, latent, budget=0):
        source, out = self.scratch / "latent", self.scratch / "out"
        save_file({"latent": latent.contiguous()}, source)
        self.run(vae, "decode", out, source, budget)
        stride = 16 if len(latent) == 128 else 8
        return np.fromfile(out, np.uint16).reshape(-1, stride * latent.shape[3], 4)[..., :3] / 257

    def encode(self, vae, picture):
        source, out = self.scratch / "picture", self.scratch / "out"
        picture.tofile(source)
        self.run(vae, "encode", out, source, picture.shape[1], picture.shape[0])
        return load_file(out)["latent"].clone()

    def plan(self, vae, width, height):
        self.run(vae, "plan", width, height)
        return self.figures[:2]

    def saved(self, tensors):
        save_file(tensors, self.scratch / "ae.safetensors")
        return self.scratch / "ae.safetensors"


@pytest.fixture
def driver(build, tmp_path):
    return Driver(build, tmp_path)


@pytest.fixture(scope="module")
def vaes(tmp_path_factory):
    @cache
    def make(kind):
        # Groups of 3 and 5 channels straddle the kernels' vectors.
        odd = {"block_out_channels": (6, 10, 10, 10), "decoder_block_out_channels": (6, 6, 10, 10)}
        changes = odd | {"norm_num_groups": 2, "layers_per_block": 2} if "small" in kind else {}
        vae, folder = make_image_vae(kind, **changes), tmp_path_factory.mktemp(kind)
        vae.save_pretrained(folder)
        return vae, folder

    return make


def noise(kind, width, height):
    channels, stride = (16, 8) if kind == "flux1" else (128, 16)
    shape = (channels, 1, height // stride, width // stride)
    return torch.randn(shape, generator=torch.Generator().manual_seed(1))


def random_picture(width, height):
    return np.random.default_rng(1).integers(0, 256, (height, width, 3), np.uint8)


@pytest.mark.parametrize("kind", KINDS)
def test_both_halves_match_diffusers(driver, vaes, kind):
    """The first two as their publisher's single file, which has LDM's names and no config."""
    vae, path = vaes(kind)
    if "small" not in kind:
        path = driver.saved(ldm_names(vae.state_dict()))
    latent, picture = noise(kind, 48, 32), random_picture(48, 32)
    want = decode_latent(vae, latent)
    assert ((want == 0) | (want == 255)).mean() < 0.1
    assert psnr(driver.decode(path, latent), want) >= DECODE_DECIBELS
    got, want = driver.encode(path, picture), encode_picture(vae, picture)
    assert cosine(got, want) >= ENCODE_COSINE
    assert abs(got.norm() / want.norm() - 1) < NORM_ERROR


def test_the_least_budget_is_kept_and_leaves_no_seams(driver, vaes):
    """The lower half differs from the upper, so a band's own statistics would be far off."""
    (vae, path), latent = vaes("flux2-small"), noise("flux2", 192, 160)
    latent[:, :, 5:] += 3
    preferred, least = driver.plan(path, 192, 160)
    whole = driver.decode(path, latent)
    assert driver.figures == (preferred,)
    assert np.abs(driver.decode(path, latent, least) - whole).max() < 0.5
    assert driver.figures[0] <= least < preferred
    assert psnr(whole, decode_latent(vae, latent)) >= DECODE_DECIBELS


def test_the_full_size_decoder_plans_2048_pixels_in_7_gib(driver):
    with torch.device("meta"):
        shapes = AutoencoderKLFlux2().state_dict()
    path = driver.saved(
        {
            name: torch.zeros(x.shape, dtype=torch.float16)
            for name, x in shapes.items()
            if not name.startswith(("encoder", "quant_conv"))
        }
    )
    assert driver.plan(path, 1024, 1024)[1] < 2 * 2**30
    assert driver.plan(path, 2048, 2048)[1] < 7 * 2**30
    with pytest.raises(EngineError, match="the VAE has no encoder"):
        driver.encode(path, random_picture(16, 16))


@pytest.mark.sanitize
def test_what_does_not_fit_the_network_is_refused(driver, vaes):
    vae, path = vaes("flux2")
    with pytest.raises(EngineError, match="16 channels and 1 frames, and the VAE reads 128"):
        driver.decode(path, noise("flux1", 16, 16))
    with pytest.raises(EngineError, match="24x16, and its sides must be multiples of 16"):
        driver.encode(path, random_picture(24, 16))
    with pytest.raises(EngineError, match="frame 1 is not finite"):
        driver.decode(path, noise("flux2", 16, 16) * torch.nan)
    tensors = vae.state_dict()
    with pytest.raises(EngineError, match="has decoder.extra, which is no part of an image VAE"):
        driver.plan(driver.saved(tensors | {"decoder.extra": torch.zeros(1)}), 16, 16)
    del tensors["bn.running_var"]
    with pytest.raises(EngineError, match="has no tensor bn.running_var"):
        driver.plan(driver.saved(tensors), 16, 16)
