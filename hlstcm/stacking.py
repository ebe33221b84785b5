"""How much each of a model's networks counts: what it earns on training groups that it did not see."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

_PRIOR_CLIPS = 1.0
"""The pull towards equal weights is worth about this many clips."""
_PROOF = 3.0
"""Weight that is taken from the best member must lower the total loss by this many times its noise, pro rata. Among
several weak members, one will always seem to help by chance."""


def pooled(logits: Tensor, weights: Tensor, norm: float | Tensor) -> Tensor:
    """(members, clips, classes) calibrated logits, NaN where a member sat out -> (clips, classes) logits.

    The weights of those that took part are scaled to a p-norm of 1. With p = 1 the members count as one witness, and
    with p = 2 as partly independent ones. A member that is alone is left as it is.
    """
    taken = ~logits.isnan()
    weights = weights[:, None, None] * taken
    return (torch.where(taken, logits, 0) * weights).sum(0) / (weights + 1e-30).pow(norm).sum(0).pow(1 / norm)


def earned_weights(held_out: Sequence[Tensor], labels: Tensor) -> tuple[list[float], float]:
    """The weights and the norm under which `pooled` best predicts the labels, from each member's held-out logits."""
    logits = torch.stack(list(held_out)).double()
    judged = logits.isfinite().all(2).any(0)
    logits, labels = logits[:, judged], labels[judged]
    known = logits.isfinite().all(2)
    own = [functional.cross_entropy(each[rows], labels[rows]) for each, rows in zip(logits, known, strict=True)]
    least, best = torch.stack(own).nan_to_num(torch.inf).min(0)
    price = _PROOF * float(least) * len(labels) ** 0.5 if len(labels) else 0
    with torch.inference_mode(False), torch.enable_grad():
        logits, free = logits.clone(), torch.zeros(len(logits) + 1, dtype=torch.float64, requires_grad=True)
        optimiser = torch.optim.LBFGS([free], max_iter=100, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimiser.zero_grad()
            log_weights = free[:-1].log_softmax(0)
            scores = pooled(logits, log_weights.exp(), 1 + free[-1].sigmoid())
            total = functional.cross_entropy(scores, labels, reduction="sum") - _PRIOR_CLIPS * log_weights.mean()
            (total := total + price * (1 - log_weights[int(best)].exp()) + free[-1].square() / 2).backward()
            return total

        optimiser.step(loss)
    return free[:-1].softmax(0).tolist(), 1 + free[-1].sigmoid().item()
