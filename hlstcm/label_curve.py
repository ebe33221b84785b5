"""Accuracy against the number of labels, for a linear classifier that is quick enough to fit a hundred times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hlstcm.batch import batch_of
from hlstcm.models.statistics import plain_statistics
from hlstcm.recipe import Recipe
from hlstcm.training.examples import Examples

_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
_FITS = 20
"""At least this many for each share below 1, over all folds."""
_RIDGE = 0.3
"""As a share of the variance of all the features together."""
_CLIPS_AT_ONCE = 128

Split = tuple[np.ndarray, np.ndarray]
"""The indices of the training clips, and of the test clips. A clip that could not be extracted has -1."""


@dataclass(frozen=True)
class LabelCurve:
    clips: list[float]
    """The mean number of training clips at each point. The last point has all, and the one before about half."""
    right: np.ndarray
    """(points, test clips): the share of the draws of training clips after which each was labelled correctly."""

    @property
    def accuracy(self) -> list[float]:
        return list(self.right.mean(1).tolist())

    def gain(self, steps: int) -> tuple[float, float]:
        """What the last steps added to the accuracy, and the standard error of that."""
        gains = self.right[-1] - self.right[-1 - steps :][0]
        # Where no clip changed, the next one still might.
        return float(gains.mean()), math.hypot(gains.std() / math.sqrt(len(gains)), 1 / len(gains))


def label_curve(
    examples: Examples, recipe: Recipe, groups: Sequence[str], splits: Sequence[Split]
) -> LabelCurve | None:
    """None if no class has a second training clip. A test clip that `recipe`'s network cannot read counts as wrong."""
    labels, features = torch.from_numpy(examples.labels), _features(examples, recipe)
    row_of = np.full(len(labels) + 1, -1)  # The last is for the index -1.
    row_of[examples.usable] = np.arange(len(examples.usable))
    group_of, points = np.unique(groups, return_inverse=True)[1], {}
    for share in _SHARES:
        sizes, right, draws = [], [], 1 if share == 1 else math.ceil(_FITS / len(splits))
        for fold, (train, test) in enumerate(splits):
            train, seen, hits = train[row_of[train] >= 0], row_of[test] >= 0, np.zeros(len(test))
            for draw in range(draws if len(train) else 0):
                some = _drawn(train, examples.labels, group_of, share, np.random.default_rng([fold, draw]))
                guesses = _guesses(features, row_of[some], labels[some], row_of[test[seen]])
                hits[seen] += (guesses == labels[test[seen]]).numpy() / draws
                sizes.append(len(some))
            right.append(hits)
        points[float(np.mean(sizes or [0]))] = np.concatenate(right)
    return LabelCurve(list(points), np.stack(list(points.values()))) if len(points) > 1 else None


def _drawn(
    train: np.ndarray, labels: np.ndarray, groups: np.ndarray, share: float, random: np.random.Generator
) -> np.ndarray:
    """That share of each class, group after group, since somebody with fewer labels has labelled fewer recordings."""
    order = random.permutation(train)
    order = order[np.argsort(random.permutation(groups.max() + 1)[groups[order]], kind="stable")]
    classes = (order[labels[order] == label] for label in np.unique(labels[order]))
    return np.concatenate([own[: max(1, int(share * len(own)))] for own in classes])


def _features(examples: Examples, recipe: Recipe) -> list[Tensor]:
    """Blocks of (usable clips, features) that count the same: the plain statistics, and the scene if it is read.

    What a clip shares with its mirror image stands apart from what changes, so no label need say whether sides matter.
    """
    parts = []
    for some in np.array_split(examples.usable, 1 + len(examples.usable) // _CLIPS_AT_ONCE):
        batch = batch_of(examples.read(some) * 2, recipe, examples.shape, torch.arange(2 * len(some)) >= len(some))
        plain, mirrored = plain_statistics(batch).nan_to_num(torch.nan, torch.nan, torch.nan).chunk(2)
        people = torch.cat([plain + mirrored, (plain - mirrored).abs(), plain - mirrored], 1)
        parts.append([people, *(each[: len(some)] for each in batch.scene.values())])
    return [torch.cat(block) for block in zip(*parts, strict=True)]


def _guesses(features: Sequence[Tensor], train: np.ndarray, labels: Tensor, test: np.ndarray) -> Tensor:
    """Ridge regression through the clips' inner products, standardised by the training clips alone."""
    kernel = torch.zeros(len(train) + len(test), len(train))
    for block in features:
        values = block[np.concatenate([train, test])]
        values = (values - values[: len(train)].nanmean(0)).nan_to_num_(0)
        variances = values[: len(train)].square().mean(0)
        variances = variances + variances.quantile(0.75) + 1e-9  # Or features that hold only noise would be blown up.
        values = values.mul_(variances.rsqrt()).clamp_(-3, 3)
        products = values @ values[: len(train)].T
        kernel += products / (len(features) * products.diagonal().mean() + 1e-9)
    targets = functional.one_hot(labels).float()
    usual = targets.mean(0)
    weights = torch.linalg.solve(kernel[: len(train)] + _RIDGE * torch.eye(len(train)), targets - usual)
    return (kernel[len(train) :] @ weights + usual).argmax(1)
