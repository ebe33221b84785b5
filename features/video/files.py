"""Which files are frames, in which order, and which of them belong to a clip."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from features.clips import Source
from features.errors import InputError

VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"})
IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})

DEFAULT_FPS = 30.0
"""For clips that carry no frame rate and are given none."""

_ROUNDING_S = 1e-6


def numbered_files(folder: str | Path, suffixes: Collection[str]) -> list[tuple[int, Path]]:
    """A folder's frames as (frame number, file), in order. Suffixes are in lower case, with their dot.

    The frame number is the last number in the name that differs from file to file. Hidden files are passed over, and
    so are files without a number, unless no file has one: then they count in the order of their names.
    """
    try:
        files = sorted(
            file for file in Path(folder).iterdir() if file.suffix.lower() in suffixes and not file.name.startswith(".")
        )
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    numbered = {file: found for file in files if (found := [int(run) for run in re.findall("[0-9]+", file.stem)])}
    if not numbered:
        return list(enumerate(files))
    for place in range(1, min(map(len, numbered.values())) + 1):
        frames = {numbers[-place]: file for file, numbers in numbered.items()}
        if len(frames) == len(numbered):
            return sorted(frames.items())
    last = {numbers[-1]: file for file, numbers in numbered.items()}
    one, other = next((file, last[found[-1]]) for file, found in numbered.items() if last[found[-1]] != file)
    raise InputError(f'{folder}: "{one.name}" and "{other.name}" have the same frame number')


def span(times_s: np.ndarray, start_s: float | None, end_s: float | None) -> slice:
    """The frames with start_s <= time < end_s."""
    first = 0 if start_s is None else int(np.searchsorted(times_s, start_s - _ROUNDING_S))
    stop = len(times_s) if end_s is None else int(np.searchsorted(times_s, end_s - _ROUNDING_S))
    return slice(first, stop)


def clip_span(times_s: np.ndarray, source: Source) -> slice:
    """The frames of a recording that belong to the source's clip: at least one."""
    clip = span(times_s, source.start_s, source.end_s)
    if clip.start >= clip.stop:
        until = "its end" if source.end_s is None else f"{source.end_s:g} s"
        raise InputError(
            f"{source.paths[0]}: has no frame from {source.start_s or 0:g} s to {until} "
            f"(its last is at {times_s[-1]:.2f} s)"
        )
    return clip
