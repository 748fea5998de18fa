"""Data as people keep it: archives, folders, names, floats for codes, and batches in pieces."""

import os
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from cli.command_test import CODES, REALS, RESULTS, SCALE, ZERO_POINT, armq, refusal, save_model
from onnx import TensorProto, helper, numpy_helper

node = helper.make_node
RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def workplace(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("ARMQ_COMMAND", str(Path(os.environ["ARMQ_COMMAND"]).resolve()))
    monkeypatch.chdir(tmp_path)
    save_model(Path("any.onnx"))
    save_model(Path("one.onnx"), 1)


def save_graph(nodes, inputs, constants=None, types=(TensorProto.FLOAT,) * 2, name="m.onnx") -> str:
    """`inputs` has each one's shape by its name. The output is y."""
    graph = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info(key, types[0], shape) for key, shape in inputs.items()],
        [helper.make_tensor_value_info("y", types[1], None)],
        [numpy_helper.from_array(np.asarray(v), key) for key, v in (constants or {}).items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), name)
    return name


def output(*words: object) -> np.ndarray:
    armq("run", *words, "-o", "out")
    return np.load("out/output_0.npy")


def refused(*words: object) -> str:
    said = refusal("run", *words, "-o", "never")
    assert not Path("never").exists()
    return said


def save_folder(arrays, suffix: str = ".npy", name: str = "set") -> str:
    """Its files' order by name is not that by number."""
    Path(name).mkdir()
    for i, array in enumerate(arrays):
        path = Path(name, f"clip{8 + i}{suffix}")
        np.save(path, array) if suffix == ".npy" else array.tofile(path)
    return name


def save_zip64(name: str, **arrays: np.ndarray) -> None:
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 16)
        np.savez_compressed(name, **arrays)
    assert b"PK\6\6" in Path(name).read_bytes()


@pytest.mark.parametrize("model", ["any.onnx", "one.onnx"])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed, save_zip64])
def test_an_archive_gives_the_array_that_fits(save, model: str) -> None:
    save("set.npz", labels=np.arange(4), names=np.array(["a"]), images=REALS.astype(">f8"))
    np.testing.assert_array_equal(output(model, "set.npz"), RESULTS, strict=True)


def test_two_arrays_that_fit_need_a_key() -> None:
    np.savez("set.npz", train=REALS[::-1], test=REALS)
    assert "more than one has the shape" in refused("one.onnx", "set.npz")
    assert "no array 'val', only train float32[4,3,4,5]" in refused("one.onnx", "set.npz:val")
    np.testing.assert_array_equal(output("one.onnx", "set.npz:test"), RESULTS)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_archive_leaves_no_result(save) -> None:
    save("set.npz", x=RANDOM.random((400, 3, 4, 5), np.float32))
    whole = bytearray(Path("set.npz").read_bytes())
    Path("cut.npz").write_bytes(whole[:-30])
    assert "cut.npz: the archive is damaged" in refused("one.onnx", "cut.npz")
    whole[-1000] ^= 1
    Path("set.npz").write_bytes(whole)
    assert "set.npz:x: the archive is damaged" in refused("one.onnx", "set.npz")


def test_inputs_by_name_and_by_key() -> None:
    model = save_graph([node("Sub", ["left", "right"], ["y"])], {"left": [1, 2], "right": [1, 2]})
    a, b = RANDOM.random((2, 5, 2), np.float32)
    np.save("a.npy", a)
    np.save("b=1.npy", b)
    np.savez("named.npz", right=b, labels=a, left=a)
    np.savez("plain.npz", a, b)
    np.savez("other.npz", q=b, p=a)
    for words in [
        ["a.npy", "b=1.npy"],
        ["right=b=1.npy", "left=a.npy"],
        ["b=1.npy", "left=a.npy"],
        ["named.npz"],
        ["plain.npz"],
        ["right=other.npz:q", "other.npz:p"],
        [f"right={save_folder(b)}", "named.npz"],
    ]:
        np.testing.assert_array_equal(output(model, *words), a - b, strict=True)
    assert "give each as NAME=other.npz:KEY" in refused(model, "other.npz")
    assert "no input 'lft', only left: float32[1,2]" in refused(model, "lft=a.npy", "a.npy")
    assert "'left' is given twice" in refused(model, "left=a.npy", "left=a.npy")
    assert "'right' has none" in refused(model, "left=a.npy")


@pytest.mark.parametrize("model", ["any.onnx", "one.onnx"])
@pytest.mark.parametrize(
    ("arrays", "suffix", "flags"),
    [
        (REALS, ".npy", []),
        (REALS, ".bin", []),
        (CODES, ".bin", ["--codes"]),
        ([REALS[:3], REALS[3:]], ".npy", []),
    ],
)
def test_a_folder_is_read_in_natural_order(model: str, arrays, suffix: str, flags) -> None:
    folder = save_folder(arrays, suffix)
    for other in "README.txt", "._clip8.npy":
        Path(folder, other).write_text("no sample")
    np.testing.assert_array_equal(output(model, folder, *flags), RESULTS, strict=True)


