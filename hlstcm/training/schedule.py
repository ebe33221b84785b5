"""How long training lasts, and the learning rate along the way."""

import math
from dataclasses import dataclass

from hlstcm.recipe import Training

_REFERENCE_CLIPS = 200
_WARM_UP = 0.15


@dataclass(frozen=True)
class Schedule:
    training: Training
    epochs: int
    batches: int
    """In each epoch."""

    @classmethod
    def of(cls, training: Training, clips: int) -> "Schedule":
        batches, size = math.ceil(clips / training.batch_size), clips / _REFERENCE_CLIPS
        # Small datasets need a fair number of updates whatever their size, and large ones a fair number of epochs.
        updates = training.updates * max(size**0.5, size**0.8)
        return cls(training, training.epochs or max(1, round(updates / batches)), batches)

    @property
    def updates(self) -> int:
        return self.epochs * self.batches

    def learning_rate(self, update: int) -> float:
        training, share = self.training, (update + 0.5) / self.updates
        rate = training.learning_rate * (training.batch_size if training.rate_per_clip else 1)
        if training.schedule == "constant":
            return rate
        if training.schedule == "decay":
            return rate * training.decay ** (update // self.batches // training.decay_every_epochs)
        falling = (1 + math.cos(math.pi * max(0, share - _WARM_UP) / (1 - _WARM_UP))) / 2
        return rate * min(share / _WARM_UP, falling)

    def averaged(self, update: int) -> int:
        """How many updates, up to and including this one, go into the average of the weights."""
        return max(0, update + 1 - self.updates + round(self.updates * self.training.weight_averaging))
