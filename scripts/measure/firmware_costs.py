"""Holds the instructions that `armq inspect` estimates against QEMU's count, and fits the estimate.

    python -m scripts.measure.firmware_costs [--fit] [--isa NAME] CASE...

A case is a folder with model.* and input_N.npy. Each step is counted through the layer hook, at
-O2 with GCC. The counts are kept in build/firmware_costs/; remove that when a kernel changes.
--fit writes new costs into include/armq/firmware/estimate/terms.hpp.
"""

import argparse
import json
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from scripts.ci.firmware import (
    ARMQ,
    BOARD_FILES,
    BOARDS,
    ESTIMATE_BOUND,
    ROOT,
    Failure,
    execute,
    model_of,
    output_of,
    target_flags,
)

TERMS = ROOT / "include/armq/firmware/estimate/terms.hpp"
TERM = re.compile(r'\{"(\w+)", ([\d.]+), ([\d.]+)\}')
ISAS = ["helium", "portable"]
# mps3-an547 runs the M4's code too, and has 2 GB at this address.
LAYOUT = """
ENTRY(reset)
stack_top = 0x20080000;
SECTIONS {
  .vectors 0 : { KEEP(*(.vectors)) }
  .text 0x60000000 : { *(.text*) *(.rodata*) }
  .data : { *(.data*) }
  .bss : { *(.bss*) }
  /DISCARD/ : { *(.ARM.ex*) }
}
"""

Reals = npt.NDArray[np.float64]


@dataclass
class Run:
    name: str
    layers: list[dict[str, Any]]  # As `inspect --json` has them.
    counts: Reals


def inputs_header(ends: list[dict[str, Any]], arrays: list[npt.NDArray[Any]], folder: Path) -> str:
    text, copies = "", []
    for i, (end, array) in enumerate(zip(ends, arrays, strict=True)):
        if array.dtype.kind == "f" and end["scale"]:
            array = np.clip(
                np.rint(array / end["scale"]) + end["zero_point"], end["min"], end["max"]
            )
        array.astype(end["dtype"]).tofile(folder / f"{i}.bin")
        text += f"""extern const char input{i}[];
            __asm__(".pushsection .rodata\\n"
                    "input{i}: .incbin \\"{folder}/{i}.bin\\"\\n.popsection");
        """
        copies.append(f"memcpy(model_input{i}(model), input{i}, MODEL_INPUT{i}_BYTES)")
    return f"{text}#define WRITE_INPUTS(model) {', '.join(copies)}\n"


def count_steps(model: list[str], isa: str, facts: Any, arrays: list[Any]) -> list[float]:
    m55 = BOARDS["m55"]
    processor = target_flags(m55 if isa == "helium" else BOARDS["m4"])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        output_of(ARMQ, "emit", *model, "-o", folder / "model.h", "--copy-headers", "--layer-hook")
        (folder / "inputs.h").write_text(inputs_header(facts["inputs"], arrays, folder))
        (folder / "layout.ld").write_text(LAYOUT)
        gcc = ["arm-none-eabi-gcc", "-O2", "-Wno-psabi", f"-I{folder}", f"-I{BOARD_FILES}"]
        cpp = ["-std=c++20", "-fno-exceptions", "-fno-rtti", "-ffunction-sections"]
        output_of(*gcc, *processor, *cpp, "-c", folder / "model.cpp", "-o", folder / "model.o")
        output_of(
            *(*gcc, *processor, "-DBOARD_MHZ=32", "-nostartfiles", "-Wl,--gc-sections"),
            *("-T", folder / "layout.ld", Path(__file__).with_name("count_steps.c")),
            *(BOARD_FILES / "board.S", folder / "model.o", "-o", folder / "image"),
        )
        *pairs, whole = execute(folder / "image", m55)
    counts, calls = np.array(pairs, float).reshape(-1, 2).T
    hook = (counts.sum() - whole) / calls.sum() if whole else 0
    return list(np.maximum(counts - hook * calls, 0))


