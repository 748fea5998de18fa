"""What `armq diff` says of the outputs, of many samples, and of the float original."""

import json

import numpy as np
import onnx
import pytest
from analysis.hunt import LAYERS, causes_of, layers_of, parting
from peers.command import call
from peers.onnx_model import Net, run_onnxruntime

WIDTH = 16


def classifier(path, dtype, spans):
    """Turns of a vector, each stored in its span. The batch is dynamic."""
    net, random = Net(dtype, np.random.default_rng(0)), np.random.default_rng(1)
    x = net.rounded(net.plain_input(["batch", WIDTH], "float32"), (-4, 4))
    for i, span in enumerate(spans):
        codes = np.rint(127 * np.linalg.qr(random.normal(size=(WIDTH, WIDTH)))[0])
        weights = net.raw("DequantizeLinear", net.constant(codes, "int8"), net.constant(1 / 127))
        real = net.raw("MatMul", x, net.constant(codes / 127) if dtype == "float32" else weights)
        net.nodes[-1].name = f"layer{i}"
        x = net.rounded(real, (-span, span))
    onnx.save(net.model(net.raw("Slice", x, *map(net.integers, ([0], [12], [1])))), path)
    return path


class Pair:
    """A quantized classifier, its float original, and samples."""

    def __init__(self, folder, spans, samples):
        self.model = classifier(folder / "model.onnx", "int8", spans)
        self.original = classifier(folder / "original.onnx", "float32", spans)
        self.x = np.random.default_rng(2).normal(size=(samples, WIDTH)).astype(np.float32)
        self.input = folder / "x.npy"
        np.save(self.input, self.x)

    def diff(self, *flags, status):
        return call(
            "diff", self.model, self.input, "--against", self.original, *flags, status=status
        ).stdout

    def report(self, *flags, status):
        return json.loads(self.diff("--json", *flags, status=status))

    def outputs(self):
        return [run_onnxruntime(path, [[self.x]])[0][0] for path in (self.model, self.original)]


def sqnr(expected, actual):
    return 10 * np.log10(np.sum(expected**2) / np.sum((expected - actual) ** 2))


def test_errors_that_add_up_are_not_called_fine(tmp_path):
    pair = Pair(tmp_path, [12] * 32, 20)
    report, (ours, theirs) = pair.report(status=1), pair.outputs()
    assert (report["parts"], report["adds_up"], parting(report)) == (True, True, [])
    assert report["sqnr_db"] == pytest.approx(sqnr(ours, theirs), abs=0.3)
    assert report["sqnr_db"] < 20
    assert f"add up: the outputs' SQNR is {report['sqnr_db']:.1f} dB" in report["verdict"]
    assert not pair.report("--tolerance", 50, status=0)["adds_up"]
    call("diff", pair.model, pair.input)  # It means what it computes.


def test_changed_answers_count_where_the_sqnr_would_pass(tmp_path):
    pair = Pair(tmp_path, [12] * 8, 100)
    report, (ours, theirs) = pair.report(status=1), pair.outputs()
    changed = np.sum(ours[np.arange(100), theirs.argmax(1)] < ours.max(1))
    [output] = report["outputs"]
    assert (output["answers"], output["changed"]) == (100, changed)
    assert report["adds_up"]
    assert report["sqnr_db"] > 20
    assert f"the top answer changes in {changed} of 100" in report["verdict"]


def test_a_good_quantization_stays_green(tmp_path):
    verdict = Pair(tmp_path, [4] * 3, 50).diff(status=0).splitlines()[-1]
    assert verdict.startswith("The outputs' SQNR is 3")
    assert verdict.endswith("No layer parts.")


def branches(path, dtype):
    """`loud` is the noisier, but only `quiet` reaches the output in strength."""
    net = Net(dtype, np.random.default_rng(0))
    x, parts = net.rounded(net.plain_input([1, 256], "float32"), (-3, 4)), []
    for name, kind, span, gain in ("loud", "Sin", 9, 0.02), ("quiet", "Cos", 4, 1):
        real = net.raw(kind, x)
        net.nodes[-1].name = name
        parts.append(net.raw("Mul", net.rounded(real, (-span, span)), net.constant(gain)))
    onnx.save(net.model(net.raw("Add", *parts)), path)
    np.save(path.with_name("x.npy"), net.sample()[0])
    return path


def test_layers_are_ranked_by_their_effect_and_not_by_their_error(tmp_path):
    model, original = (branches(tmp_path / f"{dtype}.onnx", dtype) for dtype in ("int8", "float32"))
    words = ["diff", model, tmp_path / "x.npy", "--against", original]
    report = json.loads(call(*words, "--json").stdout)
    layers, effects = layers_of(report), {effect["name"]: effect for effect in report["effects"]}
    assert layers["loud"]["own_sqnr_db"] < layers["quiet"]["own_sqnr_db"] - 5
    assert report["effects"][0]["name"] == "quiet"
    assert effects["quiet"]["sqnr_db"] == pytest.approx(layers["quiet"]["own_sqnr_db"], abs=0.5)
    assert effects["loud"]["sqnr_db"] == pytest.approx(layers["loud"]["own_sqnr_db"] + 34, abs=1)
    assert sum(effect["share"] for effect in report["effects"]) == pytest.approx(1)
    assert "by their effect" in call(*words).stdout


