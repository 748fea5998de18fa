"""The peak memory of the command, as a multiple of the model's size."""

import subprocess
import sys
from pathlib import Path

import pytest
from cli.large_models import WRITERS
from peers.command import COMMAND

# A child starts with its parent's peak, so the parent must be small.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def peak_bytes(*words: object) -> int:
    command = [sys.executable, "-S", "-c", MEASURE, COMMAND, *map(str, words)]
    return 1024 * int(subprocess.check_output(command, timeout=300))


def growth(folder: Path, form: str, dtype: str, layers: int, width: int, window: int, job: str):
    """Beyond what the same command takes for a model of next to no weights."""
    peaks = []
    for size in 8, width:
        place = folder / str(size)
        place.mkdir()
        model = WRITERS[form](place, dtype, layers, size, window)
        words = [place / "x.npy", "-o", place / "out"] if job == "run" else ["-o", place / "m.hpp"]
        peaks.append(peak_bytes(job, model, *words))
    return (peaks[1] - peaks[0]) / sum(path.stat().st_size for path in place.glob("model.*"))


@pytest.fixture(autouse=True)
def without_sanitizers() -> None:
    if b"__asan_init" in Path(COMMAND).read_bytes():
        pytest.skip("AddressSanitizer keeps freed memory")


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize(("dtype", "layers", "width"), [("int8", 1, 4608), ("float32", 20, 512)])
def test_a_run_holds_two_copies_at_most(form, dtype, layers, width, tmp_path: Path) -> None:
    assert growth(tmp_path, form, dtype, layers, width, 0, "run") < 2.5


def test_convolutions_of_a_large_model_stay_small_when_packed(tmp_path: Path) -> None:
    assert growth(tmp_path, "tflite", "int8", 26, 512, 3, "run") < 2.5


@pytest.mark.parametrize("form", ["onnx", "pt2"])
def test_emit_holds_less_than_three_copies(form: str, tmp_path: Path) -> None:
    assert growth(tmp_path, form, "float32", 1, 2048, 0, "emit") < 3