def inspect(model: list[str], arrays: list[Any]) -> Any:
    """Adds to `model` the shape of each input that armq asks for. Those have to come first."""
    try:
        return json.loads(output_of(ARMQ, "inspect", *model, "--json"))
    except Failure as failure:
        if not (found := re.search(r": ([^:]+): axis \d+ of the input .* dynamic", str(failure))):
            raise
        shape = arrays[model.count("--shape")].shape
        model += ["--shape", f"{found[1]}={','.join(map(str, shape))}"]
        return inspect(model, arrays)


def measure(case: Path, isa: str) -> Run:
    arrays = [np.load(case / f"input_{n}.npy") for n in range(len(list(case.glob("input_*.npy"))))]
    model = [str(model_of(case)), "--isa", isa]
    facts = inspect(model, arrays)
    kept = ROOT / f"build/firmware_costs/{case.name}.{isa}.json"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(count_steps(model, isa, facts, arrays)))
    return Run(case.name, facts["layers"], np.array(json.loads(kept.read_text())))


def terms_of(run: Run, names: list[str]) -> Reals:
    return np.array([[layer["terms"].get(name, 0) for name in names] for layer in run.layers])


def fit(runs: list[Run], names: list[str], costs: Reals) -> Reals:
    """Least squares with no negative cost. An error counts as its share of layer and run."""
    rows, targets = [], []
    for run in runs:
        terms, total = terms_of(run, names), run.counts.sum()
        weights = 1 / np.sqrt((run.counts + 100) * total)
        rows += [terms * weights[:, None], terms.sum(0, keepdims=True) / total]
        targets += [run.counts * weights, np.ones(1)]
    # Terms that always come together could trade their costs, so each leans to what it was.
    lean = 0.015 / (costs + 1)
    rows.append(np.diag(lean))
    targets.append(lean * costs)
    matrix, target = np.vstack(rows), np.concatenate(targets)
    gram, moments, costs = matrix.T @ matrix, matrix.T @ target, costs.copy()
    for _ in range(1000):
        for i in np.flatnonzero(np.diag(gram)):
            costs[i] = max(costs[i] + (moments[i] - gram[i] @ costs) / gram[i, i], 0)
    return np.array([float(f"{cost:.3g}") for cost in costs.round(3)])


def report(run: Run, names: list[str], costs: Reals) -> float:
    estimates = terms_of(run, names) @ costs
    ratio, worst = estimates.sum() / run.counts.sum(), np.abs(estimates - run.counts).argmax()
    print(
        f"{run.name[:48]:48} {run.counts.sum():14,.0f} {ratio:5.2f}   furthest off: step {worst},",
        f"{run.layers[worst]['kernel']}, {estimates[worst]:,.0f} for {run.counts[worst]:,.0f}",
    )
    return float(ratio)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--isa", action="append", choices=ISAS, help="default: both")
    parser.add_argument("--fit", action="store_true")
    options = parser.parse_args()

    table = {name: list(costs) for name, *costs in TERM.findall(TERMS.read_text())}
    names, ratios = list(table), []
    for isa in options.isa or ISAS:
        column = ISAS.index(isa)
        runs = [measure(case, isa) for case in options.cases if case.is_dir()]
        costs = np.array([float(table[name][column]) for name in names])
        if options.fit:
            costs = fit(runs, names, costs)
            for name, cost in zip(names, costs, strict=True):
                table[name][column] = f"{cost:g}"
        print(f"{isa:48} {'instructions':>14} estimate")
        ratios += [report(run, names, costs) for run in runs]
    if options.fit:
        TERMS.write_text(
            TERM.sub(lambda row: f'{{"{row[1]}", {", ".join(table[row[1]])}}}', TERMS.read_text())
        )
    return int(any(abs(ratio - 1) > ESTIMATE_BOUND for ratio in ratios))


if __name__ == "__main__":
    sys.exit(main())