def test_the_float_original_can_be_the_model(tmp_path):
    pair = Pair(tmp_path, [4, 4, 12, 4, 4], 4)
    pair.model, pair.original = pair.original, pair.model
    assert pair.report(status=0)["effects"][0]["name"] == "layer2"


def pointwise(path, dtype):
    """A 1x1 convolution whose weights are rounded, and whose range is too narrow."""
    net = Net(dtype, np.random.default_rng(0))
    x = net.rounded(net.plain_input([1, 32, 12, 12], "float32"), (-8, 8))
    reals = np.random.default_rng(1).normal(size=(8, 32, 1, 1)) / 6
    codes = net.constant(np.rint(reals * 40), "int8")
    weights = net.raw("DequantizeLinear", codes, net.constant(1 / 40))
    real = net.raw("Conv", x, net.constant(reals) if dtype == "float32" else weights)
    net.nodes[-1].name = "mix"
    onnx.save(net.model(net.rounded(real, (-2, 2))), path)
    return path


def test_clipping_at_the_borders_is_not_blamed_on_padding(tmp_path):
    image = np.random.default_rng(2).uniform(-4, 4, (1, 32, 12, 12)).astype(np.float32)
    image[..., 1:-1, 1:-1] /= 16
    np.save(tmp_path / "x.npy", image)
    model, original = (
        pointwise(tmp_path / f"{dtype}.onnx", dtype) for dtype in ("int8", "float32")
    )
    for first, second, kind in (model, original, "lost_clamp"), (original, model, "saturation"):
        words = ["diff", first, tmp_path / "x.npy", "--against", second]
        assert causes_of(json.loads(call(*words, "--json", status=1).stdout)) == [kind]
        said = call(*words, status=1).stdout
        assert "clipping" in said
        assert "padding" not in said


def test_a_layer_that_the_original_has_fused_is_not_blamed(tmp_path):
    """The float model folds its batch norm, so its convolution's tensor holds the norm's result."""
    for dtype in "int8", "float32":
        net, random = Net(dtype, np.random.default_rng(0)), np.random.default_rng(1)
        x = net.input(1, 4, 8, 8)
        net.random = np.random.default_rng(2)
        x = net.op("Conv", x, *net.layer(x, (8, 4, 3, 3)), out=(-9, 9))
        operands = [net.constant(random.uniform(0.3, 1.7, 8)) for _ in range(4)]
        x = net.rounded(net.raw("Relu", net.raw("BatchNormalization", x, *operands)), (0, 16))
        onnx.save(net.model(net.op("Neg", x, out=(-16, 0))), tmp_path / f"{dtype}.onnx")
    np.save(tmp_path / "x.npy", net.sample()[0])
    call("diff", tmp_path / "int8.onnx", tmp_path / "x.npy", "--against", tmp_path / "float32.onnx")


def test_many_samples_show_the_layers_that_one_does(tmp_path):
    pair = Pair(tmp_path, [4, 4, 1, 4, 4], 40)
    many = pair.report(status=1)
    np.save(pair.input, pair.x[:1])
    one = pair.report(status=1)
    assert parting(many) == parting(one) == ["layer2"]
    assert [x["tensor"] for x in many["layers"]] == [x["tensor"] for x in one["layers"]]
    assert (many["samples"], many["effects"][0]["name"]) == (40, "layer2")


def test_a_fault_in_one_sample_of_many_is_found(hunt):
    hunt.model = hunt.save("model", fault="range", at="stem")
    np.save(hunt.input, np.stack([hunt.image * 0] * 5 + [hunt.image]))
    report = hunt.diff(hunt.save("original", dtype="float32"))
    assert all(layers_of(report)[name]["own"] for name in LAYERS)
    assert report["first_parting"] == "stem"


def test_a_dump_is_of_a_whole_batch(tmp_path):
    pair = Pair(tmp_path, [4] * 2, 5)
    call("run", pair.model, pair.input, "-o", tmp_path / "dump", "--layers")
    report = json.loads(
        call("diff", pair.model, pair.input, "--against", tmp_path / "dump", "--json").stdout
    )
    assert report["layers"][-1]["own"]["shape"] == [5, 12]


def test_a_scheme_is_held_against_its_own_float_model(hunt):
    model, scheme = hunt.save("original", dtype="float32"), hunt.folder / "scales.json"
    np.save(hunt.input, np.stack([hunt.image * gain for gain in np.linspace(0.7, 1, 8, dtype="f")]))
    call("quantize", model, hunt.input, "-o", scheme)
    words = ["diff", model, hunt.input, "--quantization", scheme, "--against", model, "--json"]
    report = json.loads(call(*words).stdout)
    assert all(
        30 < layers_of(report)[name]["own_sqnr_db"] < 70 for name in ["stem", "left", "right"]
    )
    assert report["effects"]
