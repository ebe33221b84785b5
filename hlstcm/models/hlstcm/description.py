"""Each person at each step as one vector, whatever the resolution of the video and their place in it."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from features.people import MIRRORED
from hlstcm.batch import Batch
from hlstcm.models.attention import nearest_first
from hlstcm.models.hlstcm.settings import Description
from hlstcm.recipe import Shape

GEOMETRY = 9
"""The width of `geometry`."""

_MOTION_GAIN = 4.0
"""Brings the values to a spread of about a half, which is that of the geometry."""


class Describer(nn.Module):
    def __init__(self, settings: Description, shape: Shape) -> None:
        super().__init__()
        self.settings, self.actors = settings, shape.actors
        sizes = [shape.widths[name] for name in settings.streams] + [GEOMETRY] * settings.geometry
        self.width = settings.width or sum(sizes)
        self.layers = nn.ModuleList(nn.Linear(size, self.width) for size in sizes if settings.width)

    def forward(self, batch: Batch) -> Tensor:
        """(clips, steps, people, width), zero where a person is absent."""
        settings, present = self.settings, batch.present[..., None]
        towards = _to_partner((batch.boxes[..., :2] + batch.boxes[..., 2:]) / 2, self.actors)
        flipped = towards[..., :1].nanmean(1, keepdim=True) < 0 if settings.face_partner else None
        parts = []
        for name in settings.streams:
            stream = batch.streams[name]
            if flipped is not None:
                stream = torch.where(flipped, batch.streams[name + MIRRORED], stream)
            parts.append(self._motion(stream) if name == "motion" else self._appearance(stream))
        if settings.geometry:
            parts.append(geometry(batch.boxes, towards, flipped))
        if self.layers:
            joined = torch.stack([layer(part) for layer, part in zip(self.layers, parts, strict=True)]).sum(0)
            parts = [functional.layer_norm(joined, [self.width]).relu()]
        return functional.dropout(torch.cat(parts, dim=-1), settings.dropout, self.training) * present

    def _motion(self, motion: Tensor) -> Tensor:
        settings, motion = self.settings, motion.nan_to_num()
        if self.training and settings.motion_jitter:
            motion = jittered(motion, settings.motion_jitter)
        if settings.compress_motion:
            roots = motion.sqrt()
            motion = (roots - roots.mean(-1, keepdim=True)) * _MOTION_GAIN
        if self.training and settings.motion_noise:
            motion = motion + torch.empty_like(motion).uniform_(-settings.motion_noise, settings.motion_noise)
        return motion

    def _appearance(self, appearance: Tensor) -> Tensor:
        gain = torch.ones_like(appearance[:, :1, :1, :1])
        if "motion" in self.settings.streams:
            gain = functional.dropout(gain, self.settings.appearance_dropout, self.training)
        if self.settings.centre_appearance:
            mean = appearance.nanmean(1, keepdim=True)
            # Relative to the size of the features, which depends on the backbone.
            appearance, gain = appearance - mean, gain * mean.square().mean(-1, keepdim=True).rsqrt()
        return (appearance * gain).nan_to_num(0, 0, 0)


def jittered(motion: Tensor, share: float) -> Tensor:
    """(clips, steps, people, 4 x grid x grid), each track as seen through a window that is a little off."""
    clips, steps, people, width = motion.shape
    grid = math.isqrt(width // 4)
    maps = motion.transpose(1, 2).reshape(clips * people, 4 * steps, grid, grid)
    scale, shift = motion.new_empty(2, len(maps), 2).uniform_(-2 * share, 2 * share)  # The window spans -1 to 1.
    windows = torch.cat([torch.diag_embed(1 + scale), shift[..., None]], dim=-1)
    points = functional.affine_grid(windows, list(maps.shape), align_corners=False)
    return functional.grid_sample(maps, points, align_corners=False).view(clips, people, steps, width).transpose(1, 2)


def geometry(boxes: Tensor, towards: Tensor, flipped: Tensor | None) -> Tensor:
    """Place relative to the partner and to the track's mean, size, and change of size, in body heights."""
    centres, sizes = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    places = torch.cat([towards, centres - centres.nanmean(1, keepdim=True)], dim=-1)
    if flipped is not None:
        places[..., ::2] *= 1 - 2 * flipped
    lengths = torch.cat([places, sizes, sizes - sizes.nanmean(1, keepdim=True)], dim=-1)
    height = sizes[..., 1:].nanmean(1, keepdim=True)
    return torch.cat([lengths / height, towards[..., :1].isfinite()], dim=-1).nan_to_num(0, 0, 0)


def _to_partner(points: Tensor, actors: int | None) -> Tensor:
    """From each person's point to the mean of the others', or in a crowd to the nearest. NaN if absent or alone."""
    if actors:
        partner = nearest_first(points.nanmean(1), actors)[0][:, None, :, 1:2]
        return points.gather(2, partner.expand_as(points)) - points
    others = points.isfinite().sum(2, keepdim=True) - 1
    return ((points.nansum(2, keepdim=True) - points) / others - points).masked_fill(others == 0, torch.nan)
