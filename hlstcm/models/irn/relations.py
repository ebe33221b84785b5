"""The relation function `g` over pairs of joints, and its pooling."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from features.devices import relu_layers
from hlstcm.models.irn.joints import JOINTS, Views
from hlstcm.models.irn.settings import IRNSettings, Relation

PARTS = 5
_CHANGE_GAIN = 3.0
"""Brings changes between frames, and nearness, to about the size of coordinates."""


class Pairs(nn.Module):
    """Pairs (i, k) of a person's joints with a partner's, or with their own where i < k, as 0/1 matrices.

    Products with these pick and pool joints faster than indexing does, and their gradients are deterministic.
    """

    first: Tensor
    second: Tensor
    """(pairs, 15)"""
    pools: Tensor
    """(pools, pairs): the pairs that each mean is over."""

    def __init__(self, between_people: bool, by_body_part: bool) -> None:
        super().__init__()
        self.between_people = between_people
        i, k = torch.triu_indices(JOINTS, JOINTS, -JOINTS if between_people else 1)
        parts = torch.arange(PARTS)[:, None]
        # A partner's joints are pooled by part in the partner's own view.
        pools = (i // 3 == parts) | ((k // 3 == parts) & (not between_people))
        self.register_buffer("first", torch.eye(JOINTS)[i], persistent=False)
        self.register_buffer("second", torch.eye(JOINTS)[k], persistent=False)
        self.register_buffer("pools", (pools if by_body_part else pools.any(0)[None]).float(), persistent=False)

    def sides(self, bodies: Tensor) -> tuple[Tensor, Tensor]:
        """Of (clips, windows, people, bodies, ...): the person, and whom they are paired with, in one shape."""
        other = bodies[:, :, :, 1:] if self.between_people else bodies[:, :, :, :1]
        return bodies[:, :, :, :1].expand_as(other), other


class Relations(nn.Module):
    """One `g`, summed over the pairs of its kind."""

    names: Tensor
    """(15, n): what tells `g` which joint an object is."""

    def __init__(self, kind: Relation, settings: IRNSettings, dims: int) -> None:
        super().__init__()
        self.settings = settings
        kinds = ("inter", "intra") if kind == "naive" else (kind,)
        self.pairs = nn.ModuleDict({name: Pairs(name == "inter", settings.by_body_part) for name in kinds})
        index = torch.arange(JOINTS)
        names = torch.eye(JOINTS) if settings.one_hot else torch.stack([index, index // 3], 1).float()
        self.register_buffer("names", names, persistent=False)
        own, shared = _input_names(settings, dims)
        self.object_width = len(own)
        self.inputs = [*((side, *name) for side in ("one", "other") for name in own), *(("pair", *n) for n in shared)]
        """What each input of `g` is."""
        widths = (len(self.inputs), *settings.g)
        self.g = nn.ModuleList(nn.Linear(*layer) for layer in pairwise(widths))
        self.width = settings.g[-1] * (PARTS if settings.by_body_part else 1)

    def forward(self, views: Views, dtype: torch.dtype, emphasis: dict[str, Tensor] | None) -> tuple[Tensor, Tensor]:
        """For each person, the sums of `g`, (clips, windows, people, pools, width), and how many pairs each is over.

        `g` runs in `dtype`. `emphasis` weighs each kind's pairs, (clips, 15, 15), for `explain`.
        """
        sums, counts = [], []
        for name, pairs in self.pairs.items():
            assert isinstance(pairs, Pairs)
            one, other = pairs.sides(views.known.to(self.names.dtype))
            weights = (one @ pairs.first.T) * (other @ pairs.second.T)
            if emphasis:
                weights = weights * ((pairs.first @ emphasis[name]) * pairs.second).sum(-1)[:, None, None, None]
            weights = weights[..., None, :] * pairs.pools
            later_layers = [_weights(layer, dtype) for layer in self.g[1:]]
            related = relu_layers(self._first_layer(pairs, views, dtype), later_layers, self.training)
            sums.append((weights.to(dtype) @ related).to(weights.dtype).sum(3))
            counts.append(weights.sum(-1, keepdim=True).sum(3))
        return sum(sums[1:], sums[0]), sum(counts[1:], counts[0])

    @torch.no_grad()
    def take_first_layer(self, other: "Relations") -> None:
        """Each input gets the weights that it has in the other `g`. New ones, such as depth, start at zero."""
        own, theirs = self.g[0], other.g[0]
        assert isinstance(own, nn.Linear) and isinstance(theirs, nn.Linear)
        if own.out_features != theirs.out_features:
            return
        columns = dict(zip(other.inputs, theirs.weight.T, strict=True))
        for column, (side, kind, *place) in zip(own.weight.T, self.inputs, strict=True):
            # Where the view stood still, a person's travel was part of each joint's velocity.
            names = [(side, each, *place) for each in (kind, "velocity" if kind == "travel" else kind)]
            column[:] = next((columns[name] for name in names if name in columns), 0)

    def _first_layer(self, pairs: Pairs, views: Views, dtype: torch.dtype) -> Tensor:
        """It is linear in each joint object, so an object's term is computed once and not for each of its pairs.

        One product then gives every pair its two terms, and those of its distances and motions.
        """
        one, other = pairs.sides(views.joints)
        scores = (None, None) if views.scores is None else pairs.sides(views.scores)
        lead, width = one.shape[:-3], self.object_width
        weight, bias = _weights(self.g[0], dtype)
        picks = [each.T.to(dtype).expand(*lead, -1, -1) for each in (pairs.first, pairs.second)]
        terms = [
            functional.linear(self._objects(one, scores[0], views).to(dtype), weight[:, :width], bias),
            functional.linear(self._objects(other, scores[1], views).to(dtype), weight[:, width : 2 * width]),
        ]
        if self.settings.distance_and_motion:
            picks.append(self._measures(pairs, one, other).to(dtype))
            terms.append(weight[:, 2 * width :].T.expand(*lead, -1, -1))
        return (torch.cat(picks, -2).mT @ torch.cat(terms, -2)).relu_()

    def _objects(self, joints: Tensor, scores: Tensor | None, views: Views) -> Tensor:
        """(..., 15, dims, frames) -> (..., 15, object_width)."""
        parts = [joints.flatten(-2)]
        if self.settings.velocities:
            parts.append(_changes(joints))
        if scores is not None:
            parts.append(scores.flatten(-2))
        if views.travel is not None:
            parts.append(_changes(views.travel).expand(*joints.shape[:-2], -1))
        return torch.cat([*parts, self.names.expand(*joints.shape[:-2], -1)], -1)

    def _measures(self, pairs: Pairs, one: Tensor, other: Tensor) -> Tensor:
        """The paper's D and M, (..., measures, pairs). Pairs come last so that arithmetic runs on long rows."""
        both = torch.cat([one, other], -3).movedim(-3, -1)
        later = torch.cat([one[..., :-1], other[..., 1:]], -3).movedim(-3, -1)
        differences = torch.cat([both, later], -2) @ torch.cat([pairs.first, -pairs.second], 1).T
        measures = differences.square_().sum(-3).sqrt_()
        if not self.settings.closeness:
            return measures
        distance, motion = measures.split([self.settings.window, self.settings.window - 1], -2)
        change, nearness = motion - distance[..., :-1, :], (-2 * distance).exp()
        return torch.cat([distance, _CHANGE_GAIN * change, _CHANGE_GAIN * nearness], -2)


