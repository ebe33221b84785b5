"""Chosen actors to a Batch. Steps are placed by time, so a clip's frame rate does not matter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from features.clips import Task
from features.people import MIRRORED, NOBODY, People
from features.skeletons import BODY
from hlstcm.batch import Batch
from hlstcm.recipe import Recipe, Sampling, Shape

POSE = "pose"

_SLACK = 0.01
"""Of a step or a frame. Common frame rates land exactly on ties, which rounding error must not decide."""


@dataclass(frozen=True, eq=False)
class Actors:
    """What one network reads of one clip, at the clip's own frames."""

    times_s: np.ndarray
    boxes: np.ndarray
    occupied: np.ndarray
    """(people,) bool: whether anybody is ever in the slot."""
    teams: np.ndarray
    """(people,)"""
    joints: np.ndarray | None
    streams: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, people: People, inputs: frozenset[str], shape: Shape) -> "Actors":
        """A network for 2D joints sees 3D ones from the front."""
        if people.slots > shape.people:
            raise ValueError(f"{people.slots} people for a network of {shape.people}: choose the actors first")
        people = people.widened(shape.people)
        joints = None
        if POSE in inputs and people.skeleton and people.keypoints is not None:
            joints = people.skeleton.to_body(people.keypoints[..., : shape.dims])
        streams = {name: each for name, each in people.streams.items() if name.removesuffix(MIRRORED) in inputs}
        teams = people.teams.max(0, initial=NOBODY)
        return cls(people.times_s, people.boxes, np.any(people.present, axis=0), teams, joints, streams)

    @property
    def visible(self) -> bool:
        """Whether there is anything to judge by. A pose estimator can fail on everybody whom the tracker found."""
        if self.joints is not None and not self.streams:
            return bool(np.isfinite(self.joints).any())
        return bool(self.occupied.any())

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.boxes, self.joints, *self.streams.values()) if array is not None)


def shape_of(people: People, inputs: frozenset[str], task: Task) -> Shape:
    """The sizes that one clip would give a network."""
    dims = people.keypoints.shape[-1] if POSE in inputs and people.keypoints is not None else 2
    widths = {name: people.streams[name].shape[-1] for name in sorted(inputs & people.streams.keys())}
    return Shape(len(task.classes), task.actors, task.teams, dims, widths)


def unmet_need(people: People, inputs: frozenset[str], shape: Shape) -> str | None:
    """Why a network cannot read this kind of clip, if it cannot."""
    if missing := sorted(inputs - {POSE} - people.streams.keys()):
        return f"needs the {' and '.join(missing)} of a video, which this input lacks"
    if POSE in inputs:
        if people.keypoints is None:
            return "needs poses, which this input lacks"
        if people.keypoints.shape[-1] < shape.dims:
            return "was trained on 3D poses, and this input has no depth"
    for name, width in shape.widths.items():
        if (found := people.streams[name].shape[-1]) != width:
            return f"needs {name} features {width} wide, not {found}: they were extracted with other settings"
    return None


def mirrored_labels(task: Task) -> Tensor:
    """(classes,) int64: the class that each becomes in a mirror."""
    pairs = {**task.mirrored_classes, **{right: left for left, right in task.mirrored_classes.items()}}
    others = (pairs.get(name, name) for name in task.classes)
    return torch.tensor([task.classes.index(name) if name in task.classes else own for own, name in enumerate(others)])


def batch_of(
    clips: Sequence[Actors],
    recipe: Recipe,
    shape: Shape,
    mirror: Tensor | None = None,
    spans: Tensor | None = None,
    ranks: Tensor | None = None,
    compact: bool = False,
) -> Batch:
    """`mirror` is (clips,) bool. `spans` is (clips, 2): where the part to use starts and ends, as shares of the clip.
    `ranks` is (clips, people), from 0 to 1, and reorders the people within their teams. `compact` leaves streams
    in float16, for the way to a GPU."""
    mirror = torch.zeros(len(clips), dtype=torch.bool) if mirror is None else mirror
    ends = torch.from_numpy(np.array([(clip.times_s[0], clip.times_s[-1]) for clip in clips]))
    if spans is not None:
        ends = torch.lerp(ends[:, :1], ends[:, 1:], spans.double())
    steps = step_counts(ends[:, 1] - ends[:, 0], recipe.sampling)
    moments = torch.lerp(ends[:, :1], ends[:, 1:], step_shares(steps, int(steps.max())).double()).numpy()
    frames = [
        np.interp(at, clip.times_s, np.arange(len(clip.times_s))) for at, clip in zip(moments, clips, strict=True)
    ]
    positions = torch.from_numpy(np.stack(frames))
    starts = torch.from_numpy(np.cumsum([0, *(len(clip.times_s) for clip in clips[:-1])]))

    def sampled(name: str) -> Tensor:
        values = torch.from_numpy(np.concatenate([getattr(clip, name) for clip in clips]))
        return interpolate(values, starts, positions, steps)

    boxes = sampled("boxes")
    teams = torch.from_numpy(np.stack([clip.teams for clip in clips])).long()
    batch = Batch(steps, ~boxes[..., 0].isnan(), boxes, teams, None if clips[0].joints is None else sampled("joints"))
    order = slot_order(torch.from_numpy(np.stack([clip.occupied for clip in clips])), mirror, shape.teams, ranks)
    rows = list(zip(clips, mirror.tolist(), steps.tolist(), _nearest(positions).numpy(), order.numpy(), strict=True))

    def gathered(name: str, twin: bool) -> Tensor:
        stream = np.empty((*positions.shape, shape.people, shape.widths[name]), np.float16)
        for row, (clip, flip, count, nearest, slots) in zip(stream, rows, strict=True):
            row[:count] = clip.streams.get(name + MIRRORED * (flip != twin), clip.streams[name])[
                nearest[:count, None], slots
            ]
            row[count:] = np.nan
        return torch.from_numpy(stream).to(torch.float16 if compact else torch.float32)

    twins = (False, True) if recipe.network.twins else (False,)
    streams = {name + MIRRORED * twin: gathered(name, twin) for name in shape.widths for twin in twins}
    return replace(rearranged(batch, order, mirror), streams=streams)


