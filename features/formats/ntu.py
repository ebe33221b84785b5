"""NTU RGB+D's .skeleton text: frames of bodies of 25 joint lines, each starting with x, y and z in metres.

Python only hops from count to count. The joint lines, which are nearly all of the file, are parsed as arrays.
"""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from features.errors import InputError
from features.formats.sightings import Sightings
from features.formats.text import numbers, read_bytes
from features.skeletons import SKELETONS

Y_DOWN = np.array([1, -1, 1], np.float32)
"""Kinect's y points up."""

_JOINTS, _FIELDS = 25, 12
_MAX_BYTES = 256 << 20
_WINDOW = 64  # bytes at a line's start in which x, y and z are sought: one bit each in a uint64


def read_ntu(path: Path) -> Sightings:
    data = read_bytes(path, _MAX_BYTES).removeprefix(b"\xef\xbb\xbf")
    tail = data[-4096:]  # stripping the whole file would copy it, which costs as much as parsing its numbers
    text = np.frombuffer(data, np.uint8, len(data) - len(tail) + len(tail.rstrip()))
    starts = np.concatenate([[0], np.flatnonzero(text == ord("\n")) + 1, [len(text)]])
    count, bodies = _bodies(data, starts, path)
    frames, ids, first_lines = np.array(bodies, np.int64).reshape(-1, 3).T
    lines = (first_lines[:, None] + np.arange(_JOINTS)).ravel()
    begins, ends = starts[lines], starts[lines + 1]
    xyz = _leading_numbers(data, begins, ends)
    if xyz is None:
        rows = zip(lines.tolist(), begins.tolist(), ends.tolist(), strict=True)
        xyz = np.array([_joint(data[begin:end], f"{path}, line {line + 1}") for line, begin, end in rows])
    keypoints = xyz.reshape(-1, _JOINTS, 3) * Y_DOWN
    return Sightings(frames, np.arange(count), ids, keypoints=keypoints, skeleton=SKELETONS["ntu25"])


def _bodies(data: bytes, starts: np.ndarray, path: Path) -> tuple[int, list[int]]:
    """The frame count, and for each body its frame, its id (counted from 1) and its first joint line."""
    at, lines = starts.data, len(starts) - 1
    ids: dict[bytes, int] = {}
    bodies: list[int] = []
    line, expected = 0, "the number of frames"
    try:
        if (count := int(data[: at[1]])) <= 0:
            raise InputError(f"{path}, line 1: has no frames")
        line = 1
        for frame in range(count):
            expected = "the number of bodies"
            people = int(data[at[line] : at[line + 1]])
            if people < 0:
                raise ValueError
            line += 1
            for _ in range(people):
                expected = "a body"
                name = data[at[line] : at[line + 1]].split(None, 1)[:1]
                line, expected = line + 1, f"the joint count, {_JOINTS}"
                if not name or int(data[at[line] : at[line + 1]]) != _JOINTS:
                    raise ValueError
                bodies += (frame, ids.setdefault(name[0], len(ids) + 1), line + 1)
                line += 1 + _JOINTS
        if line > lines:
            raise IndexError
    except ValueError as error:
        found = data[at[line] : at[line + 1]].strip()[:30].decode(errors="replace")
        raise InputError(f"{path}, line {line + 1}: expected {expected}, found {found!r}") from error
    except IndexError as error:
        raise InputError(f"{path}, line {lines}: the file ends before the {count:,} frames that it claims") from error
    if line < lines:
        raise InputError(f"{path}, line {line + 1}: the file goes on after the {count:,} frames that it claims")
    return count, bodies


def _leading_numbers(data: bytes, begins: np.ndarray, ends: np.ndarray) -> np.ndarray | None:
    """Each line's first three numbers; None unless they are written as the owners write them."""
    import pyarrow as pa

    if not len(begins) or len(data[begins[-1] : ends[-1]].split()) != _FIELDS:  # the last line may be cut short
        return None
    data += b" " * (begins[-1] + _WINDOW - len(data))
    windows = sliding_window_view(np.frombuffer(data, np.uint8), _WINDOW)[begins]
    spaces = np.packbits((windows <= ord(" ")).ravel(), bitorder="little").view("<u8")
    # One string array lies over the file itself: numbers at even places, and what is between them, null, at odd ones.
    offsets = np.empty(6 * len(begins) + 1, np.int32)
    offsets[-1], start = ends[-1], begins
    for field in range(3):
        below = spaces - np.uint64(1)
        end = begins + np.bitwise_count(below & ~spaces)
        offsets[2 * field : -1 : 6], offsets[2 * field + 1 :: 6] = start, end
        spaces, start = spaces & below, end + 1
    if (start + 1 >= ends).any() or (start > begins + _WINDOW).any():
        return None
    count = len(offsets) - 1
    buffers = [pa.py_buffer(each) for each in (b"\x55" * (count // 8 + 1), offsets, data)]
    try:
        values = pa.Array.from_buffers(pa.binary(), count, buffers).cast(pa.float32())
    except (pa.ArrowInvalid, UnicodeDecodeError):
        return None
    return np.frombuffer(values.buffers()[1], np.float32, count)[::2]


def _joint(line: bytes, where: str) -> list[float]:
    fields = line.decode(errors="replace").split()
    if len(fields) != _FIELDS:
        raise InputError(f"{where}: expected a joint's {_FIELDS} numbers, found {len(fields)}")
    return numbers(fields[:3], where)
