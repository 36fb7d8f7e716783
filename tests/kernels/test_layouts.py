"""The probe and the quad kernels on lavapipe, with the fragments of other devices emulated."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from fragment_layouts import LAYOUTS, Fragment, Layout
from support.program import PATIENCE_SECONDS, ROOT, TOOLS

SHADERS = {
    "layout_probe_f16": ("layout_probe",),
    "layout_probe_int8": ("layout_probe", "-DINT8_FRAGMENTS"),
    "gemm_quad_f16": ("gemm_quad",),
    "gemm_quad_int8": ("gemm_quad_int8", "-DINT8_FRAGMENTS"),
    "attention_quad_f16": ("attention_quad",),
    "attention_quad_left_f16": ("attention_quad", "-DX_ON_THE_LEFT"),
}
IN_BF16 = {
    name.replace("f16", "bf16"): (*words, "-DBF16_FRAGMENTS")
    for name, words in SHADERS.items()
    if name.endswith("f16")
}


def definitions(layout):
    yield f"-DWIDTH={layout.lanes}"
    yield f"-DDEPTH={layout.shape[2]}"
    for use, fragment in zip("ABC", (layout.left, layout.right, layout.sums), strict=True):
        yield f"-D{use}_COUNT={fragment.length}"
        yield f"-D{use}_PLACE={fragment.row}, {fragment.col}"


def compile_shaders(folder, halves, octets, product_element="e", shaders=SHADERS):
    """Copies of the sources include the coop.glsl that lies beside them."""
    shutil.copy(Path(__file__).with_name("emulation") / "coop.glsl", folder)
    glslang = [TOOLS / "build/bin/glslang", "--quiet", "-V", "--target-env", "vulkan1.3"]
    glslang += ["-P#extension GL_GOOGLE_include_directive : require", f"-I{ROOT / 'shaders'}"]
    for name, (source, *flags) in shaders.items():
        copy = shutil.copy(ROOT / f"shaders/{source}.comp", folder)
        flags += definitions(octets if name.endswith("int8") else halves)
        flags += [f"-DPRODUCT_ELEMENT={product_element}"]
        subprocess.run([*glslang, *flags, "-o", folder / name, copy], check=True)


def run_driver(build, folder, halves, octets, tier="coop-f16"):
    sizes = (*halves.shape, octets.shape[2], halves.lanes)
    done = subprocess.run(
        [build / "tests/emulation_driver", folder, tier, *map(str, sizes)],
        env={"VK_DRIVER_FILES": TOOLS / "vulkan/share/vulkan/icd.d"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


@pytest.mark.parametrize(("chip", "lanes"), LAYOUTS)
def test_the_quad_kernels_match_their_references(build, tmp_path, chip, lanes):
    compile_shaders(tmp_path, *LAYOUTS[chip, lanes])
    assert "quad set" in run_driver(build, tmp_path, *LAYOUTS[chip, lanes])


def test_they_match_in_bf16_if_f16_fragments_lie_alike(build, tmp_path):
    """Feature maps are f16 on every tier."""
    layouts = LAYOUTS["NVIDIA", 32]
    compile_shaders(tmp_path, *layouts, shaders=SHADERS | IN_BF16)
    assert "quad set" in run_driver(build, tmp_path, *layouts, "coop")
    f16_probe = {"layout_probe_f16": SHADERS["layout_probe_f16"]}
    compile_shaders(tmp_path, *LAYOUTS["RDNA4", 32], shaders=f16_probe)
    assert "portable set" in run_driver(build, tmp_path, *layouts, "coop")


def bits(*sources):
    return " + ".join(f"({each} & 1) * {1 << i}" for i, each in enumerate(sources))


def test_they_also_match_with_a_layout_that_no_device_has(build, tmp_path):
    l0, l1, l2, l3, l4 = (f"lane >> {i}" for i in range(5))
    e0, e1, e2 = (f"e >> {i}" for i in range(3))
    halves = Layout(
        32,
        (16, 16, 16),
        left=Fragment(8, bits(e1, l4, l0, l2), bits(e0, e2, l1, l3)),
        right=Fragment(8, bits(l0, l2, e0, l4), bits(e2, e1, l3, l1)),
        sums=Fragment(8, bits(l1, e2, l3, e0), bits(l0, l2, e1, l4)),
    )
    octets = replace(halves, left=Fragment(8, bits(l3, e2, l0, e0), bits(e1, l4, l2, l1)))
    compile_shaders(tmp_path, halves, octets)
    assert "quad set" in run_driver(build, tmp_path, halves, octets)


HALVES, OCTETS = LAYOUTS["RDNA4", 32]
SKEWED = Fragment(8, "(lane + e) % 16", "lane / 16 * 8 + e")
UNUSABLE = {
    "no bit maps describe it": (replace(HALVES, left=SKEWED), OCTETS),
    "only the int8 one is unusable": (HALVES, replace(OCTETS, right=SKEWED)),
    "the sums lie like neither operand": (
        replace(HALVES, sums=LAYOUTS["NVIDIA", 32][0].sums),
        OCTETS,
    ),
    "products have another layout than loads": (HALVES, OCTETS, "e ^ 1"),
}


@pytest.mark.parametrize("fault", UNUSABLE)
def test_a_device_keeps_the_portable_set_if_its_layout_cannot_be_used(build, tmp_path, fault):
    compile_shaders(tmp_path, *UNUSABLE[fault])
    assert "portable set" in run_driver(build, tmp_path, HALVES, OCTETS)
