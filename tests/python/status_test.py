"""`armq.tosa.run` gives the reference model's status, on both sides of each bound."""

import subprocess
from pathlib import Path

import armq
import numpy as np
import pytest
from armq import _core
from peers.command import ROOT
from tosa_tools import tosa_reference_model

# The launcher of that name on the PATH takes twenty times as long.
TRANSLATE = Path(tosa_reference_model.__file__).parents[1] / "bin" / "tosa-translate"
LOW, HIGH = -(2**31), 2**31 - 1
ELEMENTS = {"?": "i1", "b": "i8", "h": "i16", "i": "i32", "l": "i48", "f": "f32"}


def type_of(shape, element):
    return "tensor<" + "".join(f"{extent}x" for extent in shape) + element + ">"


class Graph:
    """Written in MLIR. Its data are inputs, or constants, which armq can judge before a run."""

    def __init__(self, data_are_constant=False):
        self.data = self.constant if data_are_constant else self.input
        self.inputs, self.arguments, self.lines, self.types = [], [], [], {}

    def value(self, kind):
        self.types[name := f"%v{len(self.types)}"] = kind
        return name

    def input(self, numbers, dtype="i"):
        self.inputs.append(array := np.array(numbers, dtype))
        name = self.value(type_of(array.shape, ELEMENTS[dtype]))
        self.arguments.append(f"{name}: {self.types[name]}")
        return name

    def constant(self, numbers, dtype="i"):
        array = np.array(numbers, dtype)
        kind = type_of(array.shape, ELEMENTS[dtype])
        text = array.tolist() if dtype == "l" else f'"0x{array.tobytes().hex()}"'
        return self.op("const", [], kind, f"values = dense<{text}> : {kind}")

    def op(self, name, inputs, kind=None, attributes="", regions=""):
        result = self.value(kind or self.types[inputs[0]])
        self.lines.append(
            f'{result} = "tosa.{name}"({", ".join(inputs)}) '
            + (f"<{{{attributes}}}>" if attributes else regions)
            + f" : ({', '.join(self.types[i] for i in inputs)}) -> {self.types[result]}"
        )
        return result

    def region(self, kind, body):
        outer, self.lines, argument = self.lines, [], self.value(kind)
        result = body(argument)
        lines, self.lines = "\n".join(self.lines), outer
        return (
            f"{{ ^bb0({argument}: {kind}): {lines}\ntosa.yield {result} : {self.types[result]} }}"
        )

    def file(self, result):
        kind, body = self.types[result], "\n".join(self.lines)
        text = f"func.func @main({', '.join(self.arguments)}) -> {kind} {{\n{body}\n"
        text += f"return {result} : {kind} }}"
        return subprocess.check_output([TRANSLATE, "--serialize"], input=text.encode())


def plain(name, dtype="i", attributes=""):
    return lambda g, *data: g.op(name, [g.data(x, dtype) for x in data], None, attributes)


def negate(g, x):
    return g.op("negate", [g.data(x), g.constant([0]), g.constant([0])])


def mul(g, a, b, shift):
    return g.op("mul", [g.data(a), g.data(b), g.constant([shift], "b")])


def total(g, x, axis):
    shape = np.sum(x, axis, keepdims=True).shape
    return g.op("reduce_sum", [g.data(x)], type_of(shape, "i32"), f"axis = {axis} : i32")


def rescaled(g, x, shape, factors, types="iii", zeros=(0, 0), mode="SINGLE", unsigned="false"):
    """`types` are those of the data, the multipliers and the result."""
    multipliers, shifts = zip(*factors, strict=True)
    operands = [x, g.constant(multipliers, types[1]), g.constant(shifts, "b")]
    operands += [g.constant([zeros[0]], types[0]), g.constant([zeros[1]], types[2])]
    attributes = (
        f"scale32 = {types[1] == 'i'}, per_channel = {len(factors) > 1}, output_unsigned = false, "
        f"input_unsigned = {unsigned}"
    ).lower() + f", rounding_mode = #tosa.rounding_mode<{mode}_ROUND>"
    return g.op("rescale", operands, type_of(shape, ELEMENTS[types[2]]), attributes)


def rescale(g, x, factors, types="iii", *options):
    return rescaled(g, g.data(x, types[0]), np.shape(x), factors, types, *options)


def convolve(g, x, dtype, bias):
    sums = "l" if dtype == "h" else "i"
    operands = [g.data([[[x]]], dtype), g.constant([[[[-128] * len(x)]]], "b")]
    operands += [g.constant([bias], sums), g.constant([0], dtype), g.constant([0], "b")]
    attributes = f"acc_type = {ELEMENTS[sums]}, pad = array<i64: 0, 0, 0, 0>, "
    attributes += "stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>"
    return g.op("conv2d", operands, type_of([1] * 4, ELEMENTS[sums]), attributes)


