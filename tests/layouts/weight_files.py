"""Writes tensors and tokenizers. Hollow tensors, those on torch's meta device, leave holes."""

import json
import math
import os
import string
import struct
import tempfile
from functools import cache

import gguf
import numpy as np
import torch
from safetensors.torch import save_file
from support import spiece
from support.program import DEMO_MODEL

from engine import gguf_files

DTYPE_NAMES = {
    torch.float32: "F32",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.float8_e4m3fn: "F8_E4M3",
    torch.float8_e5m2: "F8_E5M2",
    torch.uint8: "U8",
}


def is_hollow(state):
    return any(tensor.is_meta for tensor in state.values())


def placed(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_json(path, value):
    placed(path).write_text(json.dumps(value))
    return path


def write_safetensors(path, state):
    if not is_hollow(state):
        save_file(
            {name: tensor.contiguous().clone() for name, tensor in state.items()}, placed(path)
        )
        return path
    header, end = {}, 0
    for name, tensor in state.items():
        span = [end, end := end + tensor.nbytes]
        header[name] = dict(dtype=DTYPE_NAMES[tensor.dtype], shape=tensor.shape, data_offsets=span)
    text = json.dumps(header).encode()
    with open(placed(path), "wb") as file:
        start = file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(start + end)
        for name, tensor in state.items():
            if not tensor.is_meta and tensor.numel():
                file.seek(start + header[name]["data_offsets"][0])
                file.write(tensor.flatten().view(torch.uint8).numpy())
    return path


def write_shards(folder, state, stem="diffusion_pytorch_model", count=3):
    files = [f"{stem}-{i + 1:05}-of-{count:05}.safetensors" for i in range(count)]
    places = {name: files[i * count // len(state)] for i, name in enumerate(state)}
    for file in files:
        write_safetensors(folder / file, {n: t for n, t in state.items() if places[n] == file})
    write_json(folder / f"{stem}.safetensors.index.json", {"weight_map": places})


def write_pth(path, state):
    if not is_hollow(state):
        torch.save(state, placed(path))
        return path
    # torch saves no meta tensor, but will skip the data of one that is mapped from a hole.
    with tempfile.NamedTemporaryFile(dir=placed(path).parent) as hole:
        hole.truncate(max(tensor.nbytes for tensor in state.values()))
        mapped = {
            name: torch.from_file(hole.name, True, t.numel(), dtype=t.dtype).view(t.shape)
            for name, t in state.items()
        }
        with torch.serialization.skip_data():
            torch.save(mapped, path)
    return path


def write_gguf(path, state, kind, architecture="wan", describe=lambda writer: None):
    """Returns the tensors that the file stands for."""
    if not is_hollow(state):
        return gguf_files.write_gguf(placed(path), state, kind, architecture, describe=describe)
    writer = gguf.GGUFWriter(placed(path), architecture)
    describe(writer)
    total = 0
    for name, tensor in state.items():
        chosen = gguf_files.type_of(name, tensor, gguf.GGMLQuantizationType[kind])
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, chosen))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, chosen)
        total += writer.ggml_pad(size, writer.data_alignment)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    os.truncate(path, writer.ggml_pad(path.stat().st_size, writer.data_alignment) + total)
    return state


@cache
def pieces(tokens):
    """Letters, a few words, and then fillers up to that many tokens."""
    scores = dict.fromkeys("▁" + string.ascii_lowercase, -8.0) | {"▁red": -3.0, "▁circle": -3.0}
    return spiece.make_model(scores | {f"▁{i}": -9.0 for i in range(tokens - 4 - len(scores))})


@cache
def tokenizer_json(tokens):
    tokenizer = json.loads((DEMO_MODEL / "tokenizer/tokenizer.json").read_text())
    tokenizer["model"]["vocab"] = [[piece.piece, piece.score] for piece in pieces(tokens).pieces]
    return json.dumps(tokenizer)


def write_tokenizer(path, tokens):
    if path.suffix == ".json":
        placed(path).write_text(tokenizer_json(tokens))
        return path
    return spiece.write_plain(pieces(tokens), placed(path))


def tokenizer_tensor(tokens):
    data = bytearray(pieces(tokens).SerializeToString())
    return {"spiece_model": torch.frombuffer(data, dtype=torch.uint8)}
