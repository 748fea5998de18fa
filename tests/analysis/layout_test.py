"""How the reports show layers: numbers, names, groups and plots."""

import json
import re

import numpy as np
import onnx
import pytest
from analysis.hunt import FIXTURES, LAYERS
from analysis.report_test import ODD_NAME, Page
from peers.command import ROOT, call
from peers.onnx_model import Net

DIGITS = ROOT / "examples" / "demo" / "digits.pt2"
LONG = "a_network_with_a_long_name/its_feature_extractor"
NAMES = {name: f"{LONG}/{name}/Relu6;{LONG}/{name}/BiasAdd;{LONG}/Conv2D" for name in LAYERS}


def rows_of(text):
    """Each numbered row's number and name."""
    return [(int(n), name) for n, name in re.findall(r"^[ !]*(\d+)  +(\S+)", text, re.MULTILINE)]


@pytest.mark.parametrize("command", ["diff", "inspect", "bench"])
def test_layers_are_numbered_and_their_names_are_short(hunt, command):
    model = hunt.save("model", names=NAMES)
    words = {"diff": [hunt.input], "bench": ["--layers", "--seconds", 0]}.get(command, [])
    layers = json.loads(call(command, model, *words, "--json").stdout)["layers"]
    rows = rows_of(call(command, model, *words).stdout)
    assert [number for number, _ in rows] == list(range(len(layers)))
    assert NAMES["right"] in [layer["name"] for layer in layers]
    assert "right/Relu6" in [name for _, name in rows]


def test_check_shortens_names(tmp_path):
    net = Net("float32", np.random.default_rng(0))
    x = net.input(1, 8)
    for name in "left", "right":
        x = net.raw("Atan", x)
        net.nodes[-1].name = NAMES[name]
    onnx.save(net.model(x), tmp_path / "model.onnx")
    words = ["check", tmp_path / "model.onnx", "--target", "u85"]
    assert "left/Relu6 (atan), right/Relu6 (atan)" in call(*words, status=1).stdout
    assert NAMES["left"] in call(*words, "--json", status=1).stdout


def test_the_steps_of_a_layer_are_grouped():
    model = FIXTURES / "recurrent_float.pt2"
    names = [
        layer["name"] for layer in json.loads(call("inspect", model, "--json").stdout)["layers"]
    ]
    further = [i for i in range(1, len(names)) if names[i] == names[i - 1]]
    assert further
    assert [i for i, name in rows_of(call("inspect", model).stdout) if name == "+"] == further


def test_a_share_above_the_peak_is_explained():
    text = call("bench", DIGITS, "--layers", "--seconds", 0).stdout
    for share, mark in re.findall(r"\d +(\d+)% *(\**)$", text, re.MULTILINE):
        assert (int(share) > 100) == bool(mark)
        assert not mark or re.search(rf"^{re.escape(mark)} +Above 100%", text, re.MULTILINE)


def heights_of(chart):
    return [float(height) for height in re.findall(r"<rect [^>]*height='([\d.]+)%'", chart)]


@pytest.mark.parametrize(
    ("isa", "keys"),
    [
        ("avx2", ["live_bytes", "macs"]),
        ("helium", ["live_bytes", "macs", "instructions", "flash_bytes"]),
    ],
)
def test_inspect_draws_its_figures_to_scale(tmp_path, isa, keys):
    done = call("inspect", DIGITS, "--isa", isa, "--json", "--html", tmp_path / "page.html")
    charts = (tmp_path / "page.html").read_text().split("<div class='chart'>")[1:]
    for key, chart in zip(keys, charts, strict=True):
        figures = np.array([x[key] for x in json.loads(done.stdout)["layers"] if x[key]])
        heights = np.array(heights_of(chart))
        assert heights.max() > 65
        assert heights / heights.max() == pytest.approx(figures / figures.max(), abs=0.001)


def test_names_stay_text_in_the_page_of_inspect(hunt):
    call("inspect", hunt.save("model", names={"right": ODD_NAME}), "--html", hunt.folder / "page")
    page = Page((hunt.folder / "page").read_text())
    assert ODD_NAME.replace("\x1b", "\\x1b") in page.text
    assert "script" not in page.tags


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
def test_the_axis_of_errors_fits_them(hunt, dtype):
    hunt.model, original = hunt.save("model", dtype=dtype), hunt.save("original", dtype="float32")
    hunt.diff(original, "--html", hunt.folder / "page", status=0)
    heights = heights_of((hunt.folder / "page").read_text().split("<div class='chart'>")[1])
    assert min(heights) > 0
    assert 30 < max(heights) < 100
