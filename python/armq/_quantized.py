import json
import os
from typing import TYPE_CHECKING, Any

from armq import _core
from armq._arrays import path_bytes

if TYPE_CHECKING:
    from armq._model import Model


class Quantized:
    """What `Model.quantize` made. `str` gives its report as the command prints it."""

    def __init__(self, made: _core.Quantized, model: "Model") -> None:
        self._made = made
        self._text, data, self.html = made.forms()
        self.data: dict[str, Any] = json.loads(data)
        """As `armq quantize --json` prints it."""
        self.meets_goal: bool = self.data["meets_goal"]
        self.model = model
        """The quantized model."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file for `load(quantization=)` and `--quantization`."""
        self._made.save(path_bytes(path))

    def __str__(self) -> str:
        return self._text
