"""Who did what with whom, and when, in a long recording.

Windows as long as the training clips slide over each person and each pair. One that is cut to its movement and then
resembles the training clips of its predicted class is a candidate. Where candidates overlap, the best one stands.
No window reaches across a change of scene.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from features.actors import choose_actors
from features.boxes import centres, sizes
from features.errors import InputError
from features.people import NOBODY, People
from features.tracking.stitching import tidy
from hlstcm.classifier import Classifier
from hlstcm.profile import STEP_S, Range, Traits, moving_s
from hlstcm.use.prediction import ids_of, predictions

BACKGROUND = "background"
MIN_PROBABILITY = 0.5

_LENGTH_RATIO = 1.3
"""Between one length of window and the next."""
_STRIDES = 6
"""In the shortest window."""
_SEEN = 0.8
"""The share of a window for which each actor must be in view."""
_FOREGROUND = 0.8
"""Someone who is smaller than this beside others, and has no partner, is a bystander."""
_LEEWAY = 1.5
"""By this factor a candidate may lie outside the range of its class's training clips."""
_NOISE = 0.1
"""In body lengths; more leeway for ranges that end near zero."""
_OVERLAP = 0.25
"""Segments with a person in common may share this much of the shorter one."""
_LEAP = 0.07
"""In body lengths: how much further than their pace so far explains a whole box may move between two frames."""
_SPURT = 0.5
"""In body lengths a second: more of the same, where frames are far apart."""
_MOST_SAY = 1.8
"""However far one of two people leaps, as when a tracker errs, the other must have moved a little too."""
_EMPTY_S = 0.7


@dataclass(frozen=True)
class Segment:
    start_s: float
    end_s: float
    people: tuple[int, ...]
    """Track ids, from left to right."""
    label: str
    probability: float


@dataclass(frozen=True)
class _Candidate:
    segment: Segment
    fragments: frozenset[int]
    """The ids of all the fragments of its people's tracks. Windows that stitch them differently still share some."""
    merit: float

    def rivals(self, other: "_Candidate") -> bool:
        ours, theirs = self.segment, other.segment
        shared_s = min(ours.end_s, theirs.end_s) - max(ours.start_s, theirs.start_s)
        shorter_s = min(ours.end_s - ours.start_s, theirs.end_s - theirs.start_s)
        return bool(self.fragments & other.fragments) and shared_s > _OVERLAP * shorter_s


class Cuts:
    """Changes of scene, told from people alone, since a file of poses has no pictures."""

    def __init__(self) -> None:
        self._time_s, self._emptied = 0.0, False
        self._last: dict[int, tuple[np.ndarray, float]] = {}
        """Each person's box and speed in the last frame that showed anybody."""

    def before(self, time_s: float, ids: np.ndarray, boxes: np.ndarray) -> bool:
        """Whether the next frame follows an empty stretch, or those in it are all new or have mostly leapt."""
        here, gap_s, leaps, seen = ids != NOBODY, time_s - self._time_s, [], {}
        if not here.any():
            self._emptied = True
            return False
        for person, box, size in zip(ids[here].tolist(), boxes[here], sizes(boxes[here]).tolist(), strict=True):
            speed = np.inf
            if person in self._last:
                last, pace = self._last[person]
                # An outstretched arm moves one side of a box, and a leap moves the opposite one too.
                moved = float(np.abs(box - last).reshape(2, 2).min(0).max()) / size
                leaps.append(min(moved / (_LEAP + (_SPURT + 2 * pace) * gap_s), _MOST_SAY))
                speed = moved / gap_s
            seen[person] = box, speed
        cut = not leaps or sum(leaps) > len(leaps) or (self._emptied and gap_s > _EMPTY_S)
        self._time_s, self._last, self._emptied = time_s, seen, False
        return cut


