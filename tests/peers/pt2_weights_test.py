"""Dynamic quantization and weights in groups in .pt2 programs, against PyTorch's formulas."""

import json
from pathlib import Path

import numpy as np
import pytest
from peers import command
from peers.command import Array
from peers.pt2_program import TYPES, Program
from peers.pt2_views_test import check, refusal

INT8 = {"as_scalar_type": TYPES["int8"]}
RANGE = {"quant_min": -128, "quant_max": 127, "dtype": INT8}
EPSILON = 2.0**-12


def call(p: Program, target: str, results: object, *unnamed: object, **named: object) -> Array:
    library = "torchao" if target.endswith("_affine") else "quantized_decomposed"
    return p.node(f"{library}.{target}", [*(("", v) for v in unnamed), *named.items()], results)


def data(p: Program, *shape: int) -> Array:
    """Its first row is all zeros, and its second has no negative number."""
    x = command.generator_for("data").uniform(-2, 3, shape).astype(np.float32)
    x[0], x[1] = 0, abs(x[1])
    return p.input(x)


def affine(x: Array, axis: int | None, symmetric: bool = False) -> tuple[Array, Array, Array]:
    """Scales, zero points and codes."""
    low, high = x.min(axis, keepdims=True).clip(max=0), x.max(axis, keepdims=True).clip(min=0)
    spread = np.maximum(-low, high) / np.float32(127.5) if symmetric else (high - low) / 255
    scales = spread.clip(min=EPSILON)
    zeros = 0 * scales if symmetric else -128 - np.rint(low / scales)
    return scales, zeros, (np.rint(x * (1 / scales)) + zeros).clip(-128, 127).astype(np.int8)


def by_tensor(p: Program, x: Array, symmetric: bool = False) -> Array:
    scale, zero, codes = affine(x, None, symmetric)
    chosen = [scale.ravel().astype(np.float64), zero.ravel().astype(np.int64)]
    name = "choose_qparams_symmetric" if symmetric else "choose_qparams"
    call(p, f"{name}.tensor", chosen, x, eps=EPSILON, **RANGE)
    call(p, "quantize_per_tensor.tensor", codes, x, *chosen, **RANGE)
    return call(p, "dequantize_per_tensor.tensor", (codes - zero) * scale, codes, *chosen, **RANGE)


def by_token(p: Program, x: Array, symmetric: bool = False) -> Array:
    low, high = x.min(-1, keepdims=True).clip(max=0), x.max(-1, keepdims=True).clip(min=0)
    if symmetric:
        scales = np.maximum(-low, high).clip(min=1e-5) / 127
    else:
        scales = ((high - low) / 255).clip(min=2.0**-23)
    zeros = 0 * scales if symmetric else np.rint(-128 - low / scales)
    if not symmetric:
        zeros[low == high] = 127
    chosen = [scales.astype(np.float64), zeros.astype(np.int64)]
    call(
        p, "choose_qparams_per_token" + ("" if symmetric else "_asymmetric"), chosen, x, dtype=INT8
    )
    codes = np.rint(x / chosen[0] + zeros).clip(-128, 127).astype(np.int8)
    call(p, "quantize_per_token", codes, x, *chosen, **RANGE)
    return call(p, "dequantize_per_token", (codes - zeros) * scales, codes, *chosen, **RANGE)


def by_torchao(p: Program, x: Array, symmetric: bool = False) -> Array:
    scales, zeros, codes = affine(x, -1, symmetric)
    block = [1] * (x.ndim - 1) + [x.shape[-1]]
    chosen = [scales[..., 0].copy(), zeros[..., 0].astype(np.int32)]
    options = {"block_size": block, "target_dtype": INT8, "eps": EPSILON}
    mapping = "SYMMETRIC" if symmetric else "ASYMMETRIC"
    call(p, "choose_qparams_affine", chosen, x, mapping_type=mapping, **options)
    given = {"block_size": block, "scale": chosen[0], "zero_point": chosen[1]}
    call(p, "quantize_affine", codes, x, **given)
    return call(p, "dequantize_affine", (codes - zeros) * scales, codes, **given)


