"""What the detector learns from: stretches of one pair's steps, with what goes on in each. Here, from recordings."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from features.actors import actors_of_event
from features.clips import Task
from features.errors import InputError
from features.events import Event
from features.people import People
from hlstcm.models.detector.settings import BACKGROUND, RATE_HZ
from hlstcm.models.detector.steps import (
    BOX,
    COLUMNS,
    UNSEEN_STEPS,
    Pair,
    Stepper,
    Steps,
    between,
    distances,
    prominences,
)

_BACKGROUND = (0, np.nan, np.nan, 1, 0)
_USUAL_STEPS = 5 * RATE_HZ
"""The steps of a longer event weigh less, or a few long events would drown out the short ones."""
_PAUSE_STEPS = 3
"""Where one event follows another at once, this much of the first is taught as background, to part them."""
_BLOCK_STEPS = 120 * RATE_HZ
_MOST_STEPS = 300_000
"""Eight hours each of events, of pairs without any, and of people alone. Of more, a random share is kept."""
_BOUNDARY_ERROR = 0.25
"""The share by which a found event's length is commonly off."""
_FEWEST_HELD_OUT = 20
_FURTHEST = 12.0
"""In body lengths: no pair that is further apart is looked at, to find out how near the events' pairs are."""


@dataclass(frozen=True, eq=False)
class Stretch:
    values: np.ndarray
    """(steps, 2, COLUMNS)"""
    targets: np.ndarray
    """(steps, 5): whether they interact, whether the first acts, the class, the step's weight, and whether an event
    could be told from this step alone. NaN is unknown."""
    prominence: float = 1.0
    """Of somebody who acts alone: their usual size during events, as a share of the largest in view."""

    @classmethod
    def background(cls, values: np.ndarray) -> "Stretch":
        return cls(values, np.tile(np.array(_BACKGROUND, np.float32), (len(values), 1)))

    @classmethod
    def nobody(cls, steps: int) -> "Stretch":
        return cls.background(np.full((steps, 2, COLUMNS), np.nan, np.float32))

    @classmethod
    def joined(cls, parts: Sequence["Stretch"]) -> "Stretch":
        return cls(np.concatenate([part.values for part in parts]), np.concatenate([part.targets for part in parts]))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, steps: slice) -> "Stretch":
        return replace(self, values=self.values[steps], targets=self.targets[steps])

    def mark(self, start: int, stop: int, label: int, first_acts: float) -> None:
        """Steps before the first and after the last count towards the event's length."""
        weight = min(1, _USUAL_STEPS / max(stop - start, 1))
        self.targets[max(start, 0) : max(stop, 0)] = 1, first_acts, label, weight, 1

    @property
    def active(self) -> np.ndarray:
        return self.targets[:, 0] == 1

    @property
    def spans(self) -> np.ndarray:
        """(events, 2): each one's first step, and the step after its last."""
        return np.flatnonzero(np.diff(self.active, prepend=0, append=0)).reshape(-1, 2)

    @property
    def alone(self) -> bool:
        return bool(alone_in(self.values).any())


def alone_in(values: np.ndarray) -> np.ndarray:
    """(..., 2, COLUMNS) -> (...) bool: whether the pair is one person twice."""
    return (values[..., 0, BOX] == values[..., 1, BOX]).all(-1)


def reach_of(stretches: Iterable[Stretch]) -> float:
    """A quarter more than the distance within which nearly all of the events take place."""
    apart = [distances(*each.values[each.active][..., BOX].swapaxes(0, 1)) for each in stretches]
    furthest = [np.quantile(known, 0.9) for each in apart if len(known := each[np.isfinite(each)])]
    return 1.25 * max(float(np.quantile(furthest, 0.98)) if furthest else 0.0, 1.0)


def prominence_of(stretches: Iterable[Stretch]) -> float:
    """A quarter less than nearly all who act alone have. Without a partner, nothing else shows who is far away."""
    shares = [each.prominence for each in stretches if each.alone]
    return 0.75 * float(np.quantile(shares, 0.05)) if shares else np.inf


