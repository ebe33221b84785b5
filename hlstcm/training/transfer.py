"""Starting from a network that was trained on other clips, maybe of other classes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import torch
from torch import nn

from hlstcm.classifier import Member
from hlstcm.models.network import Network
from hlstcm.recipe import Architecture, Recipe

_FEW_CLIPS = 15
"""Of a class. With more, the whole recipe does better than a gentle one."""
_RATE_SHARE = 0.5
"""Of the learning rate. At the full rate, a few clips undo much of what the saved network knew."""


@dataclass(frozen=True)
class Start:
    member: Member
    classes: tuple[str, ...]
    """Those that it was trained on."""
    knows_clips: bool = False
    """Whether it has seen any of the new training clips, which then cannot be held out from it for calibration."""

    @torch.no_grad()
    def hand_over(self, network: Network, classes: tuple[str, ...]) -> None:
        """Of a last layer, only the rows of classes that have the same name are taken, wherever they now stand."""
        known = {name.casefold(): row for row, name in enumerate(self.classes)}
        last: dict[str, torch.Tensor] = {}
        rows = [(row, known[name.casefold()]) for row, name in enumerate(classes) if name.casefold() in known]
        for layer in network.last_layers:
            old, new = (getattr(each, layer, None) for each in (self.member.network, network))
            if isinstance(old, nn.Linear) and isinstance(new, nn.Linear) and old.in_features == new.in_features:
                weight, bias = new.weight.clone(), new.bias.clone()
                for row, was in rows:
                    weight[row], bias[row] = old.weight[was], old.bias[was]
                last |= {f"{layer}.weight": weight, f"{layer}.bias": bias}
        network.take_over(self.member.network)
        network.load_state_dict(last, strict=False)


def nearest(network: Architecture, members: Iterable[Member]) -> Member | None:
    """The member of the same architecture that differs in the fewest settings. What is fitted in one step has none."""

    def differences(member: Member) -> int:
        return sum(value != getattr(member.recipe.network, name) for name, value in vars(network).items())

    alike = [each for each in members if network.descends and type(each.recipe.network) is type(network)]
    return min(alike, key=differences, default=None)


def adapted(recipe: Recipe, member: Member, clips_per_class: float) -> Recipe:
    """With layers as wide as the member's. With few clips, also without earlier stages and in gentler steps."""
    network = recipe.network.sized_like(member.recipe.network)
    if clips_per_class > _FEW_CLIPS:
        parents = {name: adapted(parent, member, clips_per_class) for name, parent in recipe.starts_from.items()}
        return replace(recipe, network=network, starts_from=parents)
    training = replace(recipe.training, learning_rate=_RATE_SHARE * recipe.training.learning_rate)
    return replace(recipe, network=network, training=training, starts_from={})
