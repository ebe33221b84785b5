"""From raw joints to the paper's joint objects: centred, scaled and cut into windows of frames."""

import torch
from torch import Tensor

from features.skeletons import BODY_BONES

_BONES_PER_UNIT = 2.0
"""Coordinates are measured in twice the mean length of a bone, which is about a torso."""


def masked_mean(values: Tensor, known: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    """The mean of the known values, keeping `dim` with size one; zero where none is known."""
    return torch.where(known, values, 0).sum(dim, keepdim=True) / known.sum(dim, keepdim=True).clamp(min=1)


def normalised(joints: Tensor) -> Tensor:
    """(clips, steps, people, 15, dims) about each clip's centre, in units of its people's size. NaN stays NaN."""
    known = ~joints.isnan()
    centred = joints - masked_mean(joints, known, (1, 2, 3))
    bones = torch.stack([centred[..., one, :] - centred[..., other, :] for one, other in BODY_BONES], dim=-2)
    lengths = torch.linalg.vector_norm(bones, dim=-1, keepdim=True)
    size = _BONES_PER_UNIT * masked_mean(lengths, ~lengths.isnan(), (1, 2, 3))
    extent = masked_mean(centred.abs(), known, (1, 2, 3, 4))  # for poses so sparse that no bone is whole
    return centred / torch.where(size > 0, size, extent.clamp(min=1e-6))


def cut_windows(joints: Tensor, steps: Tensor, frames: int, dilation: int, central: bool) -> Tensor:
    """(clips, steps, people, 15, dims) -> (clips, windows, people, 15, dims, frames), NaN past a clip's end.

    Windows start every half window until one reaches the end of the clip.
    """
    span, stride = (frames - 1) * dilation + 1, frames // 2 * dilation
    spare = (steps - span).clamp(min=0)[:, None]
    if central:
        starts = spare // 2
    else:
        starts = torch.arange(0, torch.sym_max(joints.shape[1] - span, 0) + stride, stride, device=joints.device)[None]
    moments = starts[..., None] + dilation * torch.arange(frames, device=joints.device)
    real = (moments < steps[:, None, None]) & (starts < spare + stride)[..., None]
    clips = torch.arange(joints.shape[0], device=joints.device)[:, None, None]
    windows = joints[clips, torch.where(real, moments, 0)]
    return torch.where(real[..., None, None, None], windows, torch.nan).movedim(2, -1)


def filled(windows: Tensor) -> tuple[Tensor, Tensor]:
    """(..., dims, frames) without NaN, and (...) whether each joint is known in any frame of its window.

    A missing frame takes the joint's position in the known ones, weighted by the inverse fourth power of the time to
    them, so a short gap is bridged and a joint that vanishes stays where it was.
    """
    known = ~windows.isnan()
    moments = torch.arange(windows.shape[-1], device=windows.device, dtype=windows.dtype)
    nearness = (moments[:, None] - moments).abs().clamp(min=1) ** -4
    zeroed = torch.where(known, windows, 0)
    guessed = (zeroed @ nearness) / (known.to(windows.dtype) @ nearness).clamp(min=1e-20)
    return torch.where(known, zeroed, guessed), known[..., 0, :].any(-1)
