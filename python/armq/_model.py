import json
import math
import operator
import os
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike

from armq import _core
from armq._arrays import Array, by_name, path_bytes, spelled
from armq._data import Reader, gathered, is_path
from armq._errors import InvalidError, ModelWarning, UnsupportedError
from armq._evaluation import Evaluation, Tally
from armq._plans import Plans
from armq._quantized import Quantized
from armq._report import Report

Source = str | os.PathLike[str] | bytes | bytearray | memoryview
Data = ArrayLike | Mapping[str, Any] | Iterable[Any] | str | os.PathLike[str]
Dump = Mapping[str, ArrayLike] | Sequence[ArrayLike] | Array

PICKLE_FORMAT = 2
MAX_RANK = 6
BOUNDS = {
    "batch": (1, 2**31 - 1),
    "threads": (1, 1024),
    "max_arena": (1, 2**60),
    "max_trips": (0, 2**60),
    "max_work": (1, 2**60),
}


@dataclass(frozen=True)
class End:
    """An input or an output, as `Model.run` takes or gives it."""

    name: str
    shape: tuple[int, ...]
    """-1 stands for a dynamic extent, in a model that `load` had no sizes to plan for."""
    dtype: np.dtype[Any]
    scale: float | None = None
    """With `zero_point`, what the codes at this end of `Model.lower`'s file stand for."""
    zero_point: int | None = None


@dataclass(frozen=True)
class Verdict:
    """What a target has against a model, a line for each layer. True if it takes the model."""

    refusals: tuple[str, ...]
    warnings: tuple[str, ...]
    text: str = field(default="", repr=False, compare=False)
    """By cause, as `armq check` prints it. `str` gives it too."""
    data: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """As `armq check --json` prints it."""

    def __bool__(self) -> bool:
        return not self.refusals

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Split:
    """The parts of a model that a target runs, as `armq lower --split` writes them."""

    parts: tuple[bytes, ...] = field(repr=False)
    """A TOSA 1.0 file for each."""
    description: dict[str, Any]
    """How they join, as in `parts.json`."""


def ends(fields: Iterable[tuple[Any, ...]]) -> tuple[End, ...]:
    return tuple(
        End(name, shape or (), np.dtype(dtype), *codes) for name, shape, dtype, *codes in fields
    )


def tensors_of(dump: Dump) -> dict[str, Array]:
    """Without the empty ones, which are no layer's."""
    if not isinstance(dump, Mapping):
        arrays = dump if isinstance(dump, Sequence) else [dump]
        dump = {f"tensor {i}": array for i, array in enumerate(arrays)}
    given = ((spelled(name), np.asarray(array)) for name, array in dump.items())
    return by_name((name, array) for name, array in given if array.size)


def is_dump(given: object) -> bool:
    """Whether it holds a device's tensors, and no model."""
    if isinstance(given, str | os.PathLike):
        return Path(given).is_dir() or Path(given).suffix.lower() == ".npy"
    return not isinstance(given, Model | bytes | bytearray | memoryview | None)


def checked_shapes(given: Mapping[str, Sequence[int]]) -> dict[str, tuple[int, ...]]:
    shapes = {spelled(name): tuple(map(operator.index, shape)) for name, shape in given.items()}
    for name, shape in shapes.items():
        if len(shape) > MAX_RANK or not all(0 <= extent < 2**31 for extent in shape):
            raise InvalidError(
                f"{name}: a shape has at most {MAX_RANK} extents from 0 to {2**31 - 1}, not {shape}"
            )
    return shapes


