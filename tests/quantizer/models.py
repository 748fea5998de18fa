"""Float models to quantize, and the command's calls on them."""

import json
from dataclasses import dataclass

import numpy as np
import onnx
from peers import command
from peers.onnx_model import Net, run_onnxruntime


def conv(n, x, shape, kind="Conv", gains=1, **attributes):
    """`gains` multiply the output channels."""
    gains = np.broadcast_to(
        gains, shape[1] * attributes.get("group", 1) if kind != "Conv" else shape[0]
    )
    weights = n.random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
    if kind == "Conv":
        weights = (weights.T * gains).T
    bias = n.random.normal(size=len(gains)) * np.minimum(gains, 1) / 4
    return n.raw(kind, x, n.constant(weights), n.constant(bias), **attributes)


def relu(n, x):
    return n.raw("Relu", x)


def linear(n, x, inputs, outputs):
    weights = n.constant(n.random.normal(size=(inputs, outputs)) / np.sqrt(inputs))
    return n.raw("Add", n.raw("MatMul", x, weights), n.constant(n.random.normal(size=outputs)))


def conv1d(n):
    x = relu(n, conv(n, n.input(1, 4, 30), (8, 4, 5), dilations=[2], pads=[4, 0]))
    return conv(n, x, (6, 4, 3), group=2, strides=[2])


def conv3d(n):
    x = relu(n, conv(n, n.input(1, 3, 5, 6, 6), (8, 3, 3, 3, 3), pads=[1] * 6))
    x = n.raw("MaxPool", x, kernel_shape=[1, 2, 2], strides=[1, 2, 2])
    return conv(n, x, (4, 8, 3, 1, 1))


def transposed(n):
    x = relu(n, conv(n, n.input(1, 3, 5, 5), (8, 3, 1, 1)))
    return conv(n, x, (8, 3, 3, 3), "ConvTranspose", group=2, strides=[2, 2], pads=[1, 0, 0, 1])


def conv_relu_concat(n):
    """The concat has negative values, so the ReLU's zero point is not the least code."""
    x = n.input(1, 3, 8, 8)
    return n.raw("Concat", relu(n, conv(n, x, (4, 3, 1, 1))), conv(n, x, (4, 3, 1, 1)), axis=1)


def loop_to_threshold(n):
    """Doubles a vector until its sum passes a bound that is far beyond any of its elements."""
    x, bound = n.input(64, low=0.9, high=1.1), n.plain_input([], "float32", (700, 740))
    body = n.subgraph("b")
    body.plain_input([], "int64")
    body.plain_input([], "bool")
    doubled = body.raw("Add", *[body.input(64)] * 2)
    again = body.raw("Less", body.raw("ReduceSum", doubled, keepdims=0), bound, dtype="bool")
    return n.raw(
        "Loop", "", n.constant(True, "bool"), x, body=body.graph([again, doubled]), name="grow"
    )


def float_counter(n):
    """Its trips are right only if each value of the counter is a code."""
    body = n.subgraph("b")
    body.plain_input([], "int64")
    body.plain_input([], "bool")
    count = body.raw("Add", body.input(), body.constant(1))
    state = body.raw("Sigmoid", linear(body, body.input(1, 6), 6, 6))
    again = body.raw("Less", count, body.constant(7), dtype="bool")
    graph = body.graph([again, count, state])
    return n.multi(
        "Loop",
        ["", n.constant(True, "bool"), n.constant(0), n.input(1, 6, low=-1, high=1)],
        2,
        body=graph,
    )


def masked_attention(n):
    x = n.input(1, 6, 8, low=-1, high=1)
    keys = n.raw("Transpose", linear(n, x, 8, 8), perm=[0, 2, 1])
    scores = n.raw("Mul", n.raw("MatMul", linear(n, x, 8, 8), keys), n.constant(0.35))
    hidden = n.raw("Add", scores, n.constant(np.triu(np.full((6, 6), -np.inf), 1)))
    x = n.raw("Add", x, n.raw("MatMul", n.raw("Softmax", hidden), x))
    x = n.raw("LayerNormalization", x, n.constant(np.ones(8)), n.constant(np.zeros(8)))
    return n.raw("Mul", x, n.raw("Sigmoid", x))


