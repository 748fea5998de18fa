"""`armq diff` on a model, alone and against another."""

import json

import numpy as np
import pytest
from analysis.hunt import FIXTURES, LAYERS, causes_of, layers_of, parting
from peers.command import ROOT, call, stack
from peers.tflite_model import Net as TfliteNet
from peers.tflite_state_cases import CASES, assign, read, variable

CORPUS = ROOT.parent / "shared" / "corpus"


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "float32"])
def test_a_sound_model_parts_nowhere(hunt, dtype):
    hunt.model = hunt.save("model", dtype=dtype)
    layers = layers_of(hunt.diff(status=0))
    assert all(layers[name]["own"]["beyond_tolerance"] == 0 for name in LAYERS)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.npz")), ids=lambda path: path.stem)
def test_no_exported_model_parts(path, tmp_path):
    arrays = {name: array for name, array in np.load(path).items() if name.startswith("input")}
    inputs = [tmp_path / f"{i}.npy" for i in range(len(arrays))]
    for i, file in enumerate(inputs):
        np.save(file, arrays[f"input_{i}"])
    assert call("diff", path.with_suffix(".pt2"), *inputs).stdout.endswith("No layer parts.\n")


def test_saturation_is_counted_from_the_codes(hunt):
    hunt.model = hunt.save("model", fault="range", at="right")
    codes = hunt.run_on_device(fault="range", at="right")["right"]
    share = np.isin(codes, [-128, 127]).mean()
    assert share > 0.1
    assert layers_of(hunt.diff(status=0))["right"]["saturated"] == pytest.approx(share, abs=0.01)


FAULTS = [
    ("relu", "stem", "lost_clamp"),
    ("relu", "left", "lost_clamp"),
    ("scale", "right", "scale"),
    ("scale", "sum", "scale"),
    ("scale", "head", "scale"),
    ("channel", "right", "one_slice"),
    ("channel", "sum", "one_slice"),
    ("padding", "left", "borders"),
    ("weights", "stem", None),
    ("weights", "right", None),
    ("weights", "head", None),
]


@pytest.mark.parametrize(("fault", "at", "cause"), FAULTS)
@pytest.mark.parametrize("form", ["tosa", ".npy", ".bin"])
def test_only_the_faulty_layer_parts(hunt, form, fault, at, cause):
    if form == "tosa":
        report = hunt.diff(hunt.tosa("other", fault=fault, at=at))
    else:
        report = hunt.diff(hunt.dump(hunt.run_on_device(fault=fault, at=at), form))
    assert parting(report) == [at]
    assert causes_of(report) == ([cause] if cause else [])
    assert layers_of(report)["head"]["accumulated"]["beyond_tolerance"] > 0


def test_a_tosa_file_can_be_the_model(hunt):
    hunt.model, other = hunt.tosa("model"), hunt.tosa("other", fault="relu", at="left")
    np.save(hunt.input, (hunt.image * 30).astype(np.int8))
    assert "no float evaluation" in call("diff", hunt.model, hunt.input, status=2).stderr
    assert hunt.diff(hunt.folder / "model.onnx", status=0)["first_parting"] is None
    assert hunt.diff(other)["first_parting"].startswith("left")


def test_the_float_original_shows_a_range_that_is_too_narrow(hunt):
    original = hunt.save("original", dtype="float32")
    sound = layers_of(hunt.diff(original, status=0))
    assert all(0 < sound[name]["own"]["largest_steps"] < 0.51 for name in ["left", "right", "head"])
    hunt.model = hunt.save("model", fault="range", at="right")
    report = hunt.diff(original)
    assert (parting(report), causes_of(report)) == (["right"], ["lost_clamp"])


def test_the_first_sample_that_parts_is_shown(hunt):
    hunt.model = hunt.save("model", fault="range", at="stem")
    np.save(hunt.input, np.stack([hunt.image * 0, hunt.image, hunt.image]))
    other = hunt.save("other")
    assert hunt.diff(other, "--tolerance", 200)["sample"] == 1


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.name}-{case.dtype}")
def test_variables_last_from_sample_to_sample(case, tmp_path):
    net, model = TfliteNet(case.dtype, np.random.default_rng(0)), tmp_path / "model.tflite"
    net.end(case.build(net))
    model.write_bytes(net.serialize())
    inputs = []
    for i, array in enumerate(stack([net.sample() for _ in range(6)])):
        inputs.append(tmp_path / f"{i}.npy")
        np.save(inputs[-1], array)
    for against in [], ["--against", model]:
        report = json.loads(call("diff", model, *inputs, *against, "--keep-state", "--json").stdout)
        assert report["samples"] == 6
        assert report["sqnr_db"] is None or report["sqnr_db"] > 40


def test_a_fault_in_the_state_shows_only_if_it_is_kept(tmp_path):
    for name in "model", "other":
        net = TfliteNet("float32", np.random.default_rng(0))
        x = net.input(2, 16)
        state = variable(net, x.codes, 2, 16)
        before = read(net, state, x.codes)
        assign(net, state, x if name == "model" else net.op("ABS", x))
        net.end(net.op("SUB", before, x))
        (tmp_path / name).write_bytes(net.serialize())
    np.save(tmp_path / "x.npy", stack([net.sample() for _ in range(3)])[0])
    words = ["diff", tmp_path / "model", tmp_path / "x.npy", "--against", tmp_path / "other"]
    assert json.loads(call(*words, "--json").stdout)["sqnr_db"] is None
    assert json.loads(call(*words, "--keep-state", "--json", status=1).stdout)["sqnr_db"] < 20


@pytest.mark.skipif(not CORPUS.exists(), reason="the corpus is not beside the checkout")
@pytest.mark.parametrize(
    ("case", "layer", "cause"),
    [("clamp_conv2d_int8", "relu", "lost_clamp"), ("neg_int8", "neg", "scale")],
)
def test_faults_of_executorch(case, layer, cause):
    ours, theirs = CORPUS / "pt2" / case, CORPUS / "tosa" / case / "model.tosa"
    words = [ours / "model.pt2", *sorted(ours.glob("input_*.npy")), "--against", theirs]
    report = json.loads(call("diff", *words, "--json", status=1).stdout)
    assert (parting(report), causes_of(report)) == ([layer], [cause])
