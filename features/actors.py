"""Which of the people in view are the ones that a clip is about. It uses hindsight, and never the label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from features.boxes import centres
from features.clips import Task
from features.people import NOBODY, People
from features.tracking.stitching import Track, laid_out, stitched, tracks_of

_ACTOR_REACH = 0.9
"""An actor who is lost for a while must not come back as a second actor."""
_CANDIDATES = 8
"""Pairs are sought among this many of the most prominent people."""
_OUT_OF_REACH = 2.5
"""In body lengths. Two people who stay further apart than this, neither nearing nor parting, are hardly a pair."""
_PARTNER_SHARE = 0.28
"""Someone less fit than this to be a partner is a bystander."""


def trimmed(people: People) -> People:
    """Without the padding at either end: frames of nobody, and exact repeats of the first or the last frame.

    The frames that remain keep their times. A clip that shows nobody stays whole.
    """
    return people.at(_unpadded(people))


def choose_actors(people: People, task: Task, ids: Sequence[int] = ()) -> People:
    """At most `task.actors` people, stitched as by `tidy`, one to a slot and ordered left to right.

    With teams there are exactly `task.actors` slots: the left team in the first half and the right in the second.
    If nobody is there, the slots are empty. `ids` names the actors, whose tracks are then neither joined nor dropped.
    Without `ids`, the most prominent of the others follow from slot `task.actors` on, up to `task.candidates` slots.
    Every frame is kept, but padding has no say in the choice.
    """
    kept = _unpadded(people)
    clip = people.at(kept)
    # Counted from the real start and rounded, so that padding cannot tip a limit in seconds by a rounding error.
    actors = _chosen(replace(clip, times_s=(clip.times_s - clip.times_s[:1]).round(9)), task, ids)
    if clip.frames < people.frames:
        actors = actors.at((np.arange(people.frames) - kept.start).clip(0, clip.frames - 1))
        actors = actors.rearranged(np.where(people.present.any(1, keepdims=True), np.arange(actors.slots), NOBODY))
    return replace(actors, times_s=people.times_s, scene=people.scene)


def actors_of_event(people: People, task: Task, ids: Sequence[int], actor: int | None, paired: bool = False) -> People:
    """`choose_actors` for what a table says, which may be little. Ids that are not in view are passed over, and
    an `actor` is among those chosen. With `paired`, nobody is taken to act alone in company, unless `ids` says so."""
    here = set(people.ids[people.present].tolist())
    chosen = choose_actors(people, task, ids if here.issuperset(ids) else ())
    named = here.intersection({*ids, actor})
    taken = set(chosen.ids[:, : task.actors].ravel().tolist()) - {NOBODY}
    if named <= taken and not (paired and len(taken) == 1 < len(here) and len(ids) != 1):
        return chosen
    named = named or taken
    tracks = tracks_of(people)
    known = next(track for track in tracks if track.id in named)
    tracks.sort(key=lambda track: (track.id not in named, -_affinity(known, track)))
    return choose_actors(people, task, [track.id for track in tracks[: max(len(ids), 2)]])


def _unpadded(people: People) -> slice:
    seen = np.flatnonzero(people.present.any(1))
    if not len(seen):
        return slice(0, people.frames)
    frames = repeated = np.arange(seen[0], seen[-1])
    for name, values in {"boxes": people.boxes, "keypoints": people.keypoints, **people.streams}.items():
        if values is not None:
            now, then = values[repeated], values[repeated + 1]
            same = (now == then) | (np.isnan(now) & np.isnan(then))
            if name in people.streams:
                same |= then == 0  # Motion falls to zero where a picture is repeated.
            repeated = repeated[same.all(tuple(range(1, same.ndim)))]
    changing = np.setdiff1d(frames, repeated, assume_unique=True)
    return slice(changing[0], changing[-1] + 2) if len(changing) else slice(seen[0], seen[0] + 1)


def _chosen(people: People, task: Task, ids: Sequence[int]) -> People:
    if len(ids):
        tracks = [track for track in tracks_of(people) if track.id in ids]
    else:
        tracks = stitched(people, _ACTOR_REACH, across_cuts=True)
    tracks.sort(key=_prominence if task.actors <= 2 else _prominence_in_group, reverse=True)
    if task.teams:
        return _in_teams(people, tracks, task.actors)
    likeliest = _pair(tracks[:_CANDIDATES]) if task.actors == 2 and len(tracks) > 1 and not len(ids) else tracks
    slots = [[track] for track in _left_to_right(likeliest[: task.actors])]
    others = [[track] for track in tracks if [track] not in slots and not len(ids)]
    others = others[: max(task.candidates - task.actors, 0)]
    return laid_out(people, slots + [[]] * (task.actors - len(slots)) + others if others else slots)


def _left_to_right(tracks: Sequence[Track]) -> list[Track]:
    return sorted(tracks, key=lambda track: track.centre[0])


def _prominence(track: Track) -> float:
    """Large, long in view, and doing something: a poster or a chair taken for a person keeps its shape."""
    return len(track.frames) * track.size**2 * (1 + min(track.liveliness / 0.05, 1))


def _prominence_in_group(track: Track) -> float:
    """A group spreads far from the camera while onlookers stand near it, so size counts less and movement more."""
    return len(track.frames) * track.size * (0.02 + min(track.liveliness, 0.2))


def _pair(tracks: Sequence[Track]) -> list[Track]:
    """The likeliest two of `tracks`, which are in order of prominence; or the first alone, if it has no partner."""
    weights = [_prominence(track) for track in tracks]
    best, chosen = _PARTNER_SHARE * weights[0], [tracks[0]]
    for first in range(len(tracks)):
        for second in range(first + 1, len(tracks)):
            fit = np.sqrt(weights[first] * weights[second]) * _affinity(tracks[first], tracks[second])
            if fit > best:
                best, chosen = fit, [tracks[first], tracks[second]]
    return chosen


def _affinity(first: Track, second: Track) -> float:
    """From 0 to 1: in view together, close at some time, and on the same ground.

    Neither distance nor ground rules a pair out alone: people approach from afar, and cameras look down from above.
    """
    ours, theirs = first.shared_with(second)
    if not len(ours):
        return 0.0
    offsets = (first.boxes[ours] - second.boxes[theirs]) / max(first.size, second.size)
    apart = np.linalg.norm(centres(offsets), axis=-1)
    together = (len(ours) / max(len(first.frames), len(second.frames))) ** 0.5
    closeness = 0.7 + 0.3 / (1 + apart.min() ** 2)
    ground = 0.45 + 0.55 / (1 + (np.abs(offsets[:, 3]).mean() / 0.3) ** 4)
    aloof = apart.min() > _OUT_OF_REACH and np.ptp(apart) < 0.3
    unrelated = aloof or _passes_by(first, second) or _passes_by(second, first)
    return float(together * closeness * ground * (0.3 if unrelated else 1))


def _passes_by(track: Track, other: Track) -> bool:
    """Whether `track` comes after `other`, walks straight through without stopping, and leaves before it."""
    if track.frames[0] <= other.frames[0] or track.frames[-1] >= other.frames[-1]:
        return False
    marks_s = np.linspace(track.times_s[0], track.times_s[-1], 5)
    quarters = np.diff(np.interp(marks_s, track.times_s, centres(track.boxes)[:, 0]))
    return bool(abs(quarters.sum()) > track.size and (quarters / quarters.mean()).min() > 0.4)


def _in_teams(people: People, tracks: Sequence[Track], actors: int) -> People:
    """Teams as supplied, without those who have none; or else the left and the right half of the players."""
    sizes = (actors - actors // 2, actors // 2)
    supplied = [people.teams[track.frames, track.slots] for track in tracks]
    if any((teams != NOBODY).any() for teams in supplied):
        votes = [((teams == 0).sum(), (teams == 1).sum()) for teams in supplied]
        sides = [
            [track for track, vote in zip(tracks, votes, strict=True) if any(vote) and np.argmax(vote) == team]
            for team in (0, 1)
        ]
    else:
        players = _left_to_right(tracks[:actors])
        sides = [players[: (len(players) + 1) // 2], players[(len(players) + 1) // 2 :]]
    slots: list[list[Track]] = []
    for side, size in zip(sides, sizes, strict=True):
        members = _left_to_right(side[:size])
        slots += [members[place : place + 1] for place in range(size)]
    chosen = laid_out(people, slots)
    return replace(chosen, teams=np.where(chosen.present, np.repeat([0, 1], sizes), NOBODY).astype(np.int8))
