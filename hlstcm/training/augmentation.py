"""Random changes to many training clips at once."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Generator, Tensor

from features.skeletons import BODY
from hlstcm.batch import Actors, Batch, batch_of
from hlstcm.recipe import Augmentation, Recipe, Shape


def augmented(clips: Sequence[Actors], recipe: Recipe, shape: Shape, generator: Generator) -> tuple[Batch, Tensor]:
    """The changed clips, and which of them were mirrored."""
    settings, count = recipe.augmentation, len(clips)
    coin, cut, early = torch.rand(3, count, generator=generator)
    mirror = (coin < settings.mirror_chance) & settings.mirror
    cut = cut * settings.time_crop
    spans = torch.stack([cut * early, 1 - cut * (1 - early)], 1)
    ranks = torch.rand(count, shape.people, generator=generator) if settings.swap else None
    batch = batch_of(clips, recipe, shape, mirror, spans, ranks)
    scales = 1 + settings.stretch * _signed(generator, count, 3)
    if batch.joints is not None and batch.joint_scores is not None:
        joints = _moved(batch.joints, batch.boxes, scales, settings, generator)
        scores = batch.joint_scores
        if settings.pose_faults:
            joints, scores = _spoilt(joints, scores, batch.boxes, settings.pose_faults, generator)
        scores = scores.masked_fill(joints[..., 0].isnan(), torch.nan)
        batch = replace(batch, joints=joints, joint_scores=scores)
    return replace(batch, boxes=batch.boxes * scales[:, None, None, [0, 1, 0, 1]]), mirror


def _signed(generator: Generator, *size: int) -> Tensor:
    return 2 * torch.rand(size, generator=generator) - 1


def _moved(joints: Tensor, boxes: Tensor, scales: Tensor, settings: Augmentation, generator: Generator) -> Tensor:
    clips, dims = len(joints), joints.shape[-1]
    points = joints.reshape(clips, -1, dims)
    if settings.rotation_degrees:
        angles = _signed(generator, clips) * math.radians(settings.rotation_degrees) / (1 if dims == 3 else 4)
        turn = torch.eye(dims).repeat(clips, 1, 1)
        turn[:, 0, 0] = turn[:, -1, -1] = angles.cos()
        turn[:, 0, -1], turn[:, -1, 0] = angles.sin(), -angles.sin()
        centre = joints.flatten(1, 2).flatten(2).nanmean(1).view(clips, -1, dims).nanmean(1, keepdim=True)
        points = torch.baddbmm((centre - centre @ turn) * scales[:, None, :dims], points, turn * scales[:, None, :dims])
    elif settings.stretch:
        points = points * scales[:, None, :dims]
    if settings.joint_noise:
        heights = (boxes[..., 3] - boxes[..., 1]).flatten(1).nanmean(1)[:, None, None]
        points = points.addcmul(torch.randn(points.shape, generator=generator), heights, value=settings.joint_noise)
    if settings.joint_dropout:
        dropped = torch.rand(*points.shape[:2], 1, generator=generator) < settings.joint_dropout
        points = points.masked_fill(dropped, torch.nan)
    return points.view_as(joints)


def _spoilt(joints: Tensor, scores: Tensor, boxes: Tensor, share: float, generator: Generator) -> tuple[Tensor, Tensor]:
    """Joints and confidences, in that share of the clips with the faults of real estimators, to a random degree."""
    clips, steps, people, count, dims = joints.shape
    degree = ((torch.rand(clips, generator=generator) - (1 - share)) / share).clamp(min=0)[:, None, None, None]
    height = (boxes[..., 3] - boxes[..., 1]).flatten(1).nanmean(1)[:, None, None, None, None] * degree[..., None]

    def runs(chance: float, longest: float, *parts: int) -> Tensor:
        """(clips, steps, people, parts): with that chance, one run of steps, up to that share of the clip long."""
        coin, middle, length = torch.rand(3, clips, 1, people, *parts, generator=generator)
        return (coin < chance * degree) & (
            (torch.linspace(0, 1, steps)[:, None, None] - middle).abs() < length * longest / 2
        )

    exchanged = runs(0.3, 0.5, 2)[..., (torch.arange(count) >= 9).long()]  # The arms, or the legs.
    joints = torch.where(exchanged[..., None], joints[..., BODY.mirror_order, :], joints)
    scores = torch.where(exchanged, scores[..., BODY.mirror_order], scores)
    joints = joints + 0.03 * height * torch.randn(joints.shape, generator=generator)
    if dims == 2:  # Depth comes from sensors that stand still.
        joints = joints + 0.03 * height * torch.randn(clips, steps, 1, 1, 2, generator=generator).cumsum(1)
    # Estimators differ in how sure they say they are, and many files do not say.
    scores = scores.pow(torch.rand(clips, 1, 1, 1, generator=generator) * 2 * degree + 1 - degree + 1e-3)
    missing = runs(0.6, 1.0, count) | runs(0.2, 0.5, 1)  # A joint, or a whole person.
    return joints.masked_fill(missing[..., None], torch.nan), scores
