"""The real tensor lists, as sparse files of the real sizes.

Inspection asks for every tensor that a run will, and refuses any other that it does not know to be
harmless. So a model that it accepts has had each tensor used or knowingly ignored.
"""

import pytest
import weight_files as files
from checkpoints import checkpoint, hollow
from downloads import LAYOUTS, comfy_org

# Width, FFN, heads, blocks, latent channels and first-frame channels; then what follows from them.
SIZES = {
    "t2v-1.3b": ((1536, 8960, 12, 30, 16, 0), 1, "refused", 16),
    "t2v-14b": ((5120, 13824, 40, 40, 16, 0), 1, "refused", 16),
    "i2v-14b": ((5120, 13824, 40, 40, 16, 20), 1, "required", 16),
    "ti2v-5b": ((3072, 14336, 24, 30, 48, 0), 1, "optional", 32),
    "t2v-a14b": ((5120, 13824, 40, 40, 16, 0), 2, "refused", 16),
    "i2v-a14b": ((5120, 13824, 40, 40, 16, 20), 2, "required", 16),
}
RECIPE_FIELDS = ("size", "frames", "fps", "steps", "shift", "cfg", "cfg2")
RECIPES = {
    "t2v-1.3b": ("832x480", 81, 16, 50, 8, 6, None),
    "t2v-14b": ("1280x720", 81, 16, 50, 5, 5, None),
    "i2v-14b": ("832x480", 81, 16, 40, 3, 5, None),
    "ti2v-5b": ("1280x704", 121, 24, 50, 5, 5, None),
    "t2v-a14b": ("1280x720", 81, 16, 40, 12, 4, 3),
    "i2v-a14b": ("1280x720", 81, 16, 40, 5, 3.5, 3.5),
}


def check(info, family):
    def sizes(network, names):
        return tuple(info["dimensions"][f"{network}_{name}"] for name in names.split())

    dit = sizes("dit", "width ffn heads blocks channels condition_channels")
    assert (dit, info["experts"], info["first_frame"], info["side_multiple"]) == SIZES[family]
    assert sizes("text", "vocabulary width heads head ffn blocks") == (
        256384,
        4096,
        64,
        64,
        10240,
        24,
    )
    assert sizes("vae", "width_0 width_3 encoder_width_0 encoder_width_3") == (
        (1024, 256, 160, 640) if family == "ti2v-5b" else (384, 96, 96, 384)
    )
    assert sizes("clip", "width heads ffn blocks patch side") == (
        (1280, 16, 5120, 31, 14, 224) if family == "i2v-14b" else (0,) * 6
    )
    recipe = info["recipe"]
    assert tuple(map(recipe.get, RECIPE_FIELDS)) == RECIPES[family]
    assert (recipe["sampler"], info["note"]) == ("unipc", "")
    assert recipe["negative_prompt"].startswith("镜头晃动" if family == "i2v-14b" else "色调艳丽")


@pytest.mark.parametrize(
    "family, layout",
    [(family, "official") for family in SIZES]
    + [("i2v-14b", "diffusers"), ("ti2v-5b", "diffusers"), ("ti2v-5b", "gguf-q4-folded")],
)
def test_a_download_is_recognised(inspector, tmp_path, family, layout):
    model, _ = LAYOUTS[layout](tmp_path / "wan", checkpoint(family, full_size=True))
    check(inspector.accept(model), family)


def test_comfy_orgs_own_headers_are_recognised(inspector, tmp_path):
    wan = checkpoint("t2v-a14b", full_size=True)
    model, _ = comfy_org(tmp_path, wan)
    for path in model.parent.iterdir():
        files.write_safetensors(path, hollow("comfy-2.2-t2v-14b-fp8-scaled").state)
    files.write_safetensors(
        tmp_path / "models/text_encoders/umt5_xxl.safetensors",
        hollow("comfy-umt5-fp8-scaled").state | files.tokenizer_tensor(wan.tokens),
    )
    info = inspector.accept(model)
    check(info, "t2v-a14b")
    assert info["dimensions"]["dit_dtype"] == info["dimensions"]["text_dtype"] == "f8_e4m3"
    assert round(model.stat().st_size / 1e9, 2) == 14.29  # as the download is
