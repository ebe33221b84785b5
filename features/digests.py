"""Digests of content, so that moving or renaming a clip changes nothing that is keyed by it."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from features.errors import InputError

_LITTER = frozenset({"thumbs.db", "desktop.ini", "__macosx", "@eadir"})


def is_litter(name: str) -> bool:
    """Whether a file or folder of this name was left by an operating system or a tool, and is no one's data."""
    return name.startswith((".", "~$")) or name.lower() in _LITTER


def files_below(folder: Path) -> Iterator[Path]:
    """Every file below a folder, through links, without litter, in a fixed order."""
    yield from _files_below(folder, frozenset())


def _files_below(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back to a parent
        return
    with os.scandir(folder) as found:
        entries = sorted((entry.name, entry.is_dir()) for entry in found if not is_litter(entry.name))
    for name, is_folder in entries:
        if is_folder:
            yield from _files_below(folder / name, above | {real})
        else:
            yield folder / name


def content_digest(path: str | Path) -> str:
    """SHA-256 of a file, or of a folder's files. Of their names only the frame numbers count, since those are times."""
    path = Path(path)
    try:
        if not path.is_dir():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        parts = sorted((_last_number(file), content_digest(file)) for file in files_below(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _last_number(file: Path) -> int:
    return int(["-1", *re.findall("[0-9]+", file.stem)][-1])