def weights(p: Program, shape: tuple[int, ...], bits: int, group: int = 0) -> Array:
    random, limit = command.generator_for("weights"), 2 ** (bits - 1)
    codes = p.buffer(random.integers(-limit, limit, shape).astype(np.int8))
    counts = (shape[0], shape[1] // group) if group else shape[:1]
    scales = p.buffer((random.uniform(0.05, 0.2, counts) / limit).astype(np.float32))
    zeros = p.buffer(random.integers(-2, 2, counts))
    steps = codes.reshape(scales.size, -1) - zeros.reshape(-1, 1).astype(np.float32)
    reals = (steps * scales.reshape(-1, 1)).reshape(shape).copy()
    if group:
        options = RANGE | {"group_size": group}
        return call(p, "dequantize_per_channel_group", reals, codes, scales, zeros, **options)
    return call(p, "dequantize_per_channel", reals, codes, scales, zeros, axis=0, **RANGE)


def products(folder: Path) -> list[str]:
    """The kernels that multiply and add."""
    layers = json.loads(command.call("inspect", folder / "model.pt2", "--json").stdout)["layers"]
    return [layer["kernel"] for layer in layers if layer["macs"]]


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("rounded", [by_tensor, by_token, by_torchao])
def test_dynamic_linear_layers(rounded, symmetric: bool, tmp_path: Path) -> None:
    p = Program()
    x = rounded(p, data(p, 3, 2, 96), symmetric)
    rows = p.aten("view.default", x.reshape(6, 96), x, size=[6, 96])
    outputs = []
    for given, bits, group in ((x, 8, 0), (rows, 8, 0), (x, 4, 0), (rows, 4, 32), (x, 8, 6)):
        w = weights(p, (40, 96), bits, group)
        outputs.append(p.aten("linear.default", given @ w.T, given, weight=w))
    check(p, outputs, tmp_path)
    kernels = products(tmp_path)
    assert all(kernel.endswith(("pairs", "quads", "picked")) for kernel in kernels[:2])
    assert kernels[2:] == ["packed_linear"] * 3
    command.call("diff", tmp_path / "model.pt2", tmp_path / "input_0.npy")


def test_a_decomposed_dequantize_is_found(tmp_path: Path) -> None:
    p, random = Program(), command.generator_for("decomposed")
    x, codes = data(p, 3, 96), p.buffer(random.integers(-8, 8, (40, 3, 32)).astype(np.int8))
    zeros, scales = (p.buffer(random.random((40, 3, 1), np.float32) / k) for k in (1, 50))
    w = p.aten("_to_copy.default", codes.astype(np.float32), codes)
    w = p.aten("sub.Tensor", w - zeros, w, zeros)
    w = p.aten("mul.Tensor", w * scales, w, scales)
    w = p.aten("view.default", w.reshape(40, 96), w, size=[40, 96])
    w = p.aten("permute.default", w.T, w, dims=[1, 0])
    check(p, [p.aten("mm.default", x @ w, x, w)], tmp_path)
    assert products(tmp_path) == ["packed_linear"]


def test_dynamic_convolution_pads_with_the_zero_point(tmp_path: Path) -> None:
    p = Program()
    x, w = by_tensor(p, data(p, 3, 4, 9)), weights(p, (5, 4, 3), 8)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (2, 2)]), 3, 2)
    result = np.einsum("ncwk,ock->now", windows, w).copy()
    check(p, [p.aten("conv1d.default", result, x, weight=w, padding=[2])], tmp_path)


def test_groups_of_an_embedding_and_of_activations(tmp_path: Path) -> None:
    p = Program()
    table, indices = weights(p, (50, 64), 4, 16), p.input(np.array([[49, 0], [7, 7]]))
    x, scales = data(p, 3, 8), p.buffer(np.full((3, 2), 0.25, np.float32))
    zeros, options = p.buffer(np.ones((3, 2), np.float32)), RANGE | {"group_size": 4}
    codes = np.rint(x * 4 + 1).astype(np.int8)
    outputs = [
        p.aten("embedding.default", table[indices], weight=table, indices=indices),
        call(p, "quantize_per_channel_group", codes, x, scales, zeros, **options),
    ]
    check(p, outputs, tmp_path)


@pytest.mark.parametrize("block", [[1], [1, 0], [1, 4]])
def test_blocks_that_do_not_fit_are_refused(block: list[int], tmp_path: Path) -> None:
    p = Program()
    codes, scales = p.input(np.zeros((3, 8), np.int8)), p.buffer(np.ones(3, np.float32))
    reals = np.zeros((3, 8), np.float32)
    call(p, "dequantize_affine", reals, codes, block_size=block, scale=scales)
    assert "blocks" in refusal(p, [reals], tmp_path)
