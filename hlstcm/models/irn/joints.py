"""From raw joints to what `g` relates: centred, scaled, cut into windows, and set beside each person's partners."""

from typing import NamedTuple

import torch
from torch import Tensor

from features.skeletons import BODY_BONES, BODY_JOINTS
from hlstcm.batch import Batch
from hlstcm.models.attention import nearest_first
from hlstcm.models.irn.settings import IRNSettings
from hlstcm.models.statistics import known_mean

JOINTS = len(BODY_JOINTS)
_WRISTS = slice(BODY_JOINTS.index("left_wrist"), BODY_JOINTS.index("right_wrist") + 1, 3)
_BONES_PER_UNIT = 2.0
"""Coordinates are measured in twice the mean length of a bone, which is about a torso."""


class Views(NamedTuple):
    """Each person with their partners. On the `bodies` axis the person comes first."""

    joints: Tensor
    """(clips, windows, people, bodies, 15, dims, frames), without NaN."""
    known: Tensor
    """(clips, windows, people, bodies, 15) bool: whether the joint is seen in any frame of the window."""
    travel: Tensor | None
    """(clips, windows, people, 1, 1, dims, frames): the centre of a view that follows its person."""
    scores: Tensor | None
    """(clips, windows, people, bodies, 15, 1, frames)"""

    @property
    def present(self) -> Tensor:
        """(clips, windows, people) bool."""
        return self.known[:, :, :, 0].any(-1)


def bone_matrix() -> Tensor:
    """(15, bones): joints times this are bones."""
    one, other = torch.tensor(BODY_BONES).T
    return torch.eye(JOINTS)[:, one] - torch.eye(JOINTS)[:, other]


def views_of(batch: Batch, bones: Tensor, settings: IRNSettings, actors: int | None) -> Views:
    """`bones` is `bone_matrix()`, and `actors` is `Shape.actors`."""
    assert batch.joints is not None
    joints, steps = batch.joints.to(bones.dtype), batch.steps
    confidences = joints[..., :1] * 0 + 1 if batch.joint_scores is None else batch.joint_scores[..., None]
    if joints.shape[2] == 1:
        joints, confidences = (torch.cat([each, each * torch.nan], 2) for each in (joints, confidences))
    joints = _normalised(joints, bones)
    places = known_mean(joints, (1, 3))[:, 0, :, 0]
    bodies, gaps = (each[..., : 1 + (settings.partners or joints.shape[2])] for each in nearest_first(places, actors))
    real = gaps < torch.inf
    if actors:  # Somebody who acts alone is not given a passer-by for a partner.
        real = real & ((bodies[..., :1] >= actors) | (bodies < actors))
    windows, known = _filled(_windows(joints, steps, settings))
    clips = torch.arange(joints.shape[0], device=joints.device)[:, None, None]

    def beside_partners(values: Tensor) -> Tensor:
        return values.movedim(1, 2)[clips, bodies].movedim(3, 1)

    windows, known, scores = beside_partners(windows), beside_partners(known), None
    if settings.confidences:
        scores = beside_partners(_zero_for_nan(_windows(confidences.to(joints.dtype), steps, settings)))
    if settings.facing:
        reach = known_mean(joints[:, :, :, _WRISTS], (1, 3))[:, 0, :, 0]
        targets = torch.where(real[..., 1:2], places[clips, bodies][:, :, 1], reach)
        windows = _turned(windows, _zero_for_nan(places), _zero_for_nan(targets - places))
    known = known & real[:, None, :, :, None]
    if not settings.follows(joints.shape[-1]):
        return Views(windows, known, None, scores)
    own = known[:, :, :, :1, :, None, None].to(windows.dtype)
    travel = (own * windows[:, :, :, :1]).sum(4, keepdim=True) / own.sum(4, keepdim=True).clamp(min=1)
    return Views(windows - travel, known, travel, scores)


def _zero_for_nan(values: Tensor) -> Tensor:
    return torch.where(values.isnan(), 0, values)


def _normalised(joints: Tensor, bones: Tensor) -> Tensor:
    """About each clip's centre, in units of its people's size."""
    centred = joints - known_mean(joints.flatten(1, 3), 1)[:, None, None]
    whole = joints[..., 0].isnan().to(bones.dtype) @ bones.abs() == 0
    lengths = (_zero_for_nan(centred).mT @ bones).square().sum(-2).sqrt()
    size = _BONES_PER_UNIT * known_mean(torch.where(whole, lengths, torch.nan).flatten(1), 1)
    extent = known_mean(centred.abs().flatten(1), 1)  # Serves for poses so sparse that no bone is whole.
    return centred / torch.where(size > 0, size, torch.where(extent > 0, extent, 1))[..., None, None, None]


def _windows(joints: Tensor, steps: Tensor, settings: IRNSettings) -> Tensor:
    """-> (clips, windows, people, 15, dims, frames), NaN past a clip's end.

    For the LSTM, a window starts every half window until one reaches the end of the clip.
    """
    frames, dilation, device = settings.window, settings.dilation, joints.device
    span, stride = (frames - 1) * dilation + 1, frames // 2 * dilation
    spare = (steps - span).clamp(min=0)[:, None]
    if settings.lstm:
        count = 1 + (torch.sym_max(joints.shape[1], span) - span + stride - 1) // stride
        starts = stride * torch.arange(count, device=device)[None]
    else:
        starts = spare // 2
    moments = starts[..., None] + dilation * torch.arange(frames, device=device)
    real = (moments < steps[:, None, None]) & (starts < spare + stride)[..., None]
    windows = joints[torch.arange(joints.shape[0], device=device)[:, None, None], torch.where(real, moments, 0)]
    return torch.where(real[..., None, None, None], windows, torch.nan).movedim(2, -1).contiguous()


def _filled(windows: Tensor) -> tuple[Tensor, Tensor]:
    """(..., dims, frames) without NaN, and (...) whether each joint is known in any frame of its window.

    A missing frame takes the joint's position in the known ones, weighted by the inverse fourth power of the time to
    them, so a short gap is bridged and a joint that vanishes stays about where it was.
    """
    known = ~windows.isnan()
    moments = torch.arange(windows.shape[-1], device=windows.device, dtype=windows.dtype)
    nearness = (moments[:, None] - moments).abs().clamp(min=1) ** -4
    zeroed = torch.where(known, windows, 0)
    guessed = (zeroed @ nearness) / (known.to(windows.dtype) @ nearness).clamp(min=1e-20)
    return torch.where(known, zeroed, guessed), known[..., 0, :].any(-1)


def _turned(windows: Tensor, origins: Tensor, towards: Tensor) -> Tensor:
    """Each person's view about their (clips, people, dims) origin, turned about the vertical until `towards` is +x.

    In 2D that is the scene from its other side or as it is. Unlike a mirror, it leaves a right hand a right hand.
    """
    x, y, *z = (windows - origins[:, None, :, None, None, :, None]).unbind(-2)
    right, _, *ahead = towards[:, None, :, None, None, :, None].unbind(-2)
    if not z:
        return torch.stack([torch.where(right < 0, -x, x), y], -2)
    length = (right.square() + ahead[0].square()).sqrt()
    cos, sin = torch.where(length > 0, right / length, 1), torch.where(length > 0, ahead[0] / length, 0)
    return torch.stack([cos * x + sin * z[0], y, cos * z[0] - sin * x], -2)
