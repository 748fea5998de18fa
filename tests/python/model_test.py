"""The package, held against the command that its wheel installs."""

import base64
import importlib.metadata
import json
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import armq
import numpy as np
import onnx
import pytest
from cli.command_test import CODES, REALS, RESULTS, save_model
from onnx import TensorProto, helper
from peers import command
from peers.command import ROOT, call
from peers.one_layer import onnx_layers
from peers.onnx_model import Net

DIGITS = ROOT / "examples" / "demo" / "digits.pt2"
IMAGES = np.load(DIGITS.with_name("images.npy"))[:12]
FIXTURES = ROOT / "tests" / "formats" / "data" / "pt2"


@pytest.fixture(scope="module")
def model():
    return armq.load(DIGITS)


def onnx_of(kind, element, shape, arity=1):
    ends = [helper.make_tensor_value_info(name, element, shape) for name in "xy"]
    node = helper.make_node(kind, ["x"] * arity, ["y"])
    graph = helper.make_graph([node], "g", ends[:1], ends[1:])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def test_runs_as_the_command_does(model, tmp_path):
    (wanted,) = command.run(DIGITS, [IMAGES], tmp_path)
    others = [armq.load(DIGITS.read_bytes()), armq.load(str(DIGITS), isa="portable", threads=2)]
    for each in [model, *others]:
        np.testing.assert_array_equal(each.run(IMAGES)[0], wanted, strict=True)
    assert others[1].isa == "portable"


def test_takes_any_layout_in_memory_and_any_float(model):
    (wanted,) = model.run(IMAGES)
    spread = np.repeat(IMAGES, 2, axis=3)[..., ::2]
    for given in [np.asfortranarray(IMAGES), spread, IMAGES.astype(">f8"), IMAGES.tolist()]:
        np.testing.assert_array_equal(model.run(given)[0], wanted)
    np.testing.assert_array_equal(model.run(IMAGES[::-1])[0], wanted[::-1])


@pytest.mark.parametrize("dtype", ["float32", "bool", "int8", "uint8", "int16", "int32", "int64"])
@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_types_and_scalars_come_back(dtype, shape):
    given = np.array(np.arange(1, 1 + np.prod(shape)) % 4, dtype).reshape(shape)
    model = armq.load(onnx_of("Identity", helper.np_dtype_to_tensor_dtype(given.dtype), shape))
    (result,) = model.run(given)
    del model
    np.testing.assert_array_equal(result, given, strict=True)
    assert result.flags.writeable


def test_ends_and_lowering_are_the_commands(model, tmp_path):
    facts = json.loads(call("inspect", DIGITS, "--json").stdout)
    ends = zip(model.inputs + model.outputs, facts["inputs"] + facts["outputs"], strict=True)
    for end, fact in ends:
        assert (end.name, list(end.shape), end.dtype) == (fact["name"], fact["shape"], np.float32)
        assert (end.scale, end.zero_point) == (fact["scale"], fact["zero_point"])
    call("lower", DIGITS, "--target", "u55", "-o", tmp_path / "model.tosa")
    assert model.lower("u55") == (tmp_path / "model.tosa").read_bytes()
    assert model.check("u55")


def test_a_target_refuses_and_float_layers_warn():
    path = FIXTURES / "residual_partly.pt2"
    with pytest.warns(armq.ModelWarning, match="in float"):
        model = armq.load(path)
    verdict = model.check("u55")
    assert not verdict
    words = ["check", path, "--target", "u55"]
    assert str(verdict) == call(*words, status=1).stdout
    assert verdict.data == json.loads(call(*words, "--json", status=1).stdout)
    assert len(verdict.refusals) == sum(refusal["count"] for refusal in verdict.data["refusals"])
    with pytest.raises(armq.UnsupportedError, match="Ethos-U55"):
        model.lower("u55")


