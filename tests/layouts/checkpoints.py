"""Wan's networks as the manifests list them: at full size and hollow, or small and seeded."""

import csv
import json
import math
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import torch

MANIFESTS = Path(__file__).parent / "manifests"

# The DiT, its experts, and the VAE.
FAMILIES = {
    "t2v-1.3b": ("dit-2.1-t2v-1.3b", 1, "vae-2.1"),
    "t2v-14b": ("dit-t2v-14b", 1, "vae-2.1"),
    "i2v-14b": ("dit-2.1-i2v-14b", 1, "vae-2.1"),
    "ti2v-5b": ("dit-2.2-ti2v-5b", 1, "vae-2.2"),
    "t2v-a14b": ("dit-t2v-14b", 2, "vae-2.1"),
    "i2v-a14b": ("dit-2.2-i2v-a14b", 2, "vae-2.1"),
}

# What each size becomes in a small network, by how its manifest's name begins.
SHRUNK = {
    "dit": {1536: 128, 3072: 128, 5120: 128, 9216: 768, 18432: 768, 30720: 768}
    | {8960: 256, 13824: 256, 14336: 256, 4096: 64, 1280: 160},
    "umt5": {256384: 128, 4096: 64, 10240: 256, 64: 2},
    "vae-2.1": {96: 8, 192: 16, 384: 32, 768: 64, 1152: 96},
    "vae-2.2": {160: 8, 320: 16, 640: 32, 1920: 96, 256: 8, 512: 16, 1024: 32, 2048: 64, 3072: 96},
    "clip": {1280: 160, 3840: 480, 5120: 64, 257: 10, 1024: 8, 4096: 8, 250002: 8},
}
SMALL_BLOCKS = 2


@cache
def rows_of(manifest, blocks=None):
    rows = []
    with open(MANIFESTS / f"{manifest}.tsv") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            span = re.search(r"\{0\.\.(\d+)\}", row["name"])
            for block in range(blocks or int(span[1]) + 1) if span else [0]:
                rows.append({k: re.sub(r"\{.*\}", str(block), text) for k, text in row.items()})
    return rows


@dataclass(frozen=True)
class Network:
    manifest: str
    state: dict  # by official name

    def spelled(self, column):
        names = {row["name"]: row[column] for row in rows_of(self.manifest)}
        return {names[name]: tensor for name, tensor in self.state.items()}

    def holding(self, tensors):
        return replace(self, state=dict(zip(self.state, tensors, strict=True)))


def hollow(manifest):
    dtypes = {"F16": torch.float16, "F8_E4M3": torch.float8_e4m3fn, "U8": torch.uint8}
    state = {
        row["name"]: torch.empty(
            json.loads(row["shape"]), dtype=dtypes.get(row.get("dtype")), device="meta"
        )
        for row in rows_of(manifest)
    }
    return Network(manifest, state)


def seeded(manifest, seed=0):
    """Its values are exact in both f16 and bf16."""
    sizes = next(sizes for start, sizes in SHRUNK.items() if manifest.startswith(start))
    random = torch.Generator().manual_seed(seed)
    state = {}
    for row in rows_of(manifest, SMALL_BLOCKS):
        name, shape = row["name"], [sizes.get(n, n) for n in json.loads(row["shape"])]
        values = torch.randn(shape, generator=random)
        if name.endswith("bias"):
            values *= 0.1
        elif "norm" in name or "gamma" in name or len(shape) == 1:
            values = 1 + 0.2 * values
        elif not re.search("(token|pos|cls)_embedding", name):
            values /= math.sqrt(math.prod(shape[1:]))
        state[name] = values.bfloat16().half().float()
    return Network(manifest, state)


@dataclass(frozen=True)
class Checkpoint:
    dits: tuple  # for high noise first
    text: Network
    vae: Network
    clip: Network | None
    tokens: int


@cache
def checkpoint(family, full_size=False):
    dit, experts, vae = FAMILIES[family]
    make = (lambda manifest, seed=0: hollow(manifest)) if full_size else seeded
    return Checkpoint(
        tuple(make(dit, seed) for seed in range(experts)),
        make("umt5-xxl"),
        make(vae),
        make("clip-vit-h") if family == "i2v-14b" else None,
        tokens=256300 if full_size else 120,
    )


CLIP_NAMES = {
    "cls_embedding": "embeddings.class_embedding",
    "pos_embedding": "embeddings.position_embedding.weight",
    "patch_embedding": "embeddings.patch_embedding",
    "pre_norm": "pre_layrnorm",
    "post_norm": "post_layernorm",
    "transformer": "encoder.layers",
    ".norm": ".layer_norm",
    "attn.proj": "self_attn.out_proj",
    "mlp.0": "mlp.fc1",
    "mlp.2": "mlp.fc2",
    "visual.": "vision_model.",
}


def clip_for_transformers(clip):
    state = {"visual_projection.weight": clip.state["visual.head"].T}
    for name, tensor in clip.state.items():
        if not name.startswith("visual.") or name == "visual.head":
            continue
        for old, new in CLIP_NAMES.items():
            name = name.replace(old, new)
        if "to_qkv" in name:
            for letter, part in zip("qkv", tensor.chunk(3), strict=True):
                state[name.replace("attn.to_qkv", f"self_attn.{letter}_proj")] = part
        else:
            state[name] = tensor.squeeze()
    return state
