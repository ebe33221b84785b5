"""When each frame of a video file is shown, read from its packets without decoding them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from features.errors import InputError

MAX_PIXELS = 8192 * 8192
"""Per frame. Twice 8K video."""

_MISSING_END_S = 0.25
"""Headers of whole files overstate their length by a frame or two."""


@dataclass(frozen=True, eq=False)
class Timeline:
    times_s: np.ndarray
    """(frames,) increasing, from 0."""
    stamps: np.ndarray
    """(frames,) the container's own timestamps, sorted."""
    key_frames: np.ndarray
    """The frames at which decoding can start."""
    counted: bool
    """Whether stamps tell the order of storage only, as in AVI, so that a frame is known by counting."""
    trimmed: bool
    """Whether the file holds packets that are not shown, as one cut without re-encoding does."""
    codec: str
    pixel_format: str
    width: int
    height: int


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The file and its picture stream. Whatever FFmpeg fails on inside the block becomes an InputError."""
    try:
        # A playlist under a video's name must not make FFmpeg open the network.
        options = {"protocol_whitelist": "file"}
        with av.open(str(path.absolute()), options=options, metadata_errors="ignore") as container:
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
        if stream.width * stream.height > MAX_PIXELS:
            raise InputError(f"{path}: frames of {stream.width} x {stream.height} exceed {MAX_PIXELS:,} pixels")
        counted = container.format.name == "avi"
        padded = counted and stream.codec_context.name == "mpeg4"
        frames: dict[int, tuple[int, bool]] = {}  # stamp -> (padding before it, is a key frame)
        padding, trimmed, damaged, end_s = 0, False, False, 0.0
        first: int | None = None
        for packet in container.demux():
            stamp = packet.dts if counted or packet.pts is None else packet.pts
            if stamp is None or not packet.size:
                continue
            end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
            damaged = packet.is_corrupt
            if packet.stream is not stream:
                continue
            if first is None and packet.is_keyframe:
                first = stamp
            if padded and packet.size == 1:  # Xvid writes these while it waits for its first B-frames.
                padding += 1
            elif first is None or stamp < first or packet.is_discard:
                trimmed = True
            else:
                frames[stamp] = (padding, packet.is_keyframe)
        unit_s = stream.time_base or 0
        claimed_s = float(stream.frames * unit_s) if counted else _claimed_s(container)
        if damaged or end_s < claimed_s - _MISSING_END_S:
            raise InputError(f"{path}: is cut short after {end_s:.1f} of {claimed_s:.1f} seconds")
        if not frames:
            raise InputError(f"{path}: has no frames")
        stamps = np.array(sorted(frames))
        paddings, keys = np.array([frames[stamp] for stamp in stamps]).T
        ticks = stamps - paddings
        return Timeline(
            times_s=(ticks - ticks[0]) * float(unit_s.numerator) / unit_s.denominator,
            stamps=stamps,
            key_frames=np.flatnonzero(keys),
            counted=counted,
            trimmed=trimmed,
            codec=stream.codec_context.name,
            pixel_format=stream.codec_context.pix_fmt or "",
            width=stream.width,
            height=stream.height,
        )


def _claimed_s(container: InputContainer) -> float:
    """The length that the header states. Other containers than MP4 and Matroska only give FFmpeg's guess."""
    stated = container.format.name.startswith(("mov", "matroska"))
    return (container.duration or 0) / av.time_base if stated else 0.0
