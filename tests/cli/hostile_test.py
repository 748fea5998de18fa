"""Small ONNX files that ask for much, or that fail halfway through an operator."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

node = helper.make_node
CONSTANTS = {"fine": np.float32(0.1), "coarse": np.float32(0.3), "c0": np.ones(1, np.float32)}


def refusal(folder: Path, nodes, shapes, *words: object) -> str:
    graph = helper.make_graph(
        nodes,
        "hostile",
        [
            helper.make_tensor_value_info("xw"[i], TensorProto.FLOAT, s)
            for i, s in enumerate(shapes)
        ],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in CONSTANTS.items()],
    )
    path = folder / "model.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)]), path)
    command = [os.environ["ARMQ_COMMAND"], *words, path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 2, done.stderr
    return done.stderr


def quantized_average(**attributes: object):
    return [
        node("QuantizeLinear", ["x", "fine"], ["xq"]),
        node("DequantizeLinear", ["xq", "fine"], ["xd"]),
        node("AveragePool", ["xd"], ["mean"], "layer", **attributes),
        node("QuantizeLinear", ["mean", "coarse"], ["yq"]),
        node("DequantizeLinear", ["yq", "coarse"], ["y"]),
    ]


def doublings(count: int):
    nodes = [node("Concat", [f"c{i}"] * 2, [f"c{i + 1}"], "layer", axis=0) for i in range(count)]
    return [*nodes, node("Add", ["x", f"c{count}"], ["y"])]


def reversals(count: int):
    """Each copies 2 MiB, and leaves as much to be freed."""
    bounds = {"last": -1, "front": -(2**30), "axis": 0}
    nodes = [node("Constant", [], [name], value_ints=[bound]) for name, bound in bounds.items()]
    for i in range(19, 19 + count):
        nodes.append(node("Slice", [f"c{i}", *bounds, "last"], [f"c{i + 1}"], "layer"))
    return [*doublings(19)[:-1], *nodes, node("Add", ["x", f"c{19 + count}"], ["y"])]


GROWTH = {
    "constants that are folded and freed": (reversals(100), [[1]]),
    "folded constants": (doublings(30), [[1]]),
    "a divisor for each window": (
        quantized_average(kernel_shape=[3, 3], pads=[1] * 4),
        [[1, 1, 40_000, 40_000]],
    ),
    "a node for each tap": (
        quantized_average(kernel_shape=[8_000_000, 1, 1]),
        [[1, 1, 16_000_000, 1, 1]],
    ),
    "a missing bias": (
        [node("Conv", ["x", "w"], ["y"], "layer")],
        [[1, 1, 1, 1], [2_000_000_000, 1, 1, 1]],
    ),
    "a step for each phase": (
        [node("ConvTranspose", ["x", "w"], ["y"], "layer", strides=[3000, 3000])],
        [[1, 1, 1, 1], [1, 1, 3000, 3000]],
    ),
}


@pytest.mark.parametrize("case", GROWTH)
def test_a_model_grows_only_in_proportion_to_its_file(case: str, tmp_path: Path) -> None:
    said = refusal(tmp_path, *GROWTH[case], "inspect")
    assert "layer: " in said
    assert "would grow by more than" in said


def test_groups_are_split_only_in_proportion_to_the_file(tmp_path: Path) -> None:
    nodes = [node("Conv", ["x", "w"], ["y"], "layer", group=10_000_000)]
    shapes = [[1, 20_000_000, 1, 1], [10_000_000, 2, 1, 1]]
    said = refusal(tmp_path, nodes, shapes, "lower", "-o", tmp_path / "out.tosa")
    assert "layer: the model would grow" in said


@pytest.mark.parametrize("to", [TensorProto.INT32, TensorProto.UINT8, TensorProto.BOOL])
def test_a_cast_of_nothing_ends(to: int, tmp_path: Path) -> None:
    nodes = [node("Cast", [""], ["y"], to=to)]
    assert "input 0 is missing" in refusal(tmp_path, nodes, [[1]], "inspect")