def done_alone(stretches: Iterable[Stretch]) -> bool:
    """Whether a class is mostly done alone. In the others, one person in view means that the partner was missed."""
    lead = Counter[float]()
    for each in stretches:
        for start, _ in each.spans:
            lead[each.targets[start, 2]] += 1 if each.alone else -1
    return max(lead.values(), default=-1) >= 0


def first_acts(pair: Pair, actor: int | None) -> float:
    return float(pair[0] == actor) if actor in pair and pair[0] != pair[1] else np.nan


def pairs_among(people: Sequence[int]) -> list[Pair]:
    return list(combinations(sorted(people), 2)) or [(person, person) for person in people]


class Recorded:
    """Real events, and the real background around them."""

    def __init__(self, stretches: Sequence[tuple[Stretch, str]], events: int) -> None:
        """Each stretch comes with its recording's group."""
        singles = done_alone(each for each, _ in stretches)
        stretches = [(each, group) for each, group in stretches if singles or not each.alone]
        self.events, self.with_events = events, [each for each, _ in stretches if each.active.any()]
        if not self.with_events:
            raise InputError("nobody is in view during any of the training events")
        self.reach = reach_of(self.with_events)
        self._stretches = [
            (each, group) for each, group in stretches if each.active.any() or _ever_near(each, self.reach)
        ]
        lengths, eventful = np.array([(len(each), each.active.any()) for each, _ in self._stretches], float).T
        # However rare events are, they come up in half of the draws.
        quiet = min(1, lengths @ eventful / max(lengths @ (1 - eventful), 1))
        self._chances = np.cumsum(lengths * np.where(eventful, 1, quiet))

    @classmethod
    def of(cls, recordings: Iterable[tuple[Iterable[People], Sequence[Event], str]], task: Task) -> "Recorded":
        """From each recording's people, events and group."""
        random, kept, count = np.random.default_rng(0), [_Sample() for _ in range(3)], 0
        for pieces, events, group in recordings:
            events = [event for event in events if event.label.casefold() != BACKGROUND]
            for stretch in _stretches(pieces, events, task):
                kept[0 if stretch.active.any() else 1 + stretch.alone].add((stretch, group), random)
            count += len(events)
        return cls([each for sample in kept for each in sample.stretches], count)

    def split(self) -> "tuple[Recorded, Recorded] | None":
        """Whole groups with up to a third of the events second, and the rest first; if there are enough."""
        counts = Counter(group for each, group in self._stretches if each.active.any())
        held: set[str] = set()
        for group in np.random.default_rng(0).permutation(sorted(counts)).tolist():
            held |= {group} if 3 * sum(counts[each] for each in (*held, group)) <= counts.total() else set()
        if (share := sum(counts[each] for each in held) / counts.total()) * self.events < _FEWEST_HELD_OUT:
            return None
        held |= set(sorted({group for _, group in self._stretches} - counts.keys())[::3])
        rest, tested = ([each for each in self._stretches if (each[1] in held) == side] for side in (False, True))
        return Recorded(rest, round(self.events * (1 - share))), Recorded(tested, round(self.events * share))

    def lengths(self, classes: int) -> np.ndarray:
        """As `DetectorNetwork.lengths`. Two events of the whole dataset's kind are added to each class's few."""
        labels, logs = np.array(
            [(each.targets[start, 2], np.log(stop - start)) for each in self.with_events for start, stop in each.spans]
        ).T
        own = labels == np.arange(classes)[:, None]
        means = (own @ logs + 1e-3 * logs.mean()) / (own.sum(1) + 1e-3)
        variances = ((own * (logs - means[:, None]) ** 2).sum(1) + 2 * logs.var()) / (own.sum(1) + 2)
        return np.stack([means, np.sqrt(variances + _BOUNDARY_ERROR**2)], 1)

    def drawn(self, random: np.random.Generator, steps: int) -> Stretch:
        """At a random speed. Some are trimmed to an event, as a clip is."""
        whole, _ = self._stretches[np.searchsorted(self._chances, random.random() * self._chances[-1])]
        speed = np.exp(random.uniform(-0.2, 0.2))
        if whole.active.any() and random.random() < 0.7:
            weights = np.cumsum(whole.active * whole.targets[:, 3])
            middle = np.searchsorted(weights, random.random() * weights[-1])
        else:
            middle = random.integers(len(whole))
        start = min(max(middle - random.uniform(0.2, 0.9) * steps * speed, 0), max(len(whole) - 0.9 * steps * speed, 0))
        at = start + np.arange(steps) * speed
        at = at[at <= len(whole) - 1]
        values = between(whole.values[at.astype(int)], whole.values[np.ceil(at).astype(int)], at % 1)
        part = Stretch(values, whole.targets[at.round().astype(int)])
        if random.random() < 0.08:
            part.values[~part.active] = np.nan
        return Stretch.joined([part, Stretch.nobody(steps - len(part))])

    def trials(self, random: np.random.Generator, steps: int) -> Iterator[Stretch]:
        return (self._stretches[place][0] for place in random.permutation(len(self._stretches)))


