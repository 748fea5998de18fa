"""Lowers quantized networks to integer TOSA, and runs them on SIMD kernels."""

from armq import _core, tosa
from armq._errors import Error, FileError, InvalidError, LimitError, ModelWarning, UnsupportedError
from armq._evaluation import Evaluation
from armq._model import End, Model, Split, Stream, Verdict, load
from armq._quantized import Quantized
from armq._report import Report, diff

__version__: str = _core.version

__all__ = [
    "End",
    "Error",
    "Evaluation",
    "FileError",
    "InvalidError",
    "LimitError",
    "Model",
    "ModelWarning",
    "Quantized",
    "Report",
    "Split",
    "Stream",
    "UnsupportedError",
    "Verdict",
    "diff",
    "load",
    "tosa",
]

# Pickles and tracebacks then hold the public names, and the files here are free to move.
for _name in set(__all__) - {"tosa"}:
    globals()[_name].__module__ = __name__
