"""Puts the results of three races into docs/performance.md, and draws docs/performance.svg.

python scripts/measure/chart_race.py NETWORKS.txt STACKS.txt LAYERS.txt

Each file is the output of race.py. The page gives the commands.
"""

import argparse
import re
from dataclasses import dataclass
from html import escape
from math import log2
from pathlib import Path
from statistics import geometric_mean

DOCS = Path(__file__).resolve().parents[2] / "docs"
PEERS = {"litert": "LiteRT", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
PRECISIONS = {"int8": "INT8", "a16w8": "A16W8", "fp32": "FP32"}
COLOURS = {"int8": "#2a6fbb", "a16w8": "#1b8a6b", "fp32": "#8059b5"}
SEQUENCE_MODELS = ("vit_", "text_", "speech_", "lstm_")


@dataclass(frozen=True)
class Race:
    name: str
    microseconds: dict[str, float]

    @property
    def ratio(self) -> float:
        fastest = min(time for engine, time in self.microseconds.items() if engine != "armq")
        return fastest / self.microseconds["armq"]

    @property
    def precision(self) -> str:
        return self.name.rpartition("_")[2]


def read_races(path: Path) -> list[Race]:
    races = []
    for line in path.read_text().splitlines():
        times = {engine: float(time) for engine, time in re.findall(r"(\w+) ([\d.]+) us", line)}
        if times and "armq" not in times:
            raise SystemExit(f"{path}: armq has no time in: {line}")
        if times:
            races.append(Race(line.split()[0], times))
    if not races:
        raise SystemExit(f"{path}: found no results of race.py")
    return sorted(races, key=lambda race: list(PRECISIONS).index(race.precision))


def table(heads: list[str], rows: list[list[str]]) -> str:
    lines = [heads, ["---"] + ["---:"] * (len(heads) - 1), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def ratio_cell(ratio: float) -> str:
    return f"{ratio:.2f}" if round(ratio, 2) >= 1 else f"**{ratio:.2f}**"


def parted(races: list[Race], prefixes: tuple[str, ...]) -> tuple[list[Race], list[Race]]:
    """Those whose names start otherwise, and those whose names start so."""
    named = [race for race in races if race.name.startswith(prefixes)]
    return [race for race in races if race not in named], named


def summary_table(families: dict[str, list[Race]]) -> str:
    def cell(races: list[Race], precision: str) -> str:
        ratios = [race.ratio for race in races if race.precision == precision]
        return f"{ratio_cell(geometric_mean(ratios))} ({ratio_cell(min(ratios))})" if ratios else ""

    rows = [[name, *(cell(races, kind) for kind in PRECISIONS)] for name, races in families.items()]
    return table(["Workloads", *PRECISIONS.values()], rows)


def times_table(races: list[Race]) -> str:
    def cell(time: float | None) -> str:
        return "" if time is None else f"{time:,.{1 if time < 100 else 0}f}"

    rows = []
    for race in races:
        times = [cell(race.microseconds.get(engine)) for engine in ["armq", *PEERS]]
        rows.append([f"`{race.name}`", *times, ratio_cell(race.ratio)])
    return table(["Workload", "armq", *PEERS.values(), "Ratio"], rows)


def layers_table(races: list[Race]) -> str:
    ratios = {race.name: ratio_cell(race.ratio) for race in races}
    names = dict.fromkeys(race.name.rpartition("_")[0] for race in races)
    rows = [[f"`{name}`", *(ratios[f"{name}_{kind}"] for kind in PRECISIONS)] for name in names]
    return table(["Layers", *PRECISIONS.values()], rows)


def chart(races: list[Race]) -> str:
    """Bars on a logarithmic axis that start at 1, so a loss points to the left."""
    width, top, pitch, one, octave = 720, 56, 20, 270, 135
    bottom = top + pitch * len(races)

    def text(x: float, y: float, words: str, anchor: str) -> str:
        return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 12}" '
        'font-family="sans-serif" font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(width / 2, 20, "The fastest peer's time over armq's, on one thread", "middle"),
    ]
    for tick in (0.75, 1, 1.5, 2, 3, 4, 6, 8):
        x, colour = one + octave * log2(tick), "#222" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x:.0f} {top - 6}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x, top - 12, f"{tick:g}x", "middle"))
    for row, race in enumerate(races):
        y, end = top + pitch * row, one + octave * log2(race.ratio)
        colour = COLOURS[race.precision]
        parts.append(f'<path d="M{one} {y}H{end:.0f}v14H{one}z" fill="{colour}"/>')
        parts.append(text(190, y + 11, race.name, "end"))
        parts.append(text(max(end, one) + 6, y + 11, f"{race.ratio:.2f}", "start"))
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs=3)
    networks, workloads, layers = map(read_races, parser.parse_args().results)
    convolutional, sequential = parted(networks, SEQUENCE_MODELS)
    stacks, tiny = parted(workloads, ("mlperf_",))
    families = {
        "Convolutional networks": convolutional,
        "Transformers, and an LSTM": sequential,
        "MLPerf Tiny": tiny,
        "Stacks, MobileNetV2 and ResNet-18": stacks,
        "Awkward layers": layers,
    }
    tables = {
        "summary": summary_table(families),
        "networks": times_table(convolutional + sequential + tiny),
        "stacks": times_table(stacks),
        "layers": layers_table(layers),
    }
    page = (DOCS / "performance.md").read_text()
    for name, rows in tables.items():
        start, end = f"<!-- {name} -->\n", f"<!-- end of {name} -->"
        page = page[: page.index(start)] + f"{start}\n{rows}\n" + page[page.index(end) :]
    (DOCS / "performance.md").write_text(page)
    (DOCS / "performance.svg").write_text(chart(convolutional + sequential + tiny + stacks))


if __name__ == "__main__":
    main()
