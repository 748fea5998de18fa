"""Saves the models of tests/peers/, and some data sets, for the fuzzers to start from."""

import sys
from pathlib import Path

import numpy as np
from peers import (
    onnx_test,
    onnx_text_cases,
    pt2_shapes_test,
    pt2_state_test,
    tflite_shapes_test,
    tflite_test,
)

TABLES = [
    "0\n1\n2\n1\n",
    'Set 1\r\nfile;label\r\n"a.jpg";2,0\r\n;\r\n1.npy;0\r\n0.npy;1\r\n2.npy;1\r\n',
    ",0,1,2\n0,1,0,0\n1,0,1,0\n2,0,0,1\n3,0,1,0\n",
    "# names\n1 cat\n2 2\n3 cat\n4 0\n",
]


def save_data_sets(folder: Path) -> None:
    reals = np.arange(24).reshape(4, 2, 3) / 4
    arrays = {"x": reals, "t": reals.T.astype(">f2"), "y": np.eye(3, dtype=bool)[[0, 1, 2, 1]]}
    np.savez(folder / "stored.npz", **arrays)
    np.savez_compressed(folder / "compressed.npz", **arrays)
    for number, table in enumerate(TABLES):
        (folder / f"labels_{number}.csv").write_bytes(table.encode())


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save_data_sets(folder)
    for case in tflite_test.CASES:
        model = tflite_test.built(case).serialize()
        (folder / f"{case.name}_{case.dtype}.tflite").write_bytes(model)
    for onnx_case in onnx_test.CASES:
        model = onnx_test.built(onnx_case)[1].SerializeToString()
        (folder / f"{onnx_case.name}_{onnx_case.dtype}.onnx").write_bytes(model)
    for text_case in onnx_text_cases.CASES:
        (folder / f"{text_case.name}.onnx").write_bytes(text_case.model().SerializeToString())
    for build in tflite_shapes_test.BUILDS:
        (folder / f"{build.__name__}.tflite").write_bytes(
            tflite_shapes_test.made(build).serialize()
        )
    pt2_shapes_test.cache_program(folder)
    for step in pt2_state_test.STEPS:
        program, outputs = pt2_state_test.traced(step)
        program.save(folder, outputs).rename(folder / f"{step.__name__}.pt2")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