def test_a_folder_that_could_be_misread() -> None:
    assert "clip9.npy: holds float32[3,4,4], but clip8.npy" in refused(
        "one.onnx", save_folder([REALS[0], REALS[1, ..., :4]])
    )
    assert "has 60 bytes, but a sample of the input 'x' [1,3,4,5] has 240 as float32" in refused(
        "one.onnx", save_folder(CODES, ".bin", "raw")
    )
    np.save("raw/x.npy", REALS[0])
    assert "both .npy and .bin" in refused("one.onnx", "raw")
    assert "without .npy or .bin files" in refused("one.onnx", save_folder([], name="empty"))
    mixing = save_graph([node("Softmax", ["x"], ["y"], axis=0)], {"x": ["T", 5]})
    clips = save_folder([REALS[0, 0], REALS[0, 0, :3]], name="clips")
    assert "not known to treat that as a batch" in refused(mixing, clips)


def save_doubling() -> str:
    """From uint8 codes to the same codes in twice the scale."""
    nodes = [
        node("DequantizeLinear", ["x", "s", "z"], ["real"]),
        node("Add", ["real", "real"], ["sum"]),
        node("QuantizeLinear", ["sum", "s2", "z"], ["y"]),
    ]
    constants = {"s": np.float32(SCALE), "s2": np.float32(2 * SCALE), "z": np.uint8(ZERO_POINT)}
    return save_graph(nodes, {"x": [1, 6]}, constants, (TensorProto.UINT8,) * 2)


def test_floats_are_quantized_for_a_quantized_input() -> None:
    steps = np.array([[0.5, 1.5, -2.5, 3.2, 1000, np.nan]] * 2, np.float32)
    codes = np.array([[131, 133, 129, 134, 255, 131]] * 2, np.uint8)
    np.save("x.npy", steps * SCALE)
    for given in "x.npy", save_folder(steps * SCALE, ".bin"):
        np.testing.assert_array_equal(output(save_doubling(), given), codes, strict=True)
    np.save("x.npy", codes.astype(np.float32))
    assert "save codes as uint8" in armq("run", "m.onnx", "x.npy", "-o", "out").stderr


