"""A stand-in for Arm's `tosa_reference_model`."""

import enum
import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from armq._arrays import Array
from armq._errors import InvalidError, UnsupportedError
from armq._model import End, Model, load

__all__ = ["GraphStatus", "run"]

# These change what the reference model prints, or how it schedules its work, but not its results.
_IGNORED = {
    "debug_filename",
    "debug_mode",
    "fp_format",
    "initialize_variable_tensor_from_numpy",
    "inst_id",
    "is_unbuffered",
    "threading_policy",
    "verbosity",
}
_REFUSED = {"bounds_mode", "dump_intermediates", "precise_mode"}


class GraphStatus(enum.Enum):
    TOSA_VALID = 0
    TOSA_UNPREDICTABLE = 1
    TOSA_ERROR = 2


@functools.lru_cache(maxsize=2)  # A test runs one graph on several inputs.
def _model(file: bytes) -> Model:
    model = load(file, max_arena=2**36, max_work=2**40)
    if model.format != "tosa":
        raise InvalidError(f"the graph is a .{model.format} model; give armq.load(model).lower()")
    return model


def _fitted(given: ArrayLike, end: End) -> Array:
    """The reference model takes an array's bytes, whatever its type and shape."""
    array = np.ascontiguousarray(given)
    wanted = int(np.prod(end.shape)) * end.dtype.itemsize
    if array.nbytes != wanted:
        raise InvalidError(
            f"the input {end.name!r} is {end.dtype}{list(end.shape)}, of {wanted} bytes, "
            f"but the array has {array.nbytes}"
        )
    return array.reshape(-1).view(end.dtype).reshape(end.shape)


def run(
    tosa_binary: bytes, inputs: Sequence[ArrayLike], *, tosa_level: str = "NONE", **options: object
) -> tuple[list[Array], GraphStatus]:
    """Runs a serialized TOSA graph. An invalid graph or input raises a `ValueError`."""
    for name, value in options.items():
        if name not in _IGNORED | _REFUSED:
            raise TypeError(f"run() got an unexpected keyword argument {name!r}")
        if name in _REFUSED and value:
            raise UnsupportedError(f"armq has no {name}; use Arm's reference model for that")
    if tosa_level not in ("NONE", "EIGHTK"):
        raise InvalidError(f"tosa_level must be NONE or EIGHTK, not {tosa_level!r}")
    model = _model(bytes(tosa_binary))
    if len(inputs) != len(model.inputs):
        raise InvalidError(f"the graph's inputs number {len(model.inputs)}, not {len(inputs)}")
    outputs = model.run(*map(_fitted, inputs, model.inputs))
    is_beyond_level = tosa_level == "EIGHTK" and not model.check("tosa")
    return outputs, GraphStatus.TOSA_UNPREDICTABLE if is_beyond_level else GraphStatus.TOSA_VALID
