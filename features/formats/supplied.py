"""A clip's own boxes and poses, as People."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from features.boxes import areas, overlaps, shared_areas
from features.clips import Source, Supplied
from features.errors import InputError
from features.formats import (
    arrays,
    cad,
    deeplabcut,
    mmaction,
    mot,
    ntu,
    pose_json,
    pose_table,
    sbu,
    sleap,
    ultralytics,
    volleyball,
)
from features.formats.sightings import Sightings
from features.formats.text import naming, stamp_of
from features.formats.timing import timed
from features.people import NOBODY, People
from features.plausibility import LargerCopyError, correction_for
from features.skeletons import Skeleton
from features.video.files import span
from features.video.reading import frame_times, picture_size, picture_stretch

VERSION = 1
"""Of what all formats share: timing, plausibility, and matching poses to boxes. Raise it as a reader's."""


@dataclass(frozen=True)
class Reader:
    read: Callable[[Path, str, Sequence[Skeleton]], Sightings]
    """Takes the path, the member and the user's own skeletons."""
    version: int
    """Raise it when a file that was read before gives other people. Clips of this format are then extracted again."""


READERS: Mapping[str, Reader] = {
    "alphapose": Reader(lambda path, _, skeletons: pose_json.read_alphapose(path, skeletons), version=1),
    "azure": Reader(lambda path, *_: pose_json.read_azure(path), version=1),
    "cad": Reader(lambda path, member, _: cad.read_cad(path, member), version=1),
    "deeplabcut": Reader(lambda path, _, skeletons: deeplabcut.read_csv(path, skeletons), version=1),
    "deeplabcut_h5": Reader(lambda path, _, skeletons: deeplabcut.read_h5(path, skeletons), version=1),
    "mmaction": Reader(mmaction.read_mmaction, version=1),
    "mmpose": Reader(lambda path, _, skeletons: pose_json.read_mmpose(path, skeletons), version=1),
    "mot": Reader(lambda path, *_: mot.read_mot(path), version=1),
    "npz": Reader(lambda path, _, skeletons: arrays.read_npz(path, skeletons), version=2),
    "ntu": Reader(lambda path, *_: ntu.read_ntu(path), version=1),
    "openpose": Reader(lambda path, _, skeletons: pose_json.read_openpose(path, skeletons), version=1),
    "poseflow": Reader(lambda path, _, skeletons: pose_json.read_poseflow(path, skeletons), version=1),
    "sbu": Reader(lambda path, *_: sbu.read_sbu(path), version=1),
    "sleap": Reader(sleap.read_slp, version=1),
    "sleap_analysis": Reader(lambda path, _, skeletons: sleap.read_analysis(path, skeletons), version=1),
    "table": Reader(lambda path, _, skeletons: pose_table.read_table(path, skeletons), version=1),
    "ultralytics": Reader(ultralytics.read_labels, version=1),
    "volleyball_boxes": Reader(lambda path, member, _: volleyball.read_key_boxes(path, member), version=1),
    "volleyball_tracks": Reader(lambda path, member, _: volleyball.read_tracks(path, member), version=1),
}
"""By `Supplied.format`."""

_LEAST_INSIDE = 0.5
"""The share of a pose's extent that must lie in a box for it to be that person's."""
_LOYALTY = 0.25
"""Added to the overlap of a box and the pose that it had last: in an embrace, either pose fits either box."""


def read_supplied(source: Source, skeletons: Sequence[Skeleton] = ()) -> People:
    """Every frame of the source's span. With both boxes and poses, the boxes say who is there."""
    if source.tracks is None:
        if source.poses is None:
            raise InputError(f"{source.video}: comes with neither boxes nor poses")
        return _linked(source.poses, source, skeletons)
    people = _linked(source.tracks, source, skeletons)
    if source.tracks.format == "volleyball_boxes":
        people = volleyball.follow_boxes(people, source, int(source.tracks.member))
    return people if source.poses is None else _with_poses(people, _linked(source.poses, source, skeletons))


def read_as_written(
    supplied: Supplied, source: Source, skeletons: Sequence[Skeleton] = (), guessed: list[str] | None = None
) -> People:
    """One of the source's files, without finding identities where it has none. That is enough to check it.

    Its path is added to `guessed` if the shape of its picture had to be guessed.
    """
    return _people(_sightings(supplied, source, skeletons), source, supplied.path, guessed)


