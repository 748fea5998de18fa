"""Data in every form, and `Model.eval`."""

import json
from pathlib import Path

import armq
import numpy as np
import pytest
from cli.data_test import node, save_folder, save_graph, workplace  # noqa: F401
from cli.eval_test import ANSWERS, CLASSES, LABELS, NAMES, SCORES, confusions

from cli import command_test, data_test

REALS, RESULTS = command_test.REALS, command_test.RESULTS


def refilled(arrays):
    buffer = np.empty_like(arrays[0])
    for array in arrays:
        buffer[...] = array
        yield buffer


FORMS = {
    "a generator": lambda: (sample for sample in REALS),
    "a buffer that is used again": lambda: refilled(REALS),
    "batches": lambda: iter([[REALS[:3]], [REALS[3:]]]),
    "a list of batches": lambda: [REALS[:1], REALS[1:]],
    "nested lists": lambda: iter(REALS.tolist()),
    "a dictionary": lambda: {"x": REALS, "labels": [0] * 4},
    "dictionaries": lambda: [{"x": sample} for sample in REALS],
    "a folder": lambda: Path(save_folder(REALS)),
    "an archive": lambda: np.savez_compressed("set.npz", x=REALS) or "set.npz",
    "an open archive": lambda: np.savez("set.npz", REALS) or np.load("set.npz"),
}


@pytest.mark.parametrize("path", ["any.onnx", "one.onnx"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same(form: str, path: str) -> None:
    (result,) = armq.load(path, threads=2).run(FORMS[form]())
    np.testing.assert_array_equal(result, RESULTS, strict=True)


def test_diff_takes_them_too() -> None:
    model = armq.load("any.onnx")
    for given in iter(REALS), {"x": REALS}, save_folder(REALS):
        assert not model.diff(given, against="one.onnx").parts


def test_several_inputs() -> None:
    path = save_graph([node("Sub", ["a", "b"], ["y"])], {"a": [1, 2], "b": [1, 2]})
    model, (a, b) = armq.load(path), np.random.default_rng(0).random((2, 5, 2), np.float32)
    for given in [{"b": b, "a": a}], [zip(a, b, strict=True)], [iter(a), iter(b)]:
        np.testing.assert_array_equal(model.run(*given)[0], a - b, strict=True)
    for given, said in [({"a": a}, "'b' is not among"), (iter(a), "tuple"), (iter([]), "no samp")]:
        with pytest.raises(armq.InvalidError, match=said):
            model.run(given)


def test_the_items_of_an_iterable_never_meet() -> None:
    model = armq.load(save_graph([node("Softmax", ["x"], ["y"], axis=0)], {"x": ["N", CLASSES]}))
    np.testing.assert_array_equal(model.run(iter(SCORES))[0], np.ones_like(SCORES))


def test_a_large_batch_runs_in_pieces() -> None:
    nodes, wanted = data_test.APART["product"]
    model = armq.load(save_graph(nodes, {"x": ["N", data_test.WIDTH]}, data_test.CONSTANTS))
    rows = data_test.ROWS
    np.testing.assert_array_equal(model.run(rows)[0], wanted, strict=True)
    np.testing.assert_array_equal(model.run(rows[None])[0], wanted[None], strict=True)


def test_a_limit_never_cuts_a_batch_whose_samples_meet() -> None:
    nodes, _ = data_test.MIXED["a maximum of the batch"]
    path = save_graph(nodes, {"x": ["N", data_test.WIDTH]}, data_test.CONSTANTS)
    model, rows = armq.load(path, max_arena=4096), data_test.ROWS[:100]
    with pytest.raises(armq.LimitError, match="arena"):
        model.run(rows)
    assert not model.run(rows[:, None])[0].any()


def test_classes_by_a_dictionary_and_what_has_no_order() -> None:
    model = armq.load(save_graph([node("Relu", ["x"], ["y"])], {"x": ["N", CLASSES]}))
    labels, pairs = [NAMES[label] for label in LABELS], list(enumerate(NAMES))[::-1]
    for classes in dict(pairs), {name: place for place, name in pairs}:
        assert model.eval(SCORES, labels=labels, classes=classes).data["confusions"] == confusions()
    with pytest.raises(armq.InvalidError, match="no order"):
        model.eval(SCORES, labels=labels, classes=set(NAMES))
    with pytest.raises(armq.InvalidError, match="order of the samples"):
        model.eval(SCORES[:3], labels=dict(enumerate(LABELS[:3])))


def test_floats_in_and_out() -> None:
    model = armq.load(data_test.save_doubling())
    reals = REALS.reshape(-1, 6)
    np.testing.assert_array_equal(model.run(reals, dequantize=True)[0], 2 * reals, strict=True)
    with pytest.warns(armq.ModelWarning, match="save codes as uint8"):
        model.run(reals + 128)


def test_eval_is_the_commands() -> None:
    model = armq.load(save_graph([node("Relu", ["x"], ["y"])], {"x": ["N", CLASSES]}))
    other = save_graph([node("Sqrt", ["x"], ["y"])], {"x": [1, CLASSES]}, name="other.onnx")
    np.savez_compressed("set.npz", x=SCORES, y=LABELS)
    words = ["eval", "m.onnx", "set.npz", "--labels", "set.npz", "--against", other]
    printed, data = command_test.armq(*words).stdout, command_test.armq(*words, "--json").stdout
    batches = zip(np.array_split(SCORES, 3), np.array_split(LABELS, 3), strict=True)
    for given, labels in [
        (SCORES, LABELS.tolist()),
        ("set.npz", "set.npz"),
        (iter(SCORES), np.eye(CLASSES)[LABELS]),
        (list(zip(SCORES, LABELS, strict=True)), None),
        (batches, None),
    ]:
        found = model.eval(given, labels=labels, against=other)
        assert (str(found), found.data) == (printed, json.loads(data))
    assert (found.top1, found.agreement) == (np.mean(ANSWERS == LABELS), 1)
    assert "Confusion matrix" in found.html
    assert model.eval(SCORES, against=model).sqnr_db == np.inf
    named = model.eval(SCORES, labels=[NAMES[label] for label in LABELS], classes=NAMES)
    assert named.data["confusions"] == confusions()
    for labels, said in [
        (LABELS[1:], "more samples"),
        ([*LABELS, 0], "but 40 samples"),
        (LABELS + 1, "label_offset=-1"),
        (None, "give labels="),
    ]:
        with pytest.raises(armq.InvalidError, match=said):
            model.eval(iter(SCORES), labels=labels)
