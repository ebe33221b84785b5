"""Two decoders with one result: the wanted frames of a video file, as (frame number, upright RGB pixels)."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from features.errors import InputError
from features.video.timeline import Timeline, open_video

_DECORD_BYTES = 128 << 20
"""decord decodes ahead of its reader without bound, so it gets only files whose frames fit in this together."""

_MAX_REORDERED = 16
"""How far from its place in storage a frame can be shown."""


def suits_decord(timeline: Timeline) -> bool:
    """Whether decord is installed, and gives this file's frames rightly and in bounded memory."""
    return (
        timeline.codec in ("h264", "mpeg4", "vp8", "vp9")
        and timeline.pixel_format == "yuv420p"
        and timeline.width % 2 == timeline.height % 2 == 0
        and not timeline.trimmed
        and len(timeline.stamps) * timeline.width * timeline.height * 3 <= _DECORD_BYTES
        and find_spec("decord") is not None
    )


def with_decord(path: Path, timeline: Timeline, wanted: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Reads forward only: after a seek decord returns wrong frames, and says nothing."""
    import decord
    from decord._ffi.base import DECORDError, DECORDLimitReachedError

    chosen = set(wanted)
    try:
        with path.open("rb") as file:
            reader = decord.VideoReader(file, num_threads=1)
        for index in range(wanted[-1] + 1):
            frame = reader.next()
            if index in chosen:
                yield index, frame.asnumpy()
    except (DECORDError, DECORDLimitReachedError, RuntimeError, StopIteration) as error:
        raise InputError(f"{path}: is damaged, and cannot be decoded to its end") from error


def with_pyav(path: Path, timeline: Timeline, wanted: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    chosen, converter, index = set(wanted), VideoReformatter(), -1
    with open_video(path) as (container, stream):
        stream.thread_count = 1  # Clips are decoded side by side, which scales better than threads within one.
        numbered = _by_counting if timeline.counted else _by_stamp
        for index, frame in numbered(container, stream, timeline, wanted[0]):
            if index in chosen:
                rgb = converter.reformat(frame, timeline.width, timeline.height, "rgb24", threads=1).to_ndarray()
                yield index, np.ascontiguousarray(np.rot90(rgb, round(frame.rotation / 90)))
            if index >= wanted[-1]:
                return
    if index < wanted[0]:
        raise InputError(f"{path}: is damaged, and no frame after {timeline.times_s[wanted[0]]:.1f} s can be decoded")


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
    """After a seek the count is taken up at a key frame. Before it come all the frames stored before it, and those
    stored after it that the decoder gave out first."""
    key = _seek(container, stream, timeline, first - _MAX_REORDERED)
    index, overtaking = (0 if key is None else None), 0
    for packet in container.demux(stream):
        if packet.dts is not None:
            packet.pts = int(np.searchsorted(timeline.stamps, packet.dts))  # Each frame carries its place in storage.
        for frame in stream.decode(packet):
            if index is None and key is not None and frame.pts is not None:
                overtaking += frame.pts > key
                index = key + overtaking if frame.pts == key else None
            if index is not None:
                yield index, frame
                index += 1
