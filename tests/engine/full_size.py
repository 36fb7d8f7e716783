"""Wan 2.1 1.3B at 832x480x33, on random weights, against diffusers in f32. Needs a GPU with CUDA
and Vulkan, so pytest collects it only when it is named:

    REELFARM_TEST_TIERS=coop,coop-f16,plain pytest -s tests/engine/full_size.py
"""

import pytest
import torch
from engine_runner import Video, cosine, psnr
from random_wan import make_wan

SIZES = {
    "text": {"d_model": 4096, "d_kv": 64, "num_heads": 8, "d_ff": 512, "num_layers": 1},
    "dit": {"num_attention_heads": 12, "ffn_dim": 8960, "num_layers": 30},
    "vae": {},
}
PROMPT = Video().prompt


@pytest.fixture(scope="module")
def wan(tmp_path_factory):
    return make_wan(tmp_path_factory.mktemp("full"), SIZES, torch.bfloat16, device="cuda")


@pytest.fixture(scope="module")
def noise():
    return torch.randn(16, 9, 60, 104, generator=torch.Generator().manual_seed(1))


@pytest.fixture(scope="module")
def velocity(wan, noise):
    return wan.predict(noise, 937, PROMPT)


@pytest.fixture(scope="module")
def frames(wan, noise):
    return wan.decode(noise)


def test_pass(engine, wan, noise, velocity):
    figure = cosine(engine.predict(wan.folder, noise, 937, PROMPT), velocity)
    print(f"\n{engine.tier}: full-size pass cosine {figure:.7f}")
    assert figure >= 0.999


def test_decode(engine, wan, noise, frames):
    figure = psnr(engine.decode(wan.folder, noise), frames)
    print(f"\n{engine.tier}: full-size decode {figure:.1f} dB")
    assert figure >= 45
