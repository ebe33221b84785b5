"""What every reader returns: a row per person and frame, as the file has it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from features.errors import InputError
from features.people import NOBODY, People
from features.plausibility import CONVENTIONAL, Stated, sampled
from features.skeletons import WITHOUT_FACE_AND_HANDS, Skeleton

MAX_FRAMES = 2_000_000
"""From a file's first frame to its last: 18 hours at 30 frames a second."""
MAX_CELLS = 5_000_000
"""Frames times people, in one clip."""
MAX_PEOPLE = 256
"""In one frame."""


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
