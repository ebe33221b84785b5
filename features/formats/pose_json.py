"""OpenPose's folder of a JSON file per frame, and AlphaPose's one JSON file. Both write x, y, confidence per joint."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from features.errors import InputError
from features.formats.sightings import Sightings
from features.formats.text import naming, read_json
from features.skeletons import SKELETONS, Skeleton, skeleton_for
from features.video.files import numbered_files
from features.video.numbering import numbers_and_times

_USUAL = [
    SKELETONS[name]
    for name in ("mpii16", "coco17", "coco18", "body25", "halpe26", "blazepose33", "coco133", "halpe136")
]


def read_openpose(folder: Path, skeletons: Sequence[Skeleton] = ()) -> Sightings:
    files = numbered_files(folder, {".json"})
    if not files:
        raise InputError(f"{folder}: has no JSON files numbered by frame")
    poses: list[np.ndarray] = []
    places = []
    for place, (_, file) in enumerate(files):
        content = read_json(file)
        people = content.get("people") if isinstance(content, dict) else None
        if not isinstance(people, list) or not all(isinstance(person, dict) for person in people):
            raise InputError(f'{file}: not OpenPose JSON, which has a list of "people"')
        for person in people:
            if values := person.get("pose_keypoints_2d", person.get("pose_keypoints")):
                places.append(place)
                poses.append(_pose(values, poses, str(file)))
    return _sightings(folder, [file.name for _, file in files], places, poses, skeletons, lists_all=True)


def read_alphapose(path: Path, skeletons: Sequence[Skeleton] = ()) -> Sightings:
    """Its `idx` is not used: without AlphaPose's tracker that is a place in the frame, or always 0."""
    entries = read_json(path)
    if not isinstance(entries, list):
        raise InputError(f"{path}: not AlphaPose JSON, which is a list; for OpenPose, give the folder of JSON files")
    poses: list[np.ndarray] = []
    names, places = [], []
    for place, entry in enumerate(entries):
        where = f"{path}, entry {place + 1}"
        if not isinstance(entry, dict) or "keypoints" not in entry or entry.get("image_id") is None:
            raise InputError(f'{where}: not AlphaPose JSON, which has "image_id" and "keypoints"')
        names.append(" ".join(str(entry["image_id"])[-120:].split()))
        if entry["keypoints"]:
            places.append(place)
            poses.append(_pose(entry["keypoints"], poses, where))
    return _sightings(path, names, places, poses, skeletons, lists_all=False)


def _pose(values: Any, earlier: list[np.ndarray], where: str) -> np.ndarray:
    try:
        pose = np.array(values, np.float64).reshape(-1, 3)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{where}: keypoints must be numbers, three to a joint") from error
    if earlier and len(pose) != len(earlier[0]):
        raise InputError(f"{where}: has {len(pose)} joints, after people with {len(earlier[0])}")
    return pose


def _sightings(
    path: Path,
    names: list[str],
    places: list[int],
    poses: list[np.ndarray],
    skeletons: Sequence[Skeleton],
    lists_all: bool,
) -> Sightings:
    """`names` are those of frames, and `places` gives each pose's among them."""
    values = np.stack(poses) if poses else np.empty((0, 25, 3))
    with naming(path):
        skeleton = skeleton_for(values.shape[1], skeletons, _USUAL)
        numbers, times_s = numbers_and_times(names)
        if max(numbers, default=0) >= 1 << 62:
            raise InputError("the names of its frames hold numbers too long to be frame numbers")
    frames = np.array(numbers, np.int64)
    return Sightings(
        frames[places],
        frames if lists_all else None,
        keypoints=values[..., :2],
        scores=values[..., 2],
        skeleton=skeleton,
        fps=float(np.ptp(frames) / max(times_s)) if times_s and max(times_s) else None,
        named=True,
        example=(Path(names[0]).stem, numbers[0]) if names else None,
    )
