"""People on the detector's clock, and the pairs among them that are near enough to consider."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor, isqrt

import numpy as np

from features.boxes import centres, sizes
from features.people import NOBODY, People
from features.tracking.association import MEMORY_S
from hlstcm.models.detector.settings import RATE_HZ

BOX, JOINTS, POINTS, MOTION = slice(0, 4), slice(4, 34), slice(0, 34), slice(34, 70)
"""The columns of one person's values: a box, 15 joints as x and y, and the flow's 4 directions in 3 x 3 cells."""
COLUMNS = MOTION.stop
UNSEEN_STEPS = round(MEMORY_S * RATE_HZ)
"""For this long, somebody who is hidden counts as being where they were last seen."""

Pair = tuple[int, int]
"""Two ids, the smaller first. A person alone is paired with themselves."""


@dataclass(frozen=True, eq=False)
class Steps:
    """Step `n` is at `n / RATE_HZ` seconds."""

    ids: np.ndarray
    """(steps, slots)"""
    values: np.ndarray
    """(steps, slots, COLUMNS) float32, NaN where unknown."""

    @classmethod
    def nobody(cls, steps: int) -> "Steps":
        return cls(np.full((steps, 1), NOBODY), np.full((steps, 1, COLUMNS), np.nan, np.float32))

    @classmethod
    def joined(cls, parts: Sequence["Steps"]) -> "Steps":
        grid = sum(map(len, parts)), max(part.ids.shape[1] for part in parts)
        whole, start = cls(np.full(grid, NOBODY), np.full((*grid, COLUMNS), np.nan, np.float32)), 0
        for part in parts:
            place = slice(start, start := start + len(part)), slice(part.ids.shape[1])
            whole.ids[place], whole.values[place] = part.ids, part.values
        return whole

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, steps: slice) -> "Steps":
        return Steps(self.ids[steps], self.values[steps])

    def of(self, people: Sequence[int] | np.ndarray, columns: slice = slice(None)) -> np.ndarray:
        """(steps, people, columns)"""
        here = self.ids[:, None] == np.asarray(people, np.int64)[:, None]
        found = self.values[np.arange(len(self))[:, None], here.argmax(2), columns]
        return np.where(here.any(2)[..., None], found, np.nan)

    def near(self, reach: float, prominence: float, since: int = 0) -> dict[Pair, np.ndarray]:
        """The pairs that come within `reach` body lengths from step `since` on, with a mask of those steps.

        A person alone counts while they have that `prominence`, as `prominences` measures it.
        """
        recent = self[max(since - UNSEEN_STEPS, 0) :]
        people = np.unique(recent.ids[recent.ids != NOBODY])
        boxes = last_seen(recent.of(people, BOX))[min(since, UNSEEN_STEPS) :]
        prominent = prominences(boxes) >= prominence
        found: dict[Pair, np.ndarray] = {}
        for place, person in enumerate(people.tolist()):
            close = distances(boxes[:, place, None], boxes[:, place:]) <= reach
            close[:, 0] = prominent[:, place]
            found |= {(person, int(people[place + at])): close[:, at] for at in np.flatnonzero(close.any(0))}
        return found


def last_seen(boxes: np.ndarray) -> np.ndarray:
    """(steps, people, 4), with each box held for up to UNSEEN_STEPS."""
    steps = np.arange(len(boxes))[:, None]
    seen = np.maximum.accumulate(np.where(np.isnan(boxes[..., 0]), -1 - UNSEEN_STEPS, steps))
    held = boxes[seen.clip(min=0), np.arange(boxes.shape[1])]
    return np.where((steps - seen <= UNSEEN_STEPS)[..., None], held, np.nan)


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between boxes, in the body lengths of the larger."""
    return np.linalg.norm(centres(first) - centres(second), axis=-1) / np.maximum(sizes(first), sizes(second))


def prominences(boxes: np.ndarray) -> np.ndarray:
    """(steps, people, 4) -> (steps, people): each one's size as a share of the largest in view."""
    return sizes(boxes) / np.fmax.reduce(sizes(boxes), 1, keepdims=True, initial=1e-9)


def values_of(people: People) -> np.ndarray:
    """(frames, slots, COLUMNS). Joints in 3D are seen from the front."""
    values = np.full((*people.ids.shape, COLUMNS), np.nan, np.float32)
    values[..., BOX] = people.boxes
    if people.skeleton and people.keypoints is not None:
        values[..., JOINTS] = people.skeleton.to_body(people.keypoints[..., :2]).reshape(*people.ids.shape, 30)
    if (motion := people.streams.get("motion")) is not None:
        grid = isqrt(motion.shape[-1] // 4)
        thirds = np.eye(grid, dtype=np.float32).repeat(3, 1).reshape(grid, 3, grid).mean(2)
        cells = thirds.T @ motion.reshape(*people.ids.shape, 4, grid, grid) @ thirds
        values[..., MOTION] = cells.reshape(*people.ids.shape, 36)
    return values


def between(before: np.ndarray, after: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each step, that share of the way. Beside a missing value the nearer one stands alone, missing or not."""
    shares = shares.astype(np.float32).reshape(-1, *[1] * (before.ndim - 1))
    blended = before + (after - before) * shares
    return np.where(np.isnan(blended), np.where(shares < 0.5, before, after), blended)


class Stepper:
    """Takes a recording's people piece by piece. How it is cut into pieces changes nothing."""

    def __init__(self) -> None:
        self.count: int | None = None
        """The number of the next step."""
        self._last_s, self._last = -np.inf, Steps.nobody(1)

    def push(self, people: People) -> Steps:
        """The steps up to the last of these frames."""
        if self.count is None:
            self.count = floor(people.times_s[0] * RATE_HZ)
            self._last_s = float(people.times_s[0]) - 1 / RATE_HZ
        frames = Steps.joined([self._last, Steps(people.ids, values_of(people))])
        times_s = np.append(self._last_s, people.times_s)
        self._last_s, self._last = float(times_s[-1]), frames[-1:]
        due = np.arange(self.count, floor(times_s[-1] * RATE_HZ + 1e-6) + 1)
        self.count += len(due)
        after = np.searchsorted(times_s * RATE_HZ + 1e-6, due).clip(1, len(times_s) - 1)
        gaps_s = times_s[after] - times_s[after - 1]
        shares = ((due / RATE_HZ - times_s[after - 1]) / np.maximum(gaps_s, 1e-9)).clip(0, 1).round(4)
        nearer = after - (shares < 0.5)
        # Across a long gap, or where a slot passes to somebody else, there is nothing in between.
        same = (frames.ids[after] == frames.ids[after - 1]) & (gaps_s <= MEMORY_S)[:, None]
        blended = between(frames.values[after - 1], frames.values[after], shares)
        values = np.where(same[..., None], blended, frames.values[nearer])
        unseen = (gaps_s > MEMORY_S) & (np.abs(due / RATE_HZ - times_s[nearer]) > 0.5 / RATE_HZ)
        values[unseen] = np.nan
        return Steps(np.where(unseen[:, None], NOBODY, frames.ids[nearer]), values)

    def wait(self, time_s: float) -> Steps:
        """The steps up to `time_s`, if no frame has come for so long that nobody will be filled in."""
        overdue = self.count is not None and time_s - self._last_s > MEMORY_S
        return self.skip(max(floor(time_s * RATE_HZ) - (self.count or 0), 0) if overdue else 0)

    def skip(self, steps: int) -> Steps:
        """That many steps of nobody."""
        if self.count is None:
            return Steps.nobody(0)
        self.count += steps
        return Steps.nobody(steps)
