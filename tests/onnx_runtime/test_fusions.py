"""Patterns of nodes give onnxruntime's values, in the steps that they are meant to take."""

from collections import Counter
from functools import partial

import numpy as np
import onnxruntime
import pytest
from onnx_runtime import onnx_graphs as graphs
from onnx_runtime.onnx_runner import TIERS, Job, run, write

# With the steps of one run, where those are the point.
PATTERNS = {
    "compact": (graphs.compact, {"resample": 2, "product": 3}),
    "dense blocks": (graphs.dense_blocks, {"resample": 2, "product": 10, "copy": 1}),
    "concatenations": (graphs.concatenations, None),
    "batch norm": (graphs.batch_norm, {"product": 2, "copy": 2}),
    "quantized": (graphs.quantized, {"product": 1, "copy": 2}),
    "half precision": (graphs.half_precision, {"product": 1, "copy": 2}),
    "encoder and decoder": (graphs.encoder_and_decoder, None),
    "halved and doubled": (graphs.halved_and_doubled, {"resample": 2, "product": 3, "copy": 1}),
    "unshuffled": (graphs.unshuffled, None),
    "warp": (graphs.warp, None),
    "instance norm": (graphs.instance_norm, None),
    "window attention": (
        graphs.windowed_attention,
        {"reduce": 2, "copy": 2, "product": 2, "window attention": 1},
    ),
    "long windows": (partial(graphs.windowed_attention, tokens=70), None),
    "attention": (
        partial(graphs.windowed_attention, 64),
        {"reduce": 2, "copy": 6, "product": 2, "attention": 1},
    ),
    "narrow heads": (partial(graphs.windowed_attention, 16), None),
    "experts": (graphs.experts, {"reduce": 2, "route": 1, "lookup": 6, "product": 2}),
    "idle experts": (partial(graphs.experts, 20, 9), None),
}
# Compiling the products is most of this file's time. These have all that a feature map's can do.
ON_EVERY_TIER = ["dense blocks", "halved and doubled", "experts"]


def by_onnxruntime(job):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(job.model.SerializeToString(), options)
    return session.run(None, {f"x{n}": x for n, x in enumerate(job.inputs)})


@pytest.fixture(scope="module")
def patterns(tmp_path_factory):
    """By name, a folder and the right outputs."""
    root, jobs = (
        tmp_path_factory.mktemp("patterns"),
        {n: make() for n, (make, _) in PATTERNS.items()},
    )
    return {name: (write(job, root / name), by_onnxruntime(job)) for name, job in jobs.items()}


def run_all(build, where, patterns):
    results = run(build, where, [folder for folder, _ in patterns.values()])
    assert [result["error"] for result in results if "error" in result] == []
    return dict(zip(patterns, results, strict=True))


@pytest.mark.parametrize("where", ["reference", *TIERS, "swizzled"])
def test_the_values_are_onnxruntimes(build, patterns, where):
    if where == "swizzled":  # the plain kernel's taps cannot follow a swizzle
        patterns = {name: patterns[name] for name in ("attention", "window attention", "experts")}
    elif where not in ("reference", TIERS[0]):
        patterns = {name: patterns[name] for name in ON_EVERY_TIER}
    errors = {
        name: np.max(
            [
                np.abs(got - want).max() / np.abs(want).max()
                for got, want in zip(result["outputs"], patterns[name][1], strict=True)
            ]
        )
        for name, result in run_all(build, where, patterns).items()
    }
    limit = 1e-5 if where == "reference" else 4e-3
    limits = dict.fromkeys(errors, limit) | {"half precision": max(limit, 2e-3)}
    assert {name: error for name, error in errors.items() if not error < limits[name]} == {}


def test_the_steps_are_fused(build, patterns):
    steps = {name: Counter(r["steps"]) for name, r in run_all(build, "dry", patterns).items()}
    wanted = {name: counts for name, (_, counts) in PATTERNS.items() if counts}
    assert {name: dict(steps[name]) for name in wanted} == wanted


def test_more_experts_add_no_steps_and_only_a_tile_each(build, tmp_path):
    tokens, width = 8160, 64
    jobs = [graphs.experts(count, tokens, width, width) for count in (16, 64)]
    few, many = run(build, "dry", [write(job, tmp_path / str(n)) for n, job in enumerate(jobs)])
    assert few["steps"] == many["steps"]
    assert many["kernel_flop"] - few["kernel_flop"] <= 48 * 128 * 2 * (2 * width * width)
    assert many["peak_bytes"] < tokens * width * width * 4 / 8  # of what Gather would have made


@pytest.mark.parametrize(
    ("make", "halo", "alignment"),
    [(graphs.compact, 3, 1), (graphs.unshuffled, 6, 2), (graphs.unshuffled_in_steps, 2, 2)],
)
def test_a_tile_is_exact_inside_its_halo(build, tmp_path, make, halo, alignment):
    job = make(24, 28)
    tile = Job(job.model, [job.inputs[0][..., 2:22, 6:24]])
    whole, part = run(build, "reference", [write(job, tmp_path / "a"), write(tile, tmp_path / "b")])
    assert (whole["halo"], whole["alignment"], whole["untileable"]) == (halo, alignment, "")
    same = whole["outputs"][0][..., 4:44, 12:48] == part["outputs"][0]
    assert same[..., 2 * halo : -2 * halo, 2 * halo : -2 * halo].all()
    assert not same.all()


def test_a_model_that_cannot_be_tiled_names_the_node(build, patterns):
    results = run_all(build, "dry", patterns)
    assert results["instance norm"]["untileable"].startswith('node "instancenormalization2"')
    assert results["warp"]["untileable"].startswith('node "transpose6"')
    assert results["dense blocks"]["untileable"] == ""


@pytest.mark.parametrize(
    "move",
    [
        lambda g, x: g.Slice(x, [-1], [-99], [3], [-1]),
        lambda g, x: g.Slice(x, [1], [99], [3]),
        lambda g, x: g.Reshape(g.conv(g.Reshape(x, [1, 3, 4, 16]), 3, 3), [1, 3, 8, 8]),
    ],
    ids=["flip", "crop", "other lines"],
)
def test_moved_pixels_cannot_be_tiled(build, tmp_path, move):
    g = graphs.Graph()
    [result] = run(build, "dry", [write(g.job(move(g, g.input(1, 3, 8, 8))), tmp_path)])
    assert result["untileable"].startswith("node ")


def test_flop_are_those_of_the_model(build, patterns):
    per_pixel = 2 * 9 * (3 * 32 + 32 * 32 + 32 * 12) + 12
    assert run_all(build, "dry", patterns)["compact"]["flop"] == 13 * 18 * per_pixel


def test_a_wide_window_is_unfolded_in_bands(build, tmp_path):
    g = graphs.Graph()
    job = g.job(g.conv(g.conv(g.input(1, 1, 1080, 1920), 1, 32, 1), 32, 3, 9))
    [result] = run(build, "dry", [write(job, tmp_path)])
    assert result["peak_bytes"] < 2**30  # all at once would be 10 GiB
