"""Two decoders with one result: the wanted frames of a video file, as (frame number, upright RGB pixels)."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from features.errors import InputError
from features.video.conversion import picture_of, shown
from features.video.timeline import (
    MAX_REORDERED,
    MISSING_END_S,
    Timeline,
    decoded,
    is_broadcast,
    open_video,
    timeline_of,
)

_DECORD_BYTES = 128 << 20
"""decord decodes ahead of its reader without bound, so it gets only files whose frames fit in this together."""

_Numbered = tuple[int, av.VideoFrame, float]
"""A frame's number, the frame, and its pixels' width over their height."""


def suits_decord(timeline: Timeline) -> bool:
    """Whether decord is installed, and gives this file's frames rightly and in bounded memory."""
    width, height = timeline.picture.size
    return (
        timeline.container in ("avi", "matroska", "mov")
        and timeline.codec in ("h264", "mpeg4", "vp8")  # VP9 can change its size between key frames.
        and timeline.pixel_format == "yuv420p"
        and width % 2 == height % 2 == 0
        and not timeline.trimmed
        and (timeline.container == "avi" or not timeline.counted)
        and timeline.picture.plain
        and len(timeline.times_s) * width * height * 3 <= _DECORD_BYTES
        and find_spec("decord") is not None
        and _keeps_its_picture(timeline)
    )


def _keeps_its_picture(timeline: Timeline) -> bool:
    """decord stretches frames of another size. A new size starts with a key frame, so only those are decoded."""
    if len(timeline.key_frames) < 2:
        return True
    with open_video(timeline.path) as (container, stream):
        keys = (packet for packet in container.demux(stream) if packet.is_keyframe or not packet.size)
        return all(picture_of(*each) == timeline.picture for each in decoded(stream, keys))


def decode(path: Path, wanted: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    timeline = timeline_of(path)
    frames = with_decord(path, timeline, wanted) if suits_decord(timeline) else None
    yield from frames or with_pyav(path, timeline, wanted)


def with_decord(path: Path, timeline: Timeline, wanted: Sequence[int]) -> list[tuple[int, np.ndarray]] | None:
    """Reads forward only: after a seek decord returns wrong frames, and says nothing.

    It passes over a lost frame too, and makes up the count by repeating the last. Then the result is None.
    """
    import decord

    decord.logging.set_level(decord.logging.QUIET)
    count = len(timeline.times_s)
    chosen = {*wanted, count - 2, count - 1}
    try:
        with path.open("rb") as file:
            reader = decord.VideoReader(file, num_threads=1, fault_tol=0)
        every = ((index, reader.next()) for index in range(count))
        frames = {index: frame.asnumpy() for index, frame in every if index in chosen}
    except (decord.DECORDError, decord.DECORDLimitReachedError, OSError, RuntimeError):
        return None
    repeated = count > 1 and np.array_equal(frames[count - 2], frames[count - 1])
    padded = frames[count - 1].shape[-1] != 3  # It takes the padding of a narrow frame's rows for more channels.
    return None if repeated or padded else [(index, frames[index]) for index in wanted]


def with_pyav(path: Path, timeline: Timeline, wanted: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Where a packet gives no frame, the next frame stands in for it."""
    converter, served = VideoReformatter(), 0
    with open_video(path) as (container, stream):
        numbered = _by_counting if timeline.counted else _by_stamp
        for index, frame, aspect in numbered(container, stream, timeline, wanted[0]):
            if wanted[served] <= index <= wanted[-1]:
                served = bisect_right(wanted, index)
                yield index, shown(frame, aspect, timeline.picture, converter)
            if index >= wanted[-1]:
                break
    missing_s = timeline.times_s[list(wanted[served:])]
    if len(missing_s) and (not served or missing_s[-1] - missing_s[0] > MISSING_END_S):
        raise InputError(f"{path}: is damaged, and cannot be decoded from {missing_s[0]:.1f} s on")


def _seek(container: InputContainer, stream: av.VideoStream, timeline: Timeline, frame: int) -> int | None:
    """Goes to the second last key frame before `frame`, and returns the last; or stays at the start.

    The spare one covers containers that seek roughly, and frames that refer back across a key frame.
    """
    keys = [at for at in timeline.key_frames if at < frame]
    if len(keys) < 3:
        return None
    spare = timeline.key_frames[keys[-2]]
    if not timeline.counted:
        container.seek(int(timeline.marks[keys[-2]]), stream=stream)
    elif is_broadcast(container) or timeline.bare:
        container.seek(spare.offset or 0, stream=stream, unsupported_byte_offset=True)
    else:
        container.seek(spare.dts or spare.pts or 0, stream=stream)
    return keys[-1]


def _by_stamp(container: InputContainer, stream: av.VideoStream, timeline: Timeline, first: int) -> Iterator[_Numbered]:
    _seek(container, stream, timeline, first)
    index = -1
    for frame, aspect in decoded(stream, container.demux(stream)):
        stamp = frame.dts if frame.pts is None else frame.pts
        found = index + 1 if stamp is None else int(np.searchsorted(timeline.marks, stamp, side="right")) - 1
        if found > index:
            index = found
            yield index, frame, aspect


def _by_counting(
    container: InputContainer, stream: av.VideoStream, timeline: Timeline, first: int
) -> Iterator[_Numbered]:
    """The count is taken up anew at each key frame, which makes it right after a seek or a lost frame.

    Shown before a key frame are all the frames stored before it, and those stored after it that came out first.
    """
    start = _seek(container, stream, timeline, first - MAX_REORDERED)
    key = None if start is None else timeline.key_frames[start]

    def packets() -> Iterator[av.Packet]:
        """Each frame is made to carry its place in storage. After a seek that is known from the key frame on."""
        place = None if key else 0
        for packet in container.demux(stream):
            if place is None and key and packet.pos == key.offset:
                place = key.place
            packet.pts = -1 if place is None else int(np.searchsorted(timeline.marks, place))
            if place is not None and packet.size:
                place += 1
            yield packet

    recent: deque[int] = deque(maxlen=MAX_REORDERED)
    index = 0 if start is None else None
    for frame, aspect in decoded(stream, packets()):
        place = frame.pts or 0
        if place in timeline.key_frames and frame.key_frame:
            index = max(index or 0, place + sum(other > place for other in recent))
        recent.append(place)
        if index is not None:
            yield index, frame, aspect
            index += 1
