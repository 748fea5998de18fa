import json
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from armq import _core
from armq._arrays import by_name, spelled
from armq._errors import InvalidError


class Report:
    """What a diff found. `str` gives it as the command prints it."""

    def __init__(self, text: str, data: str, html: str) -> None:
        self._text = text
        self.data: dict[str, Any] = json.loads(data)
        """As `armq diff --json` prints it."""
        self.html = html
        """As `armq diff --html` writes it."""
        self.parts: bool = self.data["parts"]
        self.first_parting: str | None = self.data.get("first_parting")
        """The name of the first layer that parts."""

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<armq.Report {self.data['verdict']!r}>"


def diff(
    expected: ArrayLike,
    actual: ArrayLike,
    *,
    scale: float | None = None,
    zero_point: int = 0,
    layout: str | None = None,
    tolerance: float = 0,
) -> Report:
    """Compares two arrays, as `armq diff EXPECTED.npy ACTUAL.npy` does."""
    zero_point = operator.index(zero_point)
    if not -(2**31) <= zero_point < 2**31:
        raise InvalidError(f"zero_point must be within int32, not {zero_point}")
    if zero_point and scale is None:
        raise InvalidError("zero_point needs scale")
    if scale is not None and not float(scale) > 0:
        raise InvalidError(f"scale must be positive, not {scale}")
    both = {"expected": np.asarray(expected), "actual": np.asarray(actual)}
    had_doubles = any(array.dtype.kind == "f" and array.itemsize > 4 for array in both.values())
    options = float(scale or 0), zero_point, spelled(layout or ""), float(tolerance), had_doubles
    return Report(*_core.diff_arrays(by_name(both.items()), *options))
