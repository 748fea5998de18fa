"""`armq diff` on what is deep or wide."""

import json

import numpy as np
import onnx
import pytest
from analysis.hunt import parting
from peers.command import call
from peers.onnx_model import Net


def chain(path, dtype, layers, side, halved=None):
    """Layers of one shape, each a turn of the channels."""
    net, random = Net(dtype, np.random.default_rng(0)), np.random.default_rng(1)
    x = net.input(1, 4, side, side, low=-2, high=2)
    for i in range(layers):
        codes = np.rint(127 * np.linalg.qr(random.normal(size=(4, 4)))[0]).reshape(4, 4, 1, 1)
        scale = (0.5 if i == halved else 1) / 127
        weights = net.constant(codes * scale)
        if dtype != "float32":
            weights = net.raw("DequantizeLinear", net.constant(codes, "int8"), net.constant(scale))
        real = net.raw("Conv", x, weights)
        net.nodes[-1].name = f"layer{i}"
        x = net.rounded(real, (-4, 4))
    onnx.save(net.model(x), path)
    np.save(path.with_name("x.npy"), net.sample()[0])
    return path, path.with_name("x.npy")


def diff(*words, status=0):
    return json.loads(call("diff", *words, "--json", status=status).stdout)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_a_fault_deep_in_a_network_of_several_stages_is_found(tmp_path, dtype):
    model, given = chain(tmp_path / "model.onnx", dtype, 700, 4)
    other, _ = chain(tmp_path / "other.onnx", dtype, 700, 4, halved=650)
    report = diff(model, given, "--against", other, status=1)
    assert parting(report) == ["layer650"]
    assert all(layer["own"] for layer in report["layers"])


def test_a_network_is_compared_in_the_arena_that_runs_it(tmp_path):
    model, given = chain(tmp_path / "model.onnx", "int8", 40, 16)
    arena = json.loads(call("inspect", model, "--json").stdout)["arena_bytes"]
    call("run", model, given, "-o", tmp_path / "out", "--max-arena", arena)
    assert all(layer["own"] for layer in diff(model, given, "--max-arena", arena)["layers"])
    assert "--max-arena" in call("diff", model, given, "--max-arena", arena - 1, status=2).stderr


@pytest.mark.parametrize("kind", ["Softmax", "LogSoftmax", "LayerNormalization"])
def test_a_long_row_is_summed_once(tmp_path, kind):
    """Summed for each element, this row would take hours."""
    net, length = Net("float32", np.random.default_rng(0)), 300_000
    gain = [net.constant(net.random.uniform(1, 2, length))] if kind[1] == "a" else []
    onnx.save(net.model(net.raw(kind, net.input(1, length), *gain)), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", net.sample()[0])
    assert diff(tmp_path / "model.onnx", tmp_path / "x.npy")["sqnr_db"] > 60
