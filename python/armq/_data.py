"""Data in the forms that callers have them, as parts that a plan can run."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from armq import _core
from armq._arrays import Array, by_name, dense, numbered, path_bytes
from armq._errors import InvalidError
from armq._plans import Plans

PART_BYTES = 4 << 20
PART_SAMPLES = 1024


@dataclass(frozen=True)
class Layout:
    """How a part holds the items of an iterable."""

    is_stacked: bool
    """Its arrays have an axis of items before the inputs' own. Otherwise it is one item."""
    joins: bool
    """The items are batches, or lack their batch of 1; so their results make one batch."""


@dataclass(frozen=True)
class Part:
    open: Callable[[], _core.Inputs]
    """Each call gives sources of their own."""
    layout: Layout | None = None
    """None if it is all of the data."""
    labels: Array | None = None


@dataclass(frozen=True)
class Item:
    arrays: list[Array]
    label: Array | None
    is_batch: bool
    lacks_batch: bool

    def form(self) -> object:
        arrays = self.arrays if self.label is None else [*self.arrays, self.label]
        return [(array.shape, array.dtype) for array in arrays], self.lacks_batch


def is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def is_array(given: object) -> bool:
    return hasattr(given, "__array__") or hasattr(given, "__array_interface__")


class Reader:
    """For one model. With `labelled`, an item of an iterable may end with its label."""

    def __init__(
        self, plans: Plans, name: str, codes: bool, labelled: bool = False, left_out: bytes = b""
    ) -> None:
        self._plans, self._name, self._codes = plans, name, codes
        self._labelled, self._left_out = labelled, left_out
        self._shapes = plans.declared

    def parts(self, given: Sequence[Any]) -> Iterator[Part]:
        if not given or not all(map(self._is_stream, given)):
            return iter([Part(self._opener(given))])
        items = given[0] if len(given) == 1 else zip(*given, strict=True)
        return self._grouped(map(self._item, items))

    def whole(self, given: Sequence[Any]) -> _core.Inputs:
        """An iterable is read to its end."""
        if not given or not all(map(self._is_stream, given)):
            return self._opener(given)()
        items = list(map(self._item, given[0] if len(given) == 1 else zip(*given, strict=True)))
        if not items:
            raise self._no_samples()
        join = np.concatenate if any(item.is_batch for item in items) else np.stack
        columns = zip(*(item.arrays for item in items), strict=True)
        return _core.inputs(numbered(joined(join, column, "the samples") for column in columns))

    def _no_samples(self) -> InvalidError:
        return InvalidError(f"{self._name}: the iterable gives no samples")

    def _is_stream(self, given: object) -> bool:
        if is_path(given) or is_array(given) or isinstance(given, Mapping):
            return False
        if not isinstance(given, Sequence):
            return isinstance(given, Iterable) or hasattr(given, "__getitem__")
        if not given or isinstance(given, bytes | bytearray | memoryview):
            return False
        first = given[0]
        if is_array(first):  # Arrays of one shape are one array.
            return any(np.shape(array) != np.shape(first) for array in given)
        if isinstance(first, tuple) and len(first) > 1 and len(self._shapes) + self._labelled > 1:
            first = first[0]  # A sample's inputs, or its input and its label.
            return isinstance(first, Mapping) or (is_array(first) and np.ndim(first) > 0)
        return isinstance(first, Mapping)

    def _opener(self, given: Sequence[Any]) -> Callable[[], _core.Inputs]:
        names = [f"input {i}" for i in range(len(given))]
        if len(given) == 1 and isinstance(given[0], Mapping):
            names = self._keys(given[0])
            given = [given[0][key] for key in names]
        if not any(map(is_path, given)):
            return partial(_core.inputs, by_name(zip(names, given, strict=True)))
        if not all(map(is_path, given)):
            raise InvalidError(f"{self._name}: give paths for all inputs, or arrays for all")
        paths, plans = list(map(path_bytes, given)), self._plans
        title = os.fsencode(self._name)
        return partial(
            _core.open_inputs, title, plans.found, plans.loaded, paths, self._codes, self._left_out
        )

    def _keys(self, given: Mapping[Any, Any]) -> list[Any]:
        """One for each input. Other keys do no harm."""
        names = self._plans.found.input_names()
        keys = [next((name for name in both if name in given), None) for both in names]
        others = [key for key in given if not (self._labelled and key in ("label", "labels"))]
        if len(names) == 1 and keys[0] is None and len(others) == 1:
            return others
        if None in keys:
            lacking = names[keys.index(None)][-1]
            raise InvalidError(
                f"{self._name}: the input {lacking!r} is not among the keys {list(given)[:8]}"
            )
        return keys

    def _item(self, given: Any) -> Item:
        values, label = self._split(given)
        arrays = [dense(f"input {i}", value) for i, value in enumerate(values)]
        is_batch = lacks_batch = False
        for i, shape in enumerate(self._shapes):
            if not shape or shape[0] not in (1, -1):
                continue
            if arrays[i].ndim + 1 == len(shape):
                arrays[i], lacks_batch = arrays[i][None], True
            is_batch |= arrays[i].ndim == len(shape) and len(arrays[i]) != 1
        # The iterable may fill the same buffer again for its next item.
        arrays = [array.copy() for array in arrays]
        return Item(arrays, None if label is None else np.array(label), is_batch, lacks_batch)

    def _split(self, given: Any) -> tuple[Sequence[Any], Any]:
        """A value for each input, and any label."""
        count = len(self._shapes)
        if isinstance(given, Mapping):
            label = given.get("labels", given.get("label")) if self._labelled else None
            return [given[key] for key in self._keys(given)], label
        is_group = isinstance(given, tuple | list) and len(given) > 0
        if is_group and self._labelled and len(given) == 2 and isinstance(given[0], Mapping):
            return self._split(given[0])[0], given[1]
        if count == 1 and not (is_group and is_array(given[0]) and np.ndim(given[0]) > 0):
            return [given], None
        if is_group and len(given) == count:
            return given, None
        if is_group and self._labelled and len(given) == count + 1:
            return given[:-1], given[-1]
        raise InvalidError(
            f"{self._name}: its inputs number {count}, so each item of the iterable must be "
            + ("one array" if count == 1 else "a tuple or a dictionary of as many arrays")
        )

    def _grouped(self, items: Iterable[Item]) -> Iterator[Part]:
        """Each item is a run of its own, so it never meets those that happen to be beside it."""
        group: list[Item] = []
        item = None
        for item in items:
            size = len(group) * sum(array.nbytes for array in item.arrays)
            is_full = len(group) == PART_SAMPLES or size >= PART_BYTES
            if group and (is_full or item.form() != group[0].form()):
                yield stacked(group)
                group = []
            ranks = [None if shape is None else len(shape) for shape in self._shapes]
            if item.is_batch or ranks != [array.ndim for array in item.arrays] or 6 in ranks:
                arrays = numbered(item.arrays)
                joins = item.is_batch or item.lacks_batch
                yield Part(partial(_core.inputs, arrays), Layout(False, joins), item.label)
            else:
                group.append(item)
        if item is None:
            raise self._no_samples()
        if group:
            yield stacked(group)


