"""Trimmed clips as the material for staging: each pair's points, and where its postures are far from rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from features.actors import trimmed
from features.boxes import centres, extents, sizes
from features.clips import Task
from features.people import People
from hlstcm.events.stretches import first_acts, pairs_among
from hlstcm.models.detector.settings import BACKGROUND
from hlstcm.models.detector.steps import BOX, POINTS, between, distances, prominences, values_of

FINE_HZ = 30
_LONGEST_S = 20
_TRAVEL = 0.3
"""In body lengths: a class whose people end up this much nearer or further apart may be told by that alone."""

Points = np.ndarray
"""(steps, 17, 2) for one person, or (steps, 2, 17, 2) for two: a box's corners and the joints, in body lengths."""


@dataclass(frozen=True, eq=False)
class Take:
    """One pair in one clip, at FINE_HZ."""

    points: Points
    label: int | None
    """None for background."""
    first_acts: float = np.nan
    prominence: float = 1.0
    """The first one's usual size, as a share of the largest in the clip."""
    engaged: np.ndarray | None = None
    """(frames,) bool: where their postures are far from rest, and so part of the action however long they last."""
    resting: np.ndarray | None = None
    """(frames,) bool: where they are near it. Some frames are neither."""
    stops_short: bool = False
    """Whether it ends at the height of the action, as most clips of its class do."""

    @property
    def travel(self) -> float:
        """By how many body lengths the two end up nearer or further apart."""
        return float(np.nan_to_num(np.ptp(distances(*self.points[[0, -1], :, :2].reshape(2, 2, 4).swapaxes(0, 1)))))

    @property
    def alone(self) -> bool:
        return np.array_equal(self.points[:, 0], self.points[:, 1], equal_nan=True)


def takes_of(clip: People, label: int, actor: int | None, task: Task) -> Iterator[Take]:
    """The actors' pairs, and as background those of bystanders with actors: the nearest four in all."""
    if not clip.present.any():
        return
    clip = trimmed(replace(clip, streams={}))
    times_s = np.arange(clip.times_s[0], clip.times_s[-1] + 1e-6, 1 / FINE_HZ)
    times_s = np.linspace(times_s[0], times_s[-1], min(len(times_s), _LONGEST_S * FINE_HZ))
    at, values = np.interp(times_s, clip.times_s, np.arange(clip.frames)), values_of(clip)[..., POINTS]
    values = between(values[at.astype(int)], values[np.ceil(at).astype(int)], at % 1)
    ids, seen = clip.ids.max(0), np.isfinite(values[..., 0])
    slots = np.flatnonzero(seen.any(0)).tolist()
    acting = [slot for slot in slots if slot < task.actors]
    pairs = pairs_among(acting) + [(one, other) for other in slots[len(acting) :] for one in acting]
    apart = {pair: np.nanmin(distances(*values[:, pair, BOX].swapaxes(0, 1)), initial=np.inf) for pair in pairs}
    for pair in sorted(
        filter(lambda pair: np.isfinite(apart[pair]), pairs), key=lambda pair: (pair[1] not in acting, apart[pair])
    )[:4]:
        both = np.flatnonzero(seen[:, pair].all(1))
        own = values[both[0] :, pair] if len(both) < len(values) / 2 else values[both[0] : both[-1] + 1, pair]
        origin, length = np.nanmean(centres(own[..., BOX]), (0, 1)), np.nanmean(sizes(own[..., BOX]))
        points = ((own.reshape(len(own), 2, -1, 2) - origin) / length).astype(np.float32)
        if pair[1] in acting and task.classes[label].casefold() != BACKGROUND:
            prominence = float(np.nanmedian(prominences(values[..., BOX])[:, pair[0]]))
            yield Take(points, label, first_acts((int(ids[pair[0]]), int(ids[pair[1]])), actor), prominence)
        else:
            yield Take(points, None)


def with_engagement(takes: Sequence[Take], telling: bool) -> list[Take]:
    """Postures are measured by how far they are from every clip's first. Each clip is engaged where it gets furthest,
    unless its whole class stays about as near as those first postures are to each other."""
    if not takes:
        return []
    usual = float(np.median([_postures(take.points[:1], np.inf)[..., 0].mean() for take in takes]))
    postures = [_postures(take.points, usual) for take in takes]
    rest = np.concatenate([own[0] for own in postures[:: 1 + len(postures) // 300]])

    def strangeness(own: np.ndarray, nearest: int = 0) -> np.ndarray:
        """The distance to the nearest at rest, over what both have."""
        known, theirs = np.isfinite(own).astype(np.float32), np.isfinite(rest).astype(np.float32)
        ours, others = np.nan_to_num(own), np.nan_to_num(rest)
        squares = np.maximum(ours**2 @ theirs.T - 2 * ours @ others.T + known @ (others**2).T, 0)
        return np.sqrt(np.sort(squares / np.maximum(known @ theirs.T, 1))[..., min(nearest, len(rest) - 1)])

    least = max(float(np.quantile(strangeness(rest, 1), 0.9)), 1e-3)
    fars = [np.convolve(np.pad(strangeness(own).max(1), 2, "edge"), np.ones(5) / 5, "valid") for own in postures]
    found = []
    for label in dict.fromkeys(take.label for take in takes):
        own = [(take, far) for take, far in zip(takes, fars, strict=True) if take.label == label]
        # Nobody stands quite as they did at first, so the rise counts from the nearest that a clip comes later on.
        rises = [far - far[len(far) // 5 :].min() for _, far in own]
        engaged = [rise > 0.6 * rise.max() for rise in rises]
        stops_short = bool(np.mean([each[-1] for each in engaged]) > 0.5)
        # Approaching is told by how far people go, though they may well end up standing a little oddly.
        travels = np.median([take.travel for take, _ in own]) > _TRAVEL
        marked = telling and np.median([far.max() for _, far in own]) > least * (1.5 if travels else 0.3)
        for (take, _), rise, frames in zip(own, rises, engaged, strict=True):
            frames, resting = frames & marked, (rise <= 0.25 * rise.max()) | (not marked)
            found.append(replace(take, engaged=frames, resting=resting, stops_short=bool(stops_short and frames[-1])))
    return found


def _postures(points: Points, far: float) -> np.ndarray:
    """(frames, 2, n): the distance to the partner, up to `far`; the box's shape; and the joints, facing the partner."""
    boxes = points[:, :, :2].reshape(-1, 2, 4)
    towards = centres(boxes[:, ::-1])[..., :1] - centres(boxes)[..., :1]
    joints = points[:, :, 2:] - points[:, :, 3:4]
    across = joints[..., 0] * np.where(towards < 0, -1, 1) if towards.any() else np.abs(joints[..., 0])
    limbs = [np.sort(each[..., 3:].reshape(-1, 2, 2, 2, 3), 3).reshape(-1, 2, 12) for each in (across, joints[..., 1])]
    return np.concatenate([np.minimum(np.abs(towards), far), extents(boxes), *limbs], -1)
