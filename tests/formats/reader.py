"""What the engine sees in a file, by way of tests/drivers/weights_driver.c."""

import json
import subprocess

import torch

SHOWN_BYTES = 1024

# Each type by the name that safetensors gives it, and the engine's if it can compute with it.
TYPES = {
    torch.float32: ("F32", "f32"),
    torch.float16: ("F16", "f16"),
    torch.bfloat16: ("BF16", "bf16"),
    torch.float8_e4m3fn: ("F8_E4M3", "f8_e4m3"),
    torch.float8_e5m2: ("F8_E5M2", "f8_e5m2"),
    torch.float64: ("F64", None),
    torch.bool: ("BOOL", None),
    **{getattr(torch, f"int{bits}"): (f"I{bits}", None) for bits in (8, 16, 32, 64)},
    **{getattr(torch, f"uint{bits}"): (f"U{bits}", None) for bits in (8, 16, 32, 64)},
}


def counting(*shape):
    return torch.arange(torch.Size(shape).numel(), dtype=torch.float32).reshape(shape)


def one_of_each_type():
    tensors = {}
    for dtype, (name, _) in TYPES.items():
        tensors[f"{name}.matrix"] = counting(3, 5).to(dtype)
        tensors[f"{name}.scalar"] = torch.tensor(-6.5 if dtype.is_signed else 200).to(dtype)
        tensors[f"{name}.empty"] = torch.zeros(2, 0, dtype=dtype)
    return {**tensors, "patch_embedding.weight": counting(4, 3, 1, 2, 2)}


def listing(type_name, dtype, shape, data):
    fields = {"type": type_name, "shape": list(shape), "bytes": len(data)}
    return {**fields, "start": data[:SHOWN_BYTES].hex(), **({"dtype": dtype} if dtype else {})}


def expected(tensor):
    flat = tensor.detach().flatten().clone(memory_format=torch.contiguous_format)
    data = flat.view(torch.uint8).numpy().tobytes()
    fields = listing(*TYPES[tensor.dtype], tensor.shape, data)
    is_number = flat.numel() == 1 and flat.double().isfinite().item()
    return {**fields, "value": flat.double().item()} if is_number else fields


class Reader:
    def __init__(self, build):
        self.driver = build / "tests" / "weights_driver"

    def read_all(self, paths):
        output = subprocess.run([self.driver, *paths], stdout=subprocess.PIPE, check=True).stdout
        return [json.loads(line) for line in output.splitlines()]

    def tensors(self, path):
        [found] = self.read_all([path])
        assert isinstance(found, dict), found
        return found

    def check(self, path, tensors):
        assert self.tensors(path) == {name: expected(t) for name, t in tensors.items()}

    def check_refused(self, path, cause):
        [message] = self.read_all([path])
        assert_refusal(message, path, cause)

    def check_cuts(self, path, sizes):
        """The file, cut to each of these sizes, is refused."""
        data = path.read_bytes()
        cuts = [path.with_name(f"cut-{size}") for size in sizes]
        for cut, size in zip(cuts, sizes, strict=True):
            cut.write_bytes(data[:size])
        for cut, message in zip(cuts, self.read_all(cuts), strict=True):
            assert_refusal(message, cut, "truncated")


def assert_refusal(message, path, cause):
    assert isinstance(message, str), f"{path} was accepted"
    assert str(path) in message and "\n" not in message, message
    assert cause in message.replace(str(path), ""), message
