"""Track stitching, with hindsight: joining fragments, dropping ghosts and interpolating gaps, in linear time."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from features.boxes import centres, extents, sizes
from features.people import NOBODY, People

FILL_S = 1.5
"""The longest gap that is filled."""
JOIN_S = 3.0
"""The longest gap between two fragments of one person."""
_HANDOVER_S = 1.5
"""Fragments may overlap by this much, as a tracker coasts on after it has lost someone."""
REACH = 0.35
"""In body lengths, how far apart two fragments of one person may be. In a crowd, a wrong join is worse than none."""
_GHOST_S = 0.3
_SPEED_S = 0.8
"""Speed at a track's end is taken over this long."""


@dataclass(frozen=True, eq=False)
class Track:
    """Where one person is in a `People`. Each array has a row per sighting, in order of time."""

    id: int
    frames: np.ndarray
    slots: np.ndarray
    times_s: np.ndarray
    boxes: np.ndarray

    @cached_property
    def size(self) -> float:
        return float(sizes(self.boxes).mean())

    @cached_property
    def centre(self) -> np.ndarray:
        return centres(self.boxes).mean(0)

    @cached_property
    def liveliness(self) -> float:
        """How much the box changes shape, in body lengths. Unlike speed, a panning camera leaves it alone."""
        return float(extents(self.boxes).std(0).sum()) / self.size

    @cached_property
    def velocities(self) -> np.ndarray:
        """(2, 2): of the centre, at the track's start and at its end."""
        times_s = self.times_s
        first = [0, np.searchsorted(times_s, times_s[-1] - _SPEED_S)]
        last = [np.searchsorted(times_s, times_s[0] + _SPEED_S, side="right") - 1, -1]
        spans_s = np.maximum(times_s[last] - times_s[first], _SPEED_S / 2)
        return centres(self.boxes[last] - self.boxes[first]) / spans_s[:, None]

    def shared_with(self, other: "Track") -> tuple[np.ndarray, np.ndarray]:
        """The rows of this track and of the other in which both are in view."""
        start = np.searchsorted(self.frames, other.frames[0])
        ours = np.arange(start, np.searchsorted(self.frames, other.frames[-1], side="right"))
        theirs = np.searchsorted(other.frames, self.frames[ours])
        both = other.frames[theirs] == self.frames[ours]
        return ours[both], theirs[both]


def tidy(people: People) -> People:
    """Everybody, with fragments joined, ghosts dropped and short gaps filled. A slot passes on once it is free."""
    slots: list[list[Track]] = []
    for track in stitched(people, REACH, across_cuts=False):
        free = next((slot for slot in slots if slot[-1].frames[-1] < track.frames[0]), None)
        if free is None:
            slots.append([track])
        else:
            free.append(track)
    return laid_out(people, slots)


def tracks_of(people: People) -> list[Track]:
    """In order of id."""
    frames, slots = np.nonzero(people.present)
    ids = people.ids[frames, slots]
    order = np.argsort(ids, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(ids[order])) + 1) if len(ids) else []
    return [_track(people, int(ids[part[0]]), frames[part], slots[part]) for part in parts]


def stitched(people: People, reach: float, across_cuts: bool) -> list[Track]:
    """Tracks without ghosts, in order of first sighting. Fragments that meet within `reach` body lengths are joined.

    A cut is where everybody is replaced from one frame to the next: the tracker does that only for a new scene.
    """
    tracks = sorted(tracks_of(people), key=lambda track: track.frames[0])
    if all(len(track.frames) == people.frames for track in tracks):
        return tracks
    step_s = float(np.median(np.diff(people.times_s)))
    fewest = min(_GHOST_S / step_s, people.frames / 10)
    occupied = np.cumsum(people.present.any(1))
    scenes = np.zeros(people.frames, int) if across_cuts else _scenes(people, tracks)
    joined = (_joined(people, chain) for chain in _chains(tracks, reach, scenes))
    return [track for track in joined if not _is_ghost(track, fewest, occupied)]


def laid_out(people: People, slots: Sequence[Sequence[Track]]) -> People:
    """Only these tracks, in these slots, with short gaps filled in boxes and keypoints. Streams stay missing there."""
    taken, ids = np.full((2, people.frames, max(len(slots), 1)), NOBODY)
    for slot, tracks in enumerate(slots):
        for track in tracks:
            taken[track.frames, slot], ids[track.frames, slot] = track.slots, track.id
    return _interpolated(replace(people.rearranged(taken), ids=ids))


def _track(people: People, id_: int, frames: np.ndarray, slots: np.ndarray) -> Track:
    return Track(id_, frames, slots, people.times_s[frames], people.boxes[frames, slots])


def _is_ghost(track: Track, fewest: float, occupied: np.ndarray) -> bool:
    """Seen for a moment only, or flickering while others are in view."""
    ranks = occupied[track.frames]
    breaks = np.flatnonzero(np.diff(ranks) > 1)
    longest_run = np.diff([-1, *breaks, len(ranks) - 1]).max()
    return len(ranks) < fewest or (longest_run < fewest and len(ranks) < 0.4 * (ranks[-1] - ranks[0] + 1))


