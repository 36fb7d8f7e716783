"""Both VAEs at their real widths and 640x352x9, on random weights with outlier channels, against
diffusers in f32. Needs a GPU with CUDA and Vulkan, so pytest collects it only when it is named:

    REELFARM_TEST_TIERS=coop,coop-f16 pytest -s tests/engine/full_size_vae.py

With REELFARM_TEST_REHEARSAL=1 it runs on the CPU instead, narrower and smaller.
"""

import os

import numpy as np
import pytest
import torch
from engine_runner import cosine, psnr
from random_vae import WAN_2_2, VaeDriver, make_vae, random_picture

REHEARSAL = bool(os.environ.get("REELFARM_TEST_REHEARSAL"))
DEVICE, WIDTH, HEIGHT, NARROWING = ("cpu", 48, 32, 4) if REHEARSAL else ("cuda", 640, 352, 1)
FRAMES = 9
CONFIGS = {
    "2.1": {"base_dim": 96 // NARROWING},
    "2.2": WAN_2_2 | {"base_dim": 160 // NARROWING, "decoder_base_dim": 256 // NARROWING},
}


def add_outliers(network):
    """Makes two channels 100 times larger where each network begins. Residual blocks carry them on,
    so they reach norms, shortcuts and resampling convolutions."""
    for layer in (network.encoder.conv_in, network.decoder.conv_in):
        for tensor in (layer.weight, layer.bias):
            tensor[[3, 17]] *= 100


@pytest.fixture(scope="module", params=CONFIGS)
def vae(request, tmp_path_factory):
    torch.backends.cudnn.allow_tf32 = False
    folder = tmp_path_factory.mktemp("full")
    return make_vae(folder, CONFIGS[request.param], torch.bfloat16, DEVICE, add_outliers)


@pytest.fixture(scope="module")
def decoded(vae):
    latent = vae.noise(FRAMES // 4 + 1, HEIGHT // vae.stride, WIDTH // vae.stride)
    return latent, vae.decode(latent)


@pytest.fixture(scope="module")
def encoded(vae):
    picture = random_picture(WIDTH, HEIGHT)
    return picture, vae.encode(picture, FRAMES)


def test_decode(engine, vae, decoded):
    latent, want = decoded
    driver = VaeDriver(engine)
    figure, clamped = psnr(driver.decode(vae, latent), want), np.isin(want, (0, 255)).mean()
    print(f"\n{engine.tier}: {vae.kind} decode {figure:.1f} dB, {clamped:.1%} clamped")
    assert figure >= 45
    assert clamped < 0.1
    assert driver.peak_bytes == driver.planned_bytes


def test_bands(engine, vae, decoded):
    driver, latent = VaeDriver(engine), decoded[0]
    whole, banded = (driver.decode(vae, latent, bands).astype(float) for bands in (1, 8))
    differences = np.abs(banded - whole)
    print(f"\n{engine.tier}: {vae.kind} in 8 bands, {np.count_nonzero(differences)} values differ")
    assert np.mean(differences**2) <= 255**2 / 1e6  # 60 dB
    assert driver.peak_bytes == driver.planned_bytes


def test_encode(engine, vae, encoded):
    picture, want = encoded
    driver = VaeDriver(engine)
    figure = cosine(driver.encode(vae, picture, FRAMES), want)
    print(f"\n{engine.tier}: {vae.kind} encode cosine {figure:.7f}")
    assert figure >= 0.999
    assert driver.peak_bytes == driver.planned_bytes
