"""One trained network."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from features.clips import Task
from hlstcm.batch import Batch
from hlstcm.batching import Actors, batch_of, mirrored_labels
from hlstcm.models.network import Network
from hlstcm.profile import Profile
from hlstcm.recipe import Recipe, Shape


@dataclass(eq=False)
class Member:
    recipe: Recipe
    shape: Shape
    network: Network
    temperature: float = 1.0
    """Logits are divided by this."""
    curve: list[dict[str, float]] = field(default_factory=list)
    """`epoch` (from 1), `loss` and `learning_rate`, for each epoch."""
    profile: Profile = field(default_factory=Profile)

    @torch.inference_mode()
    def logits(self, clips: Sequence[Actors], task: Task) -> Tensor:
        """(clips, classes) on the CPU, before the temperature. In fp32, so that a clip's neighbours change nothing."""
        views, training = 1 + self.recipe.test_mirror, self.recipe.training
        size = training.clips_per_pass or training.batch_size
        parts = []
        for start in range(0, len(clips), size):
            some = list(clips[start : start + size])
            mirror = torch.arange(views * len(some)) >= len(some)
            batch = self._on_device(batch_of(some * views, self.recipe, self.shape, mirror))
            parts.append(over_views(self.network(batch).cpu().unflatten(0, (views, -1)), task))
        return torch.cat(parts)

    @torch.inference_mode()
    def explain(self, clip: Actors) -> dict[str, Tensor]:
        batch = self._on_device(batch_of([clip], self.recipe, self.shape))
        return {name: values[0].cpu() for name, values in self.network.explain(batch).items()}

    def _on_device(self, batch: Batch) -> Batch:
        device = next(self.network.parameters()).device
        return batch.mapped(lambda tensor: tensor.to(device))


def over_views(logits: Sequence[Tensor] | Tensor, task: Task) -> Tensor:
    """The mean of the logits for some clips and, if they follow, for their mirror images."""
    return logits[0] if len(logits) == 1 else (logits[0] + logits[1][:, mirrored_labels(task)]) / 2
