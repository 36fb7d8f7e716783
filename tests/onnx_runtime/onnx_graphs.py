"""Small ONNX models with random weights, written node by node."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from onnx_runtime.onnx_runner import Job


class Graph:
    """`g.Add(x, 1.0)` adds a node. Its arguments are names, or else constants."""

    def __init__(self, opset=20):
        self.opset, self.random = opset, np.random.default_rng(1)
        self.nodes, self.constants, self.ports, self.inputs = [], [], [], []

    def normal(self, *shape, scale=1.0):
        return (self.random.standard_normal(shape) * scale).astype(np.float32)

    def input(self, *shape):
        name = f"x{len(self.inputs)}"
        self.ports.append(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * len(shape))
        )
        self.inputs.append(self.normal(*shape))
        return name

    def name_of(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, operator):
        def add(*inputs, **attributes):
            name = f"{operator.lower()}{len(self.nodes)}"
            names = [self.name_of(value) for value in inputs]
            self.nodes.append(helper.make_node(operator, names, [name], name, **attributes))
            return name

        return add

    def conv(self, x, inputs, outputs, size=3, group=1, **attributes):
        shape = (outputs, inputs // group, size, size)
        weights = self.normal(*shape, scale=np.prod(shape[1:]) ** -0.5)
        attributes = {"pads": [size // 2] * 4, "group": group} | attributes
        return self.Conv(x, weights, self.normal(outputs, scale=0.1), **attributes)

    def linear(self, x, inputs, outputs):
        weights = self.normal(inputs, outputs, scale=inputs**-0.5)
        return self.Add(self.MatMul(x, weights), self.normal(outputs, scale=0.1))

    def enlarge(self, x, times):
        options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.Resize(x, "", [1.0, 1.0, times, times], **options)

    def job(self, *outputs):
        ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.ports, ends, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return Job(helper.make_model(graph, opset_imports=opsets, ir_version=9), self.inputs)


def compact(height=13, width=18):
    g = Graph()
    x = g.input(1, 3, height, width)
    y = g.PRelu(g.conv(x, 3, 32), g.normal(32, 1, 1))
    y = g.PRelu(g.conv(y, 32, 32), g.normal(32, 1, 1))
    y = g.DepthToSpace(g.conv(y, 32, 12), blocksize=2, mode="CRD")
    return g.job(g.Add(y, g.enlarge(x, 2)))


def dense_blocks():
    g = Graph()
    first = x = g.conv(g.input(1, 3, 9, 14), 3, 64)
    for _ in range(2):
        parts = [x]
        for n in range(3):
            y = g.conv(g.Concat(*parts, axis=1) if n else x, 64 + 32 * n, 32)
            parts.append(g.LeakyRelu(y, alpha=0.2))
        x = g.Add(g.Mul(g.conv(g.Concat(*parts, axis=1), 160, 64), 0.2), x)
    x = g.Add(g.Mul(x, 0.2), first)
    return g.job(g.conv(g.enlarge(x, 2), 64, 3))


def concatenations():
    """Parts that are read alone as well, repeated, reordered, nested and not whole panels."""
    g = Graph()
    x = g.input(1, 3, 7, 10)
    a, b, odd = g.Relu(g.conv(x, 3, 32)), g.conv(x, 3, 32, 1), g.conv(x, 3, 20)
    c = g.Add(g.conv(b, 32, 32), b)
    both = g.Concat(a, b, axis=1)
    wholes = {64: both, 96: g.Concat(a, c, c, axis=1), 128: g.Concat(b, both, a, axis=1)}
    wholes |= {52: g.Concat(odd, a, axis=1), 23: g.Concat(x, odd, axis=1)}
    wholes[160] = g.Concat(both, g.Sigmoid(c), both, axis=1)
    return g.job(*(g.conv(whole, channels, 4) for channels, whole in wholes.items()))


def batch_norm():
    g = Graph()
    x = g.conv(g.input(1, 16, 8, 9), 16, 18)
    y = g.BatchNormalization(x, g.normal(18), g.normal(18), g.normal(18), g.normal(18) ** 2 + 0.5)
    return g.job(g.conv(g.Relu(y), 18, 3))


def quantized():
    g = Graph()
    x = g.QuantizeLinear(g.input(1, 16, 6, 7), 0.03, np.uint8(128))
    x = g.DequantizeLinear(x, 0.03, np.uint8(128))
    weights = g.random.integers(-127, 128, (32, 16, 3, 3), np.int8)
    weights = g.DequantizeLinear(weights, np.abs(g.normal(32)) / 500, np.zeros(32, np.int8), axis=0)
    return g.job(g.Conv(x, weights, pads=[1] * 4))


def half_precision():
    g = Graph()
    x = g.Cast(g.input(1, 16, 6, 7), to=TensorProto.FLOAT16)
    weights, bias = g.normal(33, 16, 3, 3, scale=0.1), g.normal(33)
    typed = helper.make_tensor("bias", TensorProto.FLOAT16, [33], bias.astype(np.float16))
    y = g.Conv(x, weights.astype(np.float16), g.Constant(value=typed), pads=[1] * 4)
    return g.job(g.Cast(y, to=TensorProto.FLOAT))


def encoder_and_decoder():
    """Strided, depthwise, grouped, dilated, pointwise and transposed convolutions."""
    g = Graph()
    skip = g.Relu(g.conv(g.input(1, 9, 12, 20), 9, 32))
    x = g.Relu(g.conv(skip, 32, 48, strides=[2, 2]))
    x = g.Relu(g.Add(x, g.conv(g.conv(x, 48, 48, group=48), 48, 48, 1)))
    x = g.LeakyRelu(g.Add(g.Mul(g.conv(x, 48, 48), g.normal(1, 48, 1, 1)), x))
    x = g.conv(x, 48, 24, group=2, dilations=[2, 2], pads=[2] * 4)
    weights = g.normal(24, 32, 4, 4, scale=0.1)
    x = g.Relu(g.ConvTranspose(x, weights, g.normal(32), strides=[2, 2], pads=[1] * 4))
    return g.job(g.conv(g.Concat(x, skip, axis=1), 64, 3, 5))


def halved_and_doubled():
    """As each of RIFE's blocks does, here from odd sides."""
    g = Graph()
    x = g.LeakyRelu(g.conv(g.input(1, 7, 13, 18), 7, 24, strides=[2, 2]))
    x = g.LeakyRelu(g.conv(x, 24, 32, strides=[2, 2]))
    weights = g.normal(32, 24, 4, 4, scale=0.1)
    x = g.ConvTranspose(x, weights, g.normal(24), strides=[2, 2], pads=[1] * 4)
    return g.job(g.DepthToSpace(x, blocksize=2, mode="CRD"))