class Timeline:
    """Takes a recording's people piece by piece, and holds only the last few seconds of them."""

    def __init__(self, classifier: Classifier, min_probability: float = MIN_PROBABILITY) -> None:
        profile = classifier.profile
        ranges = zip(classifier.task.classes, profile.classes, strict=True)
        self._ranges = {name: each for name, each in ranges if each and name.casefold() != BACKGROUND}
        if not self._ranges:
            raise InputError(f"the model has no class but {BACKGROUND}")
        self._classifier, self._min_probability = classifier, min_probability
        shortest_s = max(min(each.low.duration_s for each in self._ranges.values()), 2 * STEP_S)
        longest_s = max(*(each.high.duration_s for each in self._ranges.values()), shortest_s)
        self._lengths_s = np.geomspace(
            shortest_s, longest_s, 1 + math.ceil(math.log(longest_s / shortest_s, _LENGTH_RATIO))
        )
        self._stride_s = max(shortest_s / _STRIDES, longest_s / _STRIDES / 4, STEP_S)
        self._reach = max(each.high.distance for each in self._ranges.values()) * _LEEWAY + _NOISE
        self._margin_s = float(np.mean([each.middle.margin_s for each in self._ranges.values()])) + STEP_S / 4
        self._recent: list[People] = []
        self._cuts = Cuts()
        self._due_s = -math.inf
        self._waiting: list[_Candidate] = []
        self._chosen: list[_Candidate] = []
        self.settled_s = -math.inf
        """Nothing that is still to come changes the segments before this time."""

    def push(self, people: People) -> None:
        if problem := self._classifier.problem(people):
            raise InputError(problem)
        start = 0
        for frame, time_s in enumerate(people.times_s.tolist()):
            cut = self._cuts.before(time_s, people.ids[frame], people.boxes[frame])
            if cut or time_s >= self._due_s:
                self._recent.append(people.at(slice(start, frame)))
                self._search(time_s, forget=cut)
                start, self._due_s = frame, time_s + self._stride_s
        self._recent.append(people.at(slice(start, None)))

    def finish(self) -> None:
        self._search(math.inf, forget=True)

    def segments(self) -> list[Segment]:
        """In order of start. Those of one label and the same people that touch are one."""
        merged: list[Segment] = []
        latest: dict[tuple[str, frozenset[int]], int] = {}
        for segment in sorted((each.segment for each in self._chosen), key=lambda each: each.start_s):
            key = segment.label, frozenset(segment.people)
            if key in latest and segment.start_s <= (last := merged[latest[key]]).end_s + self._stride_s:
                probability = max(last.probability, segment.probability)
                merged[latest[key]] = replace(last, end_s=max(last.end_s, segment.end_s), probability=probability)
            else:
                latest[key] = len(merged)
                merged.append(segment)
        return merged

    def at(self, time_s: float) -> list[Segment]:
        """What is going on at a time shortly before `settled_s`."""
        return [each.segment for each in self._lately(time_s) if each.segment.start_s <= time_s <= each.segment.end_s]

    def _lately(self, time_s: float) -> Iterator[_Candidate]:
        for each in reversed(self._chosen):
            if each.segment.end_s < time_s - 2 * self._lengths_s[-1]:
                return
            yield each

    def _search(self, now_s: float, forget: bool) -> None:
        longest_s = self._lengths_s[-1]
        if any(piece.frames for piece in self._recent):
            recent = _last(People.joined(self._recent), longest_s)
            self._recent = [] if forget else [recent]
            self._waiting += self._candidates(recent) if recent.present.any() else []
        # No window to come starts before the horizon, so candidates that end by then have met all their rivals.
        horizon_s = now_s - longest_s - self._stride_s
        standing: list[_Candidate] = []
        for candidate in sorted(self._waiting, key=lambda each: -each.merit):
            if not any(map(candidate.rivals, standing)):
                standing.append(candidate)
        done = [each for each in standing if each.segment.end_s <= horizon_s]
        self._chosen += done
        self._waiting = [
            each
            for each in self._waiting
            if each not in done and each.segment.end_s > horizon_s - longest_s and not any(map(each.rivals, done))
        ]
        self.settled_s = horizon_s - 2 * longest_s

    def _candidates(self, recent: People) -> list[_Candidate]:
        everybody = tidy(recent)
        windows = {window.frames: window for window in (_last(everybody, each) for each in self._lengths_s)}
        clips = (
            _cut_to_movement(actors, self._margin_s) for window in windows.values() for actors in self._casts(window)
        )
        distinct = {(clip.times_s[0], clip.frames, ids_of(clip)): clip for clip in clips if clip}
        likely = []
        for clip in distinct.values():
            traits = Traits.of(clip)
            if labels := {name for name, each in self._ranges.items() if _resembles(traits, each)}:
                likely.append((clip, traits, labels))
        found = []
        for (clip, traits, labels), guess in zip(
            likely, predictions(self._classifier, [each[0] for each in likely]), strict=True
        ):
            if guess.label in labels and (probability := guess.probabilities[guess.label]) >= self._min_probability:
                segment = Segment(
                    float(clip.times_s[0]), float(clip.times_s[-1]), guess.people, guess.label, probability
                )
                merit = probability * traits.people * (traits.movement + _NOISE * traits.duration_s)
                found.append(_Candidate(segment, _fragments(clip, recent), merit))
        return found

    def _casts(self, window: People) -> Iterator[People]:
        """Each person alone and each pair that comes close enough; for a model of groups, the one group."""
        task = self._classifier.task
        if task.actors > 2:
            if (group := choose_actors(window, task)).present.any(1).mean() >= _SEEN:
                yield group
            return
        ids, counts = np.unique(window.ids[window.present], return_counts=True)
        boxes = {each: _boxes_of(window, each) for each in ids[counts >= _SEEN * window.frames].tolist()}
        size = {each: float(np.nanmean(sizes(own))) for each, own in boxes.items()}
        casts: list[Sequence[int]] = []
        if any(usual.low.people == 1 for usual in self._ranges.values()):
            least = _FOREGROUND * max(size.values(), default=0) * (task.actors == 2)
            casts += [(each,) for each in boxes if size[each] >= least]
        for first, second in combinations(boxes, 2) if task.actors == 2 else ():
            apart = np.linalg.norm(centres(boxes[first]) - centres(boxes[second]), axis=-1)
            if np.nanmin(apart) <= self._reach * max(size[first], size[second]):
                casts.append((first, second))
        yield from (choose_actors(window, task, cast) for cast in casts)


