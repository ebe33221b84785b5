"""Reading HDF5 files within a size limit, and nothing that they point to outside themselves."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from features.errors import InputError, first_line
from features.formats.text import MAX_BYTES, naming

if TYPE_CHECKING:
    import h5py

_UNEXPECTED = (OSError, RuntimeError, LookupError, ValueError, TypeError, AttributeError, OverflowError, MemoryError)


@contextmanager
def opened(path: Path, expected: str) -> Iterator["h5py.File"]:
    """Whatever is found amiss inside the block becomes an InputError that names the file."""
    import h5py

    with naming(path):
        try:
            with h5py.File(path, "r", locking=False) as file:  # Shared and read-only disks may have no locks.
                yield file
        except _UNEXPECTED as error:
            raise InputError(f"is damaged, or not {expected} ({first_line(error)[:100]})") from error


def member(group: "h5py.Group", name: str) -> Any:
    """A group or an array, unread."""
    import h5py

    if name not in group:
        raise KeyError(name)
    found = group[name] if isinstance(group.get(name, getlink=True), h5py.HardLink) else None
    if found is None or (isinstance(found, h5py.Dataset) and (found.external or found.is_virtual)):
        raise InputError(f"`{name}` is a link; save the file with its data in it")
    return found


def array_in(group: "h5py.Group", name: str) -> np.ndarray:
    dataset = member(group, name)
    if dataset.nbytes > MAX_BYTES:
        raise InputError(f"`{name}` is over the limit of {MAX_BYTES >> 20:,} MB")
    values = dataset[()]
    if "field_names" in dataset.attrs:  # Writers in a browser have no records, and store a matrix.
        return np.rec.fromarrays(values.T, names=json.loads(dataset.attrs["field_names"]))
    return values


def texts_in(group: "h5py.Group", name: str) -> list[str]:
    return [each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in array_in(group, name)]
