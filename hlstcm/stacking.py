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
_EVIDENCE = 3.0
"""In nats: the held-out labels must be 20 times likelier under a member than under guessing."""
_FREAK_SHARE = 0.05
"""In that test this share of a member's answers count as guesses, so that one confident mistake does not decide it."""
_HEAD_START = 2.0
"""In nats: the favourite counts as the best member until another's total loss is lower by this."""
_UNPROVEN = 1e-6
"""The weight of the rest, which answer where all the others sit out."""


def pooled(logits: Tensor, weights: Tensor, norm: float | Tensor) -> Tensor:
    """(members, clips, classes) calibrated logits, NaN where a member sat out -> (clips, classes) logits.

    The weights of those that took part are scaled to a p-norm of 1. With p = 1 the members count as one witness, and
    with p = 2 as partly independent ones. A member that is alone is left as it is.
    """
    taken = ~logits.isnan()
    weights = weights[:, None, None] * taken
    return (torch.where(taken, logits, 0) * weights).sum(0) / (weights + 1e-30).pow(norm).sum(0).pow(1 / norm)


def earned_weights(
    held_out: Sequence[Tensor], labels: Tensor, favourite: int | None = None
) -> tuple[list[float], float]:
    """The weights and the norm for `pooled`, from each member's held-out logits.

    On a handful of clips, one of several useless members will look good. So only those take part that clearly beat
    guessing, and the `favourite`, which knew something before it saw any label. If there are none, all take part.
    """
    logits = torch.stack(list(held_out)).double()
    right = logits.softmax(2)[:, torch.arange(len(labels)), labels]
    evidence = torch.lerp(right * logits.shape[2], torch.ones_like(right), _FREAK_SHARE).log().nansum(1)
    proven = [at for at, each in enumerate(evidence) if each > _EVIDENCE or at == favourite] or [*range(len(logits))]
    head_starts = torch.tensor([_HEAD_START * (at == favourite) for at in proven])
    weights, norm = _best_weights(logits[proven], labels, head_starts)
    earned = dict(zip(proven, weights, strict=True))
    weights = [earned.get(at, _UNPROVEN) for at in range(len(logits))]
    return [each / sum(weights) for each in weights], norm


def _comparable_losses(logits: Tensor, labels: Tensor) -> Tensor:
    """(members,) mean losses. A network is judged on only some groups, which may be the easy ones. So each is measured
    against the best of those that were judged on the most clips, over the clips that the two share."""
    losses = -logits.log_softmax(2)[:, torch.arange(len(labels)), labels]
    counts, means = losses.isfinite().sum(1), losses.nanmean(1)
    reference = torch.where(counts == counts.max(), means, torch.inf).argmin()
    return means[reference] + (losses - losses[reference]).nanmean(1)


def _best_weights(logits: Tensor, labels: Tensor, head_starts: Tensor) -> tuple[list[float], float]:
    """The weights and the norm under which `pooled` best predicts the labels."""
    judged = logits.isfinite().all(2).any(0)
    logits, labels = logits[:, judged], labels[judged]
    own = _comparable_losses(logits, labels)
    best = (own - head_starts / max(len(labels), 1)).nan_to_num(torch.inf).argmin()
    price = _PROOF * float(own[best]) * len(labels) ** 0.5 if len(labels) else 0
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