def _boxes_of(people: People, person: int) -> np.ndarray:
    here = people.ids == person
    return np.where(here.any(1)[:, None], people.boxes[np.arange(people.frames), here.argmax(1)], np.nan)


def _last(people: People, length_s: float) -> People:
    return people.at(slice(np.searchsorted(people.times_s, people.times_s[-1] - length_s - STEP_S / 20), None))


def _cut_to_movement(actors: People, margin_s: float) -> People | None:
    (start_s, end_s), times_s = moving_s(actors), actors.times_s
    kept = np.flatnonzero((times_s >= start_s - margin_s) & (times_s <= end_s + margin_s) & actors.present.any(1))
    return actors.at(slice(kept[0], kept[-1] + 1)) if len(kept) > 1 else None


def _resembles(traits: Traits, usual: Range) -> bool:
    low, high = usual.low, usual.high
    return (
        min(low.people, 2) <= traits.people <= high.people * _LEEWAY
        and traits.duration_s >= low.duration_s / _LEEWAY
        and traits.distance <= high.distance * _LEEWAY + _NOISE
        and traits.disparity <= high.disparity * _LEEWAY + _NOISE
        and traits.travel <= high.travel * _LEEWAY + _NOISE / 2
        and traits.gesture >= low.gesture / _LEEWAY
        and low.movement / _LEEWAY <= traits.movement <= high.movement * _LEEWAY + _NOISE
    )


def _fragments(actors: People, recent: People) -> frozenset[int]:
    """Stitching keeps the boxes that were seen, so they tell whose they were."""
    seen = recent.at(np.searchsorted(recent.times_s, actors.times_s))
    return frozenset(seen.ids[(seen.boxes[:, :, None] == actors.boxes[:, None]).all(-1).any(-1)].tolist())
