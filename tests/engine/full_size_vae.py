"""Both VAEs at their real widths and 832x480x9, on random weights with outlier channels, against
diffusers in f32. Needs a GPU with CUDA and Vulkan, so pytest collects it only when it is named:

    REELFARM_TEST_TIERS=coop,coop-f16,plain pytest -s tests/engine/full_size_vae.py

With REELFARM_TEST_REHEARSAL=1 it runs on the CPU instead, narrower and smaller.
"""

import os

import pytest
import torch
from engine_runner import cosine, psnr
from random_vae import WAN_2_2, VaeDriver, make_vae, random_picture

REHEARSAL = bool(os.environ.get("REELFARM_TEST_REHEARSAL"))
DEVICE, WIDTH, HEIGHT, NARROWING = ("cpu", 48, 32, 4) if REHEARSAL else ("cuda", 832, 480, 1)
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
    figure = psnr(VaeDriver(engine).decode(vae, latent), want)
    print(f"\n{engine.tier}: stride {vae.stride} decode {figure:.1f} dB")
    assert ((want == 0) | (want == 255)).mean() < 0.1
    assert figure >= 45


def test_encode(engine, vae, encoded):
    picture, want = encoded
    figure = cosine(VaeDriver(engine).encode(vae, picture, FRAMES), want)
    print(f"\n{engine.tier}: stride {vae.stride} encode cosine {figure:.7f}")
    assert figure >= 0.999