def _input_names(settings: IRNSettings, dims: int) -> tuple[list[tuple[str, int, int]], ...]:
    """(kind, axis, frame) of each value of a joint object and of a pair, in the order of `_objects` and `_measures`."""
    frames, measured = settings.window, settings.distance_and_motion
    own = {
        "position": (dims, frames),
        "velocity": (dims * settings.velocities, frames - 1),
        "confidence": (settings.confidences, frames),
        "travel": (dims * settings.follows(dims), frames - 1),
        "flag" if settings.one_hot else "number": (1, JOINTS if settings.one_hot else 2),
    }
    shared = {
        "distance": (measured, frames),
        "change" if settings.closeness else "motion": (measured, frames - 1),
        "nearness": (measured and settings.closeness, frames),
    }
    return tuple(
        [(kind, axis, at) for kind, (axes, count) in sizes.items() for axis in range(axes) for at in range(count)]
        for sizes in (own, shared)
    )


def _weights(layer: nn.Module, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    assert isinstance(layer, nn.Linear)
    return layer.weight.to(dtype), layer.bias.to(dtype)


def _changes(tracks: Tensor) -> Tensor:
    """(..., dims, frames) -> (..., dims * (frames - 1))."""
    return _CHANGE_GAIN * (tracks[..., 1:] - tracks[..., :-1]).flatten(-2)
