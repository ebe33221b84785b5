"""Who is who from one frame to the next: a Kalman filter per person, and the cheapest assignment.

Distances are in body lengths and times in seconds, so one set of constants serves every resolution, unit and frame
rate. Costs are negative log-likelihoods, up to a constant.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import scipy  # Its `optimize` takes a quarter of a second, and loads at the first use.

from features.boxes import centres, extents, sizes
from features.people import NOBODY

MEMORY_S = 2.5
"""How long an unseen person can still be recognised."""

# Standard deviations, as (x, y). People move sideways far more than up and down.
_CENTRE_NOISE = np.array([0.07, 0.05])
_FIRST_SPEED = np.array([0.8, 0.25])
_ACCELERATION = np.array([0.4, 0.15])
"""Of the change in speed over one second."""
_EXTENT_NOISE = np.array([0.3, 0.1])
"""Of the logarithm of width and height. Limbs swing, so the width says little."""

_EXTENT_MEMORY_S = 0.2
_TAIL = 4
"""Degrees of freedom of the Student-t errors: a half-hidden body or a lunge is an outlier, yet the same person."""


@dataclass(eq=False)
class Identity:
    """One person as followed so far. The filter runs apart on x and y, so each array of two is (x, y)."""

    id: int
    centre: np.ndarray
    extent: np.ndarray
    seen_s: float
    """When they were last seen."""
    look: np.ndarray | None = None
    """What tells them from their neighbours: colours or a pose. Its owner keeps it up to date."""
    sightings: int = 1
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))
    covariance: np.ndarray = field(default_factory=lambda: np.stack([_CENTRE_NOISE**2, np.zeros(2), _FIRST_SPEED**2]))
    """(3, 2): of centre with centre, centre with velocity, and velocity with velocity."""

    @property
    def box(self) -> np.ndarray:
        return np.concatenate([self.centre - self.extent / 2, self.centre + self.extent / 2])

    def predict(self, step_s: float) -> None:
        self.centre = self.centre + self.velocity * step_s
        motion = np.array([[1, 2 * step_s, step_s**2], [0, 1, step_s], [0, 0, 1]])
        noise = np.array([[step_s**3 / 3], [step_s**2 / 2], [step_s]]) * _ACCELERATION**2
        self.covariance = motion @ self.covariance + noise

    def correct(self, box: np.ndarray, time_s: float) -> None:
        gain = self.covariance[:2] / (self.covariance[0] + _CENTRE_NOISE**2)
        error = centres(box) - self.centre
        self.centre = self.centre + gain[0] * error
        self.velocity = self.velocity + gain[1] * error
        self.covariance = self.covariance - gain[[0, 0, 1]] * self.covariance[[0, 1, 1]]
        kept = np.exp((self.seen_s - time_s) / _EXTENT_MEMORY_S)
        self.extent = kept * self.extent + (1 - kept) * extents(box)
        self.seen_s = time_s
        self.sightings += 1


class Association:
    """Everybody who is remembered, and the slots that they hold."""

    def __init__(self) -> None:
        self.known: list[Identity] = []
        self._time_s = 0.0
        self._ids = count(1)
        self._slots: dict[int, int] = {}

    def advance(self, time_s: float) -> None:
        """Moves everybody on to where they are expected, and forgets those long gone."""
        # Whoever was in the last frame stays, however far apart the frames are.
        oldest_s = min(time_s - MEMORY_S, self._time_s)
        self.known = [person for person in self.known if person.seen_s >= oldest_s]
        for person in self.known:
            person.predict(time_s - self._time_s)
        self._time_s = time_s

    def match(
        self,
        people: Sequence[Identity],
        boxes: np.ndarray,
        look_costs: Callable[[Sequence[Identity]], np.ndarray | float],
        limit: float,
    ) -> dict[int, Identity]:
        """Gives boxes, by index, to the people whom they fit at a cost below `limit`, and corrects those people."""
        if not people or not len(boxes):
            return {}
        gains = np.minimum(_motion_costs(people, boxes) + look_costs(people) - limit, 0)
        pairs = zip(*scipy.optimize.linear_sum_assignment(gains), strict=True)
        matched = {int(column): people[row] for row, column in pairs if gains[row, column] < 0}
        for column, person in matched.items():
            person.correct(boxes[column], self._time_s)
        return matched

    def add(self, box: np.ndarray) -> Identity:
        self.known.append(Identity(next(self._ids), centres(box), extents(box), self._time_s))
        return self.known[-1]

    def seat(self, people: Sequence[Identity], most: int | None = None) -> np.ndarray:
        """For each slot, an index into `people` or NOBODY. An unseen person's slot waits for them if there is room."""
        waiting = self.known if most is None or len(self.known) <= most else people
        self._slots = {person.id: self._slots[person.id] for person in waiting if person.id in self._slots}
        taken = set(self._slots.values())
        free = (slot for slot in count() if slot not in taken)
        for person in people:
            if person.id not in self._slots:
                self._slots[person.id] = next(free)
        slots = [self._slots[person.id] for person in people]
        order = np.full(max(slots, default=0) + 1, NOBODY)
        order[slots] = np.arange(len(people))
        return order


def surprise(squared_error: np.ndarray) -> np.ndarray:
    """The cost of an error, given as its square over its variance."""
    return (_TAIL + 1) / 2 * np.log1p(squared_error / _TAIL)


def _motion_costs(people: Sequence[Identity], boxes: np.ndarray) -> np.ndarray:
    """(people, boxes). A wide spread is charged for, so that someone long unseen does not win every box."""
    centre, extent, variance = np.array([(each.centre, each.extent, each.covariance[0]) for each in people]).swapaxes(
        0, 1
    )[:, :, None]
    size = np.maximum(extent.max(-1), sizes(boxes))[..., None]
    spread = 1 + variance / _CENTRE_NOISE**2
    moved = ((centres(boxes) - centre) / size / _CENTRE_NOISE) ** 2 / spread
    grown = (np.log((extents(boxes) + 0.02 * size) / (extent + 0.02 * size)) / _EXTENT_NOISE) ** 2
    # Heavy tails alone would let a box match from any distance.
    far = (np.sqrt(moved) - 6).clip(min=0)
    return (surprise(moved) + far + np.log(spread) / 2 + surprise(grown)).sum(-1)
