"""Who did what to whom, and when, in a recording or a live feed.

The detector follows every pair that is near enough, and says where its events start and end. The classifier and the
detector then name each event together. Nothing looks further ahead than the detector does, so a recording gives the
same events whether it comes whole or a frame at a time.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy.special import expit, log_softmax, softmax

from features.actors import choose_actors
from features.errors import InputError
from features.events import Event
from features.people import People
from hlstcm.classifier import Classifier
from hlstcm.events.decoding import OUT_OF_REACH, Switch
from hlstcm.models.detector.network import ACTIVE, BEGINS, CLASSES, DetectorNetwork
from hlstcm.models.detector.settings import BACKGROUND, RATE_HZ
from hlstcm.models.detector.steps import UNSEEN_STEPS, Pair, Stepper, Steps
from hlstcm.use.prediction import actor_among, ids_of

_BLOCK_STEPS = 30 * RATE_HZ
"""Judged at once, which bounds the memory that a crowd takes."""
_LONGEST_CLIP_S = 60.0
_LONGEST_GAP_S = 60.0
"""Frames that are further apart are searched as two recordings, at no cost for the time between."""
_SLOWEST_START_S = 10.0
"""Frames are kept this much longer than a clip lasts, for an event whose start is slow to be believed."""


@dataclass(frozen=True)
class Notice:
    status: Literal["start", "end", "cancel"]
    """"cancel" takes a start back: the event turned out to be background, or less likely than was asked for."""
    number: int
    """The same for an event's start and its end."""
    event: Event
    """At its start, as far as it has been seen: its label and people can still change."""


@dataclass(eq=False)
class _Ongoing:
    number: int
    start: int
    people: set[int]
    votes: np.ndarray
    """Summed over its steps: 1, the chance of an event, and that times each class's log-probability."""
    stop: int = 0
    pairs: int = 0
    """How many are still at it."""
    clip: People | None = None
    """Its actors, for as long as the longest training clip."""


@dataclass(eq=False)
class _Followed:
    switch: Switch
    pending: np.ndarray
    """The votes of the steps that are in doubt."""
    event: _Ongoing | None = None