def unshuffled(height=12, width=16):
    """A pixel unshuffle as PyTorch exports it, with its sides worked out from the input's.
    As in Real-ESRGAN's 2x networks, the result is cropped, here by nothing."""
    g = Graph()
    x = g.input(1, 3, height, width)
    h, w = (g.Unsqueeze(g.Div(g.Gather(g.Shape(x), axis), 2), [0]) for axis in (2, 3))
    x = g.Transpose(g.Reshape(x, g.Concat([1, 3], h, [2], w, [2], axis=0)), perm=[0, 1, 3, 5, 2, 4])
    x = g.conv(g.Reshape(x, g.Concat([1, -1], h, w, axis=0)), 12, 16)
    x = g.Resize(g.conv(x, 16, 3), "", [1.0, 1.0, 4.0, 4.0], mode="linear")
    return g.job(g.Slice(x, [0, 0], g.Mul(g.Concat(h, w, axis=0), 4), [2, 3]))


def unshuffled_in_steps(height, width):
    """As PyTorch exports it where it knows no side."""
    g = Graph()
    x = g.Reshape(g.Unsqueeze(g.input(1, 3, height, width), [3]), [0, 0, -1, 2, 0])
    x = g.Transpose(g.Reshape(x, [0, 0, 0, 0, -1, 2]), perm=[0, 1, 3, 5, 2, 4])
    x = g.Squeeze(g.Reshape(x, [0, -1, 1, 1, 0, 0]), [2, 3])
    return g.job(g.enlarge(g.conv(x, 12, 3), 4.0))


def warp():
    g = Graph()
    x, grid = g.input(1, 3, 8, 12), g.input(1, 2, 8, 12)
    flow = g.conv(g.Relu(g.conv(x, 3, 16)), 16, 4)
    grid = g.Add(g.Mul(g.Slice(flow, [2], [4], [1]), 0.01), grid)
    options = {"padding_mode": "border", "align_corners": 1}
    return g.job(g.GridSample(x, g.Transpose(grid, perm=[0, 2, 3, 1]), **options))


def instance_norm():
    g = Graph()
    x = g.conv(g.Pad(g.input(1, 3, 40, 70), [0, 0, 1, 1] * 2, mode="reflect"), 3, 16, pads=[0] * 4)
    return g.job(g.conv(g.Relu(g.InstanceNormalization(x, g.normal(16), g.normal(16))), 16, 3))


def windowed_attention(size=32, tokens=20):
    g = Graph()
    x = g.LayerNormalization(g.input(3, tokens, 64), g.normal(64), g.normal(64))
    qkv = g.Reshape(g.linear(x, 64, 192), [3, tokens, 3, -1, size])
    qkv = g.Transpose(qkv, perm=[2, 0, 3, 1, 4])
    q, k, v = (g.Gather(qkv, n) for n in range(3))
    scores = g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), size**-0.5)
    y = g.Transpose(g.MatMul(g.Softmax(scores), v), perm=[0, 2, 1, 3])
    return g.job(g.linear(g.Reshape(y, [3, tokens, 64]), 64, 64))


def experts(count=3, tokens=500, width=40, hidden=64):
    g = Graph()
    x = g.input(tokens, width)
    choices = g.ArgMax(g.MatMul(x, g.normal(width, count)), axis=1, keepdims=0)
    y = g.Unsqueeze(x, [1])
    for inputs, outputs in ((width, hidden), (hidden, width)):
        y = g.MatMul(y, g.Gather(g.normal(count, inputs, outputs, scale=inputs**-0.5), choices))
        y = g.Gelu(g.Add(y, g.Gather(g.normal(count, 1, outputs), choices)))
    return g.job(g.Add(g.Squeeze(y, [1]), x))