def layer(g, x, dtype, bias, factor):
    types = "lhi" if dtype == "h" else "iii"
    return rescaled(g, convolve(g, x, dtype, bias), [1] * 4, [factor], types)


def table(g, x, first, second):
    entries = g.constant([0] * 256 + [first, second] + [second] * 255, "h")
    return g.op("table", [g.data(x, "h"), entries], type_of([len(x)], "i32"))


def gather(g, rows):
    return g.op("gather", [g.data([[[4], [5], [6]]]), g.data([rows])], type_of([1, 2, 1], "i32"))


def scatter(g, rows):
    return g.op("scatter", [g.data([[[4], [5], [6]]] * 2), g.data(rows), g.data([[[7], [8]]] * 2)])


def widened_sum(g, x, bias):
    wide = rescale(g, x, [(2**30, 10)], "bii")
    return g.op("add", [wide, g.constant([bias])])


def unused_sum(g, x):
    g.op("add", [data := g.data(x), data])
    return g.op("identity", [data])


def branch(g, condition, x):
    blocks = [g.region("tensor<1xi32>", lambda a, o=o: g.op(o, [a, a])) for o in ("add", "sub")]
    operands = [g.input([condition], "?"), g.data(x)]
    return g.op("cond_if", operands, "tensor<1xi32>", regions=f"({', '.join(blocks)})")


def loop(g, x):
    """Only the first of its two trips can overflow."""

    def body(a):
        g.op("sub", [a, g.constant([1])])
        return g.op("add", [a, g.constant([2**30 + 1])])

    def condition(a):
        return g.op("greater", [g.constant([0]), a], "tensor<1xi1>")

    blocks = [g.region("tensor<1xi32>", block) for block in (condition, body)]
    return g.op("while_loop", [g.data(x)], regions=f"({', '.join(blocks)})")


add, sub, intdiv, power = plain("add"), plain("sub"), plain("intdiv"), plain("pow", "f")
SHIFTS = {
    "logical_left_shift": "",
    "logical_right_shift": "",
    "arithmetic_right_shift": "round = true",
}
TWO_CHANNELS = [(2**30, 10), (2**30, 12)]

