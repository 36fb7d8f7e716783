"""The kernels through RADV's compiler, for AMD GPUs that Mesa's shim pretends to be. Nothing runs.
With -s, this prints the figures for docs/performance.md."""

import re
import struct
import subprocess

import pytest
from fragment_layouts import LAYOUTS
from prism import Prism, Sizes, export
from support.program import PATIENCE_SECONDS, ROOT, TOOLS

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")

MESA = TOOLS / "mesa"
CHIPS = {"RDNA2": "navi21", "RDNA3": "navi31", "RDNA4": "gfx1201"}
TIERS = {"RDNA2": ["plain"], "RDNA3": ["plain", "coop-f16"], "RDNA4": ["plain", "coop-f16", "coop"]}
CASES = [(chip, tier, "portable", 64) for chip in TIERS for tier in TIERS[chip]]
CASES += [
    (chip, tier, "quad", lanes) for chip in TIERS for tier in TIERS[chip][1:] for lanes in (32, 64)
]
SPILLS = ("Spilled SGPRs", "Spilled VGPRs", "Scratch size")


@pytest.fixture(scope="module")
def networks(tmp_path_factory):
    """Prism has every kind of ONNX step."""
    path = tmp_path_factory.mktemp("networks") / "prism.onnx"
    export(Prism(Sizes(4, 1, 64, (32, 32, 64, 64))), path)
    return path, ROOT / "examples/demo-upscaler.onnx"


def write_layout(path, chip, lanes):
    """As compile_driver reads it. AMD's int8 fragments are like its others."""
    words = [lanes]
    for layout in LAYOUTS.get((chip, lanes), [])[:1]:
        for fragment in (layout.left, layout.right, layout.sums):
            words.append(fragment.length)
            words += [n for lane in range(64) for e in range(32) for n in fragment.place(lane, e)]
    path.write_bytes(struct.pack(f"{len(words)}I", *words))
    return path


def compile_kernels(build, chip, arguments):
    """RADV's statistics, by kernel and its constants."""
    assert MESA.exists(), "Mesa is missing: run scripts/setup test"
    (loader,) = MESA.glob("usr/lib/*-linux-gnu/ld-linux*")
    shim = loader.with_name("libamdgpu_noop_drm_shim.so")
    command = [loader, "--library-path", loader.parent, "--preload", shim]
    env = {
        "VK_DRIVER_FILES": MESA / "usr/share/vulkan/icd.d/radeon_icd.json",
        "VK_LOADER_LAYERS_DISABLE": "~all~",
        "AMDGPU_GPU_ID": CHIPS[chip],
        "RADV_DEBUG": "shaderstats,nocache",
    }
    done = subprocess.run(
        [*command, build / "tests/compile_driver", *arguments],
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    assert done.returncode == 0, done.stdout[-2000:]
    reports = re.findall(
        r"SHADER STATS(.*?)^kernel ([^\n]+)", done.stdout, re.DOTALL | re.MULTILINE
    )
    kernels = {
        kernel: {name: int(value) for name, value in re.findall(r"(.+): (\d+)\n", report)}
        for report, kernel in reports
    }
    assert set(kernels) == set(re.findall(r"^kernel (.+)", done.stdout, re.MULTILINE))
    return kernels


def span(variants, statistic):
    values = [stats[statistic] for stats in variants]
    return f"{min(values)} to {max(values)}" if min(values) < max(values) else values[0]


@pytest.mark.parametrize(("chip", "tier", "kernel_set", "lanes"), CASES)
def test_every_kernel_compiles_without_a_spill(
    build, tmp_path, networks, chip, tier, kernel_set, lanes
):
    layout = write_layout(tmp_path / "layout", chip, lanes)
    kernels = compile_kernels(build, chip, [tier, kernel_set, layout, *networks])
    shaders = {}
    for kernel, stats in kernels.items():
        shaders.setdefault(kernel.split()[0], []).append(stats)
    for name, variants in sorted(shaders.items()):
        figures = [span(variants, each) for each in ("VGPRs", "Subgroups per SIMD", "LDS size")]
        print(chip, tier, lanes, name, *figures, sep=" | ")
    assert {"gemm", "attention", "rows", "pixels"} <= {name.split("_")[0] for name in shaders}
    assert {"onnx_grid_sample", "onnx_route"} <= set(shaders)
    assert ("gemm_plain" in shaders) == (tier == "plain")  # else all products use the matrices
    quad = {"gemm_quad", "attention_quad"} <= {name.rpartition("_")[0] for name in shaders}
    assert quad == (kernel_set == "quad")
    assert [kernel for kernel, stats in kernels.items() if any(stats[n] for n in SPILLS)] == []
