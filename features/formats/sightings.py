"""What every reader returns: a row per person and frame, as the file has it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from features.errors import InputError
from features.joint_names import skeleton_named
from features.people import NOBODY, People
from features.plausibility import CONVENTIONAL, Stated, sampled
from features.skeletons import WITHOUT_FACE_AND_HANDS, Skeleton

MAX_FRAMES = 2_000_000
"""From a file's first frame to its last: 18 hours at 30 frames a second."""
MAX_CELLS = 5_000_000
"""Frames times people, in one clip."""
MAX_PEOPLE = 256
"""In one frame."""

_MOST_LEAPS = 0.02
"""Ids that leap half a body's length in more of their steps than this are only places in a list."""


@dataclass(frozen=True, eq=False)
class Sightings:
    """The people in a file, by frame number. It has either boxes or keypoints."""

    frames: np.ndarray
    """(rows,) int64: each row's frame number. Unless `named`, the recording's first frame is 0."""
    listed: np.ndarray | None = None
    """Every frame number in the file, increasing; None for formats that leave out frames with nobody in them."""
    ids: np.ndarray | None = None
    """(rows,) int64; None where the file does not follow people from frame to frame."""
    boxes: np.ndarray | None = None
    teams: np.ndarray | None = None
    keypoints: np.ndarray | None = None
    scores: np.ndarray | None = None
    """The confidence in each joint, or in each box."""
    skeleton: Skeleton | None = None
    fps: float | None = None
    named: bool = False
    """Whether frame numbers come from file names, and so match those in a folder of frames."""
    example: tuple[str, int] | None = None
    """One frame's name and number. Clock times are numbered from the earliest, which a file may have left out."""
    stated: Stated = CONVENTIONAL
    by_place: bool = False
    """Without `ids`: whether people are called by their place in the frame's rows, from 1, as in an array."""

    @cached_property
    def sample(self) -> People:
        """Frames with somebody in them, from all over the file, to judge it by. Their times are their numbers."""
        frames = self.frames
        if self.keypoints is not None:  # Padding is NaN, has equal x and y, or has no confidence.
            x, y = self.keypoints[..., 0], self.keypoints[..., 1]
            frames = frames[(((x < y) | (x > y)) & (self.scores is None or ~(self.scores <= 0))).any(1)]
        frames = sampled(np.unique(frames))
        return self.people(frames, frames)

    @cached_property
    def _certainty(self) -> int:
        """The highest confidence: some tools count in per cent."""
        return 100 if self.scores is not None and 2 * (self.scores > 10).sum() > (self.scores > 0).sum() else 1

    def people(self, frames: np.ndarray, times_s: np.ndarray) -> People:
        """The people in the frames with these increasing numbers. Without ids, slots are in the file's order."""
        rows = np.flatnonzero(np.isin(self.frames, frames))
        rows = rows if self.ids is None else rows[self.ids[rows] != NOBODY]  # those only mark an empty frame
        frame = np.searchsorted(frames, self.frames[rows])
        slot = _places_in_frame(frame) if self.ids is None else _steady_slots(frame, self.ids[rows])
        grid = (len(frames), int(slot.max(initial=0)) + 1)
        if grid[1] > MAX_PEOPLE or grid[0] * grid[1] > MAX_CELLS:
            raise InputError(
                f"{grid[0]:,} frames of {grid[1]:,} people are too many for one clip "
                f"(the limits are {MAX_PEOPLE} people and {MAX_CELLS:,} frames times people)"
            )

        def spread(values: np.ndarray) -> np.ndarray:
            missing = np.nan if values.dtype.kind == "f" else NOBODY
            result = np.full((*grid, *values.shape[1:]), missing, values.dtype)
            result[frame, slot] = values[rows]
            return result

        ids, teams, scores = (None if each is None else spread(each) for each in (self.ids, self.teams, self.scores))
        with np.errstate(over="ignore"):  # numbers too large for float32 become infinite, and so missing
            scores = None if scores is None else (scores / self._certainty).clip(0, 1).astype(np.float32)
            if self.keypoints is not None and self.skeleton is not None:
                skeleton = WITHOUT_FACE_AND_HANDS.get(self.skeleton, self.skeleton)
                kept = len(skeleton.joints)
                scores = None if scores is None else scores[..., :kept]
                return People.from_keypoints(times_s, spread(self.keypoints[:, :kept]), skeleton, scores, ids)
            assert self.boxes is not None
            people = People.from_boxes(times_s, spread(self.boxes).astype(np.float32), ids, teams)
            return replace(people, box_scores=scores)


