"""What `Model.eval` takes and gives."""

import json
import math
import operator
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from armq import _core
from armq._arrays import Array, by_name, path_bytes, spelled
from armq._data import Part, is_array
from armq._errors import InvalidError


class Evaluation:
    """What `Model.eval` found. `str` gives it as the command prints it."""

    def __init__(self, text: str, data: str, html: str) -> None:
        self._text = text
        self.data: dict[str, Any] = json.loads(data)
        """As `armq eval --json` prints it."""
        self.html = html
        """As `armq eval --html` writes it."""
        self.samples: int = self.data["samples"]
        self.top1: float | None = self.data["top1"]
        """A fraction, as are the next two. None if there is no such figure."""
        self.top5: float | None = self.data["top5"]
        self.agreement: float | None = self.data.get("agreement")
        self.sqnr_db: float | None = self.data.get("sqnr_db")
        """Infinite if the outputs are equal."""
        outputs = self.data.get("outputs")
        if outputs and all(output["largest_difference"] == 0 for output in outputs):
            self.sqnr_db = math.inf

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<armq.Evaluation {self._text.splitlines()[0]!r}>"


def encoded(name: object) -> bytes:
    return spelled(name).encode()


def class_names(given: str | os.PathLike[str] | Iterable[str] | None, count: int) -> list[bytes]:
    if isinstance(given, str | os.PathLike):
        return _core.class_names(path_bytes(given), count)
    if isinstance(given, Mapping):  # Such as torchvision's class_to_idx, or an id2label.
        places = list(range(len(given)))
        for by_place in given, {place: name for name, place in given.items()}:
            if all(place in by_place for place in places):
                return [encoded(by_place[place]) for place in places]
        raise InvalidError("classes: a dictionary must pair the names with the numbers from 0")
    if isinstance(given, set | frozenset):
        raise InvalidError("classes: a set has no order; give a list in that of the scores")
    return [] if given is None else list(map(encoded, given))


def label_source(given: Any, classes: list[bytes]) -> bytes | _core.Inputs:
    """A path, or an array of numbers."""
    if isinstance(given, str | os.PathLike):
        return path_bytes(given)
    if isinstance(given, Mapping | set | frozenset):
        raise InvalidError("labels: give a list or an array, in the order of the samples")
    array = np.asarray(given if is_array(given) or np.isscalar(given) else list(given))
    if array.dtype.kind == "O":
        array = np.array(array.tolist())
    if array.dtype.kind in "US":
        counts = Counter(classes)
        places = {name: i for i, name in enumerate(classes) if counts[name] == 1}
        names, positions = np.unique(array.astype(str), return_inverse=True)
        for name in map(str, names):
            if encoded(name) not in places:
                raise InvalidError(f"labels: {name!r} is not the name of one class in classes=")
        array = np.array([places[encoded(name)] for name in names])[positions]
    return _core.inputs(by_name([("labels", array)]))


class Tally:
    """Adds up the parts of a data set, each with its labels."""

    def __init__(
        self, labels: Any, classes: Any, output: int, column: int | str | None, offset: int
    ) -> None:
        if not -(2**31) <= operator.index(offset) < 2**31:
            raise InvalidError(f"label_offset must be within int32, not {offset}")
        self._labels, self._classes, self._output = labels, classes, output
        self._choices = "" if column is None else spelled(column), operator.index(offset)
        self._tally = _core.Tally()
        self._names: list[bytes] | None = None
        self._all: Array | None = None
        self._done = 0

    def add(self, part: Part, ours: _core.Job, theirs: _core.Job | None) -> None:
        has_labels = self._labels is not None or part.labels is not None
        if not has_labels and theirs is None:
            raise InvalidError("give labels=, or items that end with their labels, or against=")
        samples, classes = ours.counts(self._output, has_labels)
        if self._names is None:
            self._names = class_names(self._classes, classes)
        names = self._names

        def read(given: Any, count: int) -> Array:
            return ours.labels(label_source(given, names), count, classes, names, *self._choices)

        if self._labels is None:
            labels = read(part.labels, samples) if has_labels else np.empty(0, np.int32)
        else:
            if self._all is None:  # An iterable's samples are not yet counted.
                self._all = read(self._labels, samples if part.layout is None else 0)
            labels = self._all[self._done : self._done + samples]
            if len(labels) < samples:
                raise InvalidError(f"there are {len(self._all)} labels, but more samples")
        self._tally.add(ours, theirs, labels, self._output, names)
        self._done += samples

    def finish(self) -> tuple[Evaluation, list[str]]:
        """With its warnings."""
        if self._all is not None and len(self._all) != self._done:
            raise InvalidError(f"there are {len(self._all)} labels, but {self._done} samples")
        forms, remarks = self._tally.finish()
        return Evaluation(*forms), [
            f"{remark} with label_offset=" if remark.endswith("1 to them") else remark
            for remark in remarks
        ]
