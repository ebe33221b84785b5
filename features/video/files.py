"""Which files are frames, in which order, and which of them belong to a clip."""

import os
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from features.clips import Source
from features.errors import InputError
from features.video.numbering import last_number, numbers_and_times

VIDEO_SUFFIXES = frozenset(
    {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}
    | {".264", ".265", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".ogv"}
)
"""Taken for video unopened, so that a damaged one is reported. Other files are judged by their content."""
IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})

DEFAULT_FPS = 30.0
"""For clips that carry no frame rate and are given none."""

MAX_FPS = 500
"""Slow motion is stored at up to 480 frames a second. More is the container's unit of time, mistaken for a rate."""

MAX_PIXELS = 8192 * 8192
"""Per frame. Twice 8K video."""

_ROUNDING_S = 1e-6

More = ParamSpec("More")
Found = TypeVar("Found")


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
    unless no file has one."""
    return _list_frames(Path(folder), frozenset(suffixes))


def per_listing(
    work_out: Callable[Concatenate[Path, Sequence[str], More], Found],
) -> Callable[Concatenate[Path, More], Found]:
    """Gives a function the names in its folder, less hidden ones, and keeps its result until the folder changes.

    A long recording is cut into many clips, and a folder holds many recordings.
    """

    @lru_cache(maxsize=32)
    def listed(folder: Path, state: tuple[int, ...], *more: Any) -> Found:
        with os.scandir(folder) as entries:
            names = sorted(entry.name for entry in entries if not entry.name.startswith("."))
        return work_out(folder, names, *more)  # type: ignore[call-arg]

    def kept(folder: Path, /, *more: More.args, **_: More.kwargs) -> Found:
        try:
            status = folder.stat()
            # A second change within one tick of the file system's clock would leave the folder's times as they are.
            tick_s = 0.05 if status.st_mtime_ns % 10**7 else 2.0
            settled = abs(time.time() - status.st_mtime) > tick_s
            state = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
            return (listed if settled else listed.__wrapped__)(folder, state, *more)
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}") from error
        except InputError as error:
            raise InputError(f"{folder}: {error}") from error

    return kept


@per_listing
def _list_frames(folder: Path, names: Sequence[str], suffixes: frozenset[str]) -> FrameFolder:
    names = [name for name in names if name.lower().endswith(tuple(suffixes))]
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
