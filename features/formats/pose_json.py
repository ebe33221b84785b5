"""Poses in JSON: OpenPose, AlphaPose, PoseFlow, MMPose, and the Azure Kinect's offline processor."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from features.errors import InputError
from features.formats.sightings import Sightings, named_poses, poses_of
from features.formats.text import naming, read_json
from features.people import NOBODY
from features.plausibility import Stated
from features.skeletons import SKELETONS, Skeleton, skeleton_for
from features.video.files import numbered_files
from features.video.numbering import numbers_and_times

_USUAL = [
    SKELETONS[name]
    for name in ("mpii16", "coco17", "coco18", "body25", "halpe26", "blazepose33", "coco133", "halpe136")
]
_LEAST_BEST_SCORE = 0.3
"""Where it detects nobody, MMPose looks for a pose in the whole picture. It draws no joint below this."""

Frame = tuple[str, Any]
"""Where it is, for messages, and its list of people."""


def read_openpose(folder: Path, skeletons: Sequence[Skeleton] = ()) -> Sightings:
    files = _frame_files(folder)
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
        raise InputError(f"{path}: not AlphaPose JSON, which is a list; for OpenPose, give the folder of its files")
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


def read_poseflow(path: Path, skeletons: Sequence[Skeleton] = ()) -> Sightings:
    """AlphaPose's people under the name of each picture, with the tracker's `idx`."""
    pictures = read_json(path)
    if not isinstance(pictures, dict):
        raise InputError(f"{path}: not PoseFlow JSON, which has a list of people for each picture")
    names = [" ".join(name[-120:].split()) for name in pictures]
    frames = [(f'{path}, picture "{name}"', people) for name, people in zip(names, pictures.values(), strict=True)]
    places, people, poses = _people(frames, "keypoints", nested=False)
    return _sightings(path, names, places, poses, skeletons, lists_all=False, ids=_whole_numbers(people, "idx"))


def read_mmpose(path: Path, skeletons: Sequence[Skeleton] = ()) -> Sightings:
    """The inferencer's file for a video or its folder for pictures, or a demo script's file, which names the joints."""
    names = None
    if path.is_dir():
        files = _frame_files(path)
        numbers, frames = [number for number, _ in files], [(str(file), read_json(file)) for _, file in files]
    else:
        content = read_json(path)
        if isinstance(content, dict):
            about, content = content.get("meta_info"), content.get("instance_info")
            names = about.get("keypoint_id2name") if isinstance(about, dict) else None
        numbers, frames = _numbered_frames(path, content, "instances")
        numbers = [number - min(1, numbers[0]) for number in numbers]  # The demo scripts count from 1.
    places, people, poses = _people(frames, "keypoints", nested=True)
    with naming(path):
        keypoints = np.stack(poses) if poses else np.empty((0, len(names) if isinstance(names, dict) else 17, 2))
        try:
            scores = np.array([person["keypoint_scores"] for person in people], float).reshape(keypoints.shape[:2])
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError('"keypoint_scores" must have a number for each joint') from error
        scores[~(scores >= _LEAST_BEST_SCORE).any(1)] = 0
        lifted, found = keypoints.shape[2] == 3, np.array(numbers)[places]
        keypoints = keypoints * [-1, 1, 1] if lifted else keypoints  # Its 3D poses have x to the left and z up.
        if isinstance(names, dict):
            seen = named_poses(
                found, keypoints, scores, [str(names.get(str(joint))) for joint in range(len(names))], skeletons
            )
        else:
            usual = [SKELETONS["h36m17"]] if lifted else _USUAL
            seen = poses_of(found, keypoints, scores, skeleton_for(keypoints.shape[1], skeletons, usual), None)
    seen = replace(seen, listed=np.array(numbers), named=path.is_dir())
    return replace(seen, stated=Stated(up="z", conventional=True)) if lifted else seen


def read_azure(path: Path) -> Sightings:
    """In millimetres from the depth camera, with y down."""
    content = read_json(path)
    entries = content.get("frames") if isinstance(content, dict) else None
    numbers, frames = _numbered_frames(path, entries, "bodies")
    places, people, poses = _people(frames, "joint_positions", nested=True)
    assert isinstance(entries, list)
    first_us, last_us = _whole_numbers([entries[0], entries[-1]], "timestamp_usec").tolist()
    with naming(path):
        names = content.get("joint_names")
        names = [str(name) for name in names] if isinstance(names, list) else SKELETONS["azure32"].joints
        keypoints = np.stack(poses) if poses else np.empty((0, len(names), 3))
        seen = named_poses(np.array(numbers)[places], keypoints, None, names, (), _whole_numbers(people, "body_id"))
    fps = 1e6 * (numbers[-1] - numbers[0]) / (last_us - first_us) if 0 <= first_us < last_us else None
    return replace(seen, listed=np.array(numbers), fps=fps)


def _frame_files(folder: Path) -> Sequence[tuple[int, Path]]:
    if not (files := numbered_files(folder, {".json"})):
        raise InputError(f"{folder}: has no JSON files numbered by frame")
    return files


def _numbered_frames(path: Path, entries: Any, key: str) -> tuple[list[int], list[Frame]]:
    if not isinstance(entries, list) or not entries:
        raise InputError(f'{path}: expected a list of frames, each with "frame_id" and "{key}"')
    numbers: list[int] = []
    frames = []
    for place, entry in enumerate(entries, 1):
        where = f"{path}, entry {place}"
        if not isinstance(entry, dict) or key not in entry:
            raise InputError(f'{where}: expected a frame, with "frame_id" and "{key}"')
        least = numbers[-1] + 1 if numbers else 0
        numbers.append(_whole_numbers([entry], "frame_id").item())
        if numbers[-1] < least:
            raise InputError(f'{where}: "frame_id" must be a whole number from {least} up')
        frames.append((where, entry[key]))
    return numbers, frames


def _people(frames: Sequence[Frame], key: str, nested: bool) -> tuple[list[int], list[dict], list[np.ndarray]]:
    """For everybody with a pose under `key`: the place of their frame, their entry, and the pose."""
    places, found = [], []
    poses: list[np.ndarray] = []
    for place, (where, people) in enumerate(frames):
        if not isinstance(people, list) or not all(isinstance(person, dict) and key in person for person in people):
            raise InputError(f'{where}: expected a list of people, each with "{key}"')
        for person in (person for person in people if person[key]):
            places.append(place)
            found.append(person)
            poses.append(_pose(person[key], poses, where, nested))
    return places, found, poses


def _whole_numbers(entries: Sequence[dict], key: str) -> np.ndarray:
    """NOBODY where an entry has none."""
    found = (re.fullmatch(r"([0-9]{1,18})(\.0)?", str(entry.get(key))) for entry in entries)
    return np.array([int(match[1]) if match else NOBODY for match in found], np.int64)


def _pose(values: Any, earlier: list[np.ndarray], where: str, nested: bool = False) -> np.ndarray:
    """From a list for each joint, or else from one list of x, y, confidence, x, y, ..."""
    expected = "a list of 2 or 3 for each joint" if nested else "three to a joint"
    try:
        pose = np.array(values, np.float64)
        pose = pose.reshape(pose.shape[-2:] if nested else (-1, 3))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{where}: keypoints must be numbers, {expected}") from error
    if pose.shape[1:] not in ([earlier[0].shape[1:]] if earlier else [(2,), (3,)]):
        raise InputError(f"{where}: keypoints must be numbers, {expected}")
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
    ids: np.ndarray | None = None,
) -> Sightings:
    """`names` are those of frames, and `places` gives each pose's among them."""
    values = np.stack(poses) if poses else np.empty((0, 25, 3))
    with naming(path):
        skeleton = skeleton_for(values.shape[1], skeletons, _USUAL)
        numbers, times_s = numbers_and_times(names)
        if max(numbers, default=0) >= 1 << 62:
            raise InputError("the names of its frames hold numbers too long to be frame numbers")
    frames = np.array(numbers, np.int64)
    return replace(
        poses_of(frames[places], values[..., :2], values[..., 2], skeleton, ids),
        scores=values[..., 2],
        listed=frames if lists_all else None,
        fps=float(np.ptp(frames) / max(times_s)) if times_s and max(times_s) else None,
        named=True,
        example=(Path(names[0]).stem, numbers[0]) if names else None,
    )
