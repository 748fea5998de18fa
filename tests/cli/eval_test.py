"""`armq eval`, on a model whose scores are its input, so that NumPy knows every figure."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from cli.command_test import armq, refusal
from cli.data_test import node, save_folder, save_graph, workplace  # noqa: F401
from onnx import TensorProto

RANDOM = np.random.default_rng(1)
COUNT, CLASSES = 40, 7
LABELS = RANDOM.permutation(COUNT) % CLASSES
SCORES = (RANDOM.integers(0, 6, (COUNT, CLASSES)) + 3 * np.eye(CLASSES)[LABELS]).astype(np.float32)
ANSWERS = SCORES.argmax(1)
NAMES = ["cat", "dog", "sea lion", "owl, barn", "<b>", "élan", "yak"]
FILES = [f"clip{8 + i}" for i in range(COUNT)]
SHUFFLED = RANDOM.permutation(COUNT)


@pytest.fixture(autouse=True)
def data(workplace: None) -> None:  # noqa: F811
    save_graph([node("Relu", ["x"], ["y"])], {"x": ["N", CLASSES]})
    np.save("x.npy", SCORES)
    np.save("y.npy", LABELS)
    Path("classes.txt").write_text("\r\n".join(NAMES))


def facts(*words: object, given: str = "x.npy", model: str = "m.onnx") -> dict[str, Any]:
    return json.loads(armq("eval", model, given, "--json", *words).stdout)


def confusions(labels: np.ndarray = LABELS, answers: np.ndarray = ANSWERS) -> list[list[int]]:
    pairs, counts = np.unique(np.stack([labels, answers], 1), axis=0, return_counts=True)
    return np.column_stack([pairs, counts]).tolist()


def table(row: str, head: str = "", order=range(COUNT), end: str = "\n") -> bytes:
    cells = [
        {"i": i, "n": i + 1, "y": LABELS[i], "file": FILES[i], "name": NAMES[LABELS[i]]}
        | {"y1": LABELS[i] + 1, "answer": ANSWERS[i], "hot": str(np.eye(CLASSES)[LABELS[i]])[1:-1]}
        for i in order
    ]
    return (head + "".join(row.format(**one) + end for one in cells)).encode()


def test_the_figures_are_numpys() -> None:
    found = facts("--labels", "y.npy")
    ranking = np.argsort(-SCORES, kind="stable")
    is_best = SCORES.max(1, keepdims=True) == SCORES
    assert found["top1"] == np.mean(ANSWERS == LABELS)
    assert found["top5"] == np.mean((ranking[:, :5] == LABELS[:, None]).any(1))
    assert found["ties"] == np.sum(is_best[range(COUNT), LABELS] & (is_best.sum(1) > 1)) > 0
    assert found["confusions"] == confusions()
    shares = [one["right"] / one["samples"] for one in found["by_class"]]
    assert shares == sorted(np.mean(ANSWERS[c == LABELS] == c) for c in range(CLASSES))


SAME = {
    "plain": (table("{y}"), []),
    "a header, a mark and CRLF": (table("{y}", "\ufefflabel\r\n", end="\r\n"), []),
    "a mark and no header": (table("{y}", "\ufeff"), []),
    "empty rows": (table("{y}", "\n", end="\r\r\n \n"), []),
    "savetxt": (table("{y:.18e}", "# labels\n"), []),
    "one line": (table("{y}", end=", "), []),
    "one line of blanks": (table("{y}", "labels\n", end=" "), []),
    "a list": (str(LABELS.tolist()).encode(), []),
    "JSON": (json.dumps(LABELS.tolist(), indent=2).encode(), []),
    "an index last": (table("{y},{i}", "label,id\n"), []),
    "pandas": (table("{i},{y}.0", ",0\n"), []),
    "ids from 1": (table("{n}|{y}"), []),
    "a title, semicolons and quotes": (
        table('"{file}.png";"{y},0";;', "Set 1\n;;\nfile;class\n"),
        [],
    ),
    "MLPerf Tiny": (table("{file}.bin,7,{y}"), []),
    "ImageNet": (table("{file}.JPEG {y}"), []),
    "labels first": (table("{y}\t{name}"), []),
    "a heading that tells": (table("{answer},{y}", "guess,Label\n"), []),
    "a chosen column": (table("{answer},{y}"), ["--label-column", 2]),
    "one-hot": (table("{i} {hot}"), []),
    "from 1": (table("{y1}"), ["--label-offset", -1]),
    "names": (table('{i},"{name}"', "id,animal\n"), ["--classes", "classes.txt"]),
    "names alone": (table("{name}"), ["--classes", "classes.txt"]),
}


@pytest.mark.parametrize("case", SAME)
def test_labels_as_people_save_them(case: str) -> None:
    Path("y.csv").write_bytes(SAME[case][0])
    assert facts("--labels", "y.csv", *SAME[case][1])["confusions"] == confusions()


TWO_WAYS = {
    "a number for a header": (
        table("{y}", "0\n"),
        "41 labels, but there are 40 samples; if line 1",
    ),
    "a row short": (table("{y}", "y\n", range(1, COUNT)), "line 1, 'y', was taken for a header"),
    "a bad first label": (table("{i},{y}", "id,y\n-1,n/a\n"), "line 2: 'n/a' is not a number"),
    "folds, and names": (table("{answer};{name}", "fold;label\n"), "line 2: '"),
    "from 1": (table("{y1}"), "count from 1, add -1 to them with --label-offset -1"),
    "names": (table("{i};{name}"), "give their order with --classes FILE"),
    "two columns": (table("{answer},{y}"), "column 1 and column 2 could each hold the labels"),
    "a shuffled index": (table("{i},{y}", "id,label\n", SHUFFLED), "('id') numbers the rows in"),
    "a shuffled index last": (table("{y},{i}", "label,id\n", SHUFFLED), "('id') numbers the rows"),
    "a fraction": (table("{y}") + b"2.5", "line 41: the label 2.5 is not a whole number"),
    "a gap": (table("{i},{y}").replace(b"\n9,", b"\n9,,"), "line 10: has no label"),
    "an open quote": (table("{y}") + b'"3', "line 41: a quote is not closed"),
    "UTF-16": (table("{y}").decode().encode("utf-16"), "as UTF-16 text and workbooks do; save it"),
    "nothing": (b"\n", "has no labels"),
}


@pytest.mark.parametrize("case", TWO_WAYS)
def test_labels_that_could_be_misread(case: str) -> None:
    Path("y.csv").write_bytes(TWO_WAYS[case][0])
    assert TWO_WAYS[case][1] in refusal("eval", "m.onnx", "x.npy", "--labels", "y.csv")


@pytest.mark.parametrize("row", ["{file}.npy,{y}", "{y};C:\\data\\{file}.jpg", "{file} {y}"])
def test_file_names_give_the_order(row: str) -> None:
    folder = save_folder(SCORES)
    Path("y.csv").write_bytes(table(row, order=SHUFFLED))
    assert facts("--labels", "y.csv", given=folder)["confusions"] == confusions()
    for order, said in [(range(1, COUNT), "no label for the sample clip8.npy"), ([0, 0], "line 2")]:
        Path("y.csv").write_bytes(table(row, order=order))
        assert said in refusal("eval", "m.onnx", folder, "--labels", "y.csv")


@pytest.mark.parametrize(("row", "head"), [("{n},{y}", ""), ("{y},{n}", "label,id\n")])
def test_numbers_may_name_the_files(row: str, head: str) -> None:
    Path("set").mkdir()
    for i, scores in enumerate(SCORES):
        np.save(f"set/{i + 1}.npy", scores)
    Path("y.csv").write_bytes(table(row, head, SHUFFLED))
    assert facts("--labels", "y.csv", given="set")["confusions"] == confusions()
    Path("set/5.npy").rename("set/55.npy")
    assert "no label for the sample 55.npy" in refusal("eval", "m.onnx", "set", "--labels", "y.csv")


def test_a_dot_in_a_name_need_not_start_its_extension() -> None:
    Path("set").mkdir()
    for i, name in enumerate(["a", "a.flipped"]):
        np.save(f"set/{name}.npy", SCORES[i])
    Path("y.csv").write_text(f"a.flipped,{ANSWERS[1]}\na,{ANSWERS[0]}")
    assert facts("--labels", "y.csv", given="set")["top1"] == 1


def test_no_other_array_stands_in_for_unfit_labels() -> None:
    for labels in LABELS[1:], np.array(NAMES)[LABELS]:
        np.savez("y.npz", labels=labels, speaker=ANSWERS)
        assert "'labels' does not hold" in refusal("eval", "m.onnx", "x.npy", "--labels", "y.npz")


def test_labels_in_arrays() -> None:
    folder = save_folder(SCORES)
    for array in (
        LABELS.astype(np.uint8),
        LABELS[:, None] * 1.0,
        np.eye(CLASSES, dtype=bool)[LABELS],
    ):
        np.save(f"{folder}/labels.npy", array)
        assert facts("--labels", f"{folder}/labels.npy", given=folder)["confusions"] == confusions()
    np.savez_compressed("set.npz", x=SCORES, labels=LABELS, ids=np.arange(COUNT))
    assert facts("--labels", "set.npz", given="set.npz")["confusions"] == confusions()
    assert "row 0: is not one-hot" in refusal("eval", "m.onnx", "x.npy", "--labels", "set.npz:x")


def test_labels_that_are_off_by_one_are_doubted() -> None:
    np.save("x.npy", np.eye(CLASSES, dtype=np.float32)[LABELS % 6 + 1])
    np.save("y.npy", LABELS % 6)
    said = armq("eval", "m.onnx", "x.npy", "--labels", "y.npy").stderr
    assert "40 answers would be right" in said
    assert "add 1 to them with --label-offset" in said


def test_a_nan_is_wrong() -> None:
    np.save("x.npy", np.where(np.eye(CLASSES)[LABELS] == 1, np.float32("nan"), SCORES))
    save_graph([node("Neg", ["x"], ["y"])], {"x": [1, CLASSES]})
    assert facts("--labels", "y.npy")["top5"] == 0


def test_a_model_may_give_the_class_itself() -> None:
    nodes = [node("ArgMax", ["x"], ["y"], axis=1, keepdims=0)]
    best = save_graph(nodes, {"x": ["N", CLASSES]}, {}, (1, TensorProto.INT64), "best.onnx")
    found = facts("--labels", "y.npy", "--against", "m.onnx", model=best)
    assert (found["confusions"], found["top5"], found["agreement"]) == (confusions(), None, 1)


def save_tosa_with_unsigned_scores(width: int) -> str:
    """It adds 128 to its input."""
    scores, flat = f"tensor<1x{width}xi8>", f"tensor<{width}xi8>"
    text = f"""
    func.func @main(%x: {scores}) -> {flat} {{
      %m = "tosa.const"() <{{values = dense<1073741824> : tensor<1xi32>}}> : () -> tensor<1xi32>
      %s = "tosa.const"() <{{values = dense<30> : tensor<1xi8>}}> : () -> tensor<1xi8>
      %a = "tosa.const"() <{{values = dense<-128> : tensor<1xi8>}}> : () -> tensor<1xi8>
      %b = "tosa.const"() <{{values = dense<0> : tensor<1xi8>}}> : () -> tensor<1xi8>
      %u = "tosa.rescale"(%x, %m, %s, %a, %b) <{{scale32 = true, per_channel = false,
          input_unsigned = false, output_unsigned = true,
          rounding_mode = #tosa.rounding_mode<SINGLE_ROUND>}}>
          : ({scores}, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> {scores}
      %to = "tosa.const_shape"() <{{values = dense<{width}> : tensor<1xindex>}}>
          : () -> !tosa.shape<1>
      %y = "tosa.reshape"(%u, %to) : ({scores}, !tosa.shape<1>) -> {flat}
      return %y : {flat}
    }}"""
    command = ["tosa-translate", "--serialize", "-o", "m.tosa"]
    subprocess.run(command, input=text, text=True, check=True)
    return "m.tosa"


def test_the_codes_of_a_tosa_file() -> None:
    np.save("x.npy", (SCORES - 4).astype(np.int8))
    model = save_tosa_with_unsigned_scores(CLASSES)
    assert facts("--labels", "y.npy", model=model)["confusions"] == confusions()
    np.save("x.npy", SCORES[:, :1].astype(np.int8))
    model = save_tosa_with_unsigned_scores(1)
    assert "neither a score" in refusal("eval", model, "x.npy", "--labels", "y.npy")


def test_at_least_is_a_check() -> None:
    right = int(np.sum(ANSWERS == LABELS))
    words = ["eval", "m.onnx", "x.npy", "--labels", "y.npy", "--at-least"]
    for enough in right / COUNT, f"{right * 2.5}%", right * 2.5:
        armq(*words, enough)
    assert "below" in armq(*words, (right + 0.5) / COUNT, status=1).stdout
    assert "not a share" in refusal(*words, "101%")


@pytest.mark.parametrize("threads", [1, 3])
def test_against_a_model_with_other_ends_and_pieces(threads: int) -> None:
    """The codes of the first model's input stand for the same reals in the float model."""
    count = 40_001
    codes = RANDOM.integers(0, 100, (count, CLASSES)).astype(np.int8)
    labels = RANDOM.integers(0, CLASSES, count)
    np.savez_compressed("set.npz", x=codes, labels=labels)
    nodes = [
        node("DequantizeLinear", ["x", "fine"], ["real"]),
        node("QuantizeLinear", ["real", "coarse", "zero"], ["y"]),
    ]
    scales = {"fine": np.float32(0.25), "coarse": np.float32(0.75), "zero": np.int8(-9)}
    ours = save_graph(nodes, {"x": [1, CLASSES]}, scales, (TensorProto.INT8,) * 2, "int8.onnx")
    words = ["--labels", "set.npz", "--against", "m.onnx", "--threads", threads]
    found = facts(*words, given="set.npz", model=ours)
    exact, rounded = codes * 0.25, np.round(codes / 3) * 0.75
    errors = ((exact - rounded) ** 2).sum(1)
    changed = np.flatnonzero(exact.argmax(1) != rounded.argmax(1))
    assert found["confusions"] == confusions(labels, rounded.argmax(1))
    assert found["against"]["confusions"] == confusions(labels, exact.argmax(1))
    assert found["agreement"] == (count - len(changed)) / count
    assert found["sqnr_db"] == pytest.approx(10 * np.log10((exact**2).sum() / errors.sum()))
    assert [one["sample"] for one in found["changed"]] == changed[:10].tolist()
    worst = np.argsort(-errors, kind="stable")[:10].tolist()
    assert [one["sample"] for one in found["most_different"]] == worst


def test_a_model_without_classes_is_only_compared() -> None:
    np.save("x.npy", SCORES.reshape(5, 8, CLASSES))
    save_graph([node("Relu", ["x"], ["y"])], {"x": [1, 8, CLASSES]})
    assert "neither a score for each class" in refusal(
        "eval", "m.onnx", "x.npy", "--labels", "y.npy"
    )
    assert "equal on 5 samples" in armq("eval", "m.onnx", "x.npy", "--against", "m.onnx").stdout
    assert "give --labels" in refusal("eval", "m.onnx", "x.npy")


def test_the_page_keeps_names_as_text_and_its_size_in_bounds() -> None:
    words = ["eval", "m.onnx", "x.npy", "--labels", "y.npy", "--html"]
    assert "is read by this command" in refusal(*words, "y.npy")
    armq(*words, "page.html", "--classes", "classes.txt")
    page = Path("page.html").read_text()
    assert "<th>&#60;b&#62;" in page
    assert "<b>" not in page
    save_graph([node("Relu", ["x"], ["y"])], {"x": [1, 1000]})
    np.save("x.npy", RANDOM.random((500, 1000), np.float32))
    np.save("y.npy", RANDOM.integers(0, 1000, 500))
    armq(*words, "page.html")
    assert "among all 1,000 classes" in Path("page.html").read_text()
    assert Path("page.html").stat().st_size < 200_000
