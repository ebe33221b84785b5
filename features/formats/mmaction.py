"""The skeleton annotation files of MMAction2 and PYSKL: one pickle with every clip's poses, labels and splits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from features.errors import InputError
from features.formats.arrays import from_arrays
from features.formats.ntu import Y_DOWN
from features.formats.pickles import load_plain
from features.formats.sightings import Sightings
from features.formats.text import naming, stamp_of
from features.plausibility import CONVENTIONAL
from features.skeletons import SKELETONS, Skeleton, skeleton_for

SUFFIXES = frozenset({".pkl", ".pickle"})


@dataclass(frozen=True)
class Annotation:
    label: str
    keypoints: np.ndarray
    """(people, frames, joints, dims)."""
    scores: np.ndarray | None
    size: tuple[float, float] | None
    """The picture's width and height."""


@dataclass(frozen=True)
class AnnotationFile:
    clips: Mapping[str, Annotation]
    splits: Mapping[str, tuple[str, ...]]
    """Lists of clips under names such as xsub_train and xsub_val."""


def annotation_file(path: Path) -> AnnotationFile:
    """Loaded once per process, for as long as the file stays the same."""
    return _annotation_file(path, stamp_of(path))


def read_mmaction(path: Path, member: str, skeletons: Sequence[Skeleton] = ()) -> Sightings:
    clip = annotation_file(path).clips.get(member)
    with naming(f"{path}, clip {member!r}"):
        if clip is None:
            raise InputError("is not in the file")
        keypoints = clip.keypoints.swapaxes(0, 1)
        scores = None if clip.scores is None else clip.scores.swapaxes(0, 1)
        joints, dims = keypoints.shape[2:]
        third = keypoints[..., 2:]  # Older files put the confidence there.
        if dims == 3 and joints == 17 and scores is None and not ((third < 0) | (third > 1.5)).any():
            keypoints, scores = keypoints[..., :2], keypoints[..., 2]
        usual = ("coco17", "coco18", "ntu25" if dims == 3 else "body25")
        skeleton = skeleton_for(joints, skeletons, [SKELETONS[name] for name in usual])
        kinect = skeleton.name == "ntu25" and dims == 3
        seen = from_arrays(keypoints * Y_DOWN if kinect else keypoints, scores, skeleton, None)
        return replace(seen, stated=replace(CONVENTIONAL, size=clip.size))


@lru_cache(maxsize=2)
def _annotation_file(path: Path, stamp: int) -> AnnotationFile:
    content = load_plain(path)
    entries, splits = (content.get("annotations"), content.get("split", {})) if type(content) is dict else (content, {})
    if not isinstance(entries, list) or not isinstance(splits, dict):
        raise InputError(f'{path}: not an MMAction2 or PYSKL file, which has "annotations" and "split"')
    clips = {}
    for place, entry in enumerate(entries, 1):
        fields = entry if isinstance(entry, dict) else {}
        name, label = fields.get("frame_dir", fields.get("filename")), fields.get("label")
        keypoints, scores = fields.get("keypoint"), fields.get("keypoint_score")
        if not (isinstance(name, str) and isinstance(label, int | str) and _has_axes(keypoints, 4)):
            raise InputError(f'{path}, entry {place}: expected "frame_dir", one "label", and "keypoint" with 4 axes')
        if scores is not None and not _has_axes(scores, 3):
            raise InputError(f'{path}, entry {place}: expected "keypoint_score" with 3 axes')
        scores = None if scores is None else np.asarray(scores)
        clips[name] = Annotation(str(label), np.asarray(keypoints), scores, _size(fields.get("img_shape")))
    if not all(
        isinstance(names, list | tuple) and all(type(each) is str for each in names) for names in splits.values()
    ):
        raise InputError(f'{path}: "split" must hold lists of clip names')
    return AnnotationFile(clips, {str(name): tuple(names) for name, names in splits.items()})


def _size(shape: object) -> tuple[float, float] | None:
    match shape:
        case [int(height), int(width)] if 0 < min(height, width) <= max(height, width) < 1 << 20:
            return width, height
    return None


def _has_axes(array: object, axes: int) -> bool:
    return isinstance(array, np.ndarray) and array.ndim == axes and array.dtype.kind in "iuf"