# A graph, arguments for which it is valid, and others for which it is unpredictable.
BOUNDS = [
    (add, ([HIGH, 0], [0, HIGH]), ([HIGH, 0], [1, HIGH])),
    (add, ([[LOW + 1], [0]], [[-1], [LOW]]), ([[LOW + 1, 0]], [[-2]])),
    (add, (HIGH - 1, 1), (HIGH, 1)),
    (sub, ([-1, LOW], [LOW, 0]), ([0], [LOW])),
    (sub, ([LOW + 1], [1]), ([LOW], [1])),
    (plain("abs"), ([LOW + 1, HIGH],), ([0, LOW],)),
    (negate, ([LOW + 1, HIGH],), ([0, LOW],)),
    (mul, ([HIGH, 2], [2, HIGH], 1), ([65535], [65537], 1)),
    (mul, ([641], [-6700417], 1), ([2], [LOW + 1], 64)),
    (mul, ([LOW], [LOW], 32), ([LOW], [LOW], 31)),
    (mul, ([HIGH], [HIGH], 0), ([LOW // 2 - 1], [4], 1)),
    (intdiv, ([LOW + 1, LOW], [-1, 1]), ([1, LOW], [1, -1])),
    (total, ([HIGH, -1, 1], 0), ([HIGH, 1, -1], 0)),
    (total, ([[[LOW, 0], [0, LOW]]] * 2, 1), ([[[0, 0], [0, 0]], [[0, LOW], [0, -1]]], 1)),
    *(
        (plain(name, dtype, attributes), ([-5, 5], [0, bits - 1]), ([-5, 5], [0, beyond]))
        for name, attributes in SHIFTS.items()
        for dtype, bits, beyond in [("b", 8, 8), ("h", 16, 16), ("i", 32, 32), ("b", 8, -1)]
    ),
    (rescale, ([511, -512], [(2**30, 10)]), ([512], [(2**30, 10)])),
    (
        rescale,
        (-512, [(1, 10)], "iii", (0, 0), "DOUBLE"),
        (-513, [(1, 10)], "iii", (0, 0), "DOUBLE"),
    ),
    (rescale, ([2048], [(1, 10)], "iii", (0, 0), "INEXACT"), ([2048], [(1, 10)])),
    (rescale, ([[511, 2047]] * 2, TWO_CHANNELS), ([[511, 2047], [512, 0]], TWO_CHANNELS)),
    (rescale, ([100], [(1, 8)], "bib", (-27, 0)), ([100], [(1, 8)], "bib", (-28, 0))),
    (
        rescale,
        ([0, -119], [(1, 8)], "bib", (10, 0), "SINGLE", "true"),
        ([0, -118], [(1, 8)], "bib", (10, 0), "SINGLE", "true"),
    ),
    (rescale, ([LOW, HIGH], [(4, 2)], "ihi"), ([2**30], [(8, 2)], "ihi")),
    (rescale, ([HIGH], [(4, 2)], "ihb", (0, -1)), ([HIGH], [(4, 2)], "ihb", (0, 1))),
    (rescale, ([LOW], [(4, 2)], "ihb", (0, 1)), ([LOW], [(4, 2)], "ihb", (0, -1))),
    (rescale, ([1], [(0, 2)]), ([1], [(-1, 2)])),
    (rescale, ([0], [(1, 2)]), ([0], [(1, 1)])),
    (rescale, ([0], [(1, 62)]), ([0], [(1, 63)])),
    (layer, ([-128] * 2, "b", -1, (1, 16)), ([-128] * 2, "b", 0, (1, 16))),
    (layer, ([-32768] * 512, "h", -1, (4, 2)), ([-32768] * 512, "h", 0, (4, 2))),
    (layer, ([-1], "b", HIGH, (1, 32)), ([-1], "b", HIGH, (1, 31))),  # Sums wrap, unchecked.
    (widened_sum, ([127], HIGH - (127 << 20)), ([127], HIGH - (127 << 20) + 1)),
    (table, ([0, 127], 0, 32767), ([0], -1, 32767)),
    (table, ([0, 127], 0, -32768), ([127], 1, -32768)),
    (table, ([-1, 128], -1, 32767), ([-1, 127, 128], -1, 32767)),
    (gather, ([0, 2],), ([0, 3],)),
    (gather, ([2, 2],), ([-1, 2],)),
    (scatter, ([[0, 2], [2, 0]],), ([[0, 2], [1, 1]],)),
    *(
        (power, ([0, 1], [1, -1]), (base, exponent))
        for base, exponent in [([-1], [2]), ([0], [0]), ([np.inf], [1]), ([1], [np.nan])]
    ),
    (unused_sum, ([2**30 - 1],), ([2**30],)),
    (branch, (False, [HIGH]), (True, [HIGH])),
    (loop, ([LOW + 1],), ([LOW],)),
]


def built(make, arguments, data_are_constant=False):
    graph = Graph(data_are_constant)
    return graph.file(make(graph, *arguments)), graph.inputs


@pytest.mark.parametrize("data_are_constant", [False, True])
@pytest.mark.parametrize(("make", "within", "beyond"), BOUNDS)
def test_both_sides_of_a_bound(make, within, beyond, data_are_constant):
    for arguments, wanted in [(beyond, "TOSA_UNPREDICTABLE"), (within, "TOSA_VALID")]:
        graph, inputs = built(make, arguments, data_are_constant)
        ours, status = armq.tosa.run(graph, inputs)
        theirs, their_status = tosa_reference_model.run(graph, inputs)
        assert (status.name, their_status.name) == (wanted, wanted)
    np.testing.assert_array_equal(ours[0], theirs[0], strict=True)


@pytest.mark.parametrize(
    ("make", "arguments", "reason"),
    [
        (intdiv, ([1, 1], [1, 0]), "intdiv: a divisor is 0"),
        (scatter, ([[0, 1], [0, 3]],), "scatter: an index is out of range"),
        (scatter, ([[0, 1], [-1, 0]],), "scatter: an index is out of range"),
    ],
)
def test_what_crashes_the_reference_model_is_unpredictable(make, arguments, reason, caplog):
    assert armq.tosa.run(*built(make, arguments))[1] == armq.tosa.GraphStatus.TOSA_UNPREDICTABLE
    assert reason in caplog.text


def test_a_status_does_not_outlast_its_run():
    graph, _ = built(add, ([0], [0]))
    statuses = [armq.tosa.run(graph, np.int32([[x], [1]]))[1] for x in (0, HIGH, 0)]
    assert statuses == [0, 1, 0]


@pytest.mark.parametrize("name", ["residual_int8", "residual_a16w8"])
def test_an_ordinary_network_needs_no_look_at_its_data(name):
    model = armq.load(ROOT / "tests" / "formats" / "data" / "pt2" / f"{name}.pt2")
    assert _core.stand_in(model.lower()).is_proved()
