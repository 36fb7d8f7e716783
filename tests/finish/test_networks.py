"""Whole networks against onnxruntime, and Prism against torch. -s shows the figures."""

import numpy as np
import published
import pytest
import torch
from finishing import DECIBELS, pan, psnr, runtime
from PIL import Image
from prism import Prism, Sizes, export
from support.program import Program
from support.rife import Rife, rife_planes

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


def check(got, want):
    print(f"{psnr(got, want):.1f} dB")
    assert ((want < 0) | (want > 1)).mean() < 0.1
    assert want.std() > 0.03
    assert psnr(got, want) >= DECIBELS


@pytest.fixture(scope="module")
def upscalers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upscalers")
    published.export_upscalers(folder, (published.compact, published.rrdb, published.span))
    return folder


# Each frame is only just wide enough for two tiles that are narrower than it.
@pytest.mark.parametrize(
    ("name", "width", "height"), [("compact", 80, 4), ("rrdb", 400, 1), ("span", 92, 6)]
)
def test_an_upscaler_whole_and_tiled(finisher, upscalers, name, width, height):
    model, clip = upscalers / f"{name}.onnx", pan(1, width, height)
    check(finisher.run(model, clip, "tiles"), runtime(model, clip))
    assert finisher.levels > 1
    clip = pan(1, 11, 9)
    check(finisher.run(model, clip), runtime(model, clip))


def test_a_style_network_is_never_tiled(finisher, tmp_path):
    """Its norms span the frame. Its sides must be multiples of 4, so the edge is repeated."""
    model, clip = published.style(tmp_path / "style.onnx", 3), pan(1, 47, 36)
    want = runtime(model, np.pad(clip, [(0, 0), (0, 0), (0, 0), (0, 1)], "edge"))[..., :47]
    check(finisher.run(model, clip, "least"), want)
    assert finisher.levels == 1
    # A device that prefers bf16 must still use f16, or this falls to 44 dB.
    check(finisher.run(model, clip, tier="bf16"), want)


def test_rife(finisher, tmp_path):
    torch.manual_seed(1)
    model, clip = tmp_path / "rife.onnx", pan(2, 50, 30)
    planes = rife_planes(*torch.from_numpy(clip[:, None]), 0.5)
    network = Rife((48, 32, 24, 16), depth=2).eval().requires_grad_(False)
    for block in network.blocks:  # so that it moves things by a few pixels
        block[-2].weight *= 30
    torch.onnx.export(
        network,
        (planes,),
        model,
        input_names=["planes"],
        dynamic_axes={"planes": {2: "height", 3: "width"}},
        opset_version=17,
        dynamo=False,
    )
    between = runtime(model, planes.numpy())[0, :, :30, :50]
    assert psnr(between[None], clip.mean(0)[None]) < DECIBELS - 15
    check(finisher.run(model, clip), np.array([clip[0], between, clip[1]]))


def restyle(network, clip):
    frames = torch.from_numpy(clip[:, None])
    guides, state = (frames[0, :, :1] * 0, frames[0, :, :2] * 0), network.first_state(frames[0])
    results = []
    for frame in frames:
        restyled, *state = network(frame, *guides, *state)
        results.append(restyled)
    return torch.cat(results).numpy()


@torch.no_grad()
def test_prism(finisher, tmp_path):
    """No side is a whole number of strides or of windows."""
    torch.manual_seed(6)
    network, model = Prism(Sizes(4, 2, 64, (8, 16, 32, 32))), tmp_path / "prism.onnx"
    for weight in network.parameters():
        if weight.ndim > 1:
            weight *= 8 if weight.ndim == 3 else 2
    export(network, model)
    clip, scores = pan(3, 75, 22), []
    routers = [block.experts.router for block in network.transformer[1:-1]]
    for router in routers:
        router.register_forward_hook(lambda _module, _input, output: scores.append(output))
    want = restyle(network, clip)
    best = torch.cat(scores).topk(2)
    assert len(best.indices[:, 0].unique()) > 2
    assert (best.values[:, 0] - best.values[:, 1]).min() > 0.01  # no rounding changes an expert
    check(finisher.run(model, clip), want)

    assert psnr(restyle(network, clip[-1:]), want[-1:]) < DECIBELS - 5
    routers[0].weight.neg_()
    assert psnr(restyle(network, clip), want) < DECIBELS - 5


def test_64_experts_cost_little_more_than_16(build, tmp_path):
    """By the FLOP of the kernels, which count the rows that pad each expert's last tile. The blocks
    are all alike, so one is planned and counted 16 times."""
    picture, model = tmp_path / "frame.png", tmp_path / "prism.onnx"
    Image.new("RGB", (960, 540)).save(picture)

    def flop(experts, blocks):
        export(Prism(Sizes(experts, blocks)), model)
        (stage,) = Program(build).json("plan", "--input", picture, "--finish", model)["stages"]
        return stage["flop"]

    rest = flop(1, 0)
    few, many = (rest + 16 * (flop(experts, 1) - rest) for experts in (16, 64))
    print(f"{few / 1e9:.1f} and {many / 1e9:.1f} GFLOP")
    assert few < many <= 1.2 * few
