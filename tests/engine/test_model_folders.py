"""What a model's folder may look like, and what is said when it is wrong."""

import json
import shutil

import pytest
import torch
from engine_runner import EngineError, Video
from safetensors.torch import load_file, save_file

DIT = "transformer/diffusion_pytorch_model.safetensors"
VAE = "vae/diffusion_pytorch_model.safetensors"
TEXT = "text_encoder/model.safetensors"
TINY = Video(width=16, height=16, frames=1, steps=1, cfg=1)


@pytest.fixture
def folder(wan, tmp_path):
    return shutil.copytree(wan.folder, tmp_path / "model")


def set_tensor(file, name, change):
    """`change` maps the old tensor, or None, to the new one, or None."""

    def damage(folder):
        tensors = {key: tensor.clone() for key, tensor in load_file(folder / file).items()}
        new = change(tensors.pop(name, None))
        save_file(tensors if new is None else tensors | {name: new.contiguous()}, folder / file)

    return damage


def set_key(file, key, value):
    def damage(folder):
        path = folder / file
        old = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps(old | {key: value}))

    return damage


FAULTS = {
    "found no VAE": lambda folder: shutil.rmtree(folder / "vae"),
    "found no text encoder": lambda folder: shutil.rmtree(folder / "text_encoder"),
    "found no tokenizer": lambda folder: shutil.rmtree(folder / "tokenizer"),
    "transformer_2 holds no safetensors": lambda folder: (folder / "transformer_2").mkdir(),
    "has no tensor blocks.1.attn2.to_k.bias": set_tensor(
        DIT, "blocks.1.attn2.to_k.bias", lambda _: None
    ),
    "blocks.2.ffn.net.2.weight has 300 rows": set_tensor(
        DIT, "blocks.2.ffn.net.2.weight", lambda old: old.T
    ),
    "decoder.norm_out.gamma has 9 values": set_tensor(
        VAE, "decoder.norm_out.gamma", lambda old: old[1:]
    ),
    "has vace_patch_embedding.bias, so it is a variant": set_tensor(
        DIT, "vace_patch_embedding.bias", lambda _: torch.zeros(4)
    ),
    "reads 20 channels and gives 16": set_tensor(
        DIT, "patch_embedding.weight", lambda _: torch.zeros(256, 20, 1, 2, 2)
    ),
    "wrong text encoder": set_tensor(TEXT, "shared.weight", lambda old: old[:, :32]),
    "wrong tokenizer": set_tensor(TEXT, "shared.weight", lambda old: old[:5]),
    "not finite after step 1": set_tensor(DIT, "blocks.0.norm2.bias", lambda old: old * torch.nan),
    "latents_std lists 16 numbers": set_key("vae/config.json", "latents_std", [1, 2]),
    "eps must be a positive number": set_key("transformer/config.json", "eps", "small"),
    "a head must be a multiple of 32": set_key("transformer/config.json", "attention_head_dim", 16),
    'recipe.json: "stpes" is none of': set_key("recipe.json", "stpes", 4),
    "recipe.json: steps must be a number": set_key("recipe.json", "steps", "4"),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_named(plain, folder, cause):
    FAULTS[cause](folder)
    with pytest.raises(EngineError, match=f"^exit 1: .*{cause}"):
        plain.denoise(folder, TINY)


def test_a_frame_that_is_not_finite_is_refused(plain, folder):
    set_tensor(VAE, "decoder.conv_in.bias", lambda old: old * torch.inf)(folder)
    with pytest.raises(EngineError, match="frame 1 is not finite"):
        plain.decode(folder, torch.zeros(16, 1, 2, 2))


def test_the_dit_file_finds_its_companions(plain, folder):
    want = plain.denoise(folder, TINY)
    assert torch.equal(plain.denoise(folder / DIT, TINY), want)
    (folder / DIT).rename(folder / "tuned.safetensors")
    shutil.rmtree(folder / "transformer")
    assert torch.equal(plain.denoise(folder / "tuned.safetensors", TINY), want)
    assert torch.equal(plain.denoise(folder, TINY), want)
