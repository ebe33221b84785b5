"""Chosen actors to the tensors that every network takes. Steps are placed by time, so frame rates do not matter."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from features.actors import trimmed
from features.clips import Task
from features.people import MIRRORED, NOBODY, People
from features.skeletons import BODY
from hlstcm.recipe import Recipe, Sampling, Shape

POSE, SCENE = "pose", "scene"

_SLACK = 0.01
"""Of a step or a frame. Common frame rates land exactly on ties, which rounding error must not decide."""


@dataclass(frozen=True)
class Batch:
    """Actors at evenly spaced steps, in the units of `People`. Networks centre and scale them for themselves.

    What is missing or padded is NaN, and `present` is false in padding.
    """

    steps: Tensor
    """(clips,) int64: how many of the steps are real. The rest, at the end, are padding."""
    present: Tensor
    """(clips, steps, people) bool."""
    boxes: Tensor
    """(clips, steps, people, 4): left, top, right, bottom."""
    teams: Tensor
    """(clips, people) int64: 0, 1 or -1. With teams, the first half of the slots is team 0 and the second team 1."""
    joints: Tensor | None = None
    """(clips, steps, people, 15, 2 or 3), in the order of `features.skeletons.BODY_JOINTS`."""
    streams: Mapping[str, Tensor] = field(default_factory=dict)
    """Each (clips, steps, people, width) float32."""
    box_scores: Tensor | None = None
    """(clips, steps, people): confidence from 0 to 1, and 1 for a box that came without any."""
    joint_scores: Tensor | None = None
    """(clips, steps, people, 15): the same for each joint."""
    scene: Mapping[str, Tensor] = field(default_factory=dict)
    """Each (clips, width): the mean of the clip's descriptions of the scene."""

    def mapped(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        """Every tensor changed alike, as in a move to another device."""
        tensors: dict[str, Any] = {name: change(each) for name, each in vars(self).items() if isinstance(each, Tensor)}
        streams, scene = ({name: change(each) for name, each in own.items()} for own in (self.streams, self.scene))
        return replace(self, **tensors, streams=streams, scene=scene)

    def part(self, clips: slice) -> "Batch":
        """A view of some clips, padded only to the longest of them."""
        some = self.mapped(lambda tensor: tensor[clips])
        steps = int(some.steps.max())
        cut = some.mapped(lambda tensor: tensor[:, :steps] if tensor.ndim > 1 else tensor)
        return replace(cut, teams=some.teams, scene=some.scene)


@dataclass(frozen=True, eq=False)
class Actors:
    """What one network reads of one clip, at the clip's own frames and without its padding."""

    times_s: np.ndarray
    boxes: np.ndarray
    """Each ends in its confidence, as each joint does, so that the two are sampled and reordered together."""
    occupied: np.ndarray
    """(people,) bool: whether anybody is ever in the slot."""
    teams: np.ndarray
    """(people,)"""
    joints: np.ndarray | None
    streams: Mapping[str, np.ndarray]
    scene: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, people: People, inputs: frozenset[str], shape: Shape) -> "Actors":
        """A network for 2D joints sees 3D ones from the front."""
        # A stretch is described at its end, which may lie in the padding.
        rows = {name: each[np.isfinite(each[:, 0])] for name, each in people.scene.items() if name in inputs}
        scene = {name: each.mean(0, np.float32) if len(each) else each.sum(0) * np.nan for name, each in rows.items()}
        people = trimmed(people.narrowed(shape.people)).widened(shape.people)
        joints = None
        if POSE in inputs and people.skeleton and people.keypoints is not None:
            joints = people.skeleton.to_body(_with_scores(people.keypoints[..., : shape.dims], people.scores))
        streams = {name: each for name, each in people.streams.items() if name.removesuffix(MIRRORED) in inputs}
        teams = people.teams.max(0, initial=NOBODY)
        boxes = _with_scores(people.boxes, people.box_scores)
        return cls(people.times_s, boxes, np.any(people.present, axis=0), teams, joints, streams, scene)

    @property
    def visible(self) -> bool:
        """Whether there is anything to judge by. A pose estimator can fail on everybody whom the tracker found."""
        if self.scene:
            return all(np.isfinite(each).all() for each in self.scene.values())
        if self.joints is not None and not self.streams:
            return bool(np.isfinite(self.joints).any())
        return bool(self.occupied.any())

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.boxes, self.joints, *self.streams.values()) if array is not None)


def _with_scores(points: np.ndarray, scores: np.ndarray | None) -> np.ndarray:
    known = np.where(np.isnan(points[..., 0]), np.nan, 1 if scores is None else np.nan_to_num(scores, nan=1))
    return np.concatenate([points, known[..., None]], -1, dtype=points.dtype)


def shape_of(people: People, inputs: frozenset[str], task: Task, attends: bool = False) -> Shape:
    """The sizes that one clip would give a network."""
    dims = people.keypoints.shape[-1] if POSE in inputs and people.keypoints is not None else 2
    widths = {
        name: each.shape[-1]
        for name, each in sorted((*people.streams.items(), *people.scene.items()))
        if name in inputs
    }
    if attends and people.slots > task.actors:
        return Shape(len(task.classes), people.slots, task.teams, dims, widths, task.actors)
    return Shape(len(task.classes), task.actors, task.teams, dims, widths)


