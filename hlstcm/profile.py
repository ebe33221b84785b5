"""What a model's training clips were like, class by class.

A network that has only seen interactions calls everything one. These few plain measures tell a stretch of a long
recording that resembles the training clips from one in which people stand about or walk by. Imports no torch.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from features.people import People
from features.skeletons import Skeleton
from features.tracking.boxes import centres, sizes

STEP_S = 0.2
_UNUSUAL = 0.03
"""This share of a class's clips is left out at each end of a range."""


@dataclass(frozen=True)
class Traits:
    """Lengths are in body lengths."""

    duration_s: float
    people: float
    distance: float
    """The closest that two of them come; 0 for one person."""
    travel: float
    """Per second, from where they start to where they end, for whoever goes furthest."""
    movement: float
    """The sum of `movements`, less the largest, which may be a cut in the video."""

    @classmethod
    def of(cls, actors: People) -> "Traits":
        boxes = _stepped(actors)
        size, places = np.nanmedian(sizes(boxes)), centres(boxes)
        duration_s = float(actors.times_s[-1] - actors.times_s[0])
        first, second = np.triu_indices(boxes.shape[1], 1)
        apart = np.fmin.reduce(np.linalg.norm(places[:, first] - places[:, second], axis=-1), None, initial=np.inf)
        travel = np.linalg.norm(np.nansum(np.diff(places, axis=0), 0), axis=-1).max() / max(duration_s, STEP_S)
        moved = np.sort(_movements(boxes))[:-1].sum()
        distance = float(apart / size) if np.isfinite(apart) else 0.0
        return cls(duration_s, float(boxes.shape[1]), distance, float(travel / size), float(moved))


def movements(actors: People) -> np.ndarray:
    """For each STEP_S of a clip, the furthest that a side of somebody's box moves, in body lengths."""
    return _movements(_stepped(actors))


def _movements(boxes: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(np.abs(np.diff(boxes, axis=0)), (1, 2), initial=0) / np.nanmedian(sizes(boxes))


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
    def duration_s(self) -> float:
        """Of a typical clip."""
        return float(np.median([each.middle.duration_s for each in self.classes if each]))
