"""One pass of TI2V-5B from an image at 1088x832x121, read from a Q8_0 GGUF with official names,
against diffusers in f32 on the dequantized weights. They are random, with outlier channels; the
text encoder and the VAE are small. Needs a GPU with CUDA, Vulkan and 50 GB, so pytest collects it
only when it is named:

    REELFARM_TEST_TIERS=coop,coop-f16 pytest -s tests/engine/full_size_5b.py
"""

import shutil
import time
from dataclasses import replace

import gguf
import pytest
import torch
from diffusers import WanTransformer3DModel
from engine_runner import Video, cosine
from pictures import random_picture
from pipelines import first_velocities, run_pipeline
from random_wan import FAMILIES, make_wan, randomize

DEVICE = "cuda"
TEXT = {"d_model": 4096, "d_kv": 64, "num_heads": 8, "d_ff": 512, "num_layers": 1}
DIT = {"num_attention_heads": 24, "ffn_dim": 14336, "num_layers": 30, "text_dim": 4096}
VIDEO = Video(width=1088, height=832, frames=121, sampler="euler", steps=1, cfg=1)
PICTURE = random_picture(1200, 900)
FILE = "Wan2.2-TI2V-5B-Q8_0.gguf"
Q8_0 = gguf.GGMLQuantizationType.Q8_0

OFFICIAL_NAMES = {
    "condition_embedder.": "",
    "_embedder.linear_1": "_embedding.0",
    "_embedder.linear_2": "_embedding.2",
    "time_proj": "time_projection.1",
    "attn1": "self_attn",
    "attn2": "cross_attn",
    "to_out.0": "o",
    ".to_": ".",
    "norm2": "norm3",
    "net.0.proj": "0",
    "net.2": "2",
    ".scale_shift_table": ".modulation",
    "scale_shift_table": "head.modulation",
    "proj_out": "head.head",
}


def official(name):
    for ours, theirs in OFFICIAL_NAMES.items():
        name = name.replace(ours, theirs)
    return name


def add_outliers(dit):
    """A few channels of the residual stream and of each FFN dwarf the rest, as once trained."""
    for block in dit.blocks:
        block.attn1.to_out[0].weight[5::768] *= 30
        block.ffn.net[2].weight[5::768] *= 30
        block.ffn.net[0].proj.weight[7::3584] *= 20


def to_q8_0(weight):
    """The file's bytes: for every 32 values, an f16 scale and 32 multiples of it. Leaves in
    `weight` what they stand for."""
    blocks = weight.view(len(weight), -1, 32)
    scales = (blocks.abs().amax(-1, keepdim=True) / 127).half()
    multiples = (blocks / scales).round().clamp(-127, 127)
    blocks.copy_(multiples * scales)
    stored = torch.cat([scales.view(torch.int8), multiples.to(torch.int8)], -1)
    return stored.view(torch.uint8).flatten(1).cpu().numpy()


def write_gguf(path, dit):
    """In the types of the published file. The DiT's values are exact in f16."""
    writer = gguf.GGUFWriter(path, "wan")
    for name, tensor in dit.named_parameters():
        if name.startswith("blocks.") and tensor.ndim == 2:
            writer.add_tensor(official(name), to_q8_0(tensor.data), raw_dtype=Q8_0)
        else:
            writer.add_tensor(
                official(name), (tensor if tensor.ndim == 5 else tensor.half()).cpu().numpy()
            )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(scope="module")
def wan(tmp_path_factory):
    torch.backends.cudnn.allow_tf32 = False
    small = FAMILIES["ti2v"]
    wan = make_wan(tmp_path_factory.mktemp("5b"), small | {"text": TEXT}, device=DEVICE)
    shutil.rmtree(wan.folder / "transformer")
    with torch.device(DEVICE):
        dit = randomize(WanTransformer3DModel(**small["dit"] | DIT), torch.float16)
    add_outliers(dit)
    write_gguf(wan.folder / FILE, dit)
    return replace(wan, dit=dit.to(DEVICE))


@pytest.fixture(scope="module")
def video():
    return replace(VIDEO, image=PICTURE)


@pytest.fixture(scope="module")
def latent(wan, video):
    return run_pipeline(wan, video)


def test_the_gguf_package_reads_the_same_weights(wan):
    name = "blocks.0.ffn.net.2.weight"
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(wan.folder / FILE).tensors}
    stored = tensors[official(name)]
    assert stored.tensor_type == Q8_0
    read = torch.tensor(gguf.dequantize(stored.data, Q8_0))
    assert torch.equal(read, wan.dit.get_parameter(name).cpu())


def test_pass(engine, wan, video, latent):
    start = time.monotonic()
    got = engine.denoise(wan.folder / FILE, video)
    seconds = time.monotonic() - start
    figure = cosine(*first_velocities(wan, video, got, latent))
    pinned = cosine(got[:, 0], latent[:, 0])
    print(
        f"\n{engine.tier}: 5B pass cosine {figure:.7f}, first frame {pinned:.7f}, "
        f"peak {engine.peak_bytes / 2**30:.2f} GiB, planned {engine.planned_bytes / 2**30:.2f}, "
        f"{seconds:.1f} s with loading"
    )
    assert figure >= 0.999
    assert pinned >= 0.999
    assert engine.peak_bytes <= engine.planned_bytes


def test_fast_pass(engine, wan, video):
    want = engine.denoise(wan.folder / FILE, video)
    got = engine.denoise(wan.folder / FILE, replace(video, fast=True))
    figure = cosine(*first_velocities(wan, video, got, want))
    print(f"\n{engine.tier}: fast 5B pass cosine {figure:.7f} to the reference precision's")
    assert figure >= 0.999
    assert torch.equal(got, want) == (engine.tier == "plain")  # which has no int8 products
    assert engine.peak_bytes <= engine.planned_bytes
