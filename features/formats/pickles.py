"""Unpickling plain data and numeric arrays, without calling anything that the file names, not even numpy."""

import pickle
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from features.errors import InputError

MAX_BYTES = 32 << 30


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufSU":
            raise InputError(f"holds an array of {self.dtype.name}; only numbers and text are read")

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray):
    """An array whose state reaches numpy only as bytes of a checked dtype."""

    def __setstate__(self, state: tuple) -> None:
        version, shape, dtype, fortran, data = state
        if len(data) != np.prod(shape, dtype=object) * dtype.dtype.itemsize:
            raise ValueError("an array's bytes do not fit its shape")
        super().__setstate__((version, shape, dtype.dtype, fortran, data))


def _from_buffer(data: bytes, dtype: _Dtype, shape: tuple, order: str, axes: tuple | None = None) -> _Array:
    """Protocol 5 stores a transposed array as it lies in memory, with the order of its axes."""
    array = np.frombuffer(data, dtype.dtype).view(_Array)
    return array.reshape(shape).transpose(axes) if order == "K" else array.reshape(shape, order=order)  # type: ignore


_STAND_INS: dict[tuple[str, str], Any] = {
    ("numpy", "dtype"): lambda *arguments: _Dtype(*arguments),
    ("numpy", "ndarray"): None,
    ("numpy", "_reconstruct"): lambda *_: _Array(0),
    ("numpy", "_frombuffer"): _from_buffer,
    ("numpy", "scalar"): lambda dtype, data: np.frombuffer(data, dtype.dtype).item(),
    ("_codecs", "encode"): lambda text, _: text.encode("latin-1"),
    ("__builtin__", "bytes"): lambda: b"",
    ("collections", "OrderedDict"): lambda: {},
    ("collections", "defaultdict"): lambda *_: {},
    ("builtins", "list"): None,
}


class _Unpickler(pickle._Unpickler):
    """The one written in Python: the one in C takes gigabytes on the word of a damaged index."""

    def find_class(self, module: str, name: str) -> Any:
        if (key := (module.partition(".")[0], name)) not in _STAND_INS:
            raise InputError(f"holds {f'{module}.{name}'[:80]!r}; only plain data and arrays are read")
        stand_in = _STAND_INS[key]
        return lambda *arguments: stand_in(*arguments)  # a new function, since a pickle can set attributes on it


def load_plain(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"is over the limit of {MAX_BYTES >> 30} GB")
        with path.open("rb") as file:
            return unpickled(file)
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error


def unpickled(file: BinaryIO) -> Any:
    try:
        return _Unpickler(file).load()
    except (InputError, OSError):
        raise
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"not a pickle, or damaged ({type(error).__name__})") from error
