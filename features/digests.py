"""Digests of content, so that moving or renaming a clip changes nothing that is keyed by it."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from features.errors import InputError
from features.video.files import IMAGE_SUFFIXES, frame_folder
from features.video.numbering import last_number

_LITTER = frozenset({"thumbs.db", "desktop.ini", "__macosx", "@eadir"})
_STUDY_OWN = re.compile(r"store|work|models|results|mlruns|dvc_plots|dvc\.yaml|dvc\.lock|params\.yaml|mlflow\.db.*")


def is_litter(name: str) -> bool:
    """Whether a file or folder of this name was left by an operating system or a tool, and is no one's data."""
    return name.startswith((".", "~$")) or name.lower() in _LITTER


def data_names(names: Collection[str], top: bool) -> list[str]:
    """Of the names in a folder, those that may be the user's data, sorted. `top` is for the data folder itself.

    A study inside the data folder has none. A study that is its own data folder has all but what it writes.
    """
    is_study = "dvc.yaml" in names and "params.yaml" in names
    if is_study and not top:
        return []
    return sorted(name for name in names if not is_litter(name) and not (is_study and _STUDY_OWN.fullmatch(name)))


def files_below(folder: Path) -> Iterator[Path]:
    """Every file of data below a folder, through links, in a fixed order."""
    yield from _files_below(folder, frozenset())


def _files_below(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back to a parent
        return
    with os.scandir(folder) as entries:
        is_folder = {entry.name: entry.is_dir() for entry in entries}
    for name in data_names(is_folder, top=not above):
        if is_folder[name]:
            yield from _files_below(folder / name, above | {real})
        else:
            yield folder / name


def content_digest(path: str | Path) -> str:
    """SHA-256 of a file, or of a folder's files. Of their names only the frame numbers and times count."""
    path = Path(path)
    try:
        if not path.is_dir():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        files = list(files_below(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    numbers = {file: -1 if (number := last_number(file.name)) is None else number for file in files}
    times_s: list[float] = []
    # JSON files are frames only if numbered: a network's folder has some that are not.
    has_poses = any(file.suffix.lower() == ".json" and number >= 0 for file, number in numbers.items())
    for suffixes in (IMAGE_SUFFIXES, {".json"} if has_poses else ()):
        with suppress(InputError):  # Reading the frames will say that they have no order.
            frames = frame_folder(path, suffixes)
            numbers |= {file: number for number, file in frames.files}
            times_s += [] if frames.clock_s is None else frames.clock_s.round(6).tolist()
    parts = sorted((numbers[file], content_digest(file)) for file in files)
    return hashlib.sha256(repr([*parts, *times_s]).encode()).hexdigest()
