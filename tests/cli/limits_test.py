"""The default limits take what users bring, and a refusal names flags that work."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from peers.command import call
from peers.onnx_model import Net

LEAST_ARENA = 768 << 20


def save(net: Net, result: str, folder: Path) -> Path:
    onnx.save(net.model(result), folder / "model.onnx")
    return folder / "model.onnx"


def u_net(folder: Path, dtype: str, height: int, width: int, channels: int) -> tuple[Path, Net]:
    """Six layers, with one skip."""
    net = Net(dtype, np.random.default_rng(0))

    def conv(x: str, inputs: int, outputs: int) -> str:
        layer = net.layer(x, (outputs, inputs, 3, 3), biases=outputs)
        return net.rounded(net.raw("Relu", net.raw("Conv", x, *layer, pads=[1] * 4)), (0, 4))

    skip = conv(conv(net.input(1, 3, height, width), 3, channels), channels, channels)
    x = net.op("MaxPool", skip, kernel_shape=[2, 2], strides=[2, 2])
    x = conv(conv(x, channels, 2 * channels), 2 * channels, channels)
    x = net.op("Resize", x, "", net.constant([1, 1, 2, 2]))
    x = conv(conv(net.op("Concat", skip, x, axis=1), 2 * channels, channels), channels, 1)
    return save(net, x, folder), net


def spread(folder: Path, count: int) -> list[Path]:
    """A tiny model and its input, of which it makes `count` floats."""
    net = Net("float32", np.random.default_rng(0))
    model = save(net, net.raw("Tile", net.input(1), net.integers([count])), folder)
    np.save(folder / "x.npy", net.sample()[0])
    return [model, folder / "x.npy"]


def advice(*words: object) -> list[str]:
    """The flags and values that a refusal ends with."""
    said = call(*words, status=2).stderr
    found = re.search(r"; raise it with((?: --max-\w+ \d+)+)$", said)
    assert found, said
    return found[1].split()


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("size", [(2160, 3840, 64), (4320, 7680, 32)])
def test_a_large_image_needs_no_arena_to_be_looked_at(dtype: str, size, tmp_path: Path) -> None:
    model, _ = u_net(tmp_path, dtype, *size)
    for isa in "reference", "helium":
        assert (
            json.loads(call("inspect", model, "--json", "--isa", isa).stdout)["arena_bytes"] > 1e9
        )
    if size[0] == 2160 and dtype == "int8":  # The others pass TOSA's 2 GiB in one tensor.
        call("check", model)
        call("lower", model, "-o", tmp_path / "model.tosa")


def test_the_arena_limit_grows_with_the_input(tmp_path: Path) -> None:
    """`emit` checks the limits and allocates no arena."""
    model, _ = u_net(tmp_path, "int8", 2160, 3840, 48)
    call("emit", model, "-o", tmp_path / "model.hpp")
    arena = re.search(r"The arena takes (\d+) bytes", (tmp_path / "model.hpp").read_text())
    assert arena
    assert int(arena[1]) > LEAST_ARENA


def test_a_small_input_earns_nothing(tmp_path: Path) -> None:
    model, given = spread(tmp_path, LEAST_ARENA // 4 + 1000)
    for words in ("run", model, given, "-o", tmp_path / "out"), ("bench", model):
        assert f"the arena limit is {LEAST_ARENA};" in call(*words, status=2).stderr
    assert json.loads(call("inspect", model, "--json").stdout)["arena_bytes"] > LEAST_ARENA


def test_constants_are_not_made_for_inputs_that_are_only_declared(tmp_path: Path) -> None:
    net = Net("float32", np.random.default_rng(0))
    table = net.raw("Tile", net.constant([1, 2]), net.integers([150_000_000]))
    model = save(net, net.raw("Add", net.input(300_000_000), table), tmp_path)
    said = call("inspect", model, "--isa", "portable", status=2).stderr
    assert f"the arena limit is {LEAST_ARENA};" in said


@pytest.mark.parametrize(
    "flags", [["--max-arena"], ["--max-work"], ["--max-arena", "--max-work"]], ids="".join
)
@pytest.mark.parametrize("command", ["run", "run --layers", "diff", "bench --seconds 0.01", "emit"])
def test_the_flags_that_a_refusal_names_work(command: str, flags, tmp_path: Path) -> None:
    model, net = u_net(tmp_path, "int8", 16, 16, 4)
    np.save(tmp_path / "x.npy", net.sample()[0])
    name, *words = command.split()
    words += {
        "run": [tmp_path / "x.npy", "-o", tmp_path / "out"],
        "diff": [tmp_path / "x.npy"],
        "emit": ["-o", tmp_path / "model.hpp"],
    }.get(name, [])
    raised = advice(name, model, *words, *(word for flag in flags for word in (flag, 1)))
    assert raised[::2] == flags
    call(name, model, *words, *raised)
    assert advice(name, model, *words, *raised[:-1], int(raised[-1]) - 1) == raised[-2:]


def test_the_named_arena_has_room_for_the_results_too(tmp_path: Path) -> None:
    words = ["run", *spread(tmp_path, 20_000_000), "-o", tmp_path / "out"]
    call(*words, *advice(*words, "--max-arena", "1MB"))


def test_a_huge_file_that_is_no_model_is_not_read(tmp_path: Path) -> None:
    with (tmp_path / "model.onnx").open("wb") as file:
        file.truncate(3 << 30)
    assert "beyond the limit of 2147483648" in call("inspect", file.name, status=2).stderr
