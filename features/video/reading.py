"""A clip's frames: upright, at their true times, one at a time."""

import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from features.clips import Source
from features.errors import InputError
from features.video.files import DEFAULT_FPS, IMAGE_SUFFIXES, clip_span, numbered_files

SAME_TIME_S = 0.002
"""Times this close are the same: some containers round them to the millisecond."""


@dataclass(frozen=True, eq=False)
class Frame:
    index: int
    """Its place in the whole recording, as in `frame_times`."""
    time_s: float
    """Since the clip's first frame."""
    pixels: np.ndarray
    """(height, width, 3) uint8: RGB, upright."""


class Sampler:
    """Picks the first frame at or after each tick of a clock that starts with the clip.

    The frames picked at one rate are among those picked at any multiple of it. Without a rate, all are picked.
    """

    def __init__(self, rate_hz: float | None) -> None:
        self._rate_hz = rate_hz
        self._tick = -math.inf

    def due(self, time_s: float) -> bool:
        if self._rate_hz is None:
            return True
        last, self._tick = self._tick, math.floor((time_s + SAME_TIME_S) * self._rate_hz)
        return self._tick > last


def frame_times(path: str | Path, fps: float | None = None) -> np.ndarray:
    """Seconds from a recording's first frame to each of its frames. `fps` is for folders of frames."""
    if Path(path).is_dir():
        return _list_images(Path(path), fps)[0]
    from features.video.timeline import timeline_of

    return timeline_of(Path(path)).times_s.copy()


def read_frames(source: Source, rate_hz: float | None = None) -> Generator[Frame, None, None]:
    """The frames of `source.video` within its span: all of them, or those that a `Sampler` picks."""
    if source.video is None:
        raise InputError(f"{source.paths[0]}: has no video")
    path = Path(source.video)
    times_s, images = _list_images(path, source.fps) if path.is_dir() else (frame_times(path), [])
    clip = range(len(times_s))[clip_span(times_s, source)]
    times_s = times_s - times_s[clip[0]]
    sampler = Sampler(rate_hz)
    wanted = [index for index in clip if sampler.due(times_s[index])]
    for index, pixels in _read_images(images, wanted) if images else _decode(path, wanted):
        yield Frame(index, float(times_s[index]), pixels)


def _decode(path: Path, wanted: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    from features.video.decoders import decode  # Only video files need PyAV.

    return decode(path, wanted)


def _list_images(folder: Path, fps: float | None) -> tuple[np.ndarray, list[Path]]:
    files = numbered_files(folder, IMAGE_SUFFIXES)
    if not files:
        raise InputError(f"{folder}: has no frames ({', '.join(sorted(IMAGE_SUFFIXES))})")
    return np.array([(number - files[0][0]) / (fps or DEFAULT_FPS) for number, _ in files]), [file for _, file in files]


def _read_images(files: Sequence[Path], wanted: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    import cv2

    shape = None
    for index in wanted:
        try:
            pixels = cv2.imdecode(np.fromfile(files[index], np.uint8), cv2.IMREAD_COLOR_RGB)
        except (OSError, cv2.error):
            pixels = None
        if pixels is None:
            raise InputError(f"{files[index]}: is damaged, unreadable or not an image")
        shape = shape or pixels.shape
        if pixels.shape != shape:
            sizes = f"{pixels.shape[1]} x {pixels.shape[0]}, but the frames before it are {shape[1]} x {shape[0]}"
            raise InputError(f"{files[index]}: is {sizes}")
        yield index, pixels
