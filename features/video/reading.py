"""A clip's frames: upright, at their true times, one at a time."""

import math
import warnings
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from features.clips import Source
from features.errors import InputError
from features.video.files import (
    DEFAULT_FPS,
    IMAGE_SUFFIXES,
    MAX_FPS,
    MAX_PIXELS,
    FrameFolder,
    check_size,
    clip_span,
    frame_folder,
)

SAME_TIME_S = 0.002
"""Times this close are the same: some containers round them to the millisecond."""


@dataclass(frozen=True, eq=False)
class Frame:
    index: int
    """Its place in the whole recording, as in `frame_times`."""
    time_s: float
    """Since the clip's first frame."""
    pixels: np.ndarray
    """(height, width, 3) uint8: RGB, upright, in square pixels."""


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
    """Seconds from a recording's first frame to each of its frames. `fps` is for those that carry no usable rate."""
    if Path(path).is_dir():
        folder = _images_in(path)
        if fps is None and folder.clock_s is not None:
            return folder.clock_s.copy()
        return (folder.numbers - folder.numbers[0]).astype(float) / (fps or DEFAULT_FPS)
    from features.video.timeline import timeline_of  # Only video files need PyAV.

    timeline = timeline_of(Path(path))
    times_s = timeline.times_s
    if len(times_s) - 1 <= MAX_FPS * times_s[-1] and not (timeline.bare and fps):
        return times_s.copy()
    if fps is None:
        rate = (len(times_s) - 1) / times_s[-1]
        raise InputError(f"{path}: claims {rate:,.0f} frames a second, which cannot be right; give its true `fps`")
    return np.arange(len(times_s)) / fps


def picture_size(video: str | Path) -> tuple[int, int]:
    """Width and height of the frames that `read_frames` gives. Only the first frame is decoded."""
    if Path(video).is_dir():
        height, width = next(_read_images(_images_in(video), [0]))[1].shape[:2]
        return width, height
    from features.video.timeline import timeline_of

    return timeline_of(Path(video)).picture.size


def picture_stretch(video: str | Path) -> tuple[float, float]:
    """What takes x and y from a tool that reads a video's pixels as stored, as OpenCV does, into `read_frames`'s."""
    if Path(video).is_dir():
        return 1, 1
    from features.video.timeline import timeline_of

    return timeline_of(Path(video)).picture.stretch


def read_frames(source: Source, rate_hz: float | None = None) -> Generator[Frame, None, None]:
    """The frames of `source.video` within its span: all of them, or those that a `Sampler` picks."""
    if source.video is None:
        raise InputError(f"{source.paths[0]}: has no video")
    path = Path(source.video)
    times_s = frame_times(path, source.fps)
    clip = range(len(times_s))[clip_span(times_s, source)]
    times_s -= times_s[clip[0]]
    sampler = Sampler(rate_hz)
    wanted = [index for index in clip if sampler.due(times_s[index])]
    if path.is_dir():
        frames = _read_images(_images_in(path), wanted)
    else:
        from features.video.decoders import decode

        frames = decode(path, wanted)
    for index, pixels in frames:
        yield Frame(index, float(times_s[index]), pixels)


def _images_in(path: str | Path) -> FrameFolder:
    folder = frame_folder(path)
    if not folder.names:
        raise InputError(f"{path}: has no frames ({', '.join(sorted(IMAGE_SUFFIXES))})")
    _check_header(folder.path / folder.names[0])
    return folder


def _check_header(file: Path) -> None:
    """Refuses a huge image before it is decoded. Any other fault is left for the decoder to find."""
    from PIL import Image

    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(file) as image,
        ):
            size = image.size
    except (OSError, ValueError):
        return
    except Image.DecompressionBombError as error:
        raise InputError(f"{file}: exceeds {MAX_PIXELS:,} pixels; scale the frames down") from error
    check_size(file, *size)


def _read_images(folder: FrameFolder, wanted: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    import cv2

    shape = None
    for index in wanted:
        _check_header(file := folder.path / folder.names[index])
        try:
            pixels = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR_RGB)
        except (OSError, cv2.error):
            pixels = None
        if pixels is None:
            raise InputError(f"{file}: is damaged, unreadable or not an image")
        shape = shape or pixels.shape
        if pixels.shape != shape:
            sizes = f"{pixels.shape[1]} x {pixels.shape[0]}, but the frames before it are {shape[1]} x {shape[0]}"
            raise InputError(f"{file}: is {sizes}")
        yield index, pixels
