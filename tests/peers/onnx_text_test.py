"""Old opsets, local functions, dynamic axes and empty tensors, against ONNX Runtime."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from peers import command
from peers.onnx_model import run_onnxruntime
from peers.onnx_test import saved
from peers.onnx_text_cases import CASES, TextCase, case_named, on_image

POOLED = TextCase(
    "pooled",
    17,
    "float[n,2,h,w] x, float[n,1,h,1] mask",
    "float[] y",
    "masked = Mul (x, mask)  y = MaxPool <kernel_shape = [3,3]> (masked)",
    ((2, 2, 4, 7), (2, 1, 4, 1)),
)


def refusal(case: TextCase, folder: Path, *flags: str) -> str:
    said = command.call("inspect", saved(case.model(), folder), *flags, status=2).stderr
    assert said.count("\n") == 1
    return said


@pytest.mark.parametrize("case", [*CASES, POOLED], ids=lambda case: case.name)
def test_case(case: TextCase, tmp_path: Path) -> None:
    path = saved(case.model(), tmp_path)
    theirs = run_onnxruntime(path, [case.sample()])[0]
    command.assert_close(command.run(path, case.sample(), tmp_path), theirs)


@pytest.mark.parametrize("case", [POOLED, case_named("empty_outputs")], ids=lambda case: case.name)
def test_samples_and_diff(case: TextCase, tmp_path: Path) -> None:
    path = saved(case.model(), tmp_path)
    samples = [case.sample(), [-array for array in case.sample()]]
    theirs = command.stack(run_onnxruntime(path, samples))
    command.assert_close(command.run(path, command.stack(samples), tmp_path), theirs)
    command.call("diff", path, *sorted(tmp_path.glob("input_*.npy")))
    command.call("diff", path, *sorted(tmp_path.glob("input_*.npy")), "--against", path)


def test_a_shape_also_sizes_axes_with_the_same_symbol(tmp_path: Path) -> None:
    path = saved(POOLED.model(), tmp_path)
    facts = json.loads(command.call("inspect", "--shape", "x=3,2,5,9", path, "--json").stdout)
    shapes = [end["shape"] for end in facts["inputs"] + facts["outputs"]]
    assert shapes == [[3, 2, 5, 9], [3, 1, 5, 1], [3, 2, 3, 7]]


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([], "x: axis 2 of the input [?,2,?,?] is dynamic, so give its shape with --shape"),
        (["x=1,3,5,5"], "x: the input is [?,2,?,?], so it cannot have the shape [1,3,5,5]"),
        (["x=1,2,5"], "cannot have the shape [1,2,5]"),
        (["z=1"], "the inputs are x[?,2,?,?], mask[?,1,?,1]"),
        (["x=1,2,5,5", "x=1,2,5,5"], "two shapes"),
        (["x=1,2,1,1"], "y: "),
        (["x=1,2,5,5", "mask=1,1,4,1"], "masked: "),
        (["x=1,2,65536,65536"], "more than 2147483647 elements"),
        *(([text], "is not NAME=") for text in ("1,2", "x=1,", "x=-1", "x=1e3", "x=1,1,1,1,1,1,1")),
    ],
)
def test_shapes_that_cannot_work(shapes: list[str], message: str, tmp_path: Path) -> None:
    assert message in refusal(POOLED, tmp_path, *(f"--shape={shape}" for shape in shapes))


def test_an_array_that_misses_a_fixed_axis(tmp_path: Path) -> None:
    np.save(tmp_path / "x.npy", np.zeros((1, 4, 7, 2), np.float32))
    words = ["run", saved(POOLED.model(), tmp_path), tmp_path / "x.npy", "-o", tmp_path / "out"]
    said = command.call(*words, status=2).stderr
    assert "takes 2 inputs (x: float32[?,2,?,?], mask: float32[?,1,?,1]), but got 1" in said
    said = command.call(*words, tmp_path / "x.npy", status=2).stderr
    assert "has the shape [1,4,7,2], but the input 'x' is [?,2,?,?]" in said


def test_only_the_branch_that_is_taken_needs_support(tmp_path: Path) -> None:
    case = case_named("branch_taken")
    case = replace(case, body=case.body.replace("Relu", "local.Unknown"))
    command.call("inspect", saved(case.model(), tmp_path), "--shape", "x=1,2,1")
    assert "b: Unknown: the operator is" in refusal(case, tmp_path, "--shape", "x=1,2,3")


@pytest.mark.parametrize(
    ("size", "rate", "status", "message"),
    [
        (6, 0, 0, "y: its else branch cannot work with these shapes"),
        (4, -9, 0, "y: its then branch cannot work with these shapes"),
        (6, -9, 2, "y: the data takes a branch that cannot work with these shapes"),
        (4, 0, 2, "y: the data takes a branch that cannot work with these shapes"),
        (5, 0, 2, "b: Reshape: cannot reshape [1,5] to [2,2]"),
    ],
)
def test_a_branch_that_cannot_work_fails_only_the_runs_that_take_it(
    size: int, rate: int, status: int, message: str, tmp_path: Path
) -> None:
    np.save(tmp_path / "x.npy", np.ones((1, size), np.float32))
    np.save(tmp_path / "rate.npy", np.float32([rate]))
    words = [
        saved(case_named("misfit_branch").model(), tmp_path),
        tmp_path / "x.npy",
        tmp_path / "rate.npy",
    ]
    assert message in command.call("run", *words, "-o", tmp_path / "out", status=status).stderr


def test_tosa_leaves_out_empty_ends_and_firmware_keeps_them(tmp_path: Path) -> None:
    case = case_named("empty_outputs")
    words = [saved(case.model(), tmp_path), "--shape", "cache=1,0,4", "-o"]
    said = command.call("lower", *words, tmp_path / "m.tosa").stderr
    assert all(f"'{name}' is left out" in said for name in ("cache", "e", "i"))
    x = case.sample()[1]
    command.assert_close(command.run(tmp_path / "m.tosa", [x], tmp_path), [-x])
    command.call("emit", *words, tmp_path / "m.hpp")
    assert "input 1: x" in (tmp_path / "m.hpp").read_text()


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ("def F (a) => (b) { b = local.F (a) }", "more than 32 deep"),
        ("def F (a) => (b) { b = local.G (a) }", "unsupported operators: local.G (1)"),
        ("def F (a) => (b) { b = Add (a, x) }", "y/b: nothing before it defines the value 'x'"),
        ("def F (a) => (b) { b = Neg (a) } def F (a) => (b) { b = Abs (a) }", "defined twice"),
    ],
)
def test_bad_functions(functions: str, message: str, tmp_path: Path) -> None:
    assert message in refusal(on_image("bad", 18, "y = local.F (x)", functions), tmp_path)


def test_writers_that_use_proto3_or_sign_with_a_mark(tmp_path: Path) -> None:
    case = on_image("zeros", 18, "a = LeakyRelu <alpha = 0.0> (x)  y = Concat <axis = 0> (a, x)")
    model = case.model()
    model.producer_name = "TOSA"
    for node in model.graph.node:
        node.attribute[0].ClearField("f")
        node.attribute[0].ClearField("i")
    (x,) = case.sample()
    ours = command.run(saved(model, tmp_path), [x], tmp_path)
    command.assert_close(ours, [np.concatenate([np.maximum(x, 0), x])])


def test_a_stale_shape_is_only_a_warning(tmp_path: Path) -> None:
    case = TextCase("stale", 17, "float[2,4] x", "float[1,4] y", "y = Neg (x)", ((2, 4),))
    path = saved(case.model(), tmp_path)
    assert (
        "'y' has the shape [2,4], but the file says [1,4]" in command.call("inspect", path).stderr
    )
    command.assert_close(command.run(path, case.sample(), tmp_path), [-case.sample()[0]])


GROWS = """<body = b (int64 i, bool c, float[] v) => (bool d, float[] w)
    { d = Identity (c)  w = Concat <axis = 0> (v, x) }>"""


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"y = Loop (n, , x) {GROWS}", "y: Loop: a trip turns the shape [2] into [4]"),
        (f"y = Loop (, , x) {GROWS}", "unfolds to more than"),
        ("s = SequenceConstruct (x)  y = Neg (s)", "input 0 is a sequence"),
        ("y = SequenceConstruct (x)", "an output must be a tensor"),
        ("s = SequenceConstruct (x)  y = SequenceAt (s, n)", "input 1 must be a constant"),
        ("s = SequenceEmpty ()  y = SequenceErase (s)", "a sequence of 0 has no position -1"),
        ("a = Shape (x)  i = Add (a, n)  y = Slice (x, i, a)", "that start plus a constant"),
        ("y = NonZero (x)", "depends on the data"),
    ],
)
def test_shapes_that_the_data_decides(body: str, message: str, tmp_path: Path) -> None:
    case = TextCase("bad", 17, "float[2] x, int64 n", "float[] y", body, ())
    assert message in refusal(case, tmp_path)