def test_a_split_is_the_commands(tmp_path):
    path = FIXTURES / "residual_partly.pt2"
    with pytest.warns(armq.ModelWarning, match="in float"):
        split = armq.load(path).split("u55", tmp_path / "ours")
    call("lower", path, "--target", "u55", "--split", "-o", tmp_path / "theirs")
    ours, theirs = (
        {file.name: file.read_bytes() for file in (tmp_path / side).iterdir()}
        for side in ("ours", "theirs")
    )
    assert ours == theirs
    assert split.description == json.loads(theirs.pop("parts.json"))
    assert split.parts
    assert split.parts == tuple(theirs[name] for name in sorted(theirs))


@pytest.mark.parametrize(
    ("content", "kind"),
    [(None, OSError), (b"", armq.Error), (DIGITS.read_bytes()[:9000], ValueError)],
    ids=["absent", "empty", "cut"],
)
def test_errors_have_the_commands_messages(tmp_path, content, kind):
    path = tmp_path / "mödel.pt2"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(kind) as raised:
        armq.load(path)
    assert f"armq: {raised.value}\n" == call("inspect", path, status=2).stderr
    assert pickle.loads(pickle.dumps(raised.value)).args == raised.value.args


def test_what_does_not_fit_is_refused(model):
    for inputs, message in [
        ([], "takes 1 input"),
        ([IMAGES.transpose(0, 2, 3, 1)], "numpy.transpose"),
        ([IMAGES[:0]], "no elements"),
        ([IMAGES.astype(np.complex64)], "complex64"),
        ([np.zeros((1,) * 7)], "7 axes"),
        ([None], "object"),
    ]:
        with pytest.raises(armq.Error, match=message):
            model.run(*inputs)
    for options, message in [
        ({"threads": 0}, "threads"),
        ({"batch": 2**70}, "batch"),
        ({"isa": "z80"}, "z80"),
        ({"max_arena": 100}, "arena limit"),
    ]:
        with pytest.raises(armq.Error, match=message):
            armq.load(DIGITS, **options)
    with pytest.raises(armq.InvalidError, match="no target"):
        model.check("u99")


def test_a_bad_index_or_a_wide_integer_names_its_layer(tmp_path):
    table, rows = np.eye(3, dtype=np.float32), np.array([2, 0])
    model = armq.load(onnx_layers(tmp_path, [table, rows], "float32", ("Gather", {})))
    with pytest.raises(armq.InvalidError, match="layer: the index 3 is out of range"):
        model.run(table, rows + 1)
    with pytest.raises(armq.UnsupportedError, match="4294967298 does not fit in 32 bits"):
        model.run(table, rows + 2**32)
    np.testing.assert_array_equal(model.run(table, rows)[0], table[rows])


def test_diff_is_the_commands(model, tmp_path):
    np.save(tmp_path / "x.npy", IMAGES[0])
    report = model.diff(IMAGES[0])
    assert str(report) == call("diff", DIGITS, tmp_path / "x.npy", "--html", tmp_path / "p").stdout
    assert report.html == (tmp_path / "p").read_text()
    assert not model.diff(IMAGES[0], against=model.lower()).parts

    (scores,) = model.run(IMAGES[0])
    scores[0, 3] += 5 * model.outputs[0].scale
    (tmp_path / "dump").mkdir()
    np.save(tmp_path / "dump" / "scores.npy", scores)
    for against in [
        {"scores": scores},
        {"\udcff": scores, "empty": []},
        [scores],
        scores,
        tmp_path / "dump",
        tmp_path / "dump" / "scores.npy",
    ]:
        assert (
            model.diff(IMAGES[0], against=against).first_parting
            == report.data["layers"][-1]["name"]
        )
    found = armq.diff(model.run(IMAGES[0])[0], scores, scale=model.outputs[0].scale)
    assert found.data["comparison"]["largest_steps"] == pytest.approx(5, abs=1e-3)


def test_diff_refuses_options_by_their_names():
    for options in [{"scale": 0}, {"zero_point": 1}, {"scale": 1, "zero_point": 2**31}]:
        with pytest.raises(armq.InvalidError, match=list(options)[-1]):
            armq.diff([1], [1], **options)
    assert str(armq.diff(1.0, 1 + 1e-12)).endswith("equal as float32.\n")


