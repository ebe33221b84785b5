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
from features.video.timeline import MISSING_END_S, Timeline, open_video, timeline_of

_DECORD_BYTES = 128 << 20
"""decord decodes ahead of its reader without bound, so it gets only files whose frames fit in this together."""

_MAX_REORDERED = 16
"""How far from its place in storage a frame can be shown."""


def suits_decord(timeline: Timeline) -> bool:
    """Whether decord is installed, and gives this file's frames rightly and in bounded memory."""
    return (
        timeline.container in ("avi", "matroska", "mov")
        and timeline.codec in ("h264", "mpeg4", "vp8", "vp9")
        and timeline.pixel_format == "yuv420p"
        and timeline.width % 2 == timeline.height % 2 == 0
        and not timeline.trimmed
        and len(timeline.stamps) * timeline.width * timeline.height * 3 <= _DECORD_BYTES
        and find_spec("decord") is not None
    )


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
    count = len(timeline.stamps)
    chosen = {*wanted, count - 2, count - 1}
    try:
        with path.open("rb") as file:
            reader = decord.VideoReader(file, num_threads=1, fault_tol=0)
        decoded = ((index, reader.next()) for index in range(count))
        frames = {index: frame.asnumpy() for index, frame in decoded if index in chosen}
    except (decord.DECORDError, decord.DECORDLimitReachedError, OSError, RuntimeError):
        return None
    repeated = count > 1 and np.array_equal(frames[count - 2], frames[count - 1])
    return None if repeated else [(index, frames[index]) for index in wanted]


def with_pyav(path: Path, timeline: Timeline, wanted: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Where a packet gives no frame, as the second field of an interlaced one, the next frame stands in for it."""
    converter, served = VideoReformatter(), 0
    with open_video(path) as (container, stream):
        # Clips are decoded side by side, which scales better than threads within one.
        stream.codec_context.thread_count = 1
        numbered = _by_counting if timeline.counted else _by_stamp
        for index, frame in numbered(container, stream, timeline, wanted[0]):
            if wanted[served] <= index <= wanted[-1]:
                served = bisect_right(wanted, index)
                rgb = converter.reformat(frame, timeline.width, timeline.height, "rgb24", threads=1).to_ndarray()
                yield index, np.ascontiguousarray(np.rot90(rgb, round(frame.rotation / 90)))
            if index >= wanted[-1]:
                break
    missing_s = timeline.times_s[list(wanted[served:])]
    if len(missing_s) and (not served or missing_s[-1] - missing_s[0] > MISSING_END_S):
        raise InputError(f"{path}: is damaged, and cannot be decoded from {missing_s[0]:.1f} s on")


def _seek(container: InputContainer, stream: av.VideoStream, timeline: Timeline, frame: int) -> int | None:
    """Goes to the second last key frame before `frame`, and returns the last; or stays at the start.

    The spare one covers containers that seek roughly, and frames that refer back across a key frame.
    """
    keys = timeline.key_frames[timeline.key_frames < frame]
    if len(keys) < 3:
        return None
    container.seek(int(timeline.stamps[keys[-2]]), stream=stream)
    return int(keys[-1])


def _by_stamp(
    container: InputContainer, stream: av.VideoStream, timeline: Timeline, first: int
) -> Iterator[tuple[int, av.VideoFrame]]:
    _seek(container, stream, timeline, first)
    index = -1
    for frame in container.decode(stream):
        stamp = frame.dts if frame.pts is None else frame.pts
        found = index + 1 if stamp is None else int(np.searchsorted(timeline.stamps, stamp, side="right")) - 1
        if found > index:
            index = found
            yield index, frame


def _by_counting(
    container: InputContainer, stream: av.VideoStream, timeline: Timeline, first: int
) -> Iterator[tuple[int, av.VideoFrame]]:
    """The count is taken up anew at each key frame, which makes it right after a seek or a lost frame.

    Shown before a key frame are all the frames stored before it, and those stored after it that came out first.
    """
    start = _seek(container, stream, timeline, first - _MAX_REORDERED)
    keys = set(timeline.key_frames[timeline.key_frames >= (start or 0)].tolist())
    recent: deque[int] = deque(maxlen=_MAX_REORDERED)
    index = 0 if start is None else None
    for packet in container.demux(stream):
        if packet.dts is not None:
            packet.pts = int(np.searchsorted(timeline.stamps, packet.dts))  # Each frame carries its place in storage.
        for frame in stream.decode(packet):
            place = frame.pts or 0
            if place in keys and frame.key_frame:
                index = max(index or 0, place + sum(other > place for other in recent))
            recent.append(place)
            if index is not None:
                yield index, frame
                index += 1
