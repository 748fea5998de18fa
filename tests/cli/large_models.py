"""Models whose files are nearly all weights, in each format."""

from pathlib import Path

import numpy as np
import onnx
from peers import onnx_model, pt2_program, tflite_model
from peers.command import Array, call

SIDE = 4


def weights(dtype: str, shape: tuple[int, ...], layer: int) -> Array:
    """Those of no two layers are equal, so none are merged."""
    codes = np.random.default_rng(layer).integers(-127, 128, shape, np.int8)
    return codes if dtype == "int8" else codes * np.float32(1e-4)


def write_onnx(folder: Path, dtype: str, layers: int, width: int, window: int, **how) -> Path:
    net = onnx_model.Net(dtype, np.random.default_rng(0))
    x = net.input(1, width, SIDE, SIDE) if window else net.input(1, width)
    for layer in range(layers):
        shape = (width, width, window, window) if window else (width, width)
        filters = net.constant(weights(dtype, shape, layer), dtype)
        if dtype == "int8":
            filters = net.raw("DequantizeLinear", filters, net.constant(1e-4))
        if window:
            x = net.op("Conv", x, filters, out=(-4, 4), pads=[window // 2] * 4)
        else:
            x = net.op("MatMul", x, filters, out=(-4, 4))
    onnx.save(net.model(x), folder / "model.onnx", **how)
    np.save(folder / "x.npy", net.sample()[0])
    return folder / "model.onnx"


def write_external(folder: Path, *sizes) -> Path:
    return write_onnx(folder, *sizes, save_as_external_data=True, location="model.data")


def write_tflite(folder: Path, dtype: str, layers: int, width: int, window: int) -> Path:
    net = tflite_model.Net(dtype, np.random.default_rng(0))
    x = net.input(1, SIDE, SIDE, width) if window else net.input(1, width)
    codes = tflite_model.Codes(dtype, (1e-4,) if dtype == "int8" else ())
    for layer in range(layers):
        shape = (width, window, window, width) if window else (width, width)
        filters = net.tensor(codes, shape, weights(dtype, shape, layer))
        operands = x, filters, net.bias(width, x, filters)
        if window:
            x = net.op("CONV_2D", *operands, kind="Conv2D", strideW=1, strideH=1)
        else:
            x = net.op("FULLY_CONNECTED", *operands, kind="FullyConnected")
    net.end(x)
    (folder / "model.tflite").write_bytes(net.serialize())
    np.save(folder / "x.npy", net.sample()[0])
    return folder / "model.tflite"


def write_tosa(folder: Path, *sizes) -> Path:
    source = write_tflite(folder, *sizes)
    call("lower", source, "-o", folder / "model.tosa")
    source.unlink()
    return folder / "model.tosa"


def write_pt2(folder: Path, dtype: str, layers: int, width: int, window: int) -> Path:
    p = pt2_program.Program()

    def converted(kind: str, x: Array, scale: float) -> Array:
        result = np.empty(x.shape, np.int8 if kind == "quantize" else np.float32)
        codes = {"scale": scale, "zero_point": 0, "quant_min": -128, "quant_max": 127}
        arguments = [("input", x), *codes.items(), ("dtype", {"as_scalar_type": 2})]
        return p.node(f"quantized_decomposed.{kind}_per_tensor.default", arguments, result)

    def rounded(x: Array) -> Array:
        return converted("dequantize", converted("quantize", x, 0.03), 0.03)

    x = p.input(np.ones((1, width, SIDE, SIDE) if window else (1, width), np.float32))
    np.save(folder / "x.npy", x)
    for layer in range(layers):
        shape = (width, width, window, window) if window else (width, width)
        filters = p.buffer(weights(dtype, shape, layer))
        if dtype == "int8":
            x, filters = rounded(x), converted("dequantize", filters, 1e-4)
        if window:
            x = p.aten(
                "conv2d.default", x.copy(), input=x, weight=filters, padding=[window // 2] * 2
            )
        else:
            x = p.aten("linear.default", x.copy(), input=x, weight=filters)
    return p.save(folder, [rounded(x) if dtype == "int8" else x])


WRITERS = {
    "onnx": write_onnx,
    "external": write_external,
    "tflite": write_tflite,
    "tosa": write_tosa,
    "pt2": write_pt2,
}
