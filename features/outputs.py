"""Files that the user asks for."""

import os
from collections.abc import Iterable
from pathlib import Path

from features.errors import InputError


def vacant(place: str | os.PathLike[str], overwrite: bool, inputs: Iterable[str | os.PathLike[str]] = ()) -> Path:
    """Checks, before any work, that a file may be written there, and makes its folder."""
    path = Path(place)
    if path.is_dir():
        raise InputError(f"{path}: is a folder, and a file name is needed")
    if path.exists() and any(Path(each).exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path}: is an input, and cannot be the output too")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path}: exists already; --overwrite (in Python, overwrite=True) replaces it")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from error
    return path
