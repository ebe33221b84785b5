"""When each frame of a video file is shown, read from its packets without decoding them."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple, cast

import av
import numpy as np
from av.container import InputContainer

from features.errors import InputError
from features.video.conversion import Picture, picture_of
from features.video.files import DEFAULT_FPS, MAX_FPS, check_size

MISSING_END_S = 0.25
"""Whole files can lack this much at their end, against their header or their last packets."""

MAX_REORDERED = 16
"""How far from its place in storage a frame can be shown."""

_JUMP_S = 10
"""A longer step in a broadcast stream is a change of clock and no pause, as for the ffmpeg program."""

_PICTURE = b"\0\0\1\xb6"
"""MPEG-4's start code of a picture."""


class Stored(NamedTuple):
    """A packet that gives a frame."""

    place: int
    """Among all the packets of its stream."""
    offset: int | None
    """In the file, in bytes."""
    pts: int | None
    dts: int | None
    is_key: bool
    padding: int
    """See `_Mpeg4Packets`."""


@dataclass(frozen=True, eq=False)
class Timeline:
    path: Path
    times_s: np.ndarray
    """(frames,) increasing, from 0."""
    counted: bool
    """Whether timestamps do not tell the frames apart in the order shown, so that a frame is known by counting."""
    marks: np.ndarray
    """(frames,) increasing: the timestamps or, if `counted`, the packets' places in their stream."""
    key_frames: dict[int, Stored]
    """The frames at which decoding can start."""
    trimmed: bool
    """Whether the file holds packets that are not shown, as one cut without re-encoding does."""
    container: str
    codec: str
    pixel_format: str
    bare: bool
    """Whether it is a codec's stream without a container, and so without timestamps."""

    @cached_property
    def picture(self) -> Picture:
        """The first frame's, which is the whole recording's."""
        with open_video(self.path) as (container, stream):
            for frame, aspect in decoded(stream, container.demux(stream)):
                picture = picture_of(frame, aspect)
                check_size(self.path, *picture.size)
                return picture
        raise InputError(f"{self.path}: is damaged, and none of its frames can be decoded")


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


class _H264Fields:
    """Camcorders and broadcasters store each field of an interlaced frame as a packet, which lasts half a frame."""

    padding = 0

    def __init__(self, rate: float) -> None:
        self._rate, self._owed = rate, False

    def gives_frame(self, packet: av.Packet) -> bool:
        is_field = 0 < float(packet.time_base * (packet.duration or 0)) * self._rate < 0.75
        is_second = is_field and self._owed and not packet.is_keyframe
        self._owed = is_field and not is_second
        return not is_second


@contextmanager
def open_video(path: Path, **options: str) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The file and its picture stream. Whatever FFmpeg fails on inside the block becomes an InputError."""
    try:
        # A playlist under a video's name must not make FFmpeg open the network.
        with av.open(path.absolute(), options={**options, "protocol_whitelist": "file"}) as container:
            cover = av.stream.Disposition.attached_pic
            streams = [stream for stream in container.streams.video if not stream.disposition & cover]
            if not streams:
                raise InputError(f"{path}: has no picture" + (", only sound" if container.streams.audio else ""))
            if streams[0].codec_context is None:
                raise InputError(f"{path}: FFmpeg has no decoder for its picture format")
            yield container, streams[0]
    except av.FFmpegError as error:
        raise InputError(f"{path}: is damaged, cut short or not a video ({error.strerror})") from error


def is_broadcast(container: InputContainer) -> bool:
    """Whether it is a bare run of packets, as MPEG's program and transport streams are. Such files can be cut and
    joined anywhere, so their clock and their picture may change on the way."""
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def decoded(stream: av.VideoStream, packets: Iterable[av.Packet]) -> Iterator[tuple[av.VideoFrame, float]]:
    """The frames from the first key frame on, each with its pixels' width over their height."""
    stream.codec_context.thread_count = 1  # Clips are decoded side by side, which scales better than threads in one.
    stated = stream.codec_context if is_broadcast(cast(InputContainer, stream.container)) else stream
    aspect = None
    for packet in dropwhile(lambda packet: not packet.is_keyframe, packets):
        for frame in stream.decode(packet):
            if frame.key_frame or aspect is None:
                aspect = float(stated.sample_aspect_ratio or 1)
            yield frame, aspect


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
        codec, is_avi, broadcast = stream.codec_context, container.format.name == "avi", is_broadcast(container)
        check_size(path, codec.width, codec.height)
        stored, trimmed = _stored_frames(container, stream, path)
        unit_s = stream.time_base or 1
        # AVI has only the time of decoding. Elsewhere that stands in where the time of showing is missing.
        stamps = np.array([each.dts if is_avi or each.pts is None else each.pts for each in stored], float)
        # Frames stored after the first key frame but shown before it refer to frames that the file lacks.
        leading = int(np.cumprod(stamps[1 : MAX_REORDERED + 1] < stamps[0]).sum()) if stored[0].is_key else 0
        stored, stamps = [stored[0], *stored[leading + 1 :]], np.delete(stamps, slice(1, leading + 1))
        clock = np.array([each.dts for each in stored], float) if broadcast else stamps
        # The codec's own rate comes first, since FFmpeg's guess is far off where few frames have a stamp.
        bare = bool(container.format.flags & av.format.Flags.no_timestamps.value)
        rates = (float(rate or 0) for rate in (codec.framerate, stream.average_rate, stream.guessed_rate))
        step = 1 / next((rate for rate in rates if 0 < rate <= MAX_FPS), DEFAULT_FPS) / float(unit_s)
        jump = max(_JUMP_S / float(unit_s), 2 * MAX_REORDERED * step) if broadcast else np.inf
        restarts = _restarts(clock, [each.is_key for each in stored], step, jump)
        counted = is_avi or bool(restarts) or np.isnan(stamps).any() or len(np.unique(stamps)) < len(stamps)
        if counted:
            ticks = _steady_clock(np.split(clock - [each.padding for each in stored], restarts), step)
            marks = np.array([each.place for each in stored])
        else:
            stored = [stored[place] for place in np.argsort(stamps)]
            ticks = marks = np.sort(stamps)
        keys = [(at, each) for at, each in enumerate(stored) if each.is_key]
        if counted:  # A seek ends at a known offset, and only one by bytes can get past a restart.
            keys = [(at, each) for at, each in keys if each.offset is not None and (broadcast or not restarts)]
        return Timeline(
            path,
            times_s=(ticks - ticks[0]) * unit_s.numerator / unit_s.denominator,
            counted=counted,
            marks=marks,
            key_frames=dict(keys),
            trimmed=trimmed or leading > 0,
            container=container.format.name.partition(",")[0],
            codec=codec.name,
            pixel_format=codec.pix_fmt or "",
            bare=bare,
        )