def step_counts(durations_s: Tensor, sampling: Sampling) -> Tensor:
    """(clips,) -> (clips,) int64."""
    if sampling.fps is None:
        return torch.full_like(durations_s, sampling.steps, dtype=torch.int64)
    return ((durations_s * sampling.fps + _SLACK).long() + 1).clamp(max=sampling.steps)


def step_shares(steps: Tensor, padded: int) -> Tensor:
    """(clips, padded): how far through its clip each step lies, from 0 to 1."""
    return (torch.arange(padded) / (steps[:, None] - 1).clamp(min=1)).clamp(max=1)


def interpolate(values: Tensor, starts: Tensor, positions: Tensor, steps: Tensor) -> Tensor:
    """Values of all clips end to end, (frames, ...), at (clips, steps) fractional frames counted from `starts`.

    Beside a missing value the nearer frame stands alone, missing or not. Padding is NaN.
    """

    def rows(frames: Tensor) -> Tensor:
        return values.flatten(1).index_select(0, (starts[:, None] + frames.long()).flatten())

    before, weight = rows(positions.floor()), (positions - positions.floor()).reshape(-1, 1).float()
    between = before + (rows(positions.ceil()) - before) * weight
    between = torch.where(between.isnan(), rows(_nearest(positions)), between)
    padding = (torch.arange(positions.shape[1]) >= steps[:, None]).reshape(-1, 1)
    return (between + torch.where(padding, torch.nan, 0.0)).reshape(*positions.shape, *values.shape[1:])


def _nearest(positions: Tensor) -> Tensor:
    return (positions + (0.5 - _SLACK)).long()


def slot_order(occupied: Tensor, mirror: Tensor, teams: bool, ranks: Tensor | None = None) -> Tensor:
    """(clips, people): the old slot for each new one. As from `choose_actors`, people go from left to right and empty
    slots come last in their team, in a mirror too."""
    people = occupied.shape[1]
    slots = torch.arange(people)
    if ranks is None:
        ranks = torch.where(mirror[:, None], people - 1 - slots, slots) / people
    keys = ranks + 2 * ~occupied
    if teams:
        keys = keys + 4 * ((slots >= people // 2) ^ mirror[:, None])
    return keys.argsort(1)


def rearranged(batch: Batch, order: Tensor, mirror: Tensor) -> Batch:
    """Boxes, joints and teams in the slots of `order`, and flipped left to right where `mirror` is set."""
    sign = 1.0 - 2.0 * mirror[:, None, None, None]

    def taken(values: Tensor, columns: Tensor) -> Tensor:
        """Slots in the new order, and within each the (clips, n) `columns`."""
        index = (order[..., None] * columns.shape[1] + columns[:, None]).flatten(1)[:, None]
        return values.flatten(2).gather(2, index.expand(-1, values.shape[1], -1)).reshape(values.shape)

    sides = torch.where(mirror[:, None], torch.tensor([2, 1, 0, 3]), torch.arange(4))
    boxes = taken(batch.boxes, sides) * torch.where(torch.arange(4) % 2 == 0, sign, 1.0)
    joints = batch.joints
    if joints is not None:
        plain = torch.arange(joints.shape[3] * joints.shape[4])
        swapped = plain.reshape(joints.shape[3:])[BODY.mirror_order].flatten()
        signs = torch.where(plain % joints.shape[4] == 0, sign, 1.0)
        joints = (taken(joints, torch.where(mirror[:, None], swapped, plain)).flatten(3) * signs).reshape(joints.shape)
    teams = batch.teams.gather(1, order)
    teams = torch.where(mirror[:, None] & (teams != NOBODY), 1 - teams, teams)
    return Batch(batch.steps, ~boxes[..., 0].isnan(), boxes, teams, joints)
