"""Whether two classes differ only in direction, as walking left and walking right do. Mirroring would merge them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from features.skeletons import BODY
from hlstcm.batch import Batch, batch_of
from hlstcm.recipe import Architecture, Recipe, Sampling
from hlstcm.training.examples import Examples

_FEWEST_CLIPS, _MOST_CLIPS = 3, 30
"""Of each class."""
_AGREEMENT = 0.85
"""The share of two classes' clips that must point the way that their class does. Chance is a half."""


def direction_matters(examples: Examples, groups: Sequence[str], network: Architecture) -> bool:
    """Whether some class is the mirror image of another, in the bodies or in any one stream."""
    recipe = Recipe(network, Sampling(12))
    classes: dict[str, list[_Class]] = {}
    for label in range(examples.shape.classes):
        indices = examples.usable[examples.labels[examples.usable] == label]
        if len(indices) >= _FEWEST_CLIPS:
            indices = indices[np.linspace(0, len(indices) - 1, min(len(indices), _MOST_CLIPS)).astype(int)]
            mirror = torch.arange(2 * len(indices)) >= len(indices)
            batch = batch_of(examples.read(indices) * 2, recipe, examples.shape, mirror)
            for kind, (plain, mirrored) in _descriptions(batch).items():
                classes.setdefault(kind, []).append(_Class.of(plain, mirrored, [groups[each] for each in indices]))
    return any(one.mirrors(other) for kind in classes.values() for one, other in combinations(kind, 2))


@dataclass(frozen=True)
class _Class:
    plain: Tensor
    mirrored: Tensor
    """(clips, features) each."""
    weights: Tensor
    """(features,): a linear classifier that tells the clips from their mirror images."""
    consistency: float
    """The share of the clips that such a classifier gets right when it has not seen their group."""

    @classmethod
    def of(cls, plain: Tensor, mirrored: Tensor, groups: Sequence[str]) -> "_Class":
        changes = plain - mirrored
        group_of = np.unique(groups, return_inverse=True)[1] if len(set(groups)) > 1 else np.arange(len(groups))
        right = [changes[group_of == each] @ _weights(changes[group_of != each]) > 0 for each in set(group_of)]
        return cls(plain, mirrored, _weights(changes), float(torch.cat(right).float().mean()))

    def mirrors(self, other: "_Class") -> bool:
        """Each class has a direction, each takes the other's clips for mirror images, and little else differs."""
        if self.consistency + other.consistency < 2 * _AGREEMENT:
            return False
        opposed = [((b.mirrored - b.plain) @ a.weights > 0).float().mean() for a, b in ((self, other), (other, self))]
        # Squared distances between the classes' means: by chance alone, as they are, and with one class mirrored.
        chance = self.plain.var(0) / len(self.plain) + other.plain.var(0) / len(other.plain)
        apart, still_apart = ((self.plain.mean(0) - each.mean(0)) ** 2 for each in (other.plain, other.mirrored))
        unexplained = ((still_apart - apart / 3 - chance) / _shrunk(chance)).sum()
        return bool(sum(opposed) >= 2 * _AGREEMENT and unexplained < 0)


def _weights(changes: Tensor) -> Tensor:
    """Diagonal linear discriminant analysis."""
    return changes.mean(0) / _shrunk(changes.var(0, correction=0))


def _shrunk(variances: Tensor) -> Tensor:
    """Drawn towards their mean, since a few clips give some features a small variance by chance."""
    return variances + variances.mean() + 1e-6


def _descriptions(batch: Batch) -> dict[str, tuple[Tensor, ...]]:
    """Of a batch of clips followed by their mirror images: for each kind of input, the features of both halves."""
    boxes = batch.boxes.unflatten(-1, (2, 2))
    height = (boxes[..., 1:, 1:] - boxes[..., :1, 1:]).nanmean((1, 2), True)
    bodies = [(boxes - boxes.nanmean((1, 2, 3), True)) / height]
    if batch.joints is not None:
        # Left and right limbs are pooled, since people use the same hand on either side of the picture.
        joints = torch.stack([batch.joints, batch.joints[:, :, :, BODY.mirror_order]]).nanmean(0)
        bodies.append((joints[..., :2] - joints[..., :2].nanmean(3, True)) / height)
    kinds = {"bodies": torch.cat(bodies, 3), **batch.streams}
    found = {kind: _over_time(values).chunk(2) for kind, values in kinds.items()}
    if batch.joints is not None and batch.joints.shape[-1] == 3:
        # A mirror that faces the camera, for walking towards it and away.
        depths = batch.joints[..., 2:].nanmean(3, True)
        depths = ((depths - depths.nanmean((1, 2), True)) / height).chunk(2)[0]
        flat = found["bodies"][0]
        found["depth"] = tuple(torch.cat([flat, _over_time(each)], 1) for each in (depths, -depths))
    return found


def _over_time(values: Tensor) -> Tensor:
    """(clips, steps, ...) -> (clips, features): the mean, each third of the clip less the mean, and the spread."""
    mean = values.nanmean(1, True)
    thirds = (values - mean).unflatten(1, (3, -1)).nanmean(2)
    return torch.cat([mean, thirds, (values - mean).square().nanmean(1, True).sqrt()], 1).flatten(1).nan_to_num(0, 0, 0)