@final
class Model:
    """A model that is ready to run; `load` makes one. Threads may share it, and it pickles."""

    def __init__(self, file: bytes, name: str, folder: str, settings: dict[str, Any]) -> None:
        self._recipe: dict[str, Any] = {
            "file": file,
            "name": name,
            "folder": folder,
            "settings": settings,
        }
        self._name, self._settings = name, settings
        self._place = os.fsencode(Path(folder, Path(name).name) if folder else "")
        self._plans = Plans(partial(_core.compile, file, os.fsencode(name), self._place, settings))
        self._said: set[str] = set()
        found, loaded = self._plans.found, self._plans.loaded
        self.format: str = found.format()
        self.isa: str = _core.isa(settings["isa"] or "")
        self.signatures: tuple[str, ...] = tuple(found.signatures())
        self.inputs: tuple[End, ...] = ends((loaded or found).inputs())
        self.outputs: tuple[End, ...] = ends((loaded or found).outputs())

    def _for(
        self, inputs: _core.Inputs, piece: int | None = 0, in_turn: bool = False
    ) -> _core.Compiled:
        """The plan for the sizes of these arrays. Each of its warnings is given once."""
        if in_turn and self._plans.loaded and self._plans.are_samples(inputs):
            return self._plans.loaded  # As one batch, they would not see each other's state.
        plan = self._plans.suiting(inputs, piece)
        if plan is not self._plans.loaded:
            self._warn_once(plan.warnings())
        return plan

    def _fit(self, plan: _core.Compiled, inputs: _core.Inputs, codes: bool) -> _core.Job:
        job = plan.fit(inputs, bool(codes))
        self._warn_once(job.doubts())
        return job

    def _run(
        self, job: _core.Job, dequantize: bool, state: _core.Stream | None = None
    ) -> list[Array]:
        outputs, remarks = job.run(bool(dequantize), state)
        self._warn_once(remarks)
        return outputs

    def run(
        self, *inputs: Data, keep_state: bool = False, codes: bool = False, dequantize: bool = False
    ) -> list[Array]:
        """An array for each output. Inputs may hold many samples, as for `armq run`.

        They are arrays or paths, a dictionary of those by name, or an iterable of samples. With
        `codes`, uint8, int16 and uint16 arrays for float inputs are already quantized. With
        `dequantize`, quantized outputs come as floats.
        """
        if keep_state:
            return self.stream().run(*inputs, codes=codes, dequantize=dequantize)
        results = []
        for part in Reader(self._plans, self._name, bool(codes)).parts(inputs):
            arrays = part.open()
            job = self._fit(self._for(arrays), arrays, codes)
            results.append((part.layout, self._run(job, dequantize)))
        return gathered(results)

    def eval(
        self,
        *inputs: Data,
        labels: ArrayLike | Iterable[Any] | str | os.PathLike[str] | None = None,
        against: "Model | Source | None" = None,
        classes: Iterable[str] | Mapping[int, str] | str | os.PathLike[str] | None = None,
        output: int | str = 0,
        label_column: int | str | None = None,
        label_offset: int = 0,
        codes: bool = False,
    ) -> Evaluation:
        """Accuracy, and agreement with another model, as `armq eval` finds them.

        Without `labels`, each item of an iterable may end with its own.
        """
        names = [end.name for end in self.outputs]
        place = names.index(output) if isinstance(output, str) and output in names else output
        if isinstance(place, str) or not 0 <= operator.index(place) < 2**31:
            raise InvalidError(f"{self._name}: has no output {output!r}, only {names}")
        other = against if isinstance(against, Model | None) else self._load_rival(against)
        tally = Tally(labels, classes, place, label_column, label_offset)
        left_out = path_bytes(labels) if isinstance(labels, str | os.PathLike) else b""
        for part in Reader(self._plans, self._name, bool(codes), True, left_out).parts(inputs):
            arrays = part.open()
            ours, theirs = self._fit(self._for(arrays), arrays, codes), None
            if other is not None:
                arrays = part.open()
                arrays.pass_on(ours, self._plans.found, other._plans.found)
                theirs = other._for(arrays).fit(arrays, bool(codes))
            tally.add(part, ours, theirs)
        evaluation, remarks = tally.finish()
        self._warn(remarks)
        return evaluation

    def quantize(
        self,
        *samples: Data,
        precision: str = "int8",
        sqnr: float | None = None,
        arena: int | None = None,
        target: str | None = None,
        isa: str | None = None,
    ) -> Quantized:
        """Chooses scales for a float model, as `armq quantize` does with these flags."""
        if precision not in ("int8", "a16w8", "mixed"):
            raise InvalidError(f"precision must be int8, a16w8 or mixed, not {precision!r}")
        if (precision == "mixed") != (sqnr is not None or arena is not None):
            raise InvalidError('precision="mixed" goes with a goal: sqnr= or arena=')
        if sqnr is not None and not math.isfinite(sqnr):
            raise InvalidError(f"sqnr must be finite, not {sqnr}")
        if arena is not None and not 1 <= operator.index(arena) <= 2**60:
            raise InvalidError(f"arena must be from 1 to {2**60}, not {arena}")
        arrays = Reader(self._plans, self._name, False).whole(samples)
        job = self._fit(self._for(arrays, 1, in_turn=True), arrays, False)
        goals = None if sqnr is None else float(sqnr), None if arena is None else int(arena)
        made = job.quantize(precision, *goals, spelled(target or ""), spelled(isa or ""))
        result = Quantized(made, self._with(scheme=made.scheme()))
        self._warn(result.data["warnings"])
        return result

    def _with(self, **settings: Any) -> "Model":
        file, folder = self._recipe["file"], self._recipe["folder"]
        return Model(file, self._name, folder, self._settings | settings)

    def stream(self) -> "Stream":
        """A new sequence of runs, through which the model's variables last."""
        return Stream(self)

    def lower(self, target: str = "tosa") -> bytes:
        """The model as a TOSA 1.0 file, without its first quantize and its last dequantize."""
        file, remarks = self._plans.as_loaded().lower(spelled(target))
        self._warn(remarks)
        return file

    def check(self, target: str = "tosa") -> Verdict:
        """Names each layer that a target refuses."""
        refusals, remarks, text, data = self._plans.as_loaded().check(spelled(target))
        return Verdict(tuple(refusals), tuple(remarks), text, json.loads(data))

    def split(self, target: str, out: str | os.PathLike[str] | None = None) -> Split:
        """Leaves to the CPU what the target refuses. With `out`, it also writes that folder."""
        folder = None if out is None else path_bytes(out)
        parts, description, remarks = self._plans.as_loaded().split(
            spelled(target), folder, self._place
        )
        self._warn(remarks)
        return Split(tuple(parts), json.loads(description))

    def diff(
        self,
        *inputs: Data,
        against: "Model | Source | Dump | None" = None,
        tolerance: float | None = None,
        codes: bool = False,
        keep_state: bool = False,
    ) -> Report:
        """Compares layer by layer: with the float evaluation, or with another model of the
        network, or with a device's tensors in files or in arrays."""
        tolerance = None if tolerance is None else float(tolerance)
        arrays = Reader(self._plans, self._name, bool(codes)).whole(inputs)
        # A device's tensors are those of the whole batch.
        plan = self._for(arrays, None if is_dump(against) else 1, bool(keep_state))
        other = self._other_side(against, plan)
        return Report(*self._fit(plan, arrays, codes).diff(other, tolerance, bool(keep_state)))

    def _other_side(
        self, against: Any, ours: _core.Compiled
    ) -> _core.Compiled | dict[str, Array] | bytes | None:
        if against is None:
            return None
        if is_dump(against):
            return path_bytes(against) if is_path(against) else tensors_of(against)
        first = ours.inputs()[0][1] if ours.inputs() else ()
        batch = max(first[0], 1) if first else 1
        other = against if isinstance(against, Model) else self._load_rival(against, batch)
        is_original = other._recipe["file"] == self._recipe["file"]
        if is_original and "scheme" in self._settings and "scheme" not in other._settings:
            # A scheme may move gains between layers. The float original needs them to be alike.
            other = self._with(only_gains=True)
        return other._for(ours.blank_inputs(), None)

    def _load_rival(self, source: Source, batch: int = 1) -> "Model":
        limits = {key: self._settings[key] for key in ("max_arena", "max_trips", "max_work")}
        return load(source, batch=batch, **limits)

    def _warn_once(self, remarks: Iterable[str]) -> None:
        self._warn((remark for remark in remarks if remark not in self._said), 5)

    def _warn(self, remarks: Iterable[str], depth: int = 3) -> None:
        for remark in remarks:
            self._said.add(remark)
            warnings.warn(f"{self._name}: {remark}", ModelWarning, stacklevel=depth)

    # A plan suits one processor, so a pickle holds the file, and the receiver plans again.
    def __getstate__(self) -> dict[str, Any]:
        # A release that reads only format 1 would ignore a scheme, and run in float.
        return {"format": 2 if "scheme" in self._settings else 1, **self._recipe}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] not in range(1, PICKLE_FORMAT + 1):
            raise UnsupportedError(
                f"the pickled model has format {state['format']}, and this armq reads up to "
                f"{PICKLE_FORMAT}; upgrade armq"
            )
        Model.__init__(self, state["file"], state["name"], state["folder"], state["settings"])

    def __repr__(self) -> str:
        return f"<armq.Model {self._name!r}, {self.format} on {self.isa}>"