@dataclass(eq=False)
class Timeline:
    """Takes a recording's people piece by piece, and holds only the last seconds of them."""

    classifier: Classifier
    detector: DetectorNetwork
    min_probability: float = 0.0
    starts: bool = False
    """Whether to give notice of starts too."""
    _frames: deque[People] = field(default_factory=deque)
    _followed: dict[Pair, _Followed] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if all(name.casefold() == BACKGROUND for name in self.classifier.task.classes):
            raise InputError(f"the model has no class but {BACKGROUND}")
        self._stepper, self._count = Stepper(), 0
        self._steps = Steps.nobody(self.detector.context + UNSEEN_STEPS)
        self._clip_s = min(self.classifier.profile.longest_s, _LONGEST_CLIP_S)
        self._span_s = (np.inf, -np.inf)
        self._notices: list[tuple[Literal["start", "end"], _Ongoing]] = []

    def run(self, pieces: Iterable[People]) -> Iterator[Notice]:
        """For a whole recording."""
        for piece in pieces:
            yield from self.push(piece)
        yield from self.finish()

    def push(self, people: People) -> list[Notice]:
        if not people.frames:
            return []
        if problem := self.classifier.problem(people):
            raise InputError(problem)
        notices, gaps_s = [], np.diff(people.times_s, prepend=self._span_s[1])
        for start, stop in pairwise([0, *(np.flatnonzero(gaps_s[1:] > _LONGEST_GAP_S) + 1), people.frames]):
            notices += self.finish() if gaps_s[start] > _LONGEST_GAP_S else []
            self._frames.append(part := people.at(slice(start, stop)))
            self._span_s = min(self._span_s[0], float(part.times_s[0])), float(part.times_s[-1])
            notices += self._judge(self._stepper.push(part))
        return notices

    def wait(self, time_s: float) -> list[Notice]:
        """Nothing has been seen since the last frame, and it is now `time_s`."""
        return self._judge(self._stepper.wait(time_s))

    def finish(self) -> list[Notice]:
        """Ends whatever is still going on."""
        notices = self._judge(self._stepper.skip(self.detector.settings.ahead))
        for followed in self._followed.values():
            if followed.event:
                self._leave(followed, self._judged - followed.switch.doubted)
        self._followed.clear()
        self._stepper, self._steps = Stepper(), Steps.nobody(len(self._steps))
        return notices + self._told()

    @property
    def _judged(self) -> int:
        """The number of the next step to judge."""
        return (self._stepper.count or 0) - self.detector.settings.ahead

    def _judge(self, steps: Steps) -> list[Notice]:
        ahead, kept = self.detector.settings.ahead, len(self._steps)
        for start in range(0, len(steps), _BLOCK_STEPS):
            window = Steps.joined([self._steps, steps[start : start + _BLOCK_STEPS]])
            self._steps = window[-kept:]
            near = window[: len(window) - ahead].near(
                float(self.detector.reach), float(self.detector.prominence), kept - ahead
            )
            if pairs := sorted(near.keys() | self._followed.keys()):
                logits = self.detector.logits(np.stack([window.of(pair) for pair in pairs]))[:, kept - ahead :]
                within = np.array([near.get(pair, np.zeros(len(window) - kept, bool)) for pair in pairs])
                logits[..., ACTIVE] = np.where(within[..., None], logits[..., ACTIVE], OUT_OF_REACH)
                self._follow(pairs, logits.astype(np.float64), self._judged - len(steps) + start)
        while len(self._frames) > 1 and self._frames[0].times_s[-1] < self._oldest_s(self._judged):
            self._frames.popleft()
        return self._told()

    def _follow(self, pairs: list[Pair], logits: np.ndarray, first: int) -> None:
        active = logits[..., ACTIVE] if self.classifier.task.actors > 2 else _exclusive(pairs, logits[..., ACTIVE])
        chances = expit(active).mean(-1, keepdims=True)
        votes = np.concatenate([np.ones_like(chances), chances, chances * log_softmax(logits[..., CLASSES], -1)], -1)
        bias, cost = self.detector.decoding.tolist()
        # Most pairs of a crowd never have any evidence for an event.
        rows = [
            row for row, pair in enumerate(pairs) if pair in self._followed or (active[row, :, BEGINS] + bias > 0).any()
        ]
        for row in rows:
            self._followed.setdefault(pairs[row], _Followed(Switch(bias, cost), np.zeros(votes.shape[2])))
        for offset, own in enumerate(active[rows].swapaxes(0, 1).tolist()):
            for row, both in zip(rows, own, strict=True):
                self._step(pairs[row], both, votes[row, offset], first + offset + 1)
        self._followed = {pair: each for pair, each in self._followed.items() if each.event or each.switch.doubted}

    def _step(self, pair: Pair, logits: list[float], votes: np.ndarray, now: int) -> None:
        followed = self._followed[pair]
        changed, event = followed.switch.step(*logits), followed.event
        followed.pending += votes
        if changed and event:
            self._leave(followed, now - changed)
        elif changed:
            self._enter(pair, now - changed, now)
        elif event and not followed.switch.doubted:
            event.votes += followed.pending
        if not followed.switch.doubted:
            followed.pending[:] = 0
        if event and followed.event and event.clip is None and now / RATE_HZ >= event.start / RATE_HZ + self._clip_s:
            event.clip = self._clip(event, now)

    def _enter(self, pair: Pair, start: int, now: int) -> None:
        """In a model of groups, a pair joins the event that one of the two is in."""
        followed, groups = self._followed[pair], self.classifier.task.actors > 2
        going = (each.event for _, each in sorted(self._followed.items()) if groups and each.event)
        event = next((each for each in going if each.people.intersection(pair)), None)
        self._count += event is None
        event = followed.event = event or _Ongoing(self._count, start, set(), np.zeros_like(followed.pending))
        event.people.update(pair)
        event.votes += followed.pending
        event.pairs += 1
        if self.starts and event.pairs == 1:
            self._notices.append(
                ("start", replace(event, stop=now, votes=event.votes.copy(), clip=self._clip(event, now)))
            )

    def _leave(self, followed: _Followed, stop: int) -> None:
        event, followed.event = followed.event, None
        assert event
        event.stop, event.pairs = max(event.stop, stop), event.pairs - 1
        if not event.pairs:
            event.clip = event.clip or self._clip(event, event.stop)
            self._notices.append(("end", event))

    def _oldest_s(self, now: int) -> float:
        return now / RATE_HZ - self._clip_s - _SLOWEST_START_S

    def _clip(self, event: _Ongoing, now: int) -> People:
        start_s = max(event.start / RATE_HZ, self._oldest_s(now))
        end_s = min(now / RATE_HZ, start_s + self._clip_s)
        pieces = [each for each in self._frames if each.times_s[-1] >= start_s and each.times_s[0] <= end_s]
        people = People.joined(pieces or [self._frames[-1]])
        first = min(int(np.searchsorted(people.times_s, start_s - 1e-6)), people.frames - 1)
        people = people.at(slice(first, max(np.searchsorted(people.times_s, end_s + 1e-6), first + 1)))
        return choose_actors(people, self.classifier.task, sorted(event.people))

    def _told(self) -> list[Notice]:
        waiting, self._notices, notices = self._notices, [], []
        clips = [
            each.clip.until(max(each.stop / RATE_HZ + 1e-6, each.clip.times_s[0])) for _, each in waiting if each.clip
        ]
        for (status, each), clip, named in zip(waiting, clips, self.classifier.probabilities(clips), strict=True):
            event = self._event(each, clip, named, over=status == "end")
            if status == "start" or (
                event.label.casefold() != BACKGROUND and event.probability >= self.min_probability
            ):
                notices.append(Notice(status, each.number, event))
            elif self.starts:
                notices.append(Notice("cancel", each.number, event))
        return notices

    def _event(self, ongoing: _Ongoing, clip: People, named: np.ndarray, over: bool) -> Event:
        """`named` is the classifier's probabilities, or NaN if it could see nobody."""
        steps, active, votes = ongoing.votes[0], ongoing.votes[1], ongoing.votes[2:]
        opinions = [np.log(named + 1e-6)] * bool(np.isfinite(named).all())
        opinions += [votes / active] * bool(self.detector.names or not opinions)
        by_length = self.detector.length_scores(max(ongoing.stop - ongoing.start, 1)) * over
        chances = softmax((np.sum(opinions, 0) + by_length) / len(opinions))
        people = tuple(dict.fromkeys([*ids_of(clip), *sorted(ongoing.people)]))
        first_s, last_s = self._span_s
        start_s = max(min(ongoing.start / RATE_HZ, last_s - 1 / RATE_HZ), first_s)
        end_s = max(min(ongoing.stop / RATE_HZ, last_s), start_s + 1 / RATE_HZ)
        label, probability = int(chances.argmax()), round(float(chances.max() * active / steps), 4)
        actor = actor_among(self.detector, clip, label)
        return Event(start_s, end_s, people, self.classifier.task.classes[label], probability, actor)


def events_of(notices: Iterable[Notice]) -> list[Event]:
    """In order of start."""
    events = [notice.event for notice in notices if notice.status == "end"]
    return sorted(events, key=lambda event: (event.start_s, event.people))


def _exclusive(pairs: list[Pair], logits: np.ndarray) -> np.ndarray:
    """(pairs, steps, 2) logits, with nobody in two events at once: a softmax over pairs that share somebody."""
    people, members = np.unique(pairs, return_inverse=True)
    first, second = members.reshape(-1, 2).T
    odds = np.exp(logits.mean(-1).clip(max=30)) * (logits[..., BEGINS] != OUT_OF_REACH)
    by_person = np.zeros((len(people), logits.shape[1]))
    np.add.at(by_person, first, odds)
    np.add.at(by_person, second, odds * (first != second)[:, None])
    rivals = by_person[first] - odds + (by_person[second] - odds) * (first != second)[:, None]
    return logits - np.log1p(rivals.clip(min=0))[..., None]
