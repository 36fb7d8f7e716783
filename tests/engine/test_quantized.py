"""GGUFs that mix types, against diffusers on their dequantized weights. -s shows the figures."""

import pytest
from engine_runner import Video
from gguf_files import quantized
from pipelines import run_pipeline
from random_wan import make_wan, small

MIB = 2**20
# Each expert takes a step. Their weights, and not the video, fill the device.
VIDEO = Video(width=16, height=16, frames=1, steps=2, cfg=1, sampler="euler")


def q4_k_m(name):
    return "Q6_K" if "to_v" in name or "ffn.net.2" in name else "Q4_K"


def heavier_later(name):
    return "Q2_K" if name.startswith("blocks.0.") else "F16"


def lighter_later(name):
    return "F16" if name.startswith("blocks.0.") else "Q2_K"


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    return make_wan(tmp_path_factory.mktemp("wide"), small({"ffn_dim": 4096}, experts=2))


@pytest.mark.parametrize(
    "experts", [(q4_k_m, heavier_later), (lighter_later, q4_k_m)], ids=["heavier", "lighter"]
)
def test_mixed_types_are_planned_as_they_are_held(plain, wide, tmp_path, experts):
    wan = quantized(wide, tmp_path / "model", *experts)
    got, want = plain.denoise(wan.folder, VIDEO), run_pipeline(wan, VIDEO)
    error = (got - want).norm() / want.norm()
    peak, planned = plain.peak_bytes / MIB, plain.planned_bytes / MIB
    print(f"\nerror {error:.5f}, held {peak:.1f} MiB, planned {planned:.1f}")
    assert error < 0.003
    assert peak <= planned < peak + 6
