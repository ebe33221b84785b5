"""A temperature from training groups that a network did not see."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_HELD_OUT = 0.25
_MOST_HELD_OUT = 2000
_USUAL_DOUBT = 0.01
"""Training clips ought to get about the confidence that this much label smoothing would leave them."""
_PRIOR_SPREAD = 0.45
"""Of the temperature's logarithm. A dozen clips that are all right would otherwise drive it to zero."""


def held_out(indices: np.ndarray, labels: np.ndarray, groups: Sequence[str], seed: int) -> np.ndarray:
    """Whole groups, about a quarter of the clips, that leave every class something to train on. Possibly none."""
    names, group_of = np.unique(np.asarray(groups)[indices], return_inverse=True)
    counts = np.zeros((len(names), labels.max() + 1), np.int64)
    np.add.at(counts, (group_of, labels[indices]), 1)
    left, taken = counts.sum(0), []
    for group in np.random.default_rng(seed).permutation(len(names)):
        if len(indices) - left.sum() >= min(_HELD_OUT * len(indices), _MOST_HELD_OUT):
            break
        rest = left - counts[group]
        if (rest > 0).sum() == (left > 0).sum() and 2 * rest.sum() >= len(indices):
            left = rest
            taken.append(group)
    return indices[np.isin(group_of, taken)]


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
