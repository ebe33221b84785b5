"""Fitting a network that needs no gradient descent, and cross-validating it on its training groups."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hlstcm.batch import batch_of, mirrored_labels
from hlstcm.classifier import Member, over_views
from hlstcm.models.estimators import Estimator
from hlstcm.recipe import Recipe
from hlstcm.training.calibration import held_out_folds
from hlstcm.training.examples import Examples

_CLIPS_AT_ONCE = 128
_CLEARLY_BETTER = 1.0
"""A bolder choice must lower the loss of all the held-out clips together by this, in nats. Less is chance."""


def estimate(network: Estimator, recipe: Recipe, examples: Examples, groups: Sequence[str], seed: int) -> Member:
    indices = np.random.default_rng(0).permutation(examples.usable)[: network.most_clips]
    views = 1 + recipe.augmentation.mirror

    def statistics(some: np.ndarray) -> Tensor:
        mirror = torch.arange(views * len(some)) >= len(some)
        batch = batch_of(examples.read(some) * views, recipe, examples.shape, mirror)
        return network.statistics(batch).unflatten(0, (views, -1))

    values = torch.cat([statistics(some) for some in np.array_split(indices, 1 + len(indices) // _CLIPS_AT_ONCE)], 1)
    labels = torch.from_numpy(examples.labels[indices])
    targets = torch.stack([labels, mirrored_labels(examples.task)[labels]])[:views]

    def learn(rows: Tensor, choice: float) -> None:
        network.learn(values[:, rows].flatten(0, 1), targets[:, rows].flatten().numpy(), choice, seed)

    tried = []
    for choice in network.choices:
        logits = torch.full((len(indices), examples.shape.classes), torch.nan)
        for fold in held_out_folds(examples.labels, groups, seed):
            if (held := torch.from_numpy(np.isin(indices, fold))).any() and not held.all():
                learn(~held, choice)
                seen = values[: 1 + recipe.test_mirror, held]
                logits[held] = over_views([network.scores(each) for each in seen], examples.task)
        tried.append((*_calibrated(logits, labels), choice, logits))
    enough = min(loss for loss, *_ in tried) + _CLEARLY_BETTER / len(indices)
    _, temperature, choice, logits = next(each for each in tried if not each[0] > enough)
    learn(torch.ones(len(indices), dtype=torch.bool), choice)
    held_out = torch.full((len(examples.labels), examples.shape.classes), torch.nan)
    held_out[indices] = logits / temperature
    return Member(recipe, examples.shape, network.eval(), temperature, profile=examples.profile, held_out=held_out)


def _calibrated(logits: Tensor, labels: Tensor) -> tuple[float, float]:
    """The least loss that a temperature gives, and that temperature.

    As in Platt's method the labels are doubted by one clip, or a few clips that are all right would drive it to zero.
    """
    known = logits.isfinite().all(1)
    if not known.any():
        return 0.0, 1.0
    candidates, doubt = torch.logspace(-2, 1.5, 141), 1 / (int(known.sum()) + 2)
    losses = [
        functional.cross_entropy(logits[known] / each, labels[known], label_smoothing=doubt) for each in candidates
    ]
    return min(zip(map(float, losses), candidates.tolist(), strict=True))