def _scenes(people: People, tracks: Sequence[Track]) -> np.ndarray:
    """For each frame, the number of cuts so far."""
    crowd = people.present.sum(1)
    arrivals = np.bincount([track.frames[0] for track in tracks], minlength=people.frames)
    return np.cumsum((crowd > 0) & (arrivals == crowd) & (np.roll(crowd, 1) > 0))


def _chains(tracks: Sequence[Track], reach: float, scenes: np.ndarray) -> list[list[Track]]:
    """Fragments of one person each, the best fits first. `tracks` are in order of first sighting."""
    starts_s = [track.times_s[0] for track in tracks]
    links = []
    for earlier, track in enumerate(tracks):
        first = max(bisect_left(starts_s, track.times_s[-1] - _HANDOVER_S), bisect_right(starts_s, track.times_s[0]))
        for later in range(first, bisect_right(starts_s, track.times_s[-1] + JOIN_S)):
            if scenes[track.frames[-1]] < scenes[tracks[later].frames[0]]:
                break
            if (cost := misfit(track, tracks[later])) < reach:
                # Of two that fit, the longer goes first: a ghost must not take a real fragment's place.
                links.append((cost + reach / min(len(track.frames), len(tracks[later].frames)), earlier, later))
    following: dict[int, int] = {}
    followers: set[int] = set()
    for _, earlier, later in sorted(links):
        if earlier not in following and later not in followers:
            following[earlier] = later
            followers.add(later)
    chains = [[index] for index in range(len(tracks)) if index not in followers]
    for chain in chains:
        while chain[-1] in following:
            chain.append(following[chain[-1]])
    return [[tracks[index] for index in chain] for chain in chains]


def misfit(earlier: Track, later: Track) -> float:
    """How far, in body lengths, `later` starts from where `earlier` was heading."""
    size = max(earlier.size, later.size)
    resized = abs(np.log(earlier.size / later.size))
    ours, theirs = earlier.shared_with(later)
    if len(ours) > min(len(earlier.frames), len(later.frames)) / 2:
        return np.inf
    if len(ours):  # Two who are in view at once are one person only if they are in one place.
        offsets = centres(earlier.boxes[ours] - later.boxes[theirs])
        return float(3 * np.linalg.norm(offsets, axis=-1).mean() / size + resized)
    gap_s = later.times_s[0] - earlier.times_s[-1]
    velocity = (earlier.velocities[1] + later.velocities[0]) / 2
    offset = centres(later.boxes[0] - earlier.boxes[-1]) - velocity * gap_s
    return float(np.linalg.norm(offset) / size + resized + 0.1 * abs(gap_s))


def _joined(people: People, chain: Sequence[Track]) -> Track:
    """Under the first fragment's id. Where fragments overlap, the later one is believed."""
    if len(chain) == 1:
        return chain[0]
    frames = np.concatenate([track.frames for track in reversed(chain)])
    slots = np.concatenate([track.slots for track in reversed(chain)])
    frames, kept = np.unique(frames, return_index=True)
    return _track(people, chain[0].id, frames, slots[kept])


def _interpolated(people: People) -> People:
    ids, boxes, teams, keypoints, scores = people.ids, people.boxes, people.teams, people.keypoints, people.scores
    if not people.present.all():
        gaps = _Gaps(people.present, people.times_s, people.ids)
        ids, teams, boxes = gaps.held(ids), gaps.held(teams), gaps.blended(boxes)
        if people.box_scores is not None:  # Nobody saw a box that fills a gap.
            people = replace(people, box_scores=np.where(ids == people.ids, people.box_scores, np.float32(0)))
    if keypoints is not None and not (known := np.isfinite(keypoints[..., 0])).all():
        gaps = _Gaps(known, people.times_s, ids)
        keypoints, scores = gaps.blended(keypoints), np.ones(known.shape, np.float32) if scores is None else scores
        scores = np.where(known, scores, keypoints[..., 0] * 0)  # Nobody saw a joint that fills a gap.
    return replace(people, ids=ids, boxes=boxes, teams=teams, keypoints=keypoints, scores=scores)


class _Gaps:
    """The places in a (frames, slots, ...) mask that lie between two known values of one person, close in time."""

    def __init__(self, known: np.ndarray, times_s: np.ndarray, ids: np.ndarray) -> None:
        end = len(known)
        frames = np.arange(end, dtype=np.int32).reshape(-1, *[1] * (known.ndim - 1))
        before = np.maximum.accumulate(np.where(known, frames, -1))
        after = np.minimum.accumulate(np.where(known, frames, end)[::-1])[::-1]
        places = np.nonzero(~known & (before >= 0) & (after < end))
        before, after = before[places], after[places]
        span_s = times_s[after] - times_s[before]
        short = (span_s <= FILL_S) & (ids[before, places[1]] == ids[after, places[1]])
        self._places = tuple(axis[short] for axis in places)
        self._before, self._after = (before[short], *self._places[1:]), (after[short], *self._places[1:])
        self._share = (times_s[self._places[0]] - times_s[before[short]]) / span_s[short]

    def held(self, values: np.ndarray) -> np.ndarray:
        result = values.copy()
        result[self._places] = values[self._before]
        return result

    def blended(self, values: np.ndarray) -> np.ndarray:
        result, start = values.copy(), values[self._before]
        result[self._places] = start + ((values[self._after] - start).T * self._share).T
        return result