def _stored_frames(container: InputContainer, stream: av.VideoStream, path: Path) -> tuple[list[Stored], bool]:
    """From the first key frame on, and whether any others were passed over."""
    codec = stream.codec_context
    quirks: _Mpeg4Packets | _H264Fields | None = None
    if container.format.name == "avi" and codec.name == "mpeg4":
        quirks = _Mpeg4Packets()
    elif is_broadcast(container) and codec.name == "h264":
        quirks = _H264Fields(float(codec.framerate or 0))
    stored: list[Stored] = []
    others: dict[int, int] = {}  # each other video stream -> its first offset
    place, started, trimmed, damaged, end_s = -1, False, False, False, 0.0
    for packet in container.demux():
        if not packet.size:
            continue
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
        damaged = packet.is_corrupt
        if packet.stream is stream:
            place += 1
        elif isinstance(packet.stream, av.VideoStream):
            others.setdefault(packet.stream_index, packet.pos or 0)
        if packet.stream is not stream or (quirks and not quirks.gives_frame(packet)):
            continue
        started |= packet.is_keyframe
        if started and not packet.is_discard:
            padding = quirks.padding if quirks else 0
            stored.append(Stored(place, packet.pos, packet.pts, packet.dts, packet.is_keyframe, padding))
        else:
            trimmed = True
    if damaged or end_s < _claimed_s(container, stream, path) - MISSING_END_S:
        raise InputError(f"{path}: is cut short, after {end_s:.1f} s")
    if not stored:
        raise InputError(f"{path}: has no frames")
    if is_broadcast(container) and max(others.values(), default=0) > max(each.offset or 0 for each in stored):
        raise InputError(f"{path}: holds different videos one after another; give each as a file of its own")
    return stored, trimmed


def _restarts(clock: np.ndarray, is_key: Sequence[bool], step: float, jump: float) -> list[int]:
    """Where the clock goes back by more than the reordering of frames explains, or leaps by more than `jump`."""
    restarts, last = [], 0
    recent: deque[float] = deque(maxlen=2 * MAX_REORDERED)
    for place, stamp in enumerate(clock.tolist()):
        if math.isnan(stamp):
            continue
        if recent and (
            abs(stamp - recent[-1] - step * (place - last)) > jump
            or (is_key[place] and stamp < max(recent))
            or (len(recent) == recent.maxlen and stamp < min(recent))
        ):
            restarts.append(place)
            recent.clear()
        recent.append(stamp)
        last = place
    return restarts


def _steady_clock(stretches: Sequence[np.ndarray], stated_step: float) -> np.ndarray:
    """Lays the stretches end to end. Frames with a missing or repeated stamp are spread between their neighbours."""
    joined, start = [], 0.0
    for stamps in stretches:
        places, known = np.arange(len(stamps)), np.flatnonzero(~np.isnan(stamps))
        values, firsts = np.unique(np.sort(stamps[known]), return_index=True)
        known = known[firsts]
        # Where only some frames have a stamp, it can be their neighbour's.
        if len(known) < 2 or (len(known) < len(stamps) and np.ptp(values - stated_step * known) < 2.1 * stated_step):
            step, ticks = stated_step, stated_step * places
        else:
            step = float(np.median(np.diff(values) / np.diff(known)))
            ticks = np.interp(places, known, values) + step * (places - places.clip(known[0], known[-1]))
        joined.append(ticks - ticks[0] + start)
        start = joined[-1][-1] + step
    return np.concatenate(joined)


def _claimed_s(container: InputContainer, stream: av.VideoStream, path: Path) -> float:
    """The length that the header states, or 0 where a shorter content would prove nothing."""
    if container.format.name == "avi":
        # A whole AVI can end in dropped frames, which have no packets. Its header states its size too.
        with path.open("rb") as file:
            whole = int.from_bytes(file.read(8)[4:], "little") <= path.stat().st_size
        return 0.0 if whole else float(stream.frames * (stream.time_base or 0))
    stated = container.format.name.startswith(("mov", "matroska"))
    return (container.duration or 0) / av.time_base if stated else 0.0
