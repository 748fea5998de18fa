"""Runs clang-tidy on every C++ file of the checkout, in few translation units.

Most of clang-tidy's time goes to the headers that a unit includes, so files that share a folder
and flags are checked together. A unit that has passed is skipped until one of its files changes.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import nanobind

TIDY = "clang-tidy-16"
COMPILER = "clang++-16"
BUILD = Path("build/clang")
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "armq/tidy"
# Renamed for each file, so that programs can share a unit.
ENTRY_POINTS = (
    "main",
    "LLVMFuzzerTestOneInput",
    "LLVMFuzzerCustomMutator",
    "LLVMFuzzerCustomCrossOver",
)
# Units that instantiate much the same templates, and so take little longer as one.
MERGED = {
    "cli": ("cli-rest", "headers", "python-rest"),
    "examples": ("examples-demo", "tests-packaging-consumer-rest"),
}

Flags = tuple[str, ...]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass
class Unit:
    """Files that are checked as one translation unit."""

    name: str
    flags: Flags
    files: list[Path]

    @cached_property
    def source(self) -> Path:
        path = BUILD / "tidy" / f"{self.name}.cpp"
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = []
        for number, file in enumerate(self.files):
            for name in ENTRY_POINTS:
                lines.append(f"#undef {name}\n#define {name}(...) {name}_{number}(__VA_ARGS__)\n")
            lines.append(f'#include "{file}"\n')
        path.write_text("".join(lines))
        return path

    @cached_property
    def contents(self) -> set[Path]:
        """Its files, and those of ours that they include."""
        rule = output_of(COMPILER, *self.flags, "-w", "-MM", self.source)
        return {Path(os.path.normpath(word)) for word in rule.split()[1:] if word != "\\"}

    def check(self, setup: bytes) -> bool:
        digest = hashlib.sha256(setup + repr(self.flags).encode())
        for file in sorted(self.contents):
            digest.update(bytes(file) + file.read_bytes())
        stamp = PASSED / digest.hexdigest()
        if stamp.exists():
            return True
        start = time.monotonic()
        done = subprocess.run(
            [TIDY, "--quiet", self.source, "--", *self.flags], capture_output=True, text=True
        )
        findings = done.stdout + done.stderr if done.returncode else ""
        print(f"{findings}{self.name}: {time.monotonic() - start:.0f} s", flush=True)
        if done.returncode == 0:
            stamp.touch()
        return done.returncode == 0


def joined(first: Iterable[str], second: Iterable[str]) -> Flags:
    """Each flag once, in its order: a later -m flag overrides an earlier one."""
    return tuple(dict.fromkeys([*first, *second]))


def flags_of(command: str) -> Flags:
    """The flags that decide what the compiler sees, with paths relative to the checkout."""
    words = shlex.split(command.replace(str(Path.cwd()), ".").replace("-isystem ", "-isystem"))
    kept = [word for word in words if word.startswith(("-D", "-I", "-isystem", "-m", "-std", "-W"))]
    # With -Werror, a warning would stop the checks that follow it.
    return joined([word for word in kept if word != "-Werror"], ["-I."])


def compiled_units() -> list[Unit]:
    """A unit for each folder of sources that the build compiles."""
    units: dict[str, Unit] = {}
    seen: set[Path] = set()
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        file, flags = Path(entry["file"]).relative_to(Path.cwd()), flags_of(entry["command"])
        # Only the kernels themselves differ from one instruction set to the next.
        if file.is_relative_to("build") or (file in seen and not file.is_relative_to("dispatch")):
            continue
        seen.add(file)
        isa = [flag.split("=")[1] for flag in flags if flag.startswith("-DARMQ_DISPATCH_ISA")]
        name = "-".join([*file.parent.parts, *isa])
        unit = units.setdefault(name, Unit(name, (), []))
        unit.flags = joined(unit.flags, flags)
        unit.files.append(file)
    return list(units.values())


def remaining_units(files: Iterable[Path], flags: Flags) -> list[Unit]:
    """What the build does not compile: the headers together, and the sources by folder."""
    groups: dict[str, list[Path]] = {}
    for file in sorted(files):
        name = "headers" if file.suffix == ".hpp" else "-".join([*file.parent.parts, "rest"])
        groups.setdefault(name, []).append(file)
    return [Unit(name, flags, members) for name, members in groups.items()]


def merged(units: Iterable[Unit]) -> list[Unit]:
    named = {unit.name: unit for unit in units}
    for name, others in MERGED.items():
        parts = [named[name], *(named.pop(other) for other in others)]
        flags = joined((), (flag for part in parts for flag in part.flags))
        named[name] = Unit(name, flags, [file for part in parts for file in part.files])
    return list(named.values())


def main(files: list[str]) -> int:
    units = compiled_units()
    covered = {file for unit in units for file in unit.contents}
    flags = next(unit.flags for unit in units if unit.name == "tests-core")
    flags += (f"-isystem{nanobind.include_dir()}", f"-isystem{sysconfig.get_path('include')}")
    units = merged(units + remaining_units(set(map(Path, files)) - covered, flags))
    units.sort(key=lambda unit: -sum(file.stat().st_size for file in unit.contents))

    PASSED.mkdir(parents=True, exist_ok=True)
    setup = output_of(TIDY, "--version").encode() + Path(".clang-tidy").read_bytes()
    with ThreadPoolExecutor(int(os.environ["CMAKE_BUILD_PARALLEL_LEVEL"])) as pool:
        failed = list(pool.map(lambda unit: unit.check(setup), units)).count(False)
    print(f"clang-tidy: {len(files)} files in {len(units)} units, {failed} with findings")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
