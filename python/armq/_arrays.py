import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from armq._errors import InvalidError, UnsupportedError

Array = NDArray[Any]


def dense(name: str, given: ArrayLike) -> Array:
    """Row-major and in one of armq's types, by the rules for a .npy file."""
    array = np.asarray(given)
    dtype = array.dtype.newbyteorder("=")
    if dtype.kind not in "biuf":
        raise UnsupportedError(f"{name}: holds {dtype}, not booleans, integers or floats")
    if dtype.kind == "f":
        dtype = np.dtype(np.float32)
    elif dtype.kind == "u" and dtype.itemsize > 2:
        dtype = np.dtype(np.int64)
        if array.size and int(array.max()) > np.iinfo(np.int64).max:
            raise InvalidError(f"{name}: holds {array.max()}, beyond the range of int64")
    elif dtype.kind == "b":
        return np.asarray(array.view(np.uint8) != 0, order="C")  # Any byte but 0 is true.
    return np.asarray(array, dtype, order="C")


def spelled(name: object) -> str:
    """As text that UTF-8 can hold, which the name of a file need not be."""
    return str(name).encode(errors="backslashreplace").decode()


def path_bytes(path: str | os.PathLike[str]) -> bytes:
    if b"\0" in os.fsencode(path):
        raise InvalidError(f"{os.fspath(path)!r}: a path cannot hold a null character")
    return os.fsencode(path)


def by_name(arrays: Iterable[tuple[str, ArrayLike]]) -> dict[str, Array]:
    return {name: dense(name, array) for name, array in arrays}


def numbered(inputs: Iterable[ArrayLike]) -> dict[str, Array]:
    return by_name((f"input {i}", array) for i, array in enumerate(inputs))