class _Sample:
    """A fair sample of at most _MOST_STEPS steps."""

    def __init__(self) -> None:
        self.stretches: list[tuple[Stretch, str]] = []
        self._seen = self._steps = 0

    def add(self, stretch: tuple[Stretch, str], random: np.random.Generator) -> None:
        self._seen += 1
        if self._steps < _MOST_STEPS:
            self.stretches.append(stretch)
            self._steps += len(stretch[0])
        elif (place := random.integers(self._seen)) < len(self.stretches):
            self.stretches[place] = stretch


def _ever_near(stretch: Stretch, reach: float) -> bool:
    return bool((distances(*stretch.values[..., BOX].swapaxes(0, 1)) <= reach).any())


def _stretches(pieces: Iterable[People], events: Sequence[Event], task: Task) -> Iterator[Stretch]:
    """Of each pair and each person alone, a few minutes at a time."""
    stepper = Stepper()
    steps = Steps.joined([stepper.push(piece) for piece in pieces])
    first = (stepper.count or 0) - len(steps)
    marked = []
    for event in sorted(events, key=lambda event: event.start_s):
        start, stop = (max(round(time_s * RATE_HZ) - first, 0) for time_s in (event.start_s, event.end_s))
        if len(during := steps[start : (stop := max(stop, start + 1))]):
            seen = People.from_boxes(np.arange(len(during)) / RATE_HZ, during.values[..., BOX], during.ids)
            ids = actors_of_event(seen, replace(task, candidates=0), event.people, event.actor, paired=True).ids.max(0)
            marked.append((start, stop, event, pairs_among(ids[ids >= 0].tolist())))
    for offset in range(0, len(steps), _BLOCK_STEPS):
        block = steps[offset : offset + _BLOCK_STEPS + UNSEEN_STEPS]
        own = [each for each in marked if each[0] < offset + len(block) and each[1] > offset]
        for pair, near in block.near(_FURTHEST, prominence=0).items():
            stretch = Stretch.background(block.of(pair))
            for start, stop, event, pairs in own:
                start, stop = start - offset, stop - offset
                if pair in pairs:
                    stretch.targets[max(start - _PAUSE_STEPS, 0) : max(start, 0)] = _BACKGROUND
                    stretch.mark(start, stop, task.classes.index(event.label), first_acts(pair, event.actor))
            if pair[0] == pair[1] and len(
                shares := prominences(block.values[..., BOX])[(block.ids == pair[0]) & stretch.active[:, None]]
            ):
                stretch = replace(stretch, prominence=float(np.nanmedian(shares)))
            within = np.flatnonzero(near)
            yield stretch[max(within[0] - 3 * RATE_HZ, 0) : within[-1] + 1]
