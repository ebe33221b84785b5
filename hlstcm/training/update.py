"""One update of a network's weights."""

import math
from contextlib import nullcontext
from itertools import pairwise

import torch
from torch import Tensor, nn

from features.devices import fast_dtype, keep_freed_memory
from hlstcm.batch import Batch
from hlstcm.models.network import Network
from hlstcm.recipe import Training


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
        self._mixed = training.mixed_precision and fast_dtype(self._device) == torch.bfloat16
        keep_freed_memory()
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
        return [(part, batch.part(part, int(batch.steps[part].max()))) for part in parts]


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