def unmet_need(people: People, inputs: frozenset[str], shape: Shape) -> str | None:
    """Why a network cannot read this kind of clip, if it cannot."""
    streams = {**people.streams, **people.scene}
    if missing := sorted(inputs - {POSE} - streams.keys()):
        return f"needs the {' and '.join(missing)} of a video, which this input lacks"
    if POSE in inputs:
        if people.keypoints is None:
            return "needs poses, which this input lacks"
        if people.keypoints.shape[-1] < shape.dims:
            return "was trained on 3D poses, and this input has no depth"
    for name, width in shape.widths.items():
        if (found := streams[name].shape[-1]) != width:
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
) -> Batch:
    """`mirror` is (clips,) bool. `spans` is (clips, 2): where the part to use starts and ends, as shares of the clip.
    `ranks` is (clips, people), from 0 to 1, and reorders the people within their teams."""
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

    joints = None if clips[0].joints is None else sampled("joints")
    teams = torch.from_numpy(np.stack([clip.teams for clip in clips])).long()
    occupied = torch.from_numpy(np.stack([clip.occupied for clip in clips]))
    order = slot_order(occupied, mirror, shape.teams, ranks, shape.actors)
    rows = list(zip(clips, mirror.tolist(), steps.tolist(), _nearest(positions).numpy(), order.numpy(), strict=True))

    def gathered(name: str, twin: bool) -> Tensor:
        stream = np.empty((*positions.shape, shape.people, shape.widths[name]), np.float16)
        for row, (clip, flip, count, nearest, slots) in zip(stream, rows, strict=True):
            row[:count] = clip.streams.get(name + MIRRORED * (flip != twin), clip.streams[name])[
                nearest[:count, None], slots
            ]
            row[count:] = np.nan
        return torch.from_numpy(stream).float()

    twins = (False, True) if recipe.network.twins else (False,)
    scene = {name: torch.from_numpy(np.stack([clip.scene[name] for clip in clips])).float() for name in clips[0].scene}
    names = [name for name in shape.widths if name not in scene]
    streams = {name + MIRRORED * twin: gathered(name, twin) for name in names for twin in twins}
    return replace(arranged(steps, sampled("boxes"), joints, teams, order, mirror), streams=streams, scene=scene)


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


def slot_order(
    occupied: Tensor, mirror: Tensor, teams: bool, ranks: Tensor | None = None, actors: int | None = None
) -> Tensor:
    """(clips, people): the old slot for each new one. As from `choose_actors`, people go from left to right and empty
    slots come last in their team, in a mirror too. In a crowd, the likeliest `actors` stay in front of the others."""
    people = occupied.shape[1]
    slots = torch.arange(people)
    if ranks is None:
        ranks = torch.where(mirror[:, None], people - 1 - slots, slots) / people
    keys = ranks + 2 * ~occupied
    if teams:
        keys = keys + 4 * ((slots >= people // 2) ^ mirror[:, None])
    return (keys + 4 * (slots >= actors) if actors else keys).argsort(1)


def arranged(
    steps: Tensor, boxes: Tensor, joints: Tensor | None, teams: Tensor, order: Tensor, mirror: Tensor
) -> Batch:
    """A batch in the slots of `order`, flipped left to right where `mirror` is set. Boxes and joints end in their
    confidence, as in `Actors`."""
    sign = 1.0 - 2.0 * mirror[:, None, None, None]

    def taken(values: Tensor, columns: Tensor) -> Tensor:
        """Slots in the new order, and within each the (clips, n) `columns`."""
        index = (order[..., None] * columns.shape[1] + columns[:, None]).flatten(1)[:, None]
        return values.flatten(2).gather(2, index.expand(-1, values.shape[1], -1)).reshape(values.shape)

    sides = torch.where(mirror[:, None], torch.tensor([2, 1, 0, 3, 4]), torch.arange(5))
    boxes = taken(boxes, sides)
    corners = boxes[..., :4] * torch.where(torch.arange(4) % 2 == 0, sign, 1.0)
    teams = teams.gather(1, order)
    teams = torch.where(mirror[:, None] & (teams != NOBODY), 1 - teams, teams)
    batch = Batch(steps, ~corners[..., 0].isnan(), corners, teams, box_scores=boxes[..., 4])
    if joints is None:
        return batch
    plain = torch.arange(joints.shape[3] * joints.shape[4])
    swapped = plain.reshape(joints.shape[3:])[BODY.mirror_order].flatten()
    joints = taken(joints, torch.where(mirror[:, None], swapped, plain))
    signs = torch.where(torch.arange(joints.shape[4] - 1) == 0, sign[..., None], 1.0)
    return replace(batch, joints=joints[..., :-1] * signs, joint_scores=joints[..., -1])
