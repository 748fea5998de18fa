"""What firmware takes of flash and RAM, and what `emit` takes of the host's memory."""

import json
import subprocess
import sys

import pytest
from firmware.c_program import build_and_run, emit, save_net
from firmware.layer_cases import narrow_weights
from peers.command import COMMAND, ROOT, call
from peers.tflite_model import Codes

DIGITS = ROOT / "examples/demo/digits.pt2"


def inspect(model, isa="helium"):
    return json.loads(call("inspect", model, "--isa", isa, "--json").stdout)


def linear(net, x, weights, size):
    bias = net.bias(size, x, weights)
    return net.op("FULLY_CONNECTED", x, weights, bias, out=net.span(-4, 5), kind="FullyConnected")


def shared_weights(net):
    """Each layer has a bias and scales of its own."""
    x, weights = net.input(1, 64), net.weights(64, 64, axis=None)
    for _ in range(8):
        x = linear(net, x, weights, 64)
    return x


def repeated_tables(net):
    x = net.input(1, 16, low=-1, high=1, codes=Codes("int16", (2**-15,)))
    for _ in range(8):
        x = net.op("REVERSE_V2", net.op("TANH", x), net.integers([1]))
    return x


def test_constants_are_about_as_large_as_the_file(tmp_path):
    cases = {
        "shared": ("int8", shared_weights),
        "tables": ("int16", repeated_tables),
        "a8w4": ("int8", narrow_weights),
        "a16w4": ("int16", narrow_weights),
    }
    for name, (dtype, layers) in cases.items():
        model = tmp_path / f"{name}.tflite"
        tests = [word for path in save_net(model, dtype, layers) for word in ("--self-test", path)]
        for isa in "portable", "helium":
            facts = inspect(model, isa)
            assert facts["constant_bytes"] <= 1.3 * model.stat().st_size
            assert sum(row["flash_bytes"] for row in facts["layers"]) == facts["constant_bytes"]
        emit(model, model.with_suffix(".h"), "--isa", "helium", *tests)
    build_and_run(
        tmp_path,
        """
        ARMQ_ALIGNED static uint8_t arena[16384];
        int main(void) {
          const armq_context all = {.arena = arena, .arena_bytes = sizeof arena};
          assert(shared_self_test(&all) == ARMQ_OK && tables_self_test(&all) == ARMQ_OK);
          assert(a8w4_self_test(&all) == ARMQ_OK && a16w4_self_test(&all) == ARMQ_OK);
          return 0;
        }
        """,
    )


def test_live_memory_counts_what_waits_for_a_later_layer(tmp_path):
    def bypass(net):
        x = net.input(1, 64)
        wide = linear(net, x, net.weights(512, 64), 512)
        narrow = linear(net, wide, net.weights(16, 512), 16)
        return [linear(net, narrow, net.weights(32, 16), 32), x]

    save_net(tmp_path / "bypass.tflite", "int8", bypass)
    rows = inspect(tmp_path / "bypass.tflite")["layers"]
    assert [row["live_bytes"] for row in rows] == [64 + 512, 64 + 512 + 16, 64 + 16 + 32]
    assert [row["is_peak"] for row in rows] == [False, True, False]


@pytest.mark.parametrize("isa", ["portable", "helium"])
def test_the_table_has_the_figures_of_the_json(isa):
    facts, text = inspect(DIGITS, isa), call("inspect", DIGITS, "--isa", isa).stdout
    [peak] = [row for row in facts["layers"] if row["is_peak"]]
    assert max(row["live_bytes"] for row in facts["layers"]) == peak["live_bytes"]
    assert peak["live_bytes"] <= facts["arena_bytes"]
    assert sum(row["instructions"] for row in facts["layers"]) == facts["instructions"]
    [line] = [line for line in text.splitlines() if line.endswith(" peak")]
    assert all(f"{peak[key]:,}" in line.split() for key in ("instructions", "live_bytes"))
    assert f"about {facts['instructions']:,} instructions" in text


def most_memory(*words):
    """A small parent, as the child's peak starts from that of whoever forks it."""
    script = "from os import *; import sys; a = sys.argv[1:]; "
    script += "print(wait4(spawnv(P_NOWAIT, a[0], a), 0)[2].ru_maxrss)"
    done = subprocess.run(
        [sys.executable, "-S", "-c", script, COMMAND, *words], capture_output=True, check=True
    )
    return 1024 * int(done.stdout)


def test_emit_takes_at_most_three_times_the_model(tmp_path):
    def large(net):
        x = net.input(1, 1024)
        for _ in range(12):
            x = linear(net, x, net.weights(1024, 1024), 1024)
        return x

    model = tmp_path / "large.tflite"
    save_net(model, "int8", large)
    at_rest = most_memory("emit", DIGITS, "-o", tmp_path / "small.h")
    assert (
        most_memory("emit", model, "-o", tmp_path / "large.h") - at_rest <= 3 * model.stat().st_size
    )
    assert (tmp_path / "large.cpp").stat().st_size > 4 * 12 * 1024 * 1024
