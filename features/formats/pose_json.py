"""OpenPose's folder of a JSON file per frame, and AlphaPose's one JSON file. Both write x, y, confidence per joint."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from features.errors import InputError
from features.formats.joints import skeleton_for
from features.formats.sightings import Sightings
from features.formats.text import naming, read_json
from features.skeletons import SKELETONS, Skeleton
from features.video.files import numbered_files

_FEET = ("left_big_toe", "right_big_toe", "left_small_toe", "right_small_toe", "left_heel", "right_heel")
_HALPE26 = Skeleton("halpe26", (*SKELETONS["coco17"].joints, "head_top", "neck", "torso", *_FEET))
_USUAL = (SKELETONS["coco17"], SKELETONS["coco18"], SKELETONS["body25"], _HALPE26, SKELETONS["blazepose33"])
_DIGITS = re.compile("[0-9]+")
_LONGEST_NUMBER = 18  # digits that fit in int64


def read_openpose(folder: Path, skeletons: Sequence[Skeleton] = ()) -> Sightings:
    files = numbered_files(folder, {".json"})
    if not files or files[-1][0] >= 10**_LONGEST_NUMBER:
        raise InputError(f"{folder}: has no JSON files numbered by frame")
    frames: list[int] = []
    poses: list[np.ndarray] = []
    for number, file in files:
        content = read_json(file)
        people = content.get("people") if isinstance(content, dict) else None
        if not isinstance(people, list) or not all(isinstance(person, dict) for person in people):
            raise InputError(f'{file}: not OpenPose JSON, which has a list of "people"')
        for person in people:
            if values := person.get("pose_keypoints_2d", person.get("pose_keypoints")):
                frames.append(number)
                poses.append(_pose(values, poses, str(file)))
    return _sightings(folder, frames, poses, skeletons, listed=np.array([number for number, _ in files]))


def read_alphapose(path: Path, skeletons: Sequence[Skeleton] = ()) -> Sightings:
    """Its `idx` is not used: without AlphaPose's tracker that is a place in the frame, or always 0."""
    entries = read_json(path)
    if not isinstance(entries, list):
        raise InputError(f"{path}: not AlphaPose JSON, which is a list; for OpenPose, give the folder of JSON files")
    frames: list[int] = []
    poses: list[np.ndarray] = []
    for place, entry in enumerate(entries, 1):
        where = f"{path}, entry {place}"
        if not isinstance(entry, dict) or "keypoints" not in entry:
            raise InputError(f'{where}: not AlphaPose JSON, which has "image_id" and "keypoints"')
        digits = _DIGITS.findall(re.sub(r"\.\w*[a-zA-Z]\w*$", "", str(entry.get("image_id"))[-200:]))
        if not digits or len(digits[-1]) > _LONGEST_NUMBER:
            raise InputError(f'{where}: "image_id" holds no frame number')
        if entry["keypoints"]:
            frames.append(int(digits[-1]))
            poses.append(_pose(entry["keypoints"], poses, where))
    return _sightings(path, frames, poses, skeletons, listed=None)


def _pose(values: Any, earlier: list[np.ndarray], where: str) -> np.ndarray:
    try:
        pose = np.array(values, np.float64).reshape(-1, 3)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{where}: keypoints must be numbers, three to a joint") from error
    if earlier and len(pose) != len(earlier[0]):
        raise InputError(f"{where}: has {len(pose)} joints, after people with {len(earlier[0])}")
    return pose


def _sightings(
    path: Path, frames: list[int], poses: list[np.ndarray], skeletons: Sequence[Skeleton], listed: np.ndarray | None
) -> Sightings:
    values = np.stack(poses) if poses else np.empty((0, 25, 3))
    with naming(path):
        skeleton = skeleton_for(values.shape[1], skeletons, _USUAL)
    return Sightings(
        np.array(frames, np.int64),
        listed,
        keypoints=values[..., :2],
        scores=values[..., 2],
        skeleton=skeleton,
        named=True,
    )
