"""Random changes to many training clips at once."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Generator, Tensor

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
        scores = batch.joint_scores.masked_fill(joints[..., 0].isnan(), torch.nan)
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