def for_poses_alone(source: Source, skeletons: Sequence[Skeleton] = ()) -> Source:
    """For a model that needs no pixels: without the video, if the poses are from a larger copy of it."""
    if source.video and source.poses and not source.tracks:
        try:
            read_as_written(source.poses, source, skeletons)
        except LargerCopyError:
            note = "note: %s: does not fit in the picture of %s, so the poses are used without it"
            logging.getLogger(__name__).warning(note, source.poses.path, Path(source.video).name)
            times_s = frame_times(source.video, source.fps)
            return replace(source, video=None, fps=(len(times_s) - 1) / times_s[-1] if times_s[-1] else source.fps)
        except InputError:  # Reading the clip will say so.
            pass
    return source


def _linked(supplied: Supplied, source: Source, skeletons: Sequence[Skeleton]) -> People:
    from features.tracking.linking import link_people

    seen = _sightings(supplied, source, skeletons)
    people = _people(seen, source, supplied.path)
    if seen.ids is None and source.named_actors and people.present.any():
        # The user knows people by the ids that they have in the whole recording.
        whole = _linked_whole(supplied, whole_of(source), tuple(skeletons), stamp_of(Path(supplied.path)))
        stop = span(whole.times_s, None, source.end_s).stop
        own = replace(whole.at(slice(stop - people.frames, stop)), times_s=people.times_s)
        return own.rearranged(np.tile(np.flatnonzero(own.present.any(0)), (own.frames, 1)))
    return link_people(people, seen.by_place) if seen.ids is None else people


def whole_of(source: Source) -> Source:
    """All its recording, on the clock of spans, which also counts empty frames that a file leaves out at its start."""
    return replace(source, start_s=None, end_s=math.inf, named_actors=False)


@lru_cache(maxsize=2)
def _linked_whole(supplied: Supplied, source: Source, skeletons: tuple[Skeleton, ...], stamp: int) -> People:
    return _linked(supplied, source, skeletons)


def _people(seen: Sightings, source: Source, path: str, guessed: list[str] | None = None) -> People:
    """The whole file is judged, so that all its spans are read alike."""
    people = timed(seen, source, path)
    stated = seen.stated
    if source.video:  # Where pixels are not square, other tools measure in them as they are stored.
        (width, height), (wider, taller) = picture_size(source.video), picture_stretch(source.video)
        stated = replace(stated, video_size=(width, height), size=stated.size or (width / wider, height / taller))
    with naming(path):
        correction = correction_for(seen.sample, stated)
    if correction.is_guess and guessed is not None:
        guessed.append(path)
    return correction.applied(people)


def _sightings(supplied: Supplied, source: Source, skeletons: Sequence[Skeleton]) -> Sightings:
    if source.start_s is None and source.end_s is None:
        return READERS[supplied.format].read(Path(supplied.path), supplied.member, skeletons)
    return _of_recording(supplied, tuple(skeletons), stamp_of(Path(supplied.path)))


@lru_cache(maxsize=4)
def _of_recording(supplied: Supplied, skeletons: tuple[Skeleton, ...], stamp: int) -> Sightings:
    """A long recording is parsed once, not once for each clip in it."""
    return READERS[supplied.format].read(Path(supplied.path), supplied.member, skeletons)


def _with_poses(people: People, poses: People) -> People:
    """Gives each box the pose that fits it best, from the pose file's frame at that time."""
    from scipy.optimize import linear_sum_assignment

    nearest = np.searchsorted((poses.times_s[1:] + poses.times_s[:-1]) / 2, people.times_s)
    interval_s = np.median(np.diff(poses.times_s)) if poses.frames > 1 else 0.0
    poses = poses.at(nearest)
    slots = np.full(people.ids.shape, NOBODY)
    partners: dict[int, int] = {}
    for frame in np.flatnonzero(np.abs(poses.times_s - people.times_s) <= interval_s / 2 + 1e-6):
        overlap, inside = _overlaps(people.boxes[frame], poses.boxes[frame])
        ids, pose_ids, fits = people.ids[frame], poses.ids[frame], inside >= _LEAST_INSIDE
        overlap += _LOYALTY * np.equal.outer([partners.get(each, NOBODY) for each in ids], pose_ids)
        for box, pose in zip(*linear_sum_assignment(overlap * fits, maximize=True), strict=True):
            if fits[box, pose]:
                slots[frame, box], partners[ids[box]] = pose, pose_ids[pose]
    poses = poses.rearranged(slots)
    return replace(people, keypoints=poses.keypoints, scores=poses.scores, skeleton=poses.skeleton)


def _overlaps(boxes: np.ndarray, extents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(boxes, extents) twice: intersection over union, and over the extent. Extents grow a pixel, so none is flat."""
    extents = extents + np.array([-0.5, -0.5, 0.5, 0.5])
    return np.nan_to_num(overlaps(boxes, extents)), np.nan_to_num(shared_areas(boxes, extents) / areas(extents))