@final
class Stream:
    """Keeps a model's variables from call to call; `Model.stream` makes one."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._lock = threading.Lock()
        self._started: tuple[_core.Compiled, _core.Stream] | None = None

    def run(self, *inputs: Data, codes: bool = False, dequantize: bool = False) -> list[Array]:
        """As `Model.run`. Samples run in turn, and the first call fixes any dynamic sizes."""
        model, results = self._model, []
        with self._lock:
            for part in Reader(model._plans, model._name, bool(codes)).parts(inputs):
                arrays = part.open()
                if self._started is None:
                    plan = model._for(arrays, None, in_turn=True)
                    self._started = plan, plan.stream()
                plan, state = self._started
                job = model._fit(plan, arrays, codes)
                results.append((part.layout, model._run(job, dequantize, state)))
        return gathered(results)

    def reset(self) -> None:
        """Starts again from the variables' initial values."""
        with self._lock:
            self._started = None


def load(
    source: Source,
    *,
    batch: int = 1,
    shapes: Mapping[str, Sequence[int]] | None = None,
    signature: str | None = None,
    quantization: str | os.PathLike[str] | None = None,
    isa: str | None = None,
    threads: int = 1,
    fuse_rescales: bool = False,
    max_arena: int | None = None,
    max_trips: int | None = None,
    max_work: int | None = None,
) -> Model:
    """Reads, lowers and plans a .pt2, .tflite, .onnx or .tosa model, from a path or from bytes.

    The options are the command's flags of the same names; `shapes` is `--shape`.
    """
    settings: dict[str, Any] = {"isa": isa, "fuse_rescales": bool(fuse_rescales)}
    for key, given in zip(BOUNDS, (batch, threads, max_arena, max_trips, max_work), strict=True):
        least, most = BOUNDS[key]
        settings[key] = None if given is None else operator.index(given)
        if given is not None and not least <= given <= most:
            raise InvalidError(f"{key} must be from {least} to {most}, not {given}")
    for key, name in (("isa", isa), ("signature", signature)):
        if not isinstance(name, str | None):
            raise TypeError(f"{key} must be a name, not {name!r}")
    settings |= {"shapes": checked_shapes(shapes or {}), "signature": signature}
    if quantization is not None:
        settings["scheme"], settings["scheme_files"] = _core.read_scheme(path_bytes(quantization))
    if isinstance(source, bytes | bytearray | memoryview):
        model = Model(bytes(source), "the model", "", settings)
    else:
        path = os.fsdecode(source)
        file = _core.read(path_bytes(path))
        model = Model(file, path, str(Path(path).absolute().parent), settings)
    if model._plans.loaded:
        model._warn(model._plans.loaded.warnings())
    return model
