"""How frames pass through a network, on networks of a few nodes whose results are known."""

import numpy as np
import pytest
from finishing import DECIBELS, DEMO_UPSCALER, RefusedError, pan, psnr, runtime, write_model

BLEND = """blend (float[1,7,h,w] pair) => (float[1,3,h,w] y) <int64[3] parts = {3, 3, 1}> {
    a, b, t = Split <axis = 1> (pair, parts)
    change = Sub (b, a)
    part = Mul (change, t)
    y = Add (a, part)
}"""
# A stride, so that tiles must begin at even pixels.
HALVE = """halve (float[1,3,%s] x) => (float[1,3,a,b] y) {
    wide = Conv <pads = [1, 1, 1, 1]> (x, w1)
    y = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (wide, w2)
}"""
random = np.random.default_rng(1)
HALVE_WEIGHTS = {
    "w1": random.uniform(0, 2 / 27, (8, 3, 3, 3)),
    "w2": random.uniform(0, 2 / 72, (3, 8, 3, 3)),
}


@pytest.mark.sanitize
def test_tiles_give_what_whole_frames_do(finisher):
    clip = pan(4, 45, 37)
    whole = finisher.run(DEMO_UPSCALER, clip)
    assert psnr(whole, runtime(DEMO_UPSCALER, clip)) >= DECIBELS
    assert finisher.peak_bytes == finisher.preferred_bytes
    assert np.abs(finisher.run(DEMO_UPSCALER, clip, "tiles") - whole).max() < 1e-3
    assert finisher.levels == 3


def test_a_longer_clip_takes_no_more_memory(finisher):
    peaks = set()
    for frames in (2, 30):
        assert len(finisher.run(DEMO_UPSCALER, pan(frames, 12, 10))) == frames
        peaks.add(finisher.peak_bytes)
    assert len(peaks) == 1


def test_a_small_budget_is_kept(finisher):
    clip = pan(1, 256, 192)
    got = finisher.run(DEMO_UPSCALER, clip, "least")
    assert finisher.peak_bytes <= finisher.least_bytes < finisher.preferred_bytes / 2
    assert psnr(got, runtime(DEMO_UPSCALER, clip)) >= DECIBELS


@pytest.mark.parametrize(("sides", "way"), [("h,w", "tiles"), ("16,24", "whole")])
def test_odd_sides_at_half_scale(finisher, tmp_path, sides, way):
    """A network with fixed sides is tiled at those. The edge is repeated up to an even side."""
    clip = pan(1, 71, 35)
    free = write_model(tmp_path / "free.onnx", HALVE % "h,w", HALVE_WEIGHTS)
    want = runtime(free, np.pad(clip, [(0, 0), (0, 0), (0, 1), (0, 1)], "edge"))[..., :17, :35]
    model = write_model(tmp_path / "halve.onnx", HALVE % sides, HALVE_WEIGHTS)
    assert psnr(finisher.run(model, clip, way), want) >= DECIBELS


@pytest.mark.sanitize
def test_pairs_are_blended_and_a_cut_repeats_its_frame(finisher, tmp_path):
    clip = pan(7, 20, 12)
    clip[3:] = 1 - clip[3:]
    clip[4] = 1 - clip[4]
    cuts = (2, 3, 4)
    want = [
        clip[i] + (i not in cuts) * step / 3 * (clip[i + 1] - clip[i])
        for i in range(6)
        for step in range(3)
    ]
    got = finisher.run(write_model(tmp_path / "blend.onnx", BLEND), clip, times=3)
    assert psnr(got, np.array([*want, clip[6]])) > 90
    assert finisher.peak_bytes == finisher.preferred_bytes


@pytest.mark.sanitize
def test_state_passes_from_frame_to_frame_and_depth_is_zero(finisher, tmp_path):
    text = """trail (float[1,3,h,w] x, float[1,1,h,w] depth, float[1,3,a,b] before)
                 => (float[1,3,h,w] y, float[1,3,h,w] after) {
        sum = Sum (x, before, depth)
        y = Mul (sum, half)
        after = Identity (y)
    }"""
    clip, want = pan(5, 9, 7), [0]
    for frame in clip:
        want.append((frame + want[-1]) / 2)
    got = finisher.run(write_model(tmp_path / "trail.onnx", text, {"half": 0.5}), clip)
    assert psnr(got, np.array(want[1:])) > 90


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("(float[1,1,h,w] x) => (float y) { y = Relu (x) }", 'first input, "x", must be 1 x C'),
        ("(float[1,3,h,w] x) => (float y) { y = Concat <axis = 1> (x, x) }", "must be 1 x 3 x"),
        ("(float[1,3,h,w] x) => (float y) { y = Concat <axis = 2> (x, x) }", "not its scale"),
        ("(float[1,3,h,w] x, float[1] k) => (float y) { y = Mul (x, k) }", '"k" .* a constant'),
        ("(float[1,3,h,w] x) => (float y) { y = NonZero (x) }", r'node "y" \(NonZero\)'),
        ("(float[1,3,h,w] x) => (float y) { n = Neg (x) y = Log (n) }", "frame 1 is not finite"),
        (
            "(float[1,3,4,4] x) => (float y) { m = GlobalMaxPool (x) y = Div (x, m) }",
            "takes 4x4, and 8x6 cannot be tiled",
        ),
        (BLEND.removeprefix("blend"), "needs a clip of 2 frames or more"),
    ],
)
def test_refusals(finisher, tmp_path, graph, message):
    with pytest.raises(RefusedError, match=message):
        finisher.run(write_model(tmp_path / "bad.onnx", "bad " + graph), pan(1, 8, 6))


@pytest.mark.parametrize(
    "last",
    ["Clip (z, zero, one)", "Tanh (z)", "Min (one, z)", "MaxPool <kernel_shape = [1, 1]> (z)"],
)
def test_no_last_node_hides_an_overflow_of_f16(finisher, tmp_path, last):
    text = f"""overflow (float[1,3,h,w] x) => (float[1,3,h,w] y) {{
        wide = Conv <pads = [1, 1, 1, 1]> (x, large)
        z = Conv <pads = [1, 1, 1, 1]> (wide, small)
        y = {last}
    }}"""
    weights = {"large": np.full((32, 3, 3, 3), 2e4), "small": np.full((3, 32, 3, 3), 2**-29)}
    path = write_model(tmp_path / "overflow.onnx", text, weights | {"zero": 0, "one": 1})
    with pytest.raises(RefusedError, match="pass the range of 16-bit floats"):
        finisher.run(path, pan(1, 8, 6))


def test_a_network_of_endless_variety_is_refused(finisher, tmp_path):
    names = random.choice(["Tanh", "Abs", "Sigmoid", "Sin"], 4000)
    nodes = " ".join(f"x{i + 1} = {name} (x{i})" for i, name in enumerate(names))
    text = f"varied (float[1,3,h,w] x0) => (float x{len(names)}) {{ {nodes} }}"
    with pytest.raises(RefusedError, match="more than 256 different kernels"):
        finisher.run(write_model(tmp_path / "varied.onnx", text), pan(1, 8, 6))


def test_only_an_interpolator_takes_times(finisher):
    with pytest.raises(RefusedError, match="does not interpolate"):
        finisher.run(DEMO_UPSCALER, pan(2, 8, 6), times=2)