def poses_of(
    frames: np.ndarray, keypoints: np.ndarray, scores: np.ndarray | None, skeleton: Skeleton, ids: np.ndarray | None
) -> Sightings:
    """A tracker's `ids` are kept if they do follow everybody. A joint without a confidence was put there by hand."""
    frames = frames.astype(np.int64)
    if frames.min(initial=0) < 0:
        raise InputError("has frame numbers below 0")
    if scores is not None:
        scores = None if np.isnan(scores).all() else np.where(np.isnan(scores), 1, scores)
    if ids is not None:
        known = np.isfinite(keypoints).all(-1) & keypoints.any(-1) & (scores is None or scores > 0)
        there = known.any(1)
        joints = np.where(known[..., None], keypoints[..., :2], np.nan)[there]
        ids = np.where(there, ids, NOBODY) if _follow_people(frames[there], ids[there], joints) else None
    return Sightings(frames, ids=ids, keypoints=keypoints, scores=scores, skeleton=skeleton)


def named_poses(
    frames: np.ndarray,
    keypoints: np.ndarray,
    scores: np.ndarray | None,
    names: Sequence[str],
    skeletons: Sequence[Skeleton],
    ids: np.ndarray | None = None,
) -> Sightings:
    """The same for joints that the file names."""
    if keypoints.shape[1:] not in ((len(names), 2), (len(names), 3)):
        raise InputError(f"names {len(names)} joints, but its poses have the shape {keypoints.shape[1:]}")
    skeleton, places = skeleton_named(names, skeletons)
    return poses_of(frames, keypoints[:, places], None if scores is None else scores[:, places], skeleton, ids)


def ids_of_tracks(names: Sequence[str]) -> np.ndarray:
    """The numbers in names such as track_0 and track_7. Other names count from 1, in alphabetical order."""
    distinct = sorted({*names} - {""}, key=lambda name: (name.casefold(), name))
    numbers = [re.fullmatch(r"\D*([0-9]{1,15})(\.0)?", name) for name in distinct]
    ids = {match[0]: int(match[1]) for match in numbers if match}
    if len({*ids.values()}) < len(distinct):
        ids = {name: place for place, name in enumerate(distinct, 1)}
    return np.array([ids.get(name, NOBODY) for name in names], np.int64)


def _follow_people(frames: np.ndarray, ids: np.ndarray, joints: np.ndarray) -> bool:
    order = np.lexsort((frames, ids))
    same, steps = np.diff(ids[order]) == 0, np.diff(frames[order])
    if not len(ids) or ids.min() < 0 or (steps[same] == 0).any():
        return False
    low, high = np.fmin.reduce(joints, axis=1)[order], np.fmax.reduce(joints, axis=1)[order]
    leaps = np.abs(np.diff(low + high, axis=0)).max(1) / 2 > (high - low).max(1)[1:] / 2
    following = same & (steps == 1)
    return bool(leaps[following].sum() <= _MOST_LEAPS * following.sum())


def _places_in_frame(frame: np.ndarray) -> np.ndarray:
    order = np.argsort(frame, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(frame)) - np.searchsorted(frame[order], frame[order])
    return places


def _steady_slots(frame: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Each person keeps one slot from their first frame to their last, and then frees it."""
    names, person = np.unique(ids, return_inverse=True)
    first, last = np.full(len(names), MAX_FRAMES), np.zeros(len(names), np.int64)
    np.minimum.at(first, person, frame)
    np.maximum.at(last, person, frame)
    slots, taken_until = np.empty(len(names), np.int64), np.full(MAX_PEOPLE + 1, -1)
    for each in np.argsort(first, kind="stable"):
        slots[each] = np.argmax(taken_until < first[each])
        taken_until[slots[each]] = last[each]
        if slots[each] == MAX_PEOPLE:
            raise InputError(f"more than {MAX_PEOPLE} people are followed at once")
    return slots[person]
