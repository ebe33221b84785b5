"""Updates of a network's weights: how many, at which rate, and shared between which processes."""

import math
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, distributed, nn

from features.devices import fast_dtype
from hlstcm.batch import Batch
from hlstcm.models.network import Network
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


@dataclass(frozen=True)
class Workers:
    """This process's place among those that train one network together. Alone, it is the only worker."""

    device: torch.device
    rank: int = 0
    count: int = 1

    @classmethod
    def of_group(cls, device: torch.device) -> "Workers":
        return cls(device, distributed.get_rank(), distributed.get_world_size())

    def summed(self, values: Tensor) -> Tensor:
        if self.count > 1:
            distributed.all_reduce(values)
        return values

    def follow_first(self, tensors: Iterable[Tensor]) -> None:
        """Overwrite these with the first worker's."""
        if self.count > 1:
            for tensor in tensors:
                distributed.broadcast(tensor, 0)

    def from_first(self, read: Callable[[], bytes | None]) -> bytes | None:
        """What the first worker reads, on every worker."""
        data = read() if self.rank == 0 else None
        if self.count == 1:
            return data
        size = int(self.summed(torch.tensor([len(data or b"")], device=self.device)))
        if not size:
            return None
        sent = torch.frombuffer(bytearray(data or size), dtype=torch.uint8).to(self.device)
        self.follow_first([sent])
        return sent.cpu().numpy().tobytes()


class _Losses(nn.Module):
    """DistributedDataParallel only sees calls to `forward`."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch, targets: Tensor) -> Tensor:
        return self.network.losses(batch, targets)


class Updater:
    """A network, already on its device, with its optimiser. `workers` is the size of the torch.distributed group."""

    def __init__(self, network: Network, training: Training, workers: int = 1) -> None:
        self.network, self.training, self.workers = network, training, workers
        self.optimiser = _optimiser(network, training)
        self._device = next(network.parameters()).device
        self._mixed = training.mixed_precision and network.suits_bf16 and fast_dtype(self._device) == torch.bfloat16
        self._shared = None
        if workers > 1:
            self._shared = nn.parallel.DistributedDataParallel(_Losses(network), find_unused_parameters=True)

    def __call__(self, batch: Batch, targets: Tensor, weights: Tensor | None = None) -> Tensor:
        """Returns the loss, left on the device. `weights` is each clip's share of it, over all workers."""
        if weights is None:
            weights = torch.full_like(targets[:, 0], 1 / (len(targets) * self.workers))
        losses_of, passes, losses = self._shared or self.network.losses, self._passes(batch), []
        for clips, part in passes:
            with self._shared.no_sync() if self._shared and clips is not passes[-1][0] else nullcontext():
                with torch.autocast(self._device.type, torch.bfloat16, enabled=self._mixed):
                    loss = (losses_of(part, targets[clips]) * weights[clips]).sum()
                # Workers' gradients are averaged, and the weights call for their sum.
                (loss * self.workers if self._shared else loss).backward()
            losses.append(loss.detach())
        if self.training.clip_gradient:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.training.clip_gradient, foreach=True)
        self.optimiser.step()
        self.optimiser.zero_grad()
        return sum(losses[1:], losses[0])

    def _passes(self, batch: Batch) -> list[tuple[slice, Batch]]:
        clips, most = len(batch.steps), self.training.clips_per_pass
        if most is None or self._device.type != "cpu":
            return [(slice(None), batch)]
        count = math.ceil(clips / most)
        parts = [slice(*ends) for ends in pairwise(clips * each // count for each in range(count + 1))]
        return [(part, batch.part(part)) for part in parts]


def _optimiser(network: Network, training: Training) -> torch.optim.Optimizer:
    learned = [parameter for parameter in network.parameters() if parameter.requires_grad]
    groups = [
        {"params": [each for each in learned if each.ndim > 1], "weight_decay": training.weight_decay},
        {"params": [each for each in learned if each.ndim <= 1], "weight_decay": 0.0},
    ]
    if training.optimiser == "sgd":
        return torch.optim.SGD(groups, training.learning_rate, training.momentum, fused=True)
    kind = torch.optim.AdamW if training.optimiser == "adamw" else torch.optim.Adam
    return kind(groups, training.learning_rate, fused=True)