BATCH, WIDTH = 4099, 64  # A prime, so that the last piece is short; and just over a MiB.
ROWS = RANDOM.integers(-9, 9, (BATCH, WIDTH)).astype(np.float32)
MATRIX = RANDOM.integers(-3, 3, (WIDTH, WIDTH)).astype(np.float32)
CONSTANTS = {
    "w": MATRIX,
    "row": MATRIX[:1],
    "zero": np.int64(0),
    "one": np.int64(1),
    "first": [0],
    "last": [1],
    "far": [4000],
    "squares": [-1, 8, 8],
    "eights": [-1, 8],
    "rows": [-1, WIDTH],
    "wide": [WIDTH, -1],
    "unit": np.float32(1),
    "code": np.int8(0),
    "two": [2],
    "end": [2**31 - 1],
}
SIZE = [node("Shape", ["x"], ["shape"]), node("Gather", ["shape", "zero"], ["n"])]
SQUARES = ROWS.reshape(-1, 8, 8)
QUANTIZE = node("QuantizeLinear", ["x", "unit", "code"], ["codes"])
APART = {
    "blocks within a sample": (
        [
            QUANTIZE,
            node("Slice", ["x", "first", "two", "last"], ["scales"]),
            node("DequantizeLinear", ["codes", "scales"], ["y"], axis=1, block_size=WIDTH // 2),
        ],
        ROWS * np.repeat(ROWS[:, :2], WIDTH // 2, 1),
    ),
    "product": ([node("MatMul", ["x", "w"], ["y"])], ROWS @ MATRIX),
    "batch within an axis": (
        [
            node("Reshape", ["x", "eights"], ["a"]),
            node("Transpose", ["a"], ["b"]),
            node("Relu", ["b"], ["c"]),
            node("Transpose", ["c"], ["d"]),
            node("Reshape", ["d", "rows"], ["y"]),
        ],
        np.maximum(ROWS, 0),
    ),
    "attention": (
        [node("Reshape", ["x", "squares"], ["a"]), node("MatMul", ["a", "a"], ["y"])],
        SQUARES @ SQUARES,
    ),
    "a token for each sample": (
        [
            SIZE[0],
            node("Expand", ["row", "shape"], ["tokens"]),
            node("Concat", ["tokens", "x"], ["y"], axis=1),
        ],
        np.hstack([np.repeat(MATRIX[:1], BATCH, 0), ROWS]),
    ),
    "sums of rows": ([node("ReduceSum", ["x", "last"], ["y"], keepdims=0)], ROWS.sum(1)),
}
MIXED = {
    "blocks across samples": (
        [
            QUANTIZE,
            node("Slice", ["x", "first", "end", "first", "two"], ["scales"]),
            node("DequantizeLinear", ["codes", "scales"], ["y"], axis=0, block_size=2),
        ],
        ROWS * np.repeat(ROWS[::2], 2, 0)[:BATCH],
    ),
    "a maximum of the batch": (
        [node("ReduceMax", ["x", "first"], ["top"]), node("Sub", ["x", "top"], ["y"])],
        ROWS - ROWS.max(0),
    ),
    "its size": (
        [*SIZE, node("Cast", ["n"], ["f"], to=1), node("Add", ["x", "f"], ["y"])],
        ROWS + BATCH,
    ),
    "positions": (
        [
            *SIZE,
            node("Range", ["zero", "n", "one"], ["at"]),
            node("Cast", ["at"], ["f"], to=1),
            node("Unsqueeze", ["f", "last"], ["column"]),
            node("Add", ["x", "column"], ["y"]),
        ],
        ROWS + np.arange(BATCH, dtype=np.float32)[:, None],
    ),
    "a reshape across samples": (
        [node("Reshape", ["x", "wide"], ["a"]), node("Transpose", ["a"], ["y"])],
        ROWS.reshape(WIDTH, -1).T,
    ),
    "most of the batch": ([node("Slice", ["x", "first", "far", "first"], ["y"])], ROWS[:4000]),
}


@pytest.mark.parametrize("case", APART)
def test_independent_samples_run_in_pieces(case: str) -> None:
    nodes, wanted = APART[case]
    np.savez_compressed("x.npz", ROWS)
    words = [save_graph(nodes, {"x": ["N", WIDTH]}, CONSTANTS), "x.npz", "--max-arena", "512KiB"]
    for threads in 1, 3:
        np.testing.assert_array_equal(output(*words, "--threads", threads), wanted, strict=True)


@pytest.mark.parametrize("case", MIXED)
def test_samples_that_meet_stay_one_batch(case: str) -> None:
    nodes, wanted = MIXED[case]
    np.save("x.npy", ROWS)
    model = save_graph(nodes, {"x": ["N", WIDTH]}, CONSTANTS)
    np.testing.assert_array_equal(output(model, "x.npy"), wanted, strict=True)


@pytest.mark.parametrize("single", [ROWS[0], ROWS[:1]])
def test_one_sample_serves_a_dynamic_batch_that_keeps_samples_apart(single: np.ndarray) -> None:
    inputs = {"a": ["N", WIDTH], "b": ["N", WIDTH]}
    join = node("Concat", ["a", "b"], ["both"], axis=1)
    np.savez("set.npz", a=ROWS[:5], b=single)
    model = save_graph([join, node("Neg", ["both"], ["y"])], inputs)
    np.testing.assert_array_equal(output(model, "set.npz"), -np.hstack([ROWS[:5], ROWS[[0] * 5]]))
    model = save_graph([join, node("Softmax", ["both"], ["y"], axis=0)], inputs)
    assert "may differ only on axis 1" in refused(model, "set.npz")


def test_outputs_are_dequantized_on_request() -> None:
    codes = CODES.reshape(-1, 6)
    np.save("x.npy", codes)
    wanted = (codes.astype(np.float32) - ZERO_POINT) * np.float32(2 * SCALE)
    for threads in 1, 2:
        found = output(save_doubling(), "x.npy", "--dequantize", "--threads", threads)
        np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize("threads", [1, 3])
def test_results_are_written_on_the_way_and_whole_or_not_at_all(threads: int) -> None:
    table = RANDOM.random((5, 1 << 16), np.float32)
    types = (TensorProto.INT32, TensorProto.FLOAT)
    model = save_graph([node("Gather", ["t", "x"], ["y"])], {"x": [1, 1]}, {"t": table}, types)
    rows = RANDOM.integers(0, 5, (100, 1), np.int32)
    np.save("x.npy", rows)
    words = [model, "x.npy", "--threads", threads]
    np.testing.assert_array_equal(output(*words, "--layers"), table[rows], strict=True)
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    assert all(len(np.load(path)) == 100 for path in before)
    rows[[90, 92]] = 7
    np.save("x.npy", rows)
    assert "sample 90: " in refusal("run", *words, "-o", "out")
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
    assert "sample 90: " in refused(*words)


def test_a_set_may_pass_2_gib() -> None:
    """The file is sparse. Its elements are also more than one tensor may have."""
    width = 1 << 16
    np.lib.format.open_memmap("x.npy", "w+", np.int8, (33_000, width))[-1, 0] = 5
    nodes = [node("Slice", ["x", "first", "last", "last"], ["y"])]
    model = save_graph(nodes, {"x": ["N", width]}, CONSTANTS, (TensorProto.INT8,) * 2)
    assert np.flatnonzero(output(model, "x.npy")).tolist() == [32_999]
