"""Trained networks, alone and combined: chosen actors to class probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from features.clips import Task
from features.errors import InputError
from features.people import People
from hlstcm.batch import SCENE, Actors, Batch, batch_of, mirrored_labels, unmet_need
from hlstcm.models.detector.network import DetectorNetwork
from hlstcm.models.detector.settings import DETECTOR
from hlstcm.models.network import Network
from hlstcm.profile import Profile
from hlstcm.recipe import Combine, Recipe, Shape
from hlstcm.stacking import earned_weights, pooled

_CLIPS_AT_ONCE = 64


@dataclass(eq=False)
class Member:
    """One trained network."""

    recipe: Recipe
    shape: Shape
    network: Network
    temperature: float = 1.0
    """Logits are divided by this."""
    curve: list[dict[str, float]] = field(default_factory=list)
    """`epoch` (from 1), `loss` and `learning_rate`, for each epoch."""
    profile: Profile = field(default_factory=Profile)
    held_out: Tensor | None = None
    """(training clips, classes): calibrated logits from a run that did not see the clip's group, or else NaN."""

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

    @torch.inference_mode()
    def attention(self, clip: Actors) -> Tensor | None:
        weights = self.network.attention(self._on_device(batch_of([clip], self.recipe, self.shape)))
        return None if weights is None else weights[0].cpu()

    def _on_device(self, batch: Batch) -> Batch:
        device = next(iter(self.network.state_dict().values())).device
        return batch.mapped(lambda tensor: tensor.to(device))


def over_views(logits: Sequence[Tensor] | Tensor, task: Task) -> Tensor:
    """The mean of the logits for some clips and, if they follow, for their mirror images."""
    return logits[0] if len(logits) == 1 else (logits[0] + logits[1][:, mirrored_labels(task)]) / 2


@dataclass(frozen=True, eq=False)
class Classifier:
    task: Task
    members: Mapping[str, Member]
    combine: Combine = "mean"
    weights: Mapping[str, float] = field(default_factory=dict)
    norm: float = 2.0
    """What `stacking.pooled` takes. Without weights, the members count the same."""
    detector: Member | None = None
    """Finds events in recordings, and who acts in them. It has no say in the label of a clip."""

    @classmethod
    def of(cls, task: Task, members: Mapping[str, Member], combine: Combine, labels: Sequence[int]) -> "Classifier":
        """Of members that have just been trained on clips with these labels. One may be the DETECTOR."""
        detector, members = members.get(DETECTOR), {name: each for name, each in members.items() if name != DETECTOR}
        if combine != "learned":
            return cls(task, members, combine, detector=detector)
        unjudged = torch.full((len(labels), len(task.classes)), torch.nan)
        held_out = [unjudged if member.held_out is None else member.held_out for member in members.values()]
        favourite = next((at for at, each in enumerate(members.values()) if each.recipe.network.reads_words), None)
        weights, norm = earned_weights(held_out, torch.tensor(labels), favourite)
        return cls(task, members, combine, dict(zip(members, weights, strict=True)), norm, detector)

    @property
    def detector_network(self) -> DetectorNetwork | None:
        return self.detector.network if self.detector and isinstance(self.detector.network, DetectorNetwork) else None

    @property
    def knows_roles(self) -> bool:
        return bool(self.detector_network and self.detector_network.roles.any())

    def probabilities(self, clips: Sequence[People]) -> np.ndarray:
        """(clips, classes) float32, with a row of NaN where nobody is seen. `clips` may be read from disk on demand.

        Members whose input a clip lacks sit that clip out. If all of them do, that is an InputError.
        """
        result = np.empty((len(clips), len(self.task.classes)), np.float32)
        for start in range(0, len(clips), _CLIPS_AT_ONCE):
            views = [self._views(clips[index]) for index in range(start, min(start + _CLIPS_AT_ONCE, len(clips)))]
            logits = torch.full((len(self.members), len(views), result.shape[1]), torch.nan)
            for rows, (name, member) in zip(logits, self.members.items(), strict=True):
                if seen := [row for row, view in enumerate(views) if name in view]:
                    rows[seen] = member.logits([views[row][name] for row in seen], self.task) / member.temperature
            result[start : start + len(views)] = self.combined(logits).numpy()
        return result

    def combined(self, logits: Tensor) -> Tensor:
        """(members, clips, classes) calibrated logits, NaN where a member sat out -> probabilities."""
        taken = ~logits.isnan()
        if self.combine == "mean":
            return torch.where(taken, logits.softmax(-1), 0).sum(0) / taken.sum(0)
        weights = torch.tensor([self.weights.get(name, 1.0) for name in self.members])
        return torch.where(taken.float().amax(0) > 0, pooled(logits, weights, self.norm).softmax(-1), torch.nan)

    @property
    def profile(self) -> Profile:
        """The members have the same training clips, so any one's will do."""
        return next(iter(self.members.values())).profile

    def without_scene(self) -> "Classifier":
        """The members that look at the chosen people alone. There may be none."""
        own = {name: each for name, each in self.members.items() if SCENE not in each.recipe.network.inputs}
        return replace(self, members=own)

    def attention(self, people: People) -> np.ndarray | None:
        """(slots,): each person's share of the members' attention, where they have learnt whom to choose."""
        if people.slots <= self.task.actors:
            return None
        total = np.zeros(people.slots)
        for name, actors in self._views(people).items():
            if self.members[name].shape.actors and (weights := self.members[name].attention(actors)) is not None:
                total[: len(weights)] += self.weights.get(name, 1.0) * (weights / weights.sum()).numpy()[: people.slots]
        return total / total.sum() if total.any() else None

    def explain(self, people: People) -> dict[str, dict[str, np.ndarray]]:
        """For each member that can read the clip, what `Network.explain` gives, without the axis of clips."""
        return {
            name: {kind: values.numpy() for kind, values in self.members[name].explain(actors).items()}
            for name, actors in self._views(people).items()
        }

    def problem(self, people: People) -> str | None:
        """Why no member can read this kind of clip, if none can."""
        needs = [unmet_need(people, member.recipe.network.inputs, member.shape) for member in self.members.values()]
        return (
            f"the model {', or '.join(dict.fromkeys(map(str, needs)))}" if all(needs) and people.present.any() else None
        )

    def _views(self, people: People) -> dict[str, Actors]:
        if problem := self.problem(people):
            raise InputError(problem)
        views = {
            name: Actors.of(people, member.recipe.network.inputs, member.shape)
            for name, member in self.members.items()
            if not unmet_need(people, member.recipe.network.inputs, member.shape)
        }
        return {name: actors for name, actors in views.items() if actors.visible}
