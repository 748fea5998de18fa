"""Emits models, runs them on emulated Cortex-M boards or the host, and compares with `armq run`.

A case is a folder with model.* and input_N.npy. If its case.json has the flag --keep-state, the
inputs are the samples of a stream. With the key same_bits, floats must be equal too.
scripts/ci/test-firmware installs the tools.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import numpy.typing as npt

ROOT = Path(__file__).resolve().parents[2]
ARMQ = os.environ.get("ARMQ_COMMAND", str(ROOT / "build/armq"))
BOARD_FILES = ROOT / "examples/firmware"
FLAGS = ["-std=c++20", "-fno-exceptions", "-fno-rtti", "-Wall", "-Wextra", "-Wconversion"]
HEAP = re.compile(r" _*(malloc|calloc|realloc|free|sbrk|Zn[wa]j)(_r)?$", re.MULTILINE)
LIMITS = {"gcc": ["-fconstexpr-ops-limit=1000000000"], "clang": ["-fconstexpr-steps=100000000"]}
ESTIMATE_BOUND = 0.2
STATUSES = {
    1: "(bad file)",
    2: "(failed run)",
    3: "(stray write)",
    4: "(ignored failure)",
    99: "(fault)",
}

Array = npt.NDArray[np.generic]


@dataclass(frozen=True)
class Board:
    isa: str
    processor: str = ""  # None: the host.
    machine: str = ""
    flags: tuple[str, ...] = ("-mfloat-abi=hard",)


BOARDS = {
    "m55": Board("helium", "cortex-m55", "mps3-an547"),
    "m4": Board("portable", "cortex-m4", "mps2-an386"),
    # Helium's packing on the DSP kernels, with a fault at any unaligned access.
    "m55-soft": Board(
        "helium", "cortex-m55", "mps3-an547", ("-mfloat-abi=soft", "-mno-unaligned-access")
    ),
    "m55-aligned": Board(
        "helium", "cortex-m55", "mps3-an547", ("-mfloat-abi=hard", "-mno-unaligned-access")
    ),
    "m4-aligned": Board(
        "portable", "cortex-m4", "mps2-an386", ("-mfloat-abi=hard", "-mno-unaligned-access")
    ),
    "host": Board("portable"),
}


@dataclass
class Measures:
    arena: int
    instructions: int = 0
    stack: int = 0
    code: int = 0  # All of the image's, with the start-up code, the runner and the C library.
    constants: int = 0


class Failure(Exception):
    pass


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise Failure(f"{command[0]} failed: {done.stderr[:4000]}")
    return done.stdout


def target_flags(board: Board) -> list[str]:
    return [f"-mcpu={board.processor}", *board.flags, "-mthumb"]


@cache
def compile_command(board: Board, compiler: str) -> list[str]:
    if not board.processor:
        return ["g++" if compiler == "gcc" else "clang++-16"]
    gcc = ["arm-none-eabi-g++", *target_flags(board)]
    if compiler == "gcc":
        return [*gcc, "-Wno-psabi"]
    # Clang takes the headers of GCC's C and C++ libraries, but not those of GCC itself.
    search = subprocess.run([*gcc, "-xc++", "-E", "-v", os.devnull], capture_output=True)
    folders = [
        Path(os.fsdecode(f)).resolve() for f in re.findall(rb"^ (/\S+)$", search.stderr, re.M)
    ]
    ours = [f"-isystem{folder}" for folder in folders if "gcc" not in folder.parts]
    return ["clang++-16", "--target=arm-none-eabi", "-fshort-enums", *target_flags(board), *ours]


def c_types(arrays: list[Array]) -> str:
    names = {"float32": "float", "bool": "bool"}
    return ",".join(names.get(array.dtype.name, f"std::{array.dtype.name}_t") for array in arrays)


def build(source: str, folder: Path, board: Board, compiler: str, flags: list[str]) -> Path:
    """Builds a program of tests/firmware/."""
    image, code = folder / "image", folder / "code.o"
    warnings = ["-Werror"]
    if "-mfloat-abi=soft" in board.flags:
        warnings.append("-Wno-deprecated-declarations")  # check_programs holds that it comes.
    output_of(
        *compile_command(board, compiler),
        *(*FLAGS, *warnings, "-ffunction-sections", "-fdata-sections", *flags),
        *(f"-I{ROOT}/include", f"-I{ROOT}", "-c", ROOT / "tests/firmware" / source, "-o", code),
    )
    if not board.processor:
        output_of(*compile_command(board, compiler), *flags, code, "-o", image)
        return image
    output_of(
        *("arm-none-eabi-gcc", *target_flags(board), "-nostartfiles", "-Wl,--gc-sections"),
        *("-T", BOARD_FILES / "board.ld", BOARD_FILES / "board.S", code, "-o", image),
    )
    if heap := HEAP.search(output_of("arm-none-eabi-nm", image)):
        raise Failure(f"the image links{heap[0]}")
    return image


def execute(image: Path, board: Board) -> list[int]:
    """Gives the numbers on the last line that the image prints."""
    qemu = ["qemu-system-arm", "-M", board.machine, "-display", "none", "-serial", "none"]
    qemu += ["-monitor", "none", "-semihosting", "-icount", "shift=0", "-kernel"]
    command = [*(qemu if board.processor else []), str(image)]
    done = subprocess.run(command, cwd=image.parent, capture_output=True, text=True, timeout=600)
    if done.returncode != 0:
        raise Failure(f"status {done.returncode} {STATUSES.get(done.returncode, '')} {done.stderr}")
    return [int(word) for line in done.stderr.splitlines()[-1:] for word in line.split()]


def run_program(source: str, board: Board, compiler: str, flags: list[str]) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        return execute(build(source, Path(folder), board, compiler, flags), board)


@cache
def compiled_digest(board: Board, compiler: str, *flags: str) -> list[int]:
    # The passes need Boost.Mp11, which lies among the host's headers.
    return run_program(
        "compiled.cpp", board, compiler, [*flags, "-idirafter", "/usr/include", *LIMITS[compiler]]
    )


def names_missing_flag(board: Board, compiler: str) -> bool:
    source = """
        #include "tests/firmware/data/format1_helium.hpp"
        bool run(helium_model::Model::Arena& arena) { return helium_model::Model::run(arena); }
    """
    command = [*compile_command(board, compiler), *FLAGS, f"-isystem{ROOT}/include", f"-I{ROOT}"]
    done = subprocess.run(
        [*command, "-fsyntax-only", "-xc++", "-"], input=source, capture_output=True, text=True
    )
    return "needs -mfloat-abi=hard" in done.stderr


def check_programs(board: Board, compiler: str, flags: list[str]) -> str:
    run_program("hooks.cpp", board, compiler, flags)
    run_program("chains.cpp", board, compiler, flags)
    if compiled_digest(board, compiler, *flags) != compiled_digest(BOARDS["host"], "clang"):
        raise Failure("the compiled model's output differs from the host's")
    if names_missing_flag(board, compiler) != ("-mfloat-abi=soft" in board.flags):
        raise Failure("the compiler must name -mfloat-abi where it hides Helium, and only there")
    return "the hooks, random chains, and a compiled model"


def in_turn(arrays: list[Array], samples: int) -> list[Array]:
    """The first sample of each array, then the second of each, and so on."""
    return [array.reshape(samples, -1)[sample] for sample in range(samples) for array in arrays]


def compare(found: bytes, wanted: list[Array], is_quantized: bool) -> None:
    for number, array in enumerate(wanted):
        given, found = np.frombuffer(found[: array.nbytes], array.dtype), found[array.nbytes :]
        if is_quantized or array.dtype != np.float32:
            same = np.array_equal(given, array.ravel())
        else:  # Float sums depend on their order.
            reals = array.ravel().astype(np.float64)
            largest = np.abs(reals[np.isfinite(reals)]).max(initial=0)
            same = np.allclose(given, reals, rtol=1e-4, atol=1e-5 * largest, equal_nan=True)
        if not same:
            raise Failure(f"tensor {number} of the outputs differs from the host's")


def emit_parts(model: Path, options: list[str], folder: Path, board: Board) -> Path:
    """A header with each part of `lower --split` as a model, to stand in for an NPU."""
    output_of(ARMQ, "lower", model, "--split", "-o", folder, *options)
    names = [f"part_{n}" for n in range(json.loads((folder / "parts.json").read_text())["parts"])]
    if not names:
        raise Failure("the target gets no part")
    for name in names:
        files = folder / f"{name}.tosa", "-o", folder / f"{name}.hpp"
        output_of(ARMQ, "emit", *files, "--isa", board.isa)
    includes = "".join(f'#include "{name}.hpp"\n' for name in names)
    models = ", ".join(f"{name}::Model" for name in names)
    (folder / "parts.hpp").write_text(f"{includes}#define PARTS {models}\n")
    return folder / "parts.hpp"


def as_taken(first: Array, header: str) -> Array:
    """With --input-rows, a model may take its first input with the channels last."""
    extents = re.findall(r"// input 0: .*\[([\d,]*)\]", header)[0].split(",")
    moved = first.ndim == len(extents) > 2 and first.shape[1:] != tuple(map(int, extents[1:]))
    return np.moveaxis(first, 1, -1) if moved else first


def model_of(case: Path) -> Path:
    model = next((path for path in sorted(case.glob("model.*")) if path.suffix != ".data"), None)
    if model is None:
        raise Failure(f"there is no model.* in {case}")
    return model


def check_estimate(case: Path, board: Board, emit: str, measures: Measures) -> None:
    flags = "--isa", board.isa, "--json", *emit.split()
    facts = json.loads(output_of(ARMQ, "inspect", model_of(case), *flags))
    if abs(facts["instructions"] / measures.instructions - 1) > ESTIMATE_BOUND:
        raise Failure(f"inspect estimates {facts['instructions']} for {measures.instructions}")


def check(
    case: Path, board: Board, compiler: str, flags: list[str], target: str = "", emit: str = ""
) -> Measures:
    """Runs a case on a board, and fails unless it gives what the host gives."""
    model = model_of(case)
    paths = [case / f"input_{n}.npy" for n in range(len(list(case.glob("input_*.npy"))))]
    inputs = [np.load(path) for path in paths]
    facts = json.loads((case / "case.json").read_text()) if (case / "case.json").exists() else {}
    keep_state = [flag for flag in facts.get("flags", []) if flag == "--keep-state"]
    samples = len(inputs[0]) if keep_state else 1
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        output_of(ARMQ, "run", model, *paths, *keep_state, "--out", folder / "host")
        count = len(list(folder.glob("host/output_*.npy")))
        wanted = [np.load(folder / f"host/output_{n}.npy") for n in range(count)]

        batch = str(len(inputs[0]) // samples if inputs and inputs[0].ndim else 1)
        header = folder / "model.hpp"
        options = ["--batch", batch]
        if target:
            options += ["--target", target]
            flags = [*flags, f'-DPARTS_HEADER="{emit_parts(model, options, folder, board)}"']
            options += ["--part-scratch", "100"]
        output_of(ARMQ, "emit", model, "-o", header, "--isa", board.isa, *options, *emit.split())
        text = header.read_text()
        if "--input-rows" in emit:
            inputs[0] = as_taken(inputs[0], text)
        measures = Measures(int(re.findall(r"arena takes (\d+)", text)[0]))
        types = [f"-DHOST_INPUTS={c_types(inputs)}", f"-DHOST_OUTPUTS={c_types(wanted)}"]
        defines = [f'-DMODEL_HEADER="{header}"', f"-DSAMPLES={samples}", *types]
        image = build("runner.cpp", folder, board, compiler, [*flags, *defines])
        (folder / "inputs.bin").write_bytes(
            b"".join(part.tobytes() for part in in_turn(inputs, samples))
        )
        if counts := execute(image, board):
            measures.instructions, measures.stack = counts
            sizes = dict(
                re.findall(r"^(\S+) +(\d+)", output_of("arm-none-eabi-size", "-A", image), re.M)
            )
            measures.code, measures.constants = int(sizes[".text"]), int(sizes[".rodata"])
        is_quantized = "same_bits" in facts or not re.search(r"// output .*, float32\[", text)
        compare((folder / "outputs.bin").read_bytes(), in_turn(wanted, samples), is_quantized)
    return measures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=Path, help="none: the programs of tests/firmware/")
    parser.add_argument("--board", action="append", choices=BOARDS, help="default: m55 and m4")
    parser.add_argument(
        "--compiler", action="append", choices=["gcc", "clang"], help="default: gcc"
    )
    parser.add_argument("--flags", default="-O2", help="for the compiler, such as --flags=-Os")
    parser.add_argument("--target", default="", help="split each case; armq stands in for the NPU")
    parser.add_argument("--emit", default="", help="for `armq emit`, such as --emit=--save-memory")
    parser.add_argument(
        "--estimate", action="store_true", help="on m55 and m4, hold inspect's to within a fifth"
    )
    options = parser.parse_args()

    def passes(case: Path | None, board: str, compiler: str) -> bool:
        title = f"{case.name if case else 'programs'}, {board}, {compiler}:"
        how = BOARDS[board], compiler, options.flags.split()
        try:
            found = (
                check(case, *how, options.target, options.emit) if case else check_programs(*how)
            )
            if case and isinstance(found, Measures) and options.estimate and board in ("m55", "m4"):
                check_estimate(case, BOARDS[board], options.emit, found)
            print("ok", title, found, flush=True)
        except Failure as failure:
            print("FAIL", title, failure, flush=True)
            return False
        return True

    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "1"))) as pool:
        runs = [
            pool.submit(passes, case, board, compiler)
            for case in options.cases or [None]
            for board in options.board or ["m55", "m4"]
            for compiler in options.compiler or ["gcc"]
        ]
    return int(not all(run.result() for run in runs))


if __name__ == "__main__":
    sys.exit(main())
