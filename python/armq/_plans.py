"""The plans of one model, for the sizes that its dynamic axes have had."""

import threading
from collections.abc import Callable, Iterable, Sequence

from armq import _core
from armq._errors import InvalidError, LimitError

Sizes = tuple[tuple[int, ...], ...]
Compile = Callable[[_core.Inputs | None, int | None, _core.Findings], _core.Compiled]

KEPT_PLANS = 4


def dynamic_sizes(declared: Sequence[int] | None, shape: Sequence[int]) -> tuple[int, ...]:
    """The array may have an axis of samples more than the input, or a batch less."""
    if declared is None:
        return tuple(shape)
    extents = [*[1] * len(declared), *shape][len(shape) :]
    return tuple(extent for own, extent in zip(declared, extents, strict=True) if own < 0)


class Plans:
    """Threads may share it."""

    def __init__(self, compile_for: Compile) -> None:
        self._compile_for = compile_for
        self._recent: dict[tuple[Sizes, Sizes, int | None, bool], _core.Compiled] = {}
        self._lock = threading.Lock()
        self._fault = ""
        self.found = _core.Findings()
        self.loaded: _core.Compiled | None = None
        try:
            self.loaded = compile_for(None, None, self.found)
        except InvalidError as error:
            if not self.found.lacks_sizes():
                raise
            self._fault = str(error)
        self.declared = [shape for _, shape, _ in self.found.inputs()]
        self._shapes = [end[1] for end in self.loaded.inputs()] if self.loaded else []

    def as_loaded(self) -> _core.Compiled:
        if self.loaded is None:
            raise InvalidError(self._fault)
        return self.loaded

    def suiting(self, inputs: _core.Inputs, piece: int | None) -> _core.Compiled:
        """A batch of independent samples runs in pieces of this size: 0 for any, None for none."""
        shapes = inputs.shapes()
        if len(shapes) != len(self.declared):  # Either call says so.
            return self.loaded or self._compile_for(inputs, None, self.found)
        sizes = self._sizes(shapes)
        if self.loaded and sizes == self._sizes(self._shapes):
            return self.loaded
        # A plan for pieces serves only arrays with the very axes that it was made for.
        key = sizes, tuple(shapes) if self._may_be_cut(shapes) else (), piece, inputs.is_joined()
        with self._lock:
            plan = self._recent.pop(key, None) or self._plan(inputs, piece)
            self._recent[key] = plan
            if len(self._recent) > KEPT_PLANS:
                del self._recent[next(iter(self._recent))]
        return plan

    def are_samples(self, inputs: _core.Inputs) -> bool:
        """Whether the plan that was loaded takes the arrays, a sample at a time if need be."""
        shapes = inputs.shapes()
        return len(shapes) == len(self._shapes) and all(
            given == shape or (1, *given[1:]) == shape
            for given, shape in zip(shapes, self._shapes, strict=True)
        )

    def _may_be_cut(self, shapes: Sequence[Sequence[int]]) -> bool:
        return any(
            own and own[0] < 0 and len(own) == len(shape)
            for own, shape in zip(self.declared, shapes, strict=True)
        )

    def _sizes(self, shapes: Iterable[Sequence[int]]) -> Sizes:
        return tuple(map(dynamic_sizes, self.declared, shapes))

    def _plan(self, inputs: _core.Inputs, piece: int | None) -> _core.Compiled:
        """A batch beyond a limit runs a sample at a time, but only if none affects another."""
        try:
            return self._compile_for(inputs, piece, self.found)
        except LimitError:
            if piece != 0 or not self._may_be_cut(inputs.shapes()):
                raise
        return self._compile_for(inputs, 1, self.found)
