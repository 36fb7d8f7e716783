"""The C reference of each dtype, to which the kernels answer, against those who define it."""

import subprocess

import gguf
import numpy as np
import pytest
import torch
from gguf_files import BLOCK_TYPES, write_gguf


def widen(build, dtype, stored):
    words = [build / "tests/widen_driver", dtype]
    done = subprocess.run(words, input=stored.tobytes(), capture_output=True, check=True)
    return np.frombuffer(done.stdout, np.float32)


@pytest.mark.parametrize("kind", [*BLOCK_TYPES, "F16", "BF16"])
def test_gguf_types(build, tmp_path, kind):
    weight = torch.randn(24, 512, generator=torch.Generator().manual_seed(3))
    want = write_gguf(tmp_path / "w.gguf", {"blocks.0.weight": weight}, kind)["blocks.0.weight"]
    (tensor,) = gguf.GGUFReader(tmp_path / "w.gguf").tensors
    assert tensor.tensor_type.name == kind
    assert 0.8 < want.std() < 1.2
    np.testing.assert_array_equal(widen(build, kind.lower(), tensor.data), want.flatten())


@pytest.mark.parametrize(
    "name, dtype", [("f8_e4m3", torch.float8_e4m3fn), ("f8_e5m2", torch.float8_e5m2)]
)
def test_every_fp8_value(build, name, dtype):
    stored = torch.arange(256, dtype=torch.uint8)
    np.testing.assert_array_equal(widen(build, name, stored.numpy()), stored.view(dtype).float())
