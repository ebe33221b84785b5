"""Files that the user asks for."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from features.errors import InputError


def vacant(place: str | os.PathLike[str], overwrite: bool, inputs: Iterable[str | os.PathLike[str]] = ()) -> Path:
    """Checks, before any work, that a file may be written there, and makes its folder.

    Even with `overwrite`, it may not replace one of `inputs`, a file in one of them, or the poses beside a video.
    """
    path = Path(place)
    if path.is_dir():
        raise InputError(f"{path}: is a folder, and a file name is needed")
    if path.exists() and any(
        file.exists() and path.samefile(file) for each in inputs for file in _files_of(Path(each))
    ):
        raise InputError(f"{path}: is an input, and cannot be the output too")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path}: exists already; --overwrite (in Python, overwrite=True) replaces it")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from error
    return path


def _files_of(given: Path) -> Iterator[Path]:
    from features.digests import files_below
    from features.formats.recognise import source_for

    if given.is_dir():
        files = list(files_below(given))
        # A lone one of these among frames or weights is an earlier output.
        kinds = Counter(file.suffix for file in files)
        yield from (file for file in files if file.suffix not in (".mp4", ".onnx", ".txt") or kinds[file.suffix] > 1)
    yield given
    with suppress(InputError):
        yield from map(Path, source_for(given).paths)
