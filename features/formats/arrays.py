"""Poses as arrays, in memory or in an .npz: `keypoints`, and optionally `scores`, `skeleton` and `fps`."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from features.errors import InputError
from features.formats.joints import skeleton_for
from features.formats.sightings import MAX_FRAMES, MAX_PEOPLE, Sightings, from_grid
from features.formats.text import MAX_BYTES, naming
from features.skeletons import Skeleton

_DAMAGED = (ValueError, EOFError, OSError, RuntimeError, SyntaxError, TypeError, OverflowError, MemoryError)


def read_npz(path: Path, skeletons: Sequence[Skeleton] = ()) -> Sightings:
    with naming(path):
        arrays = _arrays_in(path)
        name = arrays.get("skeleton")
        if name is not None and (name.size != 1 or name.dtype.kind not in "SU"):
            raise InputError("`skeleton` must be one name, such as coco17")
        text = None if name is None else name.item().decode(errors="replace") if name.dtype.kind == "S" else name.item()
        return from_arrays(arrays["keypoints"], arrays.get("scores"), text, arrays.get("fps"), skeletons)


def from_arrays(
    keypoints: ArrayLike,
    scores: ArrayLike | None,
    skeleton: str | Skeleton | None,
    fps: ArrayLike | None,
    skeletons: Sequence[Skeleton] = (),
) -> Sightings:
    keypoints = _floats("keypoints", keypoints)
    shape = keypoints.shape
    if len(shape) != 4 or shape[3] not in (2, 3) or not shape[0]:
        raise InputError(f"`keypoints` has shape {shape}; expected (frames, people, joints, 2 or 3)")
    if shape[0] > MAX_FRAMES or shape[1] > MAX_PEOPLE:
        raise InputError(f"`keypoints` has shape {shape}; the limits are {MAX_FRAMES:,} frames and {MAX_PEOPLE} people")
    confidences = None if scores is None else _floats("scores", scores)
    if confidences is not None and confidences.shape != shape[:3]:
        raise InputError(f"`scores` has shape {confidences.shape}; expected {shape[:3]}, as in `keypoints`")
    if _holds_confidence(keypoints):
        raise InputError("the third coordinate is depth, but these look like confidences; pass them as `scores`")
    rate = None if fps is None else _floats("fps", fps, float)
    if rate is not None and (rate.size != 1 or not 0 < rate.item() < math.inf):
        raise InputError("`fps` must be one positive number")
    if isinstance(skeleton, Skeleton):
        skeletons = [skeleton]
        skeleton = skeleton.name
    seen = from_grid(keypoints, skeleton_for(shape[2], skeletons, name=skeleton), confidences)
    return replace(seen, fps=None if rate is None else rate.item())


def _floats(name: str, values: ArrayLike, dtype: type = np.float32) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"`{name}` is ragged; pad it with NaN") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"`{name}` must hold numbers, not {array.dtype.name}")
    with np.errstate(invalid="ignore", over="ignore"):
        return array.astype(dtype, copy=False)


def _holds_confidence(keypoints: np.ndarray) -> bool:
    """Pose estimators give (x, y, confidence): pixels, and a number from 0 to 1."""
    keypoints = keypoints[:: 1 + len(keypoints) // 10_000]  # A sample tells, in a long recording.
    known = keypoints[np.isfinite(keypoints).all(-1)]
    if known.shape[1] != 3 or not known.size:
        return False
    return bool(known[:, 2].min() >= 0 and 0 < known[:, 2].max() <= 1.1 and np.ptp(known[:, 1]) > 20)


def _arrays_in(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            if "keypoints" not in members:
                raise InputError(f"has no array `keypoints`, only {list(members)[:8]}")
            arrays = {}
            for name in members.keys() & {"keypoints", "scores", "skeleton", "fps"}:
                if members[name].file_size > MAX_BYTES:
                    raise InputError(f"`{name}` is over the limit of {MAX_BYTES >> 20:,} MB")
                with archive.open(members[name]) as file:
                    arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
            return arrays
    except (zipfile.BadZipFile, zlib.error, tokenize.TokenError, *_DAMAGED) as error:
        raise InputError(f"not an .npz of plain arrays ({' '.join(str(error).split())[:100]})") from error
