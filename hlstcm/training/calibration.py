"""A temperature from training groups that a network did not see."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_FOLDS = 4
_USUAL_DOUBT = 0.01
"""Training clips ought to get about the confidence that this much label smoothing would leave them."""
_PRIOR_SPREAD = 0.45
"""Of the temperature's logarithm. A dozen clips that are all right would otherwise drive it to zero."""


def held_out_folds(labels: np.ndarray, groups: Sequence[str], seed: int) -> list[np.ndarray]:
    """Up to four sets of whole groups, of about equal size, each of which leaves every class something to train on.

    They depend on no network, so all of a model's networks are judged on the same clips.
    """
    names, group_of = np.unique(np.asarray(groups), return_inverse=True)
    counts = np.zeros((len(names), labels.max() + 1), np.int64)
    np.add.at(counts, (group_of, labels), 1)
    total, held, fold_of = counts.sum(0), np.zeros((_FOLDS, counts.shape[1]), np.int64), np.full(len(names), -1)
    for group in np.random.default_rng(seed).permutation(len(names)):
        # The fold that has least of this group's classes comes first.
        for fold in np.argsort(held @ counts[group] * len(labels) + held.sum(1), kind="stable"):
            rest = total - held[fold] - counts[group]
            if (rest > 0).sum() == (total > 0).sum() and 2 * rest.sum() >= len(labels):
                held[fold], fold_of[group] = total - rest, fold
                break
    return [np.flatnonzero(fold_of[group_of] == fold) for fold in range(_FOLDS) if held[fold].any()]


def temperature(logits: Tensor, labels: Tensor, label_smoothing: float) -> float:
    """The most probable one for these held-out clips, if any, under a prior that undoes the label smoothing."""

    def gap(smoothing: float) -> float:
        """Between the logits of the right class and a wrong one, once a network fits its targets."""
        return math.log1p(logits.shape[1] * (1 - smoothing) / smoothing)

    expected = gap(min(max(label_smoothing, _USUAL_DOUBT), 0.9)) / gap(_USUAL_DOUBT)
    offsets = torch.linspace(-3, 3, 241)
    candidates = expected * offsets.exp()
    losses = torch.stack([functional.cross_entropy(logits / each, labels, reduction="sum") for each in candidates])
    return float(candidates[(losses + (offsets / _PRIOR_SPREAD) ** 2 / 2).argmin()])
