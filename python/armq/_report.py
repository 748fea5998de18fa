import json
from typing import Any

from numpy.typing import ArrayLike

from armq import _core
from armq._arrays import by_name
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
    if zero_point and not scale:
        raise InvalidError("zero_point needs scale")
    both = by_name([("expected", expected), ("actual", actual)])
    return Report(*_core.diff_arrays(both, scale or 0, zero_point, layout or "", tolerance))
