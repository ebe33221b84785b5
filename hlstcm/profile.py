"""What a model's training clips were like, class by class.

Their lengths say how much of an event or a live feed is classified at once. For a model without an event detector,
these few plain measures are all there is to learn one from (`hlstcm.events.sketches`). Imports no torch.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from features.boxes import centres, sizes
from features.people import People
from features.skeletons import Skeleton

STEP_S = 0.2
_JITTER = 0.04
"""In body lengths: how far a detector's box may move in a step around somebody who stands still."""
_STILL = 0.1
"""A step with less than this share of its clip's largest movement is still."""
_UNUSUAL = 0.03
"""This share of a class's clips is left out at each end of a range."""


@dataclass(frozen=True)
class Traits:
    """Lengths are in body lengths."""

    duration_s: float
    people: float
    distance: float
    """The closest that two of them come; 0 for one person."""
    disparity: float
    """The logarithm of the largest one's size over the smallest one's. Passers-by in the distance are small."""
    travel: float
    """Per second, from where they start to where they end, for whoever goes furthest."""
    movement: float
    """The sum of each step's movement, less the largest, which may be a cut in the video."""
    gesture: float
    """The widest range over which a side of somebody's box moves. Unlike `movement`, it shows small motions too."""
    margin_s: float
    """The mean of the stillness before the movement and after it."""

    @classmethod
    def of(cls, actors: People) -> "Traits":
        boxes = _stepped(actors)
        size, places = _size(boxes), centres(boxes)
        duration_s = float(actors.times_s[-1] - actors.times_s[0])
        first, second = np.triu_indices(boxes.shape[1], 1)
        apart = np.fmin.reduce(np.linalg.norm(places[:, first] - places[:, second], axis=-1), None, initial=np.inf)
        travel = np.linalg.norm(np.nansum(np.diff(places, axis=0), 0), axis=-1).max() / max(duration_s, STEP_S)
        moves = _movements(boxes)
        start_s, end_s = _moving_s(moves)
        return cls(
            duration_s=duration_s,
            people=float(boxes.shape[1]),
            distance=float(apart / size) if np.isfinite(apart) else 0.0,
            disparity=float(np.ptp(np.log(np.nanmean(sizes(boxes), 0)))),
            travel=float(travel / size),
            movement=float(np.sort(moves)[:-1].sum()),
            gesture=float((np.nanmax(boxes, 0) - np.nanmin(boxes, 0)).max() / size),
            margin_s=max(duration_s - end_s + start_s, 0) / 2,
        )


def _moving_s(moves: np.ndarray) -> tuple[float, float]:
    """When the movement starts and ends. A clip without any counts as moving throughout."""
    steps = np.flatnonzero(moves >= _STILL * moves.max(initial=0))
    return (float(steps[0]) * STEP_S, float(steps[-1] + 1) * STEP_S) if len(steps) else (0.0, 0.0)


def _movements(boxes: np.ndarray) -> np.ndarray:
    """For each step, the furthest that a side of somebody's box moves beyond jitter, in body lengths."""
    moved = np.fmax.reduce(np.abs(np.diff(boxes, axis=0)), (1, 2), initial=0) / _size(boxes)
    return (moved - _JITTER).clip(min=0)


def _size(boxes: np.ndarray) -> float:
    return float(np.nanmean(sizes(boxes)))


def _stepped(actors: People) -> np.ndarray:
    """(steps, people, 4): the boxes every STEP_S, of those who appear."""
    times_s, present = actors.times_s, actors.present
    at = np.arange(times_s[0], times_s[-1] + STEP_S / 2, STEP_S)
    frames = np.rint(np.interp(at, times_s, np.arange(len(times_s)))).astype(np.int64)
    if not present[frames].any():
        frames = np.flatnonzero(present.any(1))
    return actors.boxes[frames][:, present[frames].any(0)].astype(np.float64)


@dataclass(frozen=True)
class Range:
    low: Traits
    middle: Traits
    high: Traits


@dataclass(frozen=True)
class Profile:
    classes: tuple[Range | None, ...] = ()
    """None for a class without training clips."""
    skeleton: Skeleton | None = None

    @classmethod
    def of(cls, traits: Sequence[Sequence[Traits]], skeleton: Skeleton | None) -> "Profile":
        """From the traits of each class's clips."""

        def spanned(clips: Sequence[Traits]) -> Range:
            rows = np.quantile([astuple(clip) for clip in clips], [_UNUSUAL, 0.5, 1 - _UNUSUAL], 0, method="nearest")
            return Range(*(Traits(*row) for row in rows.tolist()))

        return cls(tuple(spanned(clips) if clips else None for clips in traits), skeleton)

    @property
    def longest_s(self) -> float:
        """Of a clip, outliers aside."""
        return max((each.high.duration_s for each in self.classes if each), default=self.duration_s)

    @property
    def duration_s(self) -> float:
        """Of a typical clip, or two seconds if nobody was found in any."""
        return float(np.median([each.middle.duration_s for each in self.classes if each] or [2]))
