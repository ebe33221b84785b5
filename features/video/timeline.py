"""When each frame of a video file is shown, read from its packets without decoding them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from features.errors import InputError

MAX_PIXELS = 8192 * 8192
"""Per frame. Twice 8K video."""

MISSING_END_S = 0.25
"""Whole files can lack this much at their end, against their header or their last packets."""

_PICTURE = b"\0\0\1\xb6"
"""MPEG-4's start code of a picture."""


@dataclass(frozen=True, eq=False)
class Timeline:
    times_s: np.ndarray
    """(frames,) increasing, from 0."""
    stamps: np.ndarray
    """(frames,) the container's own timestamps, sorted."""
    key_frames: np.ndarray
    """The frames at which decoding can start."""
    trimmed: bool
    """Whether the file holds packets that are not shown, as one cut without re-encoding does."""
    container: str
    codec: str
    pixel_format: str
    width: int
    height: int

    @property
    def counted(self) -> bool:
        """Whether stamps tell only the order of storage, so that a frame is known by counting."""
        return self.container == "avi"


class _Mpeg4Packets:
    """Xvid and DivX write packets that give no frame."""

    def __init__(self) -> None:
        self.padding = 0
        """Single bytes written while the encoder waited for its first B-frames. They take no time."""
        self._owed = False

    def gives_frame(self, packet: av.Packet) -> bool:
        content = bytes(packet)
        if len(content) == 1:
            self.padding += 1
            return False
        # A P-frame too short to be coded repeats the last picture, unless it stands in for a frame packed earlier.
        if content.startswith(_PICTURE) and 4 < len(content) <= 7 and content[4] >> 6 == 1:
            owed, self._owed = self._owed, False
            return owed
        self._owed |= content.count(_PICTURE) > 1
        return True


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The file and its picture stream. Whatever FFmpeg fails on inside the block becomes an InputError."""
    try:
        # A playlist under a video's name must not make FFmpeg open the network.
        with av.open(path.absolute(), options={"protocol_whitelist": "file"}) as container:
            cover = av.stream.Disposition.attached_pic
            streams = [stream for stream in container.streams.video if not stream.disposition & cover]
            if not streams:
                raise InputError(f"{path}: has no picture" + (", only sound" if container.streams.audio else ""))
            if streams[0].codec_context is None:
                raise InputError(f"{path}: FFmpeg has no decoder for its picture format")
            yield container, streams[0]
    except av.FFmpegError as error:
        raise InputError(f"{path}: is damaged, cut short or not a video ({error.strerror})") from error


def timeline_of(path: Path) -> Timeline:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if not status.st_size:
        raise InputError(f"{path}: is empty")
    return _read_timeline(path.absolute(), status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=16)
def _read_timeline(path: Path, size: int, changed_ns: int) -> Timeline:
    """Cached, since a long recording is cut into many clips."""
    with open_video(path) as (container, stream):
        codec = stream.codec_context
        if codec.width * codec.height > MAX_PIXELS:
            raise InputError(f"{path}: frames of {codec.width} x {codec.height} exceed {MAX_PIXELS:,} pixels")
        counted = container.format.name == "avi"
        mpeg4 = _Mpeg4Packets() if counted and codec.name == "mpeg4" else None
        frames: dict[int, tuple[int, bool]] = {}  # stamp -> (padding before it, is a key frame)
        trimmed, damaged, end_s = False, False, 0.0
        first: int | None = None
        for packet in container.demux():
            stamp = packet.dts if counted or packet.pts is None else packet.pts
            if stamp is None or not packet.size:
                continue
            end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
            damaged = packet.is_corrupt
            if packet.stream is not stream or (mpeg4 and not mpeg4.gives_frame(packet)):
                continue
            if first is None and packet.is_keyframe:
                first = stamp
            if first is None or stamp < first or packet.is_discard:
                trimmed = True
            else:
                frames[stamp] = (mpeg4.padding if mpeg4 else 0, packet.is_keyframe)
        unit_s = stream.time_base or Fraction(1)
        claimed_s = _claimed_s(container, stream, path)
        if damaged or end_s < claimed_s - MISSING_END_S:
            raise InputError(f"{path}: is cut short, after {end_s:.1f} s")
        if not frames:
            raise InputError(f"{path}: has no frames")
        stamps = np.array(sorted(frames))
        paddings, keys = np.array([frames[stamp] for stamp in stamps]).T
        ticks = stamps - paddings
        return Timeline(
            times_s=(ticks - ticks[0]) * unit_s.numerator / unit_s.denominator,
            stamps=stamps,
            key_frames=np.flatnonzero(keys),
            trimmed=trimmed,
            container=container.format.name.partition(",")[0],
            codec=codec.name,
            pixel_format=codec.pix_fmt or "",
            width=codec.width,
            height=codec.height,
        )


def _claimed_s(container: InputContainer, stream: av.VideoStream, path: Path) -> float:
    """The length that the header states, or 0 where a shorter content would prove nothing."""
    if container.format.name == "avi":
        # A whole AVI can end in dropped frames, which have no packets. Its header states its size too.
        with path.open("rb") as file:
            whole = int.from_bytes(file.read(8)[4:], "little") <= path.stat().st_size
        return 0.0 if whole else float(stream.frames * (stream.time_base or 0))
    stated = container.format.name.startswith(("mov", "matroska"))
    return (container.duration or 0) / av.time_base if stated else 0.0
