"""Writes cases for scripts/ci/test-firmware: models with a layer for each path of the kernels.

Run it in tests/, as `python -m firmware.layer_cases FOLDER [SEED]`. The seed picks shapes and
scales.
"""

import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from peers import onnx_model, tflite_model
from peers.codes import reals_of, span
from peers.command import Array
from peers.onnx_weight_cases import nbits
from peers.tflite_model import Codes, Tensor
from peers.tflite_weight_cases import coded


def extents(random: np.random.Generator, *most: int) -> list[int]:
    return [int(random.integers(1 + limit // 4, limit + 1)) for limit in most]


def arithmetic(n: tflite_model.Net) -> list[Tensor]:
    rows, columns, channels = extents(n.random, 4, 5, 19)
    x, y = n.input(rows, columns, channels), n.input(rows, 1, channels)
    unit = Codes(n.dtype, (1 / (np.iinfo(n.dtype).max + 1),))
    shares = unit if n.dtype == "int16" else Codes("int8", (1 / 256,), -128)
    return [
        n.op("ADD", x, y, out=n.span(-5, 6), kind="Add", potScaleInt16=False),
        n.op("MUL", x, n.input(columns, 1), out=n.span(-9, 9), kind="Mul"),
        n.op("TANH", x, out=unit),
        n.op("SOFTMAX", n.input(*extents(n.random, 5, 90)), out=shares, kind="Softmax", beta=1.0),
        n.op("MEAN", x, n.integers([1]), kind="Reducer"),
        n.op(
            "SUM",
            n.input(3, *extents(n.random, 200)),
            n.integers([1]),
            out=n.span(-9, 150),
            kind="Reducer",
        ),
        n.op("REDUCE_MIN", x, n.integers([n.random.integers(3)]), kind="Reducer"),
        *(
            n.op("ARG_MAX", x, n.integers(axis), out=Codes("int32"), kind="ArgMax", outputType=2)
            for axis in (0, 2)
        ),
    ]


def products_and_resizes(n: tflite_model.Net) -> list[Tensor]:
    rows, depth, columns = extents(n.random, 5, 80, 11)
    x, image = n.input(2, rows, depth), n.input(2, *extents(n.random, 7, 7, 9))
    product = partial(n.op, "BATCH_MATMUL", x, out=n.span(-60, 70), kind="BatchMatMul")
    size = n.integers(extents(n.random, 13, 13))
    blend = partial(n.op, "RESIZE_BILINEAR", image, size, kind="ResizeBilinear")
    return [
        product(n.input(2, depth, columns + 1)),
        product(n.input(2, columns, depth), adjY=True),
        blend(alignCorners=True),
        blend(halfPixelCenters=True),
        n.op("RESIZE_NEAREST_NEIGHBOR", image, size, kind="ResizeNearestNeighbor"),
    ]


def movement(n: tflite_model.Net) -> list[Tensor]:
    shape = extents(n.random, 3, 21, 40)
    x = n.input(*shape)
    narrow = n.input(*shape[:2], *extents(n.random, 2), codes=x.codes)
    return [
        n.op("PAD", x, n.integers(n.random.integers(0, 3, (3, 2)))),
        n.op("CONCATENATION", narrow, x, kind="Concatenation", axis=2),
        n.op("TRANSPOSE", x, n.integers([0, 2, 1])),
        n.op("TRANSPOSE", narrow, n.integers([1, 0, 2])),
        n.op("REVERSE_V2", x, n.integers([2])),
        n.op(
            "GATHER",
            x,
            n.input(3, low=0, high=shape[1] - 1, codes=Codes("int32")),
            kind="Gather",
            axis=1,
        ),
    ]


def narrow_weights(n: tflite_model.Net) -> list[Tensor]:
    """Of 4 bits: in patches, in groups, and in a deep linear layer."""

    def layer(name: str, x: Tensor, shape: Sequence[int], **options: Any) -> Tensor:
        weights = coded(n, "int4", shape)
        bias = n.bias(shape[0], x, weights)
        return n.op(name, x, weights, bias, out=n.span(-5, 7), **options)

    x, window = n.input(1, 4, 3, 14), {"kind": "Conv2D", "strideH": 1, "strideW": 1}
    return [
        layer("CONV_2D", x, (*extents(n.random, 12), 3, 2, 14), **window),
        layer("CONV_2D", x, (10, 3, 3, 7), **window),
        layer("FULLY_CONNECTED", n.input(2, 1040), (24, 1040), kind="FullyConnected"),
    ]


def litert_layers(dtype: str, random: np.random.Generator) -> tuple[bytes, list[Array]]:
    n = tflite_model.Net(dtype, random)
    n.end([*arithmetic(n), *products_and_resizes(n), *movement(n), *narrow_weights(n)])
    return n.serialize(), n.sample()


def codes_of(n: onnx_model.Net, reals: str, dtype: str, scale: float, zero_point: int) -> str:
    return n.raw("QuantizeLinear", reals, *span(n, (dtype, scale, zero_point)), dtype=dtype)


def full_range(n: onnx_model.Net) -> list[Array]:
    def draw(shape: Sequence[int], dtype: str) -> Array:
        if dtype in ("bool", "float32"):
            reals = n.random.normal(size=shape)
            return reals > -0.5 if dtype == "bool" else reals.astype(dtype)
        return n.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)

    return [draw(shape, dtype) for shape, dtype, _ in n.draws]


def general_layers(n: onnx_model.Net) -> list[str]:
    """The recipes of PyTorch and ONNX."""
    shape, gain = extents(n.random, 5, 70), n.random.uniform(0.5, 2)
    byte, word = (
        reals_of(n, shape, ("int8", 0.05 * gain, 3)),
        reals_of(n, shape, ("int16", 2e-4 * gain, 0)),
    )
    kept = n.raw("Where", n.plain_input(shape, "bool"), byte, n.constant(-np.inf))
    image = reals_of(n, [1, *extents(n.random, 6, 6, 6)], ("int8", 0.1, -7))
    doubled = n.raw("Resize", image, "", n.constant([1, 1, 2, 2]), mode="linear")
    affine = [n.constant(n.random.normal(size=shape[1])) for _ in range(2)]
    return [
        *(codes_of(n, n.raw("Softmax", x), "int8", 1 / 255, -128) for x in (byte, kept)),
        codes_of(n, n.raw("Softmax", word), "int16", 1 / 32767, 0),
        codes_of(n, n.raw("LogSoftmax", byte), "int8", 0.08, 127),
        codes_of(n, n.raw("Sigmoid", word), "int16", 1 / 32767, 0),
        codes_of(n, n.raw("LayerNormalization", byte, *affine), "int8", 0.04, 5),
        codes_of(n, n.raw("LayerNormalization", word, *affine), "int16", 2e-4, 0),
        codes_of(n, doubled, "int8", 0.07, 11),
    ]


def float_layers(n: onnx_model.Net) -> list[str]:
    """In a quantized model, so with the host's bits. Some of each layer's sums are subnormal."""
    channels, filters, rows, depth = extents(n.random, 11, 40, 6, 96)

    def faint(*shape: int) -> str:
        gains = np.where(np.arange(shape[0]) % 2, 1e-38, 1).reshape(-1, *[1] * (len(shape) - 1))
        return n.raw("Mul", reals_of(n, shape, ("int8", 0.01, 0)), n.constant(gains))

    def weights(*shape: int) -> str:
        return n.constant(n.random.normal(0, 0.2, shape))

    image, x = faint(2, channels, 4, 3), faint(rows, depth)
    conv = partial(n.raw, "Conv", pads=[1] * 4)
    first = n.raw("Relu", conv(image, weights(filters, channels, 3, 3)))
    return [
        n.raw("Relu", n.raw("Add", conv(first, weights(filters, filters, 3, 3)), first)),
        conv(image, weights(channels, 1, 3, 3), group=channels),
        n.raw("MatMul", x, n.plain_input([depth, filters], "float32")),
        n.raw("AveragePool", first, kernel_shape=[2, 2]),
        n.raw("Add", x, x),
        n.raw("ReduceSum", x, n.integers([1])),
        nbits(n, x, depth, 4, 32, "packed"),
        nbits(n, x, depth, 8, 16),
        nbits(n, n.plain_input([rows, depth], "float32"), depth, 4, 32, "packed", accuracy_level=4),
    ]


def onnx_layers(
    layers: Callable[[onnx_model.Net], list[str]], random: np.random.Generator
) -> tuple[bytes, list[Array]]:
    n = onnx_model.Net("float32", random)
    return n.model(layers(n)).SerializeToString(), full_range(n)


CASES = {
    "litert_int8/model.tflite": partial(litert_layers, "int8"),
    "litert_int16/model.tflite": partial(litert_layers, "int16"),
    "general/model.onnx": partial(onnx_layers, general_layers),
    "floats/model.onnx": partial(onnx_layers, float_layers),
}


def main(folder: str, seed: str = "0") -> None:
    for number, (name, make) in enumerate(CASES.items()):
        model, inputs = make(np.random.default_rng([int(seed), number]))
        path = Path(folder) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(model)
        path.with_name("case.json").write_text(json.dumps({"same_bits": True}))
        for position, array in enumerate(inputs):
            np.save(path.with_name(f"input_{position}.npy"), array)


if __name__ == "__main__":
    main(*sys.argv[1:])