def stacked(items: list[Item]) -> Part:
    arrays = numbered(map(np.stack, zip(*(item.arrays for item in items), strict=True)))
    labels = [item.label for item in items if item.label is not None]
    together = np.stack(labels) if labels else None
    return Part(partial(_core.inputs, arrays), Layout(True, items[0].lacks_batch), together)


def joined(join: Callable[[Any], Array], arrays: Sequence[Array], what: str) -> Array:
    try:
        return join(arrays)
    except ValueError:
        raise InvalidError(f"{what} differ in shape, so give them one at a time") from None


def gathered(results: Iterable[tuple[Layout | None, list[Array]]]) -> list[Array]:
    """The outputs of all parts, stacked as an array of all items would have them."""
    kept = []
    joins = False
    for part, outputs in results:
        if part is None:
            return outputs
        joins |= part.joins
        is_batch = part.joins and not part.is_stacked
        kept.append((is_batch, [output if part.is_stacked else output[None] for output in outputs]))

    def rows(output: Array, is_batch: bool) -> Array:
        if joins and output.ndim > 1 and (is_batch or output.shape[1] == 1):
            return output.reshape(output.shape[0] * output.shape[1], *output.shape[2:])
        return output

    return [
        joined(np.concatenate, [rows(all_[i], is_batch) for is_batch, all_ in kept], "the results")
        for i in range(len(kept[0][1]))
    ]
