"""A small network, faults that are put where a test knows them, and `armq diff` on both."""

import json

import numpy as np
import onnx
from peers.command import ROOT, call
from peers.onnx_model import Net, run_onnxruntime

LAYERS = ["stem", "left", "right", "sum", "pool", "head"]
FIXTURES = ROOT / "tests" / "formats" / "data" / "pt2"


def network(dtype="int8", fault=None, at=None, names=None):
    """A residual network, and each layer's stored result. The weights are always the same."""
    net, seeds, stored = Net(dtype, np.random.default_rng(0)), iter(range(1, 99)), {}

    def layer(name, kind, *inputs, filters=None, relu=False, **attributes):
        is_faulty = name == at
        net.random = np.random.default_rng(next(seeds) + 99 * (is_faulty and fault == "weights"))
        operands = net.layer(inputs[0], filters, biases=filters[0]) if filters else []
        if is_faulty and fault == "padding":
            edges = net.raw("Pad", inputs[0], net.integers([0, 0, 1, 1] * 2), net.constant(1.5))
            inputs, attributes = (net.rounded(edges, inputs[0]),), {}
        real = net.raw(kind, *inputs, *operands, **attributes)
        if relu and not (is_faulty and fault == "relu"):
            real = net.raw("Relu", real)
        net.nodes[-1].name = (names or {}).get(name, name)
        if is_faulty and fault == "scale":
            real = net.raw("Mul", real, net.constant(0.5))
        if is_faulty and fault == "channel":
            real = net.raw("Add", real, net.constant(np.eye(6)[4].reshape(6, 1, 1)))
        net.random = np.random.default_rng(len(stored))
        stored[name] = net.rounded(real, (-9, 9) if fault != "range" or not is_faulty else (-1, 1))
        return stored[name]

    same = {"pads": [1] * 4}
    x = net.input(1, 3, 10, 12)
    x = layer("stem", "Conv", x, filters=(6, 3, 3, 3), relu=True, **same)
    y = layer("left", "Conv", x, filters=(6, 6, 3, 3), relu=True, **same)
    y = layer("right", "Conv", y, filters=(6, 6, 3, 3), **same)
    x = layer("sum", "Add", x, y)
    x = layer("pool", "MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    layer("head", "Conv", x, filters=(6, 6, 1, 1))
    return net, stored


class Hunt:
    def __init__(self, folder):
        self.folder = folder
        self.image = np.random.default_rng(7).uniform(-3, 4, (1, 3, 10, 12)).astype(np.float32)
        self.input = folder / "image.npy"
        np.save(self.input, self.image)
        self.model = self.save("model")

    def save(self, name, outputs=("head",), **options):
        net, stored = network(**options)
        onnx.save(net.model([stored[layer] for layer in outputs]), self.folder / f"{name}.onnx")
        return self.folder / f"{name}.onnx"

    def tosa(self, name, **options):
        call("lower", self.save(name, **options), "-o", self.folder / f"{name}.tosa")
        return self.folder / f"{name}.tosa"

    def run_on_device(self, **options):
        """ONNX Runtime plays the device, which stores its tensors channels-last."""
        (results,) = run_onnxruntime(self.save("device", LAYERS, **options), [[self.image]])
        return {n: r.transpose(0, 2, 3, 1) for n, r in zip(LAYERS, results, strict=True)}

    def run_on_armq(self):
        call("run", self.save("all", LAYERS), self.input, "-o", self.folder / "all")
        return {n: np.load(self.folder / "all" / f"output_{i}.npy") for i, n in enumerate(LAYERS)}

    def dump(self, tensors, suffix=".npy"):
        """Under names that tell nothing, not even the order."""
        (self.folder / "dump").mkdir()
        for name, tensor in tensors.items():
            path = self.folder / "dump" / f"t{(LAYERS.index(name) * 5 + 2) % 6}{suffix}"
            np.save(path, tensor) if suffix == ".npy" else path.write_bytes(tensor.tobytes())
        return self.folder / "dump"

    def diff(self, against=None, *flags, status=1):
        words = ["--against", against] if against else []
        done = call("diff", self.model, self.input, *words, *flags, "--json", status=status)
        return json.loads(done.stdout)


def layers_of(report):
    return {layer["name"]: layer for layer in report["layers"]}


def parting(report):
    return [layer["name"] for layer in report["layers"] if layer["parts"]]


def causes_of(report):
    return [c["kind"] for c in layers_of(report)[report["first_parting"]]["own"]["causes"]]