def camera(n):
    pixels = n.raw(
        "Cast", n.plain_input([1, 3, 6, 6], "uint8", (0, 256)), to=onnx.TensorProto.FLOAT
    )
    return conv(n, n.raw("Div", pixels, n.constant(255)), (4, 3, 3, 3))


def quotient(n):
    x = n.input(1, 16)
    return n.raw("Div", x, n.raw("Add", n.raw("Abs", linear(n, x, 16, 16)), n.constant(1)))


def uneven_channels(n):
    """Half of the channels between the layers are 100 times smaller, and count as much."""
    gains = np.resize([1, 1 / 100], 8)
    x = conv(n, n.input(1, 3, 16, 16, low=-1, high=1), (8, 3, 3, 3), gains=gains)
    x = n.raw("Clip", x, n.constant(0), n.constant(6))
    return conv(n, x, (8, 1, 3, 3), gains=1 / gains, group=8, pads=[1] * 4)


def one_large_channel(n):
    """The gains that suit int8 data leave the weights that read the small channels few codes."""
    gains = np.resize([1] + [1 / 30] * 15, 16)
    x = relu(n, conv(n, n.input(1, 16, 16, 16, low=-1, high=1), (16, 16, 1, 1), gains=gains))
    weights = n.random.normal(size=(8, 16, 3, 3)) / np.sqrt(gains)[:, None, None]
    return n.raw("Conv", x, n.constant(weights))


def few_directions(n):
    """The second layer's 48 inputs follow from 4, so its weights can make up for each other."""
    return linear(n, linear(n, n.input(1, 32, 4), 4, 48), 48, 8)


def one_fine_layer(n):
    """A small layer at the end loses much to int8, in a difference of nearly equal tensors."""
    x = n.input(1, 8, 12, 12, low=-1, high=1)
    for _ in range(3):
        x = relu(n, conv(n, x, (8, 8, 3, 3), pads=[1] * 4))
    x = conv(n, x, (2, 8, 1, 1))
    far = n.raw("Add", n.raw("Tanh", x), n.constant(np.reshape([20, -20], (2, 1, 1))))
    return n.raw("ReduceSum", far, n.integers([1]))


def of_everything(n):
    x = n.raw("Add", *[uneven_channels(n)] * 2)
    x = n.raw("Concat", relu(n, conv(n, x, (2, 8, 1, 1))), conv(n, x, (2, 8, 1, 1)), axis=1)
    classes = n.raw("Softmax", linear(n, n.raw("Flatten", n.raw("GlobalAveragePool", x)), 4, 3))
    return [classes, *float_counter(n)]


def sqnr(expected, actual):
    pairs = [(e.astype(float), a.astype(float)) for e, a in zip(expected, actual, strict=True)]
    return min(10 * np.log10((e**2).sum() / max(((e - a) ** 2).sum(), 1e-30)) for e, a in pairs)


@dataclass
class Job:
    """A float model in a folder, with its samples."""

    folder: object
    model: object
    draw: object

    @staticmethod
    def of(build, folder):
        net = Net("float32", command.generator_for(build.__name__))
        onnx.save(net.model(build(net)), folder / "model.onnx")
        return Job(folder, folder / "model.onnx", net.sample)

    @property
    def scheme(self):
        return self.folder / "scales.json"

    def save(self, samples):
        paths = [self.folder / f"calibration_{i}.npy" for i in range(len(samples[0]))]
        for path, array in zip(paths, command.stack(samples), strict=True):
            np.save(path, array)
        return paths

    def call(self, *flags, samples=None, status=0):
        paths = self.save(samples or [self.draw() for _ in range(64)])
        return command.call(
            "quantize", self.model, *paths, "-o", self.scheme, *flags, status=status
        )

    def quantize(self, *flags, **more):
        return json.loads(self.call("--json", *flags, **more).stdout)

    def run(self, samples, *flags):
        return command.run(
            self.model, command.stack(samples), self.folder, "--quantization", self.scheme, *flags
        )

    def sqnr(self):
        """Against ONNX Runtime's floats, on new samples."""
        samples = [self.draw() for _ in range(16)]
        return sqnr(command.stack(run_onnxruntime(self.model, samples)), self.run(samples))

    def tensors(self):
        return json.loads(self.scheme.read_text())["tensors"]

    def inspect(self, *flags):
        return json.loads(
            command.call(
                "inspect", self.model, "--json", "--quantization", self.scheme, *flags
            ).stdout
        )
