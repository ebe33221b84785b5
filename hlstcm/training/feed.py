"""Shuffled, augmented batches on the device, made ahead of the steps that use them."""

from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, islice, pairwise
from operator import methodcaller
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from features.clips import Task
from hlstcm.batch import Batch, mirrored_labels
from hlstcm.profile import Profile
from hlstcm.recipe import Recipe, Shape
from hlstcm.training.augmentation import augmented
from hlstcm.training.examples import Examples
from hlstcm.training.update import Schedule, Workers

_BLOCK_VALUES = 2_000_000
_BLOCK_CLIPS = 256
"""Batches are made several at a time, since most of the cost of a small one is the calls and not the arithmetic."""


@dataclass(frozen=True)
class Step:
    batch: Batch
    targets: Tensor
    """(clips, classes) probabilities."""
    weights: Tensor
    """(clips,): each clip's share of the loss over all workers."""


def derived_seed(*parts: int) -> int:
    return int(np.random.SeedSequence([part % 2**64 for part in parts]).generate_state(1)[0])


class Feeding(Protocol):
    """The steps of one run. Each follows from the seed and its number alone, so a resumed run sees the same."""

    recipe: Recipe
    task: Task
    shape: Shape
    seed: int
    workers: Workers
    schedule: Schedule
    profile: Profile
    content: bytes
    """Tells its data from another run's."""

    def steps(self, first_epoch: int) -> Generator[Step, None, None]: ...


class Feed:
    """`Feeding` for a classifier."""

    def __init__(self, examples: Examples, indices: np.ndarray, recipe: Recipe, seed: int, workers: Workers) -> None:
        self.examples, self.indices, self.recipe, self.seed, self.workers = examples, indices, recipe, seed, workers
        self.schedule = Schedule.of(recipe.training, len(indices))
        self.task, self.shape, self.profile = examples.task, examples.shape, examples.profile
        self.content = indices.tobytes() + examples.labels.tobytes()
        shape, training = examples.shape, recipe.training
        self._mirrored = mirrored_labels(examples.task)
        self._targets = torch.eye(shape.classes).lerp(torch.tensor(1 / shape.classes), training.label_smoothing)
        counts = torch.from_numpy(np.bincount(examples.labels[indices], minlength=shape.classes)).float()
        if recipe.augmentation.mirror:
            counts = counts.lerp(counts[self._mirrored], recipe.augmentation.mirror_chance)
        balanced = len(indices) / (counts.count_nonzero() * counts.clamp(min=0.5))
        self._weights = balanced if training.balance_classes else torch.ones(shape.classes)
        values = recipe.sampling.steps * shape.people * (50 + sum(shape.widths.values()) * (1 + recipe.network.twins))
        self._block = max(1, min(_BLOCK_CLIPS, _BLOCK_VALUES // values) * workers.count // training.batch_size)

    def batches(self, epoch: int) -> list[np.ndarray]:
        """The clips of each batch, over all workers."""
        order = np.random.default_rng(derived_seed(self.seed, epoch)).permutation(self.indices)
        return np.array_split(order, self.schedule.batches)

    def steps(self, first_epoch: int) -> Generator[Step, None, None]:
        block, skipped = divmod(first_epoch * self.schedule.batches, self._block)
        epoch, offset = divmod(block * self._block, self.schedule.batches)
        batches = islice((each for at in range(epoch, self.schedule.epochs) for each in self.batches(at)), offset, None)
        with ThreadPoolExecutor(1) as thread:
            coming = thread.submit(self._made, list(islice(batches, self._block)), block)
            while made := coming.result():
                block += 1
                coming = thread.submit(self._made, list(islice(batches, self._block)), block)
                yield from made[skipped:]
                skipped = 0

    def _made(self, batches: Sequence[np.ndarray], block: int) -> list[Step]:
        if not batches:
            return []
        rank, count = self.workers.rank, self.workers.count
        # Every worker takes every step, and batch norm needs two clips: a short share is filled with weightless ones.
        own = [batch[rank::count] for batch in batches]
        filled = [
            np.resize(np.append(share, batch), max(2, len(share))) for share, batch in zip(own, batches, strict=True)
        ]
        shares = [
            (np.arange(max(2, len(share))) < len(share)) / len(batch) for share, batch in zip(own, batches, strict=True)
        ]
        indices = np.concatenate(filled)
        generator = torch.Generator().manual_seed(derived_seed(self.seed, block, rank, 1))
        whole, mirror = augmented(self.examples.read(indices), self.recipe, self.examples.shape, generator)
        labels = torch.from_numpy(self.examples.labels[indices])
        labels = torch.where(mirror, self._mirrored[labels], labels)
        weights = self._weights[labels] * torch.from_numpy(np.concatenate(shares)).float()
        send = methodcaller("to", self.workers.device, non_blocking=True)
        targets, weights = send(self._targets[labels]), send(weights)
        parts = [slice(*ends) for ends in pairwise(accumulate(map(len, filled), initial=0))]
        return [Step(whole.part(part).mapped(send), targets[part], weights[part]) for part in parts]
