"""Which files are frames, in which order, and which of them belong to a clip."""

import os
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from features.clips import Source
from features.errors import InputError
from features.video.numbering import last_number, numbers_and_times

VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"})
IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})

DEFAULT_FPS = 30.0
"""For clips that carry no frame rate and are given none."""

MAX_FPS = 500
"""Slow motion is stored at up to 480 frames a second. More is the container's unit of time, mistaken for a rate."""

MAX_PIXELS = 8192 * 8192
"""Per frame. Twice 8K video."""

_ROUNDING_S = 1e-6


@dataclass(frozen=True, eq=False)
class FrameFolder:
    """A folder's frames, in order."""

    path: Path
    names: Sequence[str]
    numbers: np.ndarray
    """(frames,) increasing."""
    clock_s: np.ndarray | None
    """(frames,) from 0, if the names tell the time."""

    @cached_property
    def files(self) -> tuple[tuple[int, Path], ...]:
        return tuple(zip(self.numbers.tolist(), (self.path / name for name in self.names), strict=True))


def frame_folder(folder: str | Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> FrameFolder:
    """Suffixes are in lower case, with their dot. Hidden files are passed over, and so are files without a number,
    unless no file has one.

    A long recording is cut into many clips, so the list is kept until the folder changes.
    """
    try:
        status = Path(folder).stat()
        # A second change within one tick of the file system's clock would leave the folder's times as they are.
        tick_s = 0.05 if status.st_mtime_ns % 10**7 else 2.0
        listed = _list_frames if abs(time.time() - status.st_mtime) > tick_s else _list_frames.__wrapped__
        return listed(Path(folder), frozenset(suffixes), (status.st_ino, status.st_mtime_ns, status.st_ctime_ns))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{folder}: {error}") from error


@lru_cache(maxsize=32)
def _list_frames(folder: Path, suffixes: frozenset[str], state: tuple[int, ...]) -> FrameFolder:
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.name.lower().endswith(tuple(suffixes))]
    names = [name for name in names if not name.startswith(".")]
    names = [name for name in names if last_number(name) is not None] or names
    numbers, times_s = numbers_and_times(names)
    order = np.argsort(numbers)
    clock_s = None if times_s is None else np.array(times_s)[order]
    return FrameFolder(folder, [names[place] for place in order], np.array(numbers)[order], clock_s)


def numbered_files(folder: str | Path, suffixes: Collection[str]) -> Sequence[tuple[int, Path]]:
    """A folder's frames as (frame number, file), in order."""
    return frame_folder(folder, suffixes).files


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{path}: frames of {width} x {height} exceed {MAX_PIXELS:,} pixels; scale them down")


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
