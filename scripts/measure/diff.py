"""Measures `armq diff` at a size and at ten times that, and prints the manual's table.

python scripts/measure/diff.py COMMAND

Needs the packages of requirements/test.txt.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

# A child's peak memory starts from that of whoever forks it, so a small parent does.
PARENT = """import os, sys
_, status, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss)"""


def save(path: Path, kind: str, layers: int, shape: list[int], is_quantized: bool) -> Path:
    """A chain of one operator. Each convolution turns the channels, so no signal fades."""
    random = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def node(operator: str, *inputs: str) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"v{len(nodes)}"]))
        return str(nodes[-1].output[0])

    def constant(numbers: object, dtype: str = "float32") -> str:
        constants.append(numpy_helper.from_array(np.array(numbers, dtype), f"c{len(constants)}"))
        return str(constants[-1].name)

    span = constant(4 / 127), constant(0, "int8")

    def stored(real: str) -> str:
        if not is_quantized:
            return real
        return node("DequantizeLinear", node("QuantizeLinear", real, *span), *span)

    x = stored("x")
    for _ in range(layers):
        operands = []
        if kind == "Conv":
            codes = np.rint(127 * np.linalg.qr(random.normal(size=(4, 4)))[0]).reshape(4, 4, 1, 1)
            operands = [node("DequantizeLinear", constant(codes, "int8"), constant(1 / 127))]
        elif kind == "LayerNormalization":
            operands = [constant(np.ones(shape[-1]))]
        x = stored(node(kind, x, *operands))
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)] for name in ("x", x)
    ]
    graph = helper.make_graph(nodes, kind, ends[0], ends[1], constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)
    return path


def measure(
    command: str,
    kind: str,
    shape: list[int],
    layers: int = 1,
    samples: int = 1,
    against: bool = False,
) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        reals = np.random.default_rng(1).uniform(-2, 2, [samples, *shape])
        np.save(folder / "x.npy", reals.astype(np.float32))
        model = save(folder / "model.onnx", kind, layers, shape, kind == "Conv")
        words = [command, "diff", str(model), str(folder / "x.npy")]
        if against:
            words += ["--against", str(save(folder / "float.onnx", kind, layers, shape, False))]
        done = subprocess.run(
            [sys.executable, "-S", "-c", PARENT, *words], capture_output=True, text=True, check=True
        )
    status, seconds, kibibytes = done.stdout.splitlines()[-1].split()
    if status not in ("0", "1"):
        raise RuntimeError(done.stderr)
    return f"{float(seconds):.2f} s, {int(kibibytes) * 1024 / 1e6:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command")
    command = parser.parse_args().command
    image = [1, 4, 16, 16]
    rows: dict[str, Callable[[int], str]] = {
        "3,000 layers": lambda n: measure(command, "Conv", image, 3000 * n),
        "The same, against the float original": lambda n: measure(
            command, "Conv", image, 3000 * n, against=True
        ),
        "A softmax of 300,000": lambda n: measure(command, "Softmax", [1, 300_000 * n]),
        "A layer norm of 300,000": lambda n: measure(
            command, "LayerNormalization", [1, 300_000 * n]
        ),
        "1,000 samples of 4 layers": lambda n: measure(command, "Conv", image, 4, 1000 * n),
    }
    print("| Model | At that size | At ten times |\n|---|---:|---:|")
    for title, row in rows.items():
        print(f"| {title} | {row(1)} | {row(10)} |", flush=True)


if __name__ == "__main__":
    main()