def test_a_rival_is_read_within_the_same_limits():
    small, large = (onnx_of("Neg", TensorProto.FLOAT, [size]) for size in (1, 4096))
    with pytest.raises(armq.LimitError, match="arena limit is 4000"):
        armq.load(small, max_arena=4000).diff([1.0], against=large)


def test_threads_share_a_model(model):
    with ThreadPoolExecutor(4) as pool:
        results = [scores for (scores,) in pool.map(model.run, IMAGES)]
    np.testing.assert_array_equal(np.concatenate(results), model.run(IMAGES)[0])


def test_a_run_releases_the_gil():
    """No timer takes the GIL from the worker, so only a release lets us see it in mid-run."""
    model = armq.load(onnx_of("MatMul", TensorProto.FLOAT, [96, 96], arity=2), isa="reference")
    square, seen = np.ones((96, 96), np.float32), threading.Event()

    def work():
        end = time.monotonic() + 20
        while not seen.is_set() and time.monotonic() < end:
            model.run(square)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        worker = threading.Thread(target=work)
        worker.start()
        was_running = worker.is_alive()
        seen.set()
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert was_running


def test_a_pickle_needs_no_file(tmp_path):
    net = Net("int8", np.random.default_rng(0))
    onnx.save(net.model(net.op("Sigmoid", net.input(2, 5), out=(0, 1))), tmp_path / "m.onnx")
    model = armq.load(tmp_path / "m.onnx", isa="portable")
    (tmp_path / "m.onnx").unlink()
    copy, inputs = pickle.loads(pickle.dumps(model)), net.sample()
    assert (copy.isa, copy.inputs) == ("portable", model.inputs)
    np.testing.assert_array_equal(copy.run(*inputs)[0], model.run(*inputs)[0])


# Every later release must read this: Neg of three floats, in format 1.
FORMAT_1 = base64.b64decode(
    "gASV7QAAAAAAAACMBGFybXGUjAVNb2RlbJSTlCmBlH2UKIwGZm9ybWF0lEsBjARmaWxllEM8CA06MgoLCgF4EgF5IgNO"
    "ZWcSAWdaDwoBeBIKCggIARIECgIIA2IPCgF5EgoKCAgBEgQKAggDQgQKABARlIwEbmFtZZSMCXRoZSBtb2RlbJSMBmZv"
    "bGRlcpSMAJSMCHNldHRpbmdzlH2UKIwDaXNhlE6MDWZ1c2VfcmVzY2FsZXOUiYwFYmF0Y2iUSwGMB3RocmVhZHOUSwGM"
    "CW1heF9hcmVuYZROjAltYXhfdHJpcHOUTowIbWF4X3dvcmuUTnV1Yi4="
)


def test_reads_pickles_of_format_1_and_refuses_later_ones():
    assert pickle.loads(FORMAT_1).run([1.0, 2.0, -3.0])[0].tolist() == [-1, -2, 3]
    with pytest.raises(armq.UnsupportedError, match="format 3"):
        pickle.loads(FORMAT_1.replace(b"format\x94K\x01", b"format\x94K\x03"))


def test_the_version_is_the_wheels():
    assert armq.__version__ == importlib.metadata.version("armq")


def test_pixels_are_codes_only_on_request(tmp_path):
    model = armq.load(save_model(tmp_path / "model.onnx", 4))
    for method in model.run, model.diff:
        with pytest.raises(armq.InvalidError, match=r"pixels or sound.*with codes=True"):
            method(CODES)
    np.testing.assert_array_equal(model.run(CODES, codes=True)[0], RESULTS)
    assert not model.diff(CODES, codes=True).parts


def test_only_a_model_with_a_path_has_external_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    whole = onnx.load(save_model(tmp_path / "whole.onnx", 4))
    onnx.save(whole, "model.onnx", save_as_external_data=True, size_threshold=0)
    with pytest.raises(armq.Error, match="folder is unknown"):
        armq.load((tmp_path / "model.onnx").read_bytes())
    pickled = pickle.dumps(armq.load("model.onnx"))
    monkeypatch.chdir(ROOT)
    np.testing.assert_array_equal(pickle.loads(pickled).run(REALS)[0], RESULTS)
