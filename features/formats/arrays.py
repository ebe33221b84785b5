"""Poses as arrays, in memory or in an .npz: `keypoints`, and optionally what `from_arrays` and `Stated` take."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import ArrayLike

from features.errors import InputError
from features.formats.sightings import MAX_CELLS, MAX_FRAMES, MAX_PEOPLE, Sightings
from features.formats.text import MAX_BYTES, naming
from features.plausibility import UP_AXES, Stated
from features.skeletons import Skeleton, skeleton_for

MAX_ARRAY_CELLS = 2 * MAX_CELLS
"""Frames times people, in a recording that clips are cut from."""

_NAMES = ("keypoints", "scores", "skeleton", "fps", "width", "height", "up")
_AXES = "(frames, people, joints, 2 or 3)"
_DAMAGED = (ValueError, EOFError, OSError, RuntimeError, SyntaxError, TypeError, OverflowError, MemoryError)


def read_npz(path: Path, skeletons: Sequence[Skeleton] = ()) -> Sightings:
    (whole,) = npz_pieces(path, skeletons, None)
    return whole


def npz_pieces(path: Path, skeletons: Sequence[Skeleton], frames: int | None) -> Iterator[Sightings]:
    """That many frames at a time, or all at once. Each piece numbers its frames from 0."""
    with naming(path):
        for arrays in _arrays_in(path, frames):
            skeleton, up = (_text(name, arrays.get(name)) for name in ("skeleton", "up"))
            width, height = (_positive(name, arrays.get(name)) for name in ("width", "height"))
            if (width is None) != (height is None):
                raise InputError("give the picture's `width` and `height` together")
            if up not in (None, *UP_AXES):
                raise InputError(f"`up` must be one of {', '.join(UP_AXES)}")
            seen = from_arrays(arrays["keypoints"], arrays.get("scores"), skeleton, arrays.get("fps"), skeletons)
            yield replace(seen, stated=Stated(size=(width, height) if width and height else None, up=up))


def from_arrays(
    keypoints: ArrayLike,
    scores: ArrayLike | None,
    skeleton: str | Skeleton | None,
    fps: ArrayLike | None,
    skeletons: Sequence[Skeleton] = (),
) -> Sightings:
    """The order of people on their axis is not trusted, so the result has no ids; it only names them."""
    keypoints = _numbers("keypoints", keypoints)
    frames, people, joints, dims = _require_shape(keypoints.shape)
    scores = None if scores is None else _numbers("scores", scores)
    if scores is not None and scores.shape != keypoints.shape[:-1]:
        raise InputError(f"`scores` has shape {scores.shape}; expected {keypoints.shape[:-1]}, as in `keypoints`")
    if isinstance(skeleton, Skeleton):
        skeletons, skeleton = [skeleton], skeleton.name
    try:
        skeleton = skeleton_for(joints, skeletons, name=skeleton)
    except InputError as error:
        if joints < people:  # the joints may be on another axis
            raise InputError(f"`keypoints` has shape {keypoints.shape}, read as {_AXES}: {error}") from error
        raise
    with np.errstate(invalid="ignore", over="ignore"):
        return Sightings(
            frames=np.repeat(np.arange(frames), people),
            listed=np.arange(frames),
            keypoints=keypoints.astype(np.float32, copy=False).reshape(-1, joints, dims),
            scores=None if scores is None else scores.astype(np.float32, copy=False).reshape(-1, joints),
            skeleton=skeleton,
            fps=_positive("fps", fps),
            stated=Stated(),
            by_place=True,
        )


def _require_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Gives all four axes, of which one person needs only three."""
    if len(shape) not in (3, 4) or shape[-1] not in (2, 3) or not shape[0]:
        raise InputError(f"`keypoints` has shape {shape}; expected {_AXES}, or (frames, joints, 2 or 3) for one person")
    shape = shape if len(shape) == 4 else (shape[0], 1, *shape[1:])
    if shape[0] > MAX_FRAMES or shape[1] > MAX_PEOPLE or shape[0] * shape[1] > MAX_ARRAY_CELLS:
        raise InputError(
            f"`keypoints` has shape {shape}, read as {_AXES}; the limits are {MAX_FRAMES:,} frames, {MAX_PEOPLE} "
            f"people and {MAX_ARRAY_CELLS:,} frames times people"
        )
    return shape


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"`{name}` is ragged; pad it with NaN") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"`{name}` must hold numbers, not {array.dtype.name}")
    return array


def _positive(name: str, value: ArrayLike | None) -> float | None:
    if value is None:
        return None
    if (array := _numbers(name, value)).size != 1 or not 0 < array.item() < math.inf:
        raise InputError(f"`{name}` must be one positive number")
    return float(array.item())


def _text(name: str, array: np.ndarray | None) -> str | None:
    if array is None:
        return None
    if array.size != 1 or array.dtype.kind not in "SU":
        raise InputError(f"`{name}` must be one name")
    return array.item().decode(errors="replace") if array.dtype.kind == "S" else array.item()


def _arrays_in(path: Path, frames: int | None) -> Iterator[dict[str, np.ndarray]]:
    try:
        with zipfile.ZipFile(path) as archive, ExitStack() as stack:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            if "keypoints" not in members:
                raise InputError(f"has no array `keypoints`, only {list(members)[:8]}")
            files = {name: stack.enter_context(archive.open(members[name])) for name in members.keys() & _NAMES}
            headers = {name: _header(files[name]) for name in files.keys() & {"keypoints", "scores"}}
            shape, _, dtype = headers["keypoints"]
            if not dtype.hasobject:  # Its header alone shows whether it is too large.
                _require_shape(shape)
            in_pieces = all(
                own == shape[: None if name == "keypoints" else -1] and not by_column and kind.kind in "biuf"
                for name, (own, by_column, kind) in headers.items()
            )
            headers, arrays = headers if frames and in_pieces else {}, {}
            for name in files.keys() - headers.keys():
                if members[name].file_size > MAX_BYTES:
                    raise InputError(f"`{name}` is over the limit of {MAX_BYTES >> 20:,} MB")
                files[name].seek(0)
                arrays[name] = np.lib.format.read_array(files[name], allow_pickle=False)
            for start in range(0, shape[0], frames) if frames and headers else [0]:
                for name, (own, _, kind) in headers.items():
                    piece = min(frames or 0, own[0] - start), *own[1:]
                    if (size := math.prod(piece) * kind.itemsize) > MAX_BYTES:
                        raise InputError(f"`{name}` is over the limit of {MAX_BYTES >> 20:,} MB")
                    arrays[name] = np.frombuffer(files[name].read(size), kind).reshape(piece)
                yield arrays
    except (zipfile.BadZipFile, zlib.error, tokenize.TokenError, *_DAMAGED) as error:
        raise InputError(f"not an .npz of plain arrays ({' '.join(str(error).split())[:100]})") from error


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """An array's shape, whether it is stored column by column, and its type."""
    old = np.lib.format.read_magic(file) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)
