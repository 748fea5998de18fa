"""The processor time and peak memory of `armq eval` and `armq run` on CIFAR-sized images.

    python scripts/measure/data_sets.py build/armq SCRATCH_FOLDER SAMPLES [FORM...]

The model is tiny, so the figures are those of the data. It needs ONNX and GNU time.
"""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

IMAGE, CLASSES, BLOCK = (3, 32, 32), 10, 1000
FORMS = ["int8.npy", "float32.npy", "compressed.npz", "folder"]
RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(-128, 128, (BLOCK, *IMAGE), np.int8)


def save_model(path: Path) -> None:
    """One int8 linear layer, with a dynamic batch."""
    weights = RANDOM.integers(-127, 128, (PIXELS[0].size, CLASSES), np.int8)
    constants = {"s": np.float32(1 / 128), "t": np.float32(0.5), "z": np.int8(0), "q": weights}
    nodes = [
        helper.make_node("DequantizeLinear", ["x", "s", "z"], ["image"]),
        helper.make_node("DequantizeLinear", ["q", "s", "z"], ["w"]),
        helper.make_node("Flatten", ["image"], ["row"]),
        helper.make_node("MatMul", ["row", "w"], ["scores"]),
        helper.make_node("QuantizeLinear", ["scores", "t", "z"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("x", TensorProto.INT8, ["N", *IMAGE])],
        [helper.make_tensor_value_info("y", TensorProto.INT8, ["N", CLASSES])],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)]), path)


def write_array(file: IO[bytes], block: np.typing.NDArray[np.generic], count: int) -> None:
    header = {"descr": block.dtype.str, "fortran_order": False, "shape": (count, *IMAGE)}
    np.lib.format.write_array_header_1_0(file, header)  # type: ignore[no-untyped-call, unused-ignore]
    for start in range(0, count, BLOCK):
        file.write(block[: count - start].tobytes())


def save_set(path: Path, count: int) -> None:
    if path.suffix == ".npy":
        with path.open("wb") as file:
            write_array(file, PIXELS if path.stem == "int8" else PIXELS / np.float32(128), count)
    elif path.suffix == ".npz":
        archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        with archive, archive.open("x.npy", "w", force_zip64=True) as member:
            write_array(member, np.repeat(PIXELS[..., ::16], 16, axis=-1), count)
    else:
        path.mkdir()
        for i in range(count):
            (path / f"{i}.bin").write_bytes(PIXELS[i % BLOCK].tobytes())


def measure(*words: object) -> str:
    """GNU time starts the command, so that this process's own memory does not count."""
    command = ["time", "--format", "%U %S %M", *map(str, words)]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    user, system, kilobytes = done.stderr.split()[-3:]
    return f"{float(user) + float(system):.2f} s, {int(kilobytes) * 1024 / 1e6:.0f} MB"


def main(armq: str, scratch: Path, count: int, forms: list[str]) -> None:
    scratch.mkdir(parents=True)
    model, labels = scratch / "tiny.onnx", scratch / "labels.txt"
    save_model(model)
    np.savetxt(labels, RANDOM.integers(0, CLASSES, count), "%d")
    for name in forms:
        data = scratch / name
        save_set(data, count)
        scoring = measure(armq, "eval", model, data, "--labels", labels)
        running = measure(armq, "run", model, data, "--out", scratch / "out")
        print(f"{count:,} in {name}: eval {scoring}; run {running}", flush=True)
        shutil.rmtree(data) if data.is_dir() else data.unlink()
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:] or FORMS)
