"""Prints armq's instructions and memory for MLPerf Tiny, beside CMSIS-NN's and TFLite Micro's."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from scripts.ci.firmware import BOARDS, check

MODELS = ["kws", "vww", "resnet8", "ad01"]

# Measured apart from this script, as docs/firmware.md describes.
CMSIS_NN_INSTRUCTIONS = {
    "m55": [1_693_125, 6_024_875, 4_417_406, 60_593],
    "m4": [7_419_280, 23_420_360, 28_614_600, 570_440],
}
CMSIS_NN_CODE = {"m55": [22_264, 22_264, 16_820, 3_268], "m4": [26_304, 26_304, 21_252, 7_724]}
TFLITE_MICRO_ARENA = [24_272, 103_680, 55_984, 3_984]


def print_row(title: str, numbers: Iterable[int]) -> None:
    print(f"| {title} |", *(f"{number:,} |" for number in numbers), flush=True)


def print_savings(folder: Path, compiler: str) -> None:
    """Each flag's arena, and what it adds to the plain model's instructions and flash."""
    print("| Model | Flag | Arena | M55 instructions | M4 instructions | M55 flash |")
    print("|---|---|--:|--:|--:|--:|")
    for model in MODELS[:3]:
        case = folder / f"mlperf_{model}_int8"
        m55, m4 = (check(case, BOARDS[board], compiler, ["-O2"]) for board in ["m55", "m4"])
        for flag in ["--save-memory", "--input-rows"]:
            on_m55, on_m4 = (
                check(case, BOARDS[board], compiler, ["-O2"], emit=flag) for board in ["m55", "m4"]
            )
            print(
                f"| {model} | `{flag}` | {on_m55.arena:,} |",
                f"{on_m55.instructions / m55.instructions - 1:+.1%} |",
                f"{on_m4.instructions / m4.instructions - 1:+.1%} |",
                f"{on_m55.code + on_m55.constants - m55.code - m55.constants:+,} |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--compiler", choices=["gcc", "clang"], default="gcc")
    parser.add_argument("--memory", action="store_true", help="print the table of docs/memory.md")
    options = parser.parse_args()
    if options.memory:
        print_savings(options.folder, options.compiler)
        return

    print("| |", *(f"{model} |" for model in MODELS))
    print("|---|" + "--:|" * len(MODELS))
    for board in ["m55", "m4"]:
        cases = [options.folder / f"mlperf_{model}_int8" for model in MODELS]
        runs = [check(case, BOARDS[board], options.compiler, ["-O2"]) for case in cases]
        name = board.upper()
        print_row(f"{name} instructions, armq", (run.instructions for run in runs))
        print_row(f"{name} instructions, CMSIS-NN", CMSIS_NN_INSTRUCTIONS[board])
        print_row(f"{name} code, armq", (run.code for run in runs))
        print_row(f"{name} code, CMSIS-NN", CMSIS_NN_CODE[board])
        print_row(f"{name} constants, armq", (run.constants for run in runs))
        print_row(f"{name} stack, armq", (run.stack for run in runs))
        print_row(f"{name} arena, armq", (run.arena for run in runs))
    print_row("Arena, TFLite Micro", TFLITE_MICRO_ARENA)


if __name__ == "__main__":
    main()
