"""A temperature from training groups that a network did not see."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

_HELD_OUT = 0.25
_MOST_HELD_OUT = 2000
_PRIOR_SPREAD = 0.35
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


def temperature(logits: Tensor, labels: Tensor) -> float:
    """The most probable one, under a log-normal prior around 1."""
    candidates = torch.linspace(-2, 2, 161)
    losses = [torch.nn.functional.cross_entropy(logits / each.exp(), labels, reduction="sum") for each in candidates]
    return float(candidates[(torch.stack(losses) + (candidates / _PRIOR_SPREAD) ** 2 / 2).argmin()].exp())
