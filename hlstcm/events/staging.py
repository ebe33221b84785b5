"""Untrimmed stretches made up from trimmed clips, for a detector that has no recordings to learn from.

A clip's first pose is taken for people at rest. Each action is staged between such rest, and may be held at its height.
Background is the same people standing, walking by, or acting out of each other's reach.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from features.clips import Task
from features.errors import InputError
from features.people import People
from hlstcm.events.stretches import Stretch, done_alone, reach_of
from hlstcm.events.takes import FINE_HZ, Points, Take, takes_of, with_engagement
from hlstcm.models.detector.settings import BACKGROUND, RATE_HZ
from hlstcm.models.detector.steps import COLUMNS, POINTS

_MOST_CLIPS = 3000
_SETTLING_STEPS = 3 * RATE_HZ
"""After this long, a posture that is held is no longer a sign that an event begins."""
_SWINGS = np.array([0, 0, 0, 0, 0, 0, -0.25, -0.5, 0, 0.25, 0.5, 0, 0.5, 1, 0, -0.5, -1], np.float32)
"""How far each point swings with a stride: the box's two corners, and then the joints."""

Random = np.random.Generator


class Staged:
    def __init__(
        self,
        clips: Sequence[People],
        labels: Sequence[int],
        actors: Sequence[int | None],
        task: Task,
        postures: bool = True,
    ) -> None:
        """Without `postures`, only movement tells an action from rest, and none is held."""
        chosen = np.sort(np.random.default_rng(0).permutation(len(clips))[:_MOST_CLIPS]).tolist()
        takes = [take for at in chosen for take in takes_of(clips[at], labels[at], actors[at], task)]
        self._quiet = [take for take in takes if take.label is None]
        actions = with_engagement([take for take in takes if take.label is not None], postures)
        if not actions:
            raise InputError(f"nobody is in any of the training clips, other than those of {BACKGROUND}")
        whole = [_marked(take.points[:: FINE_HZ // RATE_HZ], 0, len(take.points), take) for take in actions]
        self.events, self._singles = len(chosen), done_alone(whole)
        actions = [take for take in actions if self._singles or not take.alone]
        self._classes = [
            [take for take in actions if take.label == label] for label in {take.label for take in actions}
        ]
        self.with_events = [each for each in whole if self._singles or not each.alone]
        self.reach = reach_of(self.with_events)
        # A class that no posture marks, such as approaching, is told by how people walk. Then that is no background.
        self._walk_up = all(np.mean([np.any(take.engaged) for take in own]) > 0.5 for own in self._classes)

    def drawn(self, random: Random, steps: int) -> Stretch:
        """Scenes that follow each other at once, as after a cut, or after nobody was in view."""
        parts = [first := self._scene(random)]
        skipped = int(random.integers(max(len(first) - steps // 3, 1))) if random.random() < 0.4 else 0
        while sum(map(len, parts)) < steps + skipped:
            parts += [Stretch.nobody(int(random.integers(40)) * (random.random() < 0.6)), self._scene(random)]
        return Stretch.joined(parts)[skipped : skipped + steps]

    def trials(self, random: Random, steps: int) -> Iterator[Stretch]:
        return (self.drawn(random, 3 * steps) for _ in range(min(self.events, 100)))

    def _take(self, random: Random) -> Take:
        own = self._classes[random.integers(len(self._classes))]
        return own[random.integers(len(own))]

    def _scene(self, random: Random) -> Stretch:
        kind, steps = random.random(), int(random.integers(25, 90))
        if kind < 0.5:
            return self._action(self._take(random), random)
        if kind < 0.6 and self._quiet:
            return _marked(self._quiet[random.integers(len(self._quiet))].points[:: FINE_HZ // RATE_HZ])
        if kind < 0.72 and self._singles:
            one = self._somebody(random, steps, acting=random.random() < 0.3, solo=False)[0]
            one = _walking(one, _pace(random, len(one)), random) if random.random() < 0.5 else one
            return _marked(np.stack([one, one], 1))
        return _marked(self._passing(random, steps) if random.random() < 0.6 else self._apart(random, steps))

    def _action(self, take: Take, random: Random) -> Stretch:
        assert take.engaged is not None and take.resting is not None
        last, stride = len(take.points) - 1, FINE_HZ / RATE_HZ * np.exp(random.uniform(-0.35, 0.3))
        during = np.append(np.arange(0, last, stride), last).astype(int)
        if take.stops_short and random.random() < 0.7:  # They let go as they took hold.
            during = np.append(during, during[::-1])
        at, held = 0, during[:0]
        if take.engaged[during].any() and random.random() < 0.55:
            at = random.choice(np.flatnonzero(take.engaged[during]))
            held = _fidgeting(random, during[at], int(np.exp(random.uniform(2.5, 5))), 3 * stride).clip(0, last)
            during = np.concatenate([during[:at], np.where(take.engaged[held], held, during[at]), during[at:]])
        before, after = (int(random.integers(45)) * (random.random() < 0.85) for _ in range(2))
        after *= not take.engaged[during[-1]] and (take.resting[during[-1]] or random.random() < 0.5)
        lead, trail = (
            take.points[_fidgeting(random, frame, steps, min(0.08 * last, 6)).clip(0, last)]
            for frame, steps in ((0, before), (during[-1], after))
        )
        if self._walk_up and not take.alone:
            lead, trail = _leaving(lead[::-1], random)[::-1], _leaving(trail, random)
        stretch = _marked(np.concatenate([lead, take.points[during], trail]), before, before + len(during), take)
        stretch.targets[before + at :][: len(held)][_SETTLING_STEPS:, -1] = 0
        return stretch

    def _somebody(self, random: Random, steps: int, acting: bool, solo: bool = True) -> tuple[Points, float]:
        """One person with their feet at the origin, and the side and distance at which their partner was.

        Without `solo`, they do nothing that is an event when done alone.
        """
        take, who = self._take(random), int(random.integers(2))
        if self._quiet and not acting and random.random() < 0.4:
            take, who = self._quiet[random.integers(len(self._quiet))], 1
        last = len(take.points) - 1
        resting = np.arange(last + 1) if take.resting is None else np.flatnonzero(take.resting)
        frame = int(random.choice([0, last * (last in resting), random.choice([0, *resting])]))
        if (acting and (solo or not take.alone)) or (take.label is None and random.random() < 0.5):
            frame, frames = 0, (np.arange(steps) - random.integers(steps // 2)) * (FINE_HZ // RATE_HZ)
        else:
            frame *= take.label is None or not take.alone
            frames = _fidgeting(random, frame, steps, min(0.08 * last, 6))
        middles, floor = take.points[frame, :, :2, 0].mean(1), take.points[frame, who, 1, 1]
        one = take.points[frames.clip(0, last), who] - np.nan_to_num([middles[who], floor])
        return one, float(np.nan_to_num(middles[1 - who] - middles[who]))

    def _apart(self, random: Random, steps: int) -> Points:
        """People from different clips. One who acts has the other behind them, or beyond where their partner was."""
        acting = random.random() < 0.6
        one, partner = self._somebody(random, steps, acting)
        other, _ = self._somebody(random, steps, acting and random.random() < 0.3)
        other, side = _mirrored(other) if random.random() < 0.5 else other, np.sign(partner) or 1
        if not acting:
            place = side * random.uniform(0.25, self.reach)
        elif random.random() < 0.4:
            place = -side * random.uniform(0.4, self.reach)
        else:
            place = partner + side * random.uniform(0.7, 0.7 + self.reach / 2)
        if random.random() < 0.3:
            other = _walking(other, _pace(random, steps) * 0.5, random) if not acting else other
        return np.stack([one, _at_depth(other, random, 0.15) + np.array([place, 0])], 1)

    def _passing(self, random: Random, steps: int) -> Points:
        """One walks past the other, who stands, comes the other way or walks along."""
        one, other = (self._somebody(random, steps, acting=False)[0] for _ in range(2))
        pace, kind = _pace(random, steps), random.random()
        way = 0 if kind < 0.3 else -random.uniform(0.6, 1.4) if kind < 0.65 else random.uniform(0.7, 1.3)
        one = _walking(_mirrored(one) if random.random() < 0.5 else one, pace, random)
        other = _walking(other, way * pace, random)
        other, meeting = _at_depth(other, random, 0.18), random.integers(steps // 4, steps)
        offset = np.nan_to_num(one[meeting, :2, 0].mean() - other[meeting, :2, 0].mean())
        return np.stack([one, other + np.array([offset + (kind >= 0.65) * random.normal(0, 0.5), 0])], 1)


def _marked(points: Points, start: int = 0, stop: int = 0, take: Take | None = None) -> Stretch:
    values = np.full((len(points), 2, COLUMNS), np.nan, np.float32)
    values[..., POINTS] = points.reshape(len(points), 2, POINTS.stop)
    stretch = Stretch.background(values)
    if take and take.label is not None:
        stretch.mark(start, stop, take.label, take.first_acts)
    return replace(stretch, prominence=take.prominence) if take else stretch


def _fidgeting(random: Random, frame: int, steps: int, most: float) -> np.ndarray:
    """Frame numbers that sway about one. Real jitter and breathing come with them, or for a third, nothing does."""
    sway = np.sin(np.arange(steps) * random.uniform(0.15, 1.5)) * most * max(random.uniform(-0.5, 1), 0)
    return np.abs(frame + sway.round().astype(int))


def _pace(random: Random, steps: int) -> np.ndarray:
    """(steps,) in body lengths a second, to one side."""
    varying = 1 + random.uniform(0, 0.3) * np.sin(np.arange(steps) * random.uniform(0.05, 0.3) + random.uniform(0, 7))
    return random.choice([-1, 1]) * np.exp(random.uniform(np.log(0.15), np.log(1.5))) * varying


def _walking(one: Points, pace: np.ndarray, random: Random) -> Points:
    """Carried along, with swinging limbs and a box that follows them."""
    if not pace.any():
        return one
    phase = np.cumsum(np.full(len(pace), 2 * np.pi * random.uniform(0.7, 1.1) / RATE_HZ)) + random.uniform(0, 7)
    stride = np.sin(phase) * np.minimum(np.abs(pace), 0.8) * max(random.uniform(-0.1, 0.4), 0)
    one = one.copy()
    middle = one[:, :2, :1].mean(1, keepdims=True)
    one[..., :1] = middle + (one[..., :1] - middle) * (
        1 - random.uniform(0, 0.4) * np.abs(pace[:, None, None]).clip(max=1)
    )
    half = np.maximum(one[:, 1, 0] - middle[:, 0, 0], np.abs(stride) + random.uniform(0, 0.07))
    one[:, :2, 0] = middle[..., 0] + half[:, None] * [-1, 1]
    one[..., 0] += stride[:, None] * _SWINGS + np.cumsum(pace)[:, None] / RATE_HZ
    return one


def _leaving(two: Points, random: Random) -> Points:
    """After standing for a moment, each may walk away from the other. Played backwards, they arrive."""
    two = two.copy()
    for who in range(2 * bool(len(two))):
        if random.random() < 0.35:
            away = np.sign(np.nan_to_num(two[0, who, :2, 0].sum() - two[0, 1 - who, :2, 0].sum())) or 1
            start = ((np.arange(len(two)) - random.integers(-3, 15)) / 5).clip(0, 1)
            two[:, who] = _walking(two[:, who], away * np.abs(_pace(random, len(two))) * start, random)
    return two


def _mirrored(one: Points) -> Points:
    one = one * [-1, 1]
    one[:, :2, 0] = one[:, 1::-1, 0].copy()
    return one


def _at_depth(one: Points, random: Random, spread: float) -> Points:
    """Nearer people are larger, and stand lower in the picture. Some are just shorter."""
    scale = np.exp(random.normal(0, spread))
    return one * scale + [0, (scale - 1) * random.uniform(0, 1) + random.normal(0, 0.02)]
