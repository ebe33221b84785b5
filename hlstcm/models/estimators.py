"""Classifiers that scikit-learn fits on one vector a clip. What they learn is kept as tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hlstcm.batch import Batch
from hlstcm.models.network import Network
from hlstcm.models.words import Words

_DEPTH = 24
_DOUBT_CLIPS = 5
"""A feature's variance is pulled towards that of the others, as strongly as by this many clips."""
_NAMES_DOUBT = 3.0
"""The evidence, in nats, at which names count by half."""
_NAMES_PRECISION = 1.0
"""Of the prior on the names' factor: they may explain as much as all the features together."""


class Estimator(Network):
    """A network that is fitted at once, and not by gradient descent."""

    choices: tuple[float, ...] = (0,)
    """Values of `learn`'s one setting, the most cautious first. Cross-validation on the training groups picks one."""
    most_clips = 1_000_000
    """It learns from at most this many, spread over the training clips."""
    words: Words | None = None
    """A prior for `learn`. What is learnt does not need it again."""

    def __init__(self, statistics: Callable[[Batch], Tensor], classes: int, *tensors: str) -> None:
        super().__init__()
        self.statistics, self.classes = statistics, classes
        for name in tensors:
            self.register_buffer(name, torch.empty(0))

    def forward(self, batch: Batch) -> Tensor:
        return self.scores(self.statistics(batch))

    def learn(self, statistics: Tensor, labels: np.ndarray, choice: float, seed: int) -> None:
        raise NotImplementedError

    def scores(self, statistics: Tensor) -> Tensor:
        raise NotImplementedError

    def _load_from_state_dict(self, state: Any, prefix: str, *arguments: Any) -> None:
        """The tensors' sizes follow from the training clips, so they are taken from those that are loaded."""
        for name in self._buffers:
            self._buffers[name] = torch.empty_like(state.get(prefix + name, torch.empty(0)))
        super()._load_from_state_dict(state, prefix, *arguments)


class LinearProbe(Estimator):
    """Ridge regression on standardised features, each class against the rest and all classes counting the same.

    With `words`, half of the prior's variance lies along the directions that tell actions apart, and each class's score
    starts from its nearness to its name. One factor for all the names is learnt, which is 0 if they mislead.
    """

    choices = (16, 4, 1, 0.25)
    weight: Tensor
    bias: Tensor

    def __init__(self, statistics: Callable[[Batch], Tensor], classes: int) -> None:
        super().__init__(statistics, classes, "weight", "bias")

    def learn(self, statistics: Tensor, labels: np.ndarray, choice: float, seed: int) -> None:
        from sklearn.linear_model import Ridge
        from sklearn.utils.class_weight import compute_sample_weight

        values, counts = statistics.double().numpy(), compute_sample_weight("balanced", labels)
        centre = np.average(values, 0, counts)
        values, targets = values - centre, np.eye(self.classes)[labels]
        variances = values.var(0) + (_DOUBT_CLIPS / len(values) + 1e-6) * values.var(0).mean() + 1e-18
        features = np.diag((len(variances) * variances) ** -0.5)
        names = np.zeros((self.classes, len(variances)))
        if self.words:
            features = np.vstack([features, _scaled(self.words.actions, values)]) / 2**0.5
            names = _scaled(self.words.names - self.words.names.mean(0), values)
        # The regression is linear in its targets, so one fit to the labels and the names' scores serves any factor.
        inputs, named = values @ features.T, values @ names.T
        ridge = Ridge(alpha=choice).fit(inputs, both := np.hstack([targets, named]), counts)
        unexplained = np.hsplit(both - ridge.predict(inputs), 2)
        agreement, novelty = ((counts[:, None] * named * each).sum() / choice for each in unexplained)
        factor = _belief(named, targets) * max(agreement, 0) / (novelty + _NAMES_PRECISION)
        own, of_names = np.vsplit(ridge.coef_ @ features, 2)
        weight = own + factor * (names - of_names)
        bias = np.average(targets, 0, counts) - weight @ centre
        self.weight, self.bias = torch.tensor(weight).float(), torch.tensor(bias).float()

    def scores(self, statistics: Tensor) -> Tensor:
        return statistics @ self.weight.T + self.bias


def _scaled(directions: np.ndarray, values: np.ndarray) -> np.ndarray:
    """So that the variances of the centred `values` along them add up to 1."""
    return directions / (np.square(values @ directions.T).sum(1).mean() ** 0.5 + 1e-12)


def _belief(named: np.ndarray, targets: np.ndarray) -> float:
    """The chance that the names mean their clips, from how their centred scores correlate with the labels."""
    targets, (clips, classes) = targets - targets.mean(0), targets.shape
    explained = (named * targets).sum() ** 2 / (np.square(named).sum() * np.square(targets).sum() + 1e-12)
    evidence = -((clips - 1) * (classes - 1) - 1) / 2 * np.log(max(1 - explained, 1e-9))
    return float(1 / (1 + np.exp(_NAMES_DOUBT - evidence)))


class ExtraTrees(Estimator):
    """Extremely randomised trees (Geurts et al., 2006). The nodes of all the trees lie end to end."""

    most_clips = 4000
    roots: Tensor
    branches: Tensor
    """(nodes, 2): the node to go on to. From a leaf, that is itself."""
    feature: Tensor
    threshold: Tensor
    shares: Tensor
    """(nodes, classes)"""
    usual: Tensor
    """(features,): what stands in for a value that is missing."""

    def __init__(self, statistics: Callable[[Batch], Tensor], classes: int, trees: int) -> None:
        super().__init__(statistics, classes, "roots", "branches", "feature", "threshold", "shares", "usual")
        self.trees = trees

    def learn(self, statistics: Tensor, labels: np.ndarray, choice: float, seed: int) -> None:
        from sklearn.ensemble import ExtraTreesClassifier

        self.usual = torch.where(statistics.isfinite(), statistics, torch.nan).nanmedian(0).values.nan_to_num(0)
        forest = ExtraTreesClassifier(
            self.trees, max_depth=_DEPTH, max_leaf_nodes=256, class_weight="balanced", random_state=seed
        )
        trees = [each.tree_ for each in forest.fit(self._filled(statistics).numpy(), labels).estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees)])
        branches = np.concatenate([np.stack([tree.children_left, tree.children_right], 1) for tree in trees])
        own_root, shares = roots[:-1].repeat(np.diff(roots))[:, None], np.zeros((roots[-1], self.classes), np.float16)
        shares[:, forest.classes_] = np.concatenate([tree.value[:, 0] for tree in trees])
        self.roots, self.shares = torch.tensor(roots[:-1]), torch.tensor(shares)
        self.branches = torch.tensor(np.where(branches < 0, np.arange(roots[-1])[:, None], branches + own_root)).int()
        self.feature = torch.tensor(np.concatenate([tree.feature for tree in trees]).clip(min=0)).int()
        self.threshold = torch.tensor(np.concatenate([tree.threshold for tree in trees])).float()

    def scores(self, statistics: Tensor) -> Tensor:
        values, nodes = self._filled(statistics), self.roots.expand(statistics.shape[0], -1)
        for _ in range(_DEPTH):
            right = values.gather(1, self.feature[nodes].long()) > self.threshold[nodes]
            nodes = self.branches[nodes, right.long()].long()
        return (self.shares[nodes].float().mean(1) + 0.01).log()

    def _filled(self, statistics: Tensor) -> Tensor:
        return torch.where(statistics.isfinite(), statistics, self.usual)
