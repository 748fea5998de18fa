"""`armq diff` on models, with faults that are put where the test knows them."""

import json
import os
import pty
import subprocess
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest
from peers.command import COMMAND, ROOT, call
from peers.onnx_model import Net, run_onnxruntime

LAYERS = ["stem", "left", "right", "sum", "pool", "head"]
ODD_NAME = "<script>alert('é')</script>&amp;\"\x1b[2J"
FIXTURES = ROOT / "tests" / "formats" / "data" / "pt2"
CORPUS = ROOT.parent / "shared" / "corpus"


def network(dtype="int8", fault=None, at=None, names=None):
    """A residual network, and each layer's stored result. The weights are always the same."""
    net, seeds, stored = Net(dtype, np.random.default_rng(0)), iter(range(1, 99)), {}

    def layer(name, kind, *inputs, filters=None, relu=False, **attributes):
        is_faulty = name == at
        net.random = np.random.default_rng(next(seeds) + 99 * (is_faulty and fault == "weights"))
        operands = net.layer(inputs[0], filters, biases=filters[0]) if filters else []
        if is_faulty and fault == "padding":
            edges = net.raw("Pad", inputs[0], net.integers([0, 0, 1, 1] * 2), net.constant(1.5))
            inputs, attributes = (net.rounded(edges, inputs[0]),), {}
        real = net.raw(kind, *inputs, *operands, **attributes)
        if relu and not (is_faulty and fault == "relu"):
            real = net.raw("Relu", real)
        net.nodes[-1].name = (names or {}).get(name, name)
        if is_faulty and fault == "scale":
            real = net.raw("Mul", real, net.constant(0.5))
        if is_faulty and fault == "channel":
            real = net.raw("Add", real, net.constant(np.eye(6)[4].reshape(6, 1, 1)))
        net.random = np.random.default_rng(len(stored))
        stored[name] = net.rounded(real, (-9, 9) if fault != "range" or not is_faulty else (-1, 1))
        return stored[name]

    same = {"pads": [1] * 4}
    x = net.input(1, 3, 10, 12)
    x = layer("stem", "Conv", x, filters=(6, 3, 3, 3), relu=True, **same)
    y = layer("left", "Conv", x, filters=(6, 6, 3, 3), relu=True, **same)
    y = layer("right", "Conv", y, filters=(6, 6, 3, 3), **same)
    x = layer("sum", "Add", x, y)
    x = layer("pool", "MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    layer("head", "Conv", x, filters=(6, 6, 1, 1))
    return net, stored


class Hunt:
    def __init__(self, folder):
        self.folder = folder
        self.image = np.random.default_rng(7).uniform(-3, 4, (1, 3, 10, 12)).astype(np.float32)
        self.input = folder / "image.npy"
        np.save(self.input, self.image)
        self.model = self.save("model")

    def save(self, name, outputs=("head",), **options):
        net, stored = network(**options)
        onnx.save(net.model([stored[layer] for layer in outputs]), self.folder / f"{name}.onnx")
        return self.folder / f"{name}.onnx"

    def tosa(self, name, **options):
        call("lower", self.save(name, **options), "-o", self.folder / f"{name}.tosa")
        return self.folder / f"{name}.tosa"

    def run_on_device(self, **options):
        """ONNX Runtime plays the device, which stores its tensors channels-last."""
        (results,) = run_onnxruntime(self.save("device", LAYERS, **options), [[self.image]])
        return {n: r.transpose(0, 2, 3, 1) for n, r in zip(LAYERS, results, strict=True)}

    def run_on_armq(self):
        call("run", self.save("all", LAYERS), self.input, "-o", self.folder / "all")
        return {n: np.load(self.folder / "all" / f"output_{i}.npy") for i, n in enumerate(LAYERS)}

    def dump(self, tensors, suffix=".npy"):
        """Under names that tell nothing, not even the order."""
        (self.folder / "dump").mkdir()
        for name, tensor in tensors.items():
            path = self.folder / "dump" / f"t{(LAYERS.index(name) * 5 + 2) % 6}{suffix}"
            np.save(path, tensor) if suffix == ".npy" else path.write_bytes(tensor.tobytes())
        return self.folder / "dump"

    def diff(self, against=None, *flags, status=1):
        words = ["--against", against] if against else []
        done = call("diff", self.model, self.input, *words, *flags, "--json", status=status)
        return json.loads(done.stdout)


@pytest.fixture
def hunt(tmp_path):
    return Hunt(tmp_path)


def layers_of(report):
    return {layer["name"]: layer for layer in report["layers"]}


def parting(report):
    return [layer["name"] for layer in report["layers"] if layer["parts"]]


def causes_of(report):
    return [c["kind"] for c in layers_of(report)[report["first_parting"]]["own"]["causes"]]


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


@pytest.mark.parametrize("kept", [["stem", "sum", "head"], ["left", "pool"], ["head"]])
def test_layers_that_a_dump_lacks_are_not_blamed(hunt, kept):
    tensors = {name: tensor for name, tensor in hunt.run_on_armq().items() if name in kept}
    report = hunt.diff(hunt.dump(tensors), status=0)
    assert [layer["name"] for layer in report["layers"] if layer["own"]] == kept
    doubt = "" if "head" in kept else ", but the other side does not show the output head"
    assert report["verdict"] == f"No layer parts{doubt}."


def test_a_fault_in_an_unseen_layer_names_the_span(hunt):
    tensors = hunt.run_on_device(fault="scale", at="left")
    del tensors["left"]
    report = hunt.diff(hunt.dump(tensors))
    assert parting(report) == ["right"]
    assert layers_of(report)["right"]["unseen_since"] == "left"


def one_step_in_one_place(codes):
    codes.flat[100] += 1


def noise_everywhere(codes):
    codes[...] = np.random.default_rng(1).integers(-128, 128, codes.shape)


@pytest.mark.parametrize("spoil", [one_step_in_one_place, noise_everywhere])
@pytest.mark.parametrize("at", ["stem", "right", "head"])
def test_one_spoilt_file_is_found(hunt, spoil, at):
    tensors = hunt.run_on_armq()
    spoil(tensors[at])
    assert hunt.diff(hunt.dump(tensors))["first_parting"] == at


def unsigned(codes):
    return (codes.astype(int) + 128).astype(np.uint8)


STORAGE = {
    "raw unsigned": (".bin", unsigned),
    "raw reals": (".raw", lambda codes: (codes * np.float32(18 / 255)).astype("<f4")),
    "int64": (".npy", lambda codes: codes.astype(np.int64)),
    "unsigned in int16": (".npy", lambda codes: unsigned(codes).astype(np.int16)),
    "float64": (".npy", lambda codes: codes.astype(np.float64)),
}


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("at", [None, "left"])
def test_codes_are_known_in_any_type(hunt, storage, at):
    suffix, store = STORAGE[storage]
    tensors = hunt.run_on_device(fault="relu", at=at) if at else hunt.run_on_armq()
    dump = hunt.dump({name: store(codes) for name, codes in tensors.items()}, suffix)
    report = hunt.diff(dump, status=1 if at else 0)
    assert (parting(report), report["strays"]) == ([at] if at else [], [])
    assert all(layers_of(report)[name]["own"] for name in LAYERS)


@pytest.mark.parametrize("storage", ["raw reals", "int64", "unsigned in int16", "float64"])
@pytest.mark.parametrize("at", ["right", "head"])
def test_a_value_beyond_all_codes_is_found(hunt, storage, at):
    suffix, store = STORAGE[storage]
    tensors = {name: store(codes) for name, codes in hunt.run_on_armq().items()}
    tensors[at][0, 2, 3, 4] = 1e10 if storage == "raw reals" else 300
    report = hunt.diff(hunt.dump(tensors, suffix))
    own = layers_of(report)[at]["own"]
    assert (report["first_parting"], own["largest_at"]) == (at, [0, 2, 3, 4])


def test_a_tosa_file_knows_codes_in_the_type_of_its_sums(hunt):
    hunt.model = hunt.tosa("model")
    np.save(hunt.input, np.rint(hunt.image * 30).astype(np.int8))
    call("run", hunt.model, hunt.input, "-o", hunt.folder / "out")
    codes = np.load(hunt.folder / "out" / "output_0.npy").astype(int)
    dump = hunt.dump({"head": codes})
    assert hunt.diff(dump, status=0)["verdict"] == "No layer parts."
    codes[0, 2, 3, 4] = 300
    np.save(next(dump.iterdir()), codes)
    report = hunt.diff(dump)
    assert layers_of(report)[report["first_parting"]]["own"]["differing"] == 1


def test_noise_among_dequantized_layers_is_found(hunt):
    net, stored = network()
    onnx.save(net.model([net.raw("Identity", stored[n]) for n in LAYERS]), hunt.folder / "reals")
    [reals] = run_onnxruntime(hunt.folder / "reals", [[hunt.image]])
    tensors = dict(zip(LAYERS, reals, strict=True))
    tensors["head"][...] = np.random.default_rng(1).normal(size=tensors["head"].shape)
    assert parting(hunt.diff(hunt.dump(tensors))) == ["head"]


def test_blame_does_not_depend_on_the_order_of_files(hunt):
    """Many layers have one shape, and the first is spoilt so that it resembles nothing."""

    def save(name, shift):
        net = Net("int8", np.random.default_rng(0))
        stored = [net.input(1, 3, 10, 12)]
        for i in range(16):
            real = net.raw("Conv", stored[-1], *net.layer(stored[-1], (3, 3, 1, 1), biases=3))
            net.nodes[-1].name = f"layer{i}"
            if shift and i == 0:
                real = net.raw("Transpose", real, perm=[0, 1, 3, 2])
                real = net.raw("Reshape", real, net.integers([1, 3, 10, 12]))
            stored.append(net.rounded(real, (-9, 9)))
        onnx.save(net.model(stored[1:] if name == "device" else stored[-1:]), hunt.folder / name)
        return hunt.folder / name

    hunt.model = save("sound", False)
    (results,) = run_onnxruntime(save("device", True), [[hunt.image]])
    (hunt.folder / "dump").mkdir()
    for i, result in enumerate(reversed(results)):
        np.save(hunt.folder / "dump" / f"{i}.npy", result)
    assert parting(hunt.diff(hunt.folder / "dump")) == ["layer0"]


def test_a_dump_may_hold_other_things(hunt):
    dump = hunt.dump(hunt.run_on_armq())
    (dump / "t0.npy").rename(dump / "T0.NPY")
    (dump / "._t1.npy").write_bytes(b"\0\5\x16\7")
    (dump / "old.bin").mkdir()
    (dump / "nothing.raw").touch()
    np.save(dump / "roi.npy", np.zeros((0, 4)))
    report = hunt.diff(dump, status=0)
    assert sorted(report["strays"]) == ["nothing.raw", "roi.npy"]
    assert all(layers_of(report)[name]["own"] for name in LAYERS)


@pytest.mark.parametrize("suffix", [".npy", ".bin"])
def test_sums_beside_codes_are_not_taken_for_codes(hunt, suffix):
    tensors = hunt.run_on_armq()
    sums = -np.random.default_rng(0).integers(1, 100, tensors["right"].shape, np.int32)
    assert hunt.diff(hunt.dump(tensors | {"right": sums}, suffix), status=0)["strays"]


def test_a_raw_file_is_of_one_type(hunt):
    """Booleans take as many bytes as the codes of the layers before them."""
    net, stored = network()
    is_positive = net.raw("Greater", stored["head"], net.constant(0.0), dtype="bool")
    onnx.save(net.model([is_positive]), hunt.model)
    call("run", hunt.model, hunt.input, "-o", hunt.folder / "out")
    answers = np.load(hunt.folder / "out" / "output_0.npy")
    report = hunt.diff(hunt.dump({"head": answers, "pool": answers}, ".bin"), status=0)
    assert [layer["dtype"] for layer in report["layers"] if layer["own"]] == ["bool"]


def test_an_output_that_two_layers_share_is_found(hunt):
    """armq's run must drift from the float evaluation, so that the match is not exact."""
    net, stored = network("int16")
    curve = net.op("Tanh", stored["head"], out=(-1, 1))
    onnx.save(net.model([net.op("Transpose", curve, perm=[0, 2, 3, 1])]), hunt.model)
    assert hunt.diff(status=0)["layers"][-1]["accumulated"]["differing"] > 0
    call("run", hunt.model, hunt.input, "-o", hunt.folder / "out")
    assert hunt.diff(hunt.folder / "out", status=0)["layers"][-1]["tensor"] == "output_0.npy"


def test_an_output_of_nans_parts(hunt):
    np.save(hunt.folder / "output.npy", np.full((1, 6, 5, 6), np.nan))
    report = hunt.diff(hunt.folder / "output.npy")
    assert (parting(report), causes_of(report)) == (["head"], ["not_finite"])


def test_a_tolerance_excuses_a_device_that_rounds_otherwise(hunt):
    tensors = hunt.run_on_armq()
    one_step_in_one_place(tensors["head"])
    assert not hunt.diff(hunt.dump(tensors), "--tolerance", 1, status=0)["parts"]


def test_the_first_sample_that_parts_is_shown(hunt):
    hunt.model = hunt.save("model", fault="range", at="stem")
    np.save(hunt.input, np.stack([hunt.image * 0, hunt.image, hunt.image]))
    other = hunt.save("other")
    assert hunt.diff(other, "--tolerance", 200)["sample"] == 1


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_names_stay_text(hunt):
    hunt.model = hunt.save("model", names={"left": ODD_NAME})
    other, path = hunt.tosa("other", fault="relu", at="left"), hunt.folder / "page.html"
    assert hunt.diff(other, "--html", path)["first_parting"] == ODD_NAME
    shown = ODD_NAME.replace("\x1b", "\\x1b")
    printed = call("diff", hunt.model, hunt.input, "--against", other, status=1).stdout
    assert "\x1b" not in printed
    assert printed.splitlines()[-1].startswith(f"The first layer that parts is {shown} ")

    page = Page(path.read_text())
    assert f"The first layer that parts is {shown} " in page.text
    assert {"svg", "polyline", "rect"} <= set(page.tags)
    assert not {"script", "link", "img"} & set(page.tags)
    assert all(value[0] == "#" for key, value in page.attributes if key in ("href", "src"))


@pytest.mark.parametrize(("no_color", "has_colour"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_is_declined(hunt, no_color, has_colour):
    screen, terminal = pty.openpty()
    words = [COMMAND, "diff", hunt.input, hunt.input]
    environment = {**os.environ, "NO_COLOR": no_color, "TERM": "xterm"}
    subprocess.run(words, stdout=terminal, env=environment, check=True, timeout=60)
    assert (b"\x1b[" in os.read(screen, 4096)) == has_colour
    os.close(screen)
    os.close(terminal)


def test_two_arrays(tmp_path):
    a, b = tmp_path / "a.npy", tmp_path / "b.npy"
    codes = np.random.default_rng(2).integers(-100, 100, (2, 3, 4, 5, 6)).astype(np.int8)
    np.save(a, codes)

    def diff(actual, *flags, status=1):
        np.save(b, actual)
        return json.loads(call("diff", a, b, *flags, "--json", status=status).stdout)

    assert diff(codes.ravel(), status=0)["comparison"]["differing"] == 0
    turned = diff(codes.transpose(0, 2, 3, 4, 1))
    assert (turned["transpose"], turned["comparison"]["differing"]) == ([0, 4, 1, 2, 3], 0)
    reals = (codes - np.float32(3)) * np.float32(0.1)
    reals[1, 2] += 0.4
    flags = ["--scale", 0.1, "--zero-point", 3, "--layout", "NDHWC"]
    found = diff(reals, *flags)["comparison"]
    assert (found["differing"], found["largest_steps"]) == (120, pytest.approx(4, abs=1e-3))
    assert found["axes"][1] == {"name": "depth", "counts": [0, 0, 120]}
    assert not diff(reals, *flags, "--tolerance", 4, status=0)["parts"]


CUBE = np.random.default_rng(3).normal(size=(1, 3, 4, 4)).astype(np.float32)
HOLED = np.where(CUBE.max() == CUBE, np.float32("nan"), CUBE)


@pytest.mark.parametrize(
    ("expected", "actual", "status", "said"),
    [
        (np.int32([2**31 - 1]), np.int32([2**31 - 2]), 1, ": 2147483646 for 2147483647\n"),
        (np.float32(1), np.float32(1 + 2**-23), 1, ": 1.0000001 for 1\n"),
        (np.float64(1), np.float64(1 + 1e-12), 0, "are equal as float32."),
        (CUBE, CUBE + 1, 1, "all 3 alike"),
        (np.zeros((3, 8, 8)), np.zeros((3, 8, 8)), 0, "taken as CHW"),
        (np.zeros((6, 8, 3)), np.zeros((6, 8, 3)), 0, "taken as HWC"),
        (np.zeros((2, 8, 30)), np.zeros((2, 8, 30)), 0, "taken as NCW"),
        (np.zeros((3,) * 6), np.indices((3,) * 6)[2] // 2, 1, "only slice 2 of axis 2 is wrong"),
        (CUBE, HOLED.transpose(0, 3, 2, 1), 1, " 1 of 48 "),
        (HOLED, HOLED.transpose(0, 2, 3, 1).ravel(), 1, "read as NHWC"),
        (CUBE.transpose(0, 2, 3, 1).ravel(), CUBE, 1, "expected ones are read as NHWC"),
    ],
)
def test_what_is_said_of_two_arrays(tmp_path, expected, actual, status, said):
    np.save(tmp_path / "a.npy", expected)
    np.save(tmp_path / "b.npy", actual)
    assert said in call("diff", tmp_path / "a.npy", tmp_path / "b.npy", status=status).stdout


def test_booleans_are_not_said_to_round(tmp_path):
    np.save(tmp_path / "a.npy", CUBE > 0)
    np.save(tmp_path / "b.npy", CUBE > 1)
    assert "Pattern" not in call("diff", tmp_path / "a.npy", tmp_path / "b.npy", status=1).stdout


def test_no_result_replaces_what_was_read(hunt):
    other, alias = hunt.tosa("other"), hunt.folder / "alias"
    alias.symlink_to(hunt.model)
    before = [path.read_bytes() for path in (hunt.model, hunt.input, other)]
    for words in [
        ["diff", hunt.model, hunt.input, "--html", hunt.input],
        ["diff", hunt.model, hunt.input, "--against", other, "--html", other],
        ["lower", alias, "-o", hunt.model],
        ["emit", hunt.model, "-o", hunt.model],
    ]:
        assert "is read by this command" in call(*words, status=2).stderr
    assert [path.read_bytes() for path in (hunt.model, hunt.input, other)] == before


def test_bad_input_is_refused_and_leaves_no_page(hunt):
    small, empty, alien = hunt.folder / "small.npy", hunt.folder / "empty", hunt.folder / "alien"
    empty.mkdir()
    alien.mkdir()
    for path in (small, alien / "x.npy"):
        np.save(path, np.zeros(7, np.int8))
    run = [hunt.model, hunt.input]
    for words, message in [
        ([hunt.input], "give one more array"),
        ([hunt.input, small], "another number of elements"),
        ([small, small, "--layout", "NCHW"], "does not fit the shape [7]"),
        ([small, small, "--scale", "nan"], "scale"),
        ([small, small, "--scale", "inf"], "--scale: inf is not a finite number"),
        ([small, small, "--tolerance", -1], "--tolerance: -1 is not a finite number of 0 or more"),
        ([small, small, "--zero-point", 1], "needs --scale"),
        ([small, small, "--isa", "portable"], "need a model"),
        ([small, small, "--threads", 2], "need a model"),
        ([small, small, "--fuse-rescales"], "need a model"),
        ([*run, "--scale", 2], "describe two arrays"),
        ([*run, "--tolerance", "nan"], "tolerance"),
        ([*run, "--against", empty], "holds no .npy"),
        ([*run, "--against", alien], "none of its tensors"),
        ([*run, "--against", hunt.folder / "absent"], "absent"),
        ([*run, "--against", hunt.save("other", ["sum"])], "has no output like 'head'"),
        ([*run, "--against", FIXTURES / "residual_int8.pt2"], "the same network?"),
        ([*run, "--max-arena", 1000], "--max-arena"),
    ]:
        done = call("diff", *words, "--html", hunt.folder / "page.html", status=2)
        assert (message in done.stderr, done.stdout) == (True, ""), done.stderr
    assert not (hunt.folder / "page.html").exists()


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
