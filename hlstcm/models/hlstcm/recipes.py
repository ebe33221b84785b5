"""H-LSTCM and the baselines of its paper, under each preset."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from hlstcm.models.hlstcm.settings import Description, HierarchySettings, Merge
from hlstcm.recipe import Architecture, Augmentation, Context, Model, Recipe, Sampling, Shape, Training

PAPER_STEPS_AND_EPOCHS = {"bit": (30, 500), "ut": (40, 600), "cad": (10, 600), "volleyball": (10, 700)}
"""Section V-B. Other datasets get UT's."""


@dataclass(frozen=True)
class Hierarchy(HierarchySettings, Architecture):
    @property
    def inputs(self) -> frozenset[str]:
        return frozenset(self.description.streams)

    @property
    def twins(self) -> bool:
        return self.description.face_partner

    @property
    def attends(self) -> bool:
        return self.attention and self.shared_weights and self.merge == "co_lstm"

    def directed(self) -> Self:
        return replace(self, description=replace(self.description, face_partner=False))

    def sized_like(self, other: Self) -> Self:
        sizes = {name: getattr(other, name) for name in ("person_cells", "person_outputs", "group_cells", "residual")}
        return replace(self, description=replace(self.description, width=other.description.width), **sizes)

    def build(self, shape: Shape) -> Any:
        from hlstcm.models.hlstcm.network import HierarchicalNetwork

        return HierarchicalNetwork(self, shape)


def paper_recipe(context: Context) -> Recipe:
    steps, epochs = PAPER_STEPS_AND_EPOCHS.get(context.dataset, PAPER_STEPS_AND_EPOCHS["ut"])
    # The paper does not say how often the decay applies. Every tenth epoch leaves 5% of the rate after 600.
    training = Training(
        optimiser="sgd",
        learning_rate=5e-4,
        rate_per_clip=True,  # Algorithm 1 updates after every clip.
        momentum=0.9,
        schedule="decay",
        decay=0.95,
        decay_every_epochs=10,
        epochs=epochs,
    )
    return Recipe(Hierarchy(one_against_rest=context.dataset == "cad"), Sampling(steps), training=training)


def default_recipe(context: Context) -> Recipe:
    """Tuned on UT-Interaction."""
    description = Description(
        streams=("appearance", "motion"),
        # Among more people there is no one partner, and facing would hide which way a group goes.
        face_partner=context.task.actors == 2 and not context.task.mirrored_classes,
        centre_appearance=True,
        compress_motion=True,
        geometry=True,
        width=96,
        dropout=0.2,
        appearance_dropout=0.75,
        motion_jitter=0.06,
        motion_noise=0.5,
    )
    network = Hierarchy(
        description,
        person_cells=96,
        person_outputs=96,
        group_cells=96,
        shared_weights=True,
        attention=True,
        residual=True,
        readout="mean_and_max",
        tanh_scores=False,
    )
    training = Training(
        learning_rate=5e-3, weight_decay=0.05, updates=500, clip_gradient=1.0, label_smoothing=0.2, calibrate=True
    )
    return Recipe(network, Sampling(12), Augmentation(mirror=True, time_crop=0.3), training, test_mirror=True)


def _model(name: str, merge: Merge, person_lstm: bool, context: Context) -> Model:
    recipe = paper_recipe(context) if context.preset == "paper" else default_recipe(context)
    assert isinstance(recipe.network, Hierarchy)
    network = replace(recipe.network, merge=merge, person_lstm=person_lstm)
    if merge == "box":
        network = replace(network, description=replace(network.description, streams=("group",), face_partner=False))
    if context.media == "boxes":
        network = replace(network, description=replace(network.description, streams=(), geometry=True))
    if merge == "concatenate" and network.readout == "last":
        network = replace(network, readout="mean")
    return Model({name: replace(recipe, network=network)})


MODELS: Mapping[str, Callable[[Context], Model]] = {
    "b1": partial(_model, "b1", "concatenate", False),
    "b2": partial(_model, "b2", "box", True),
    "b3": partial(_model, "b3", "scores", True),
    "b4": partial(_model, "b4", "max", True),
    "co_lstsm": partial(_model, "co_lstsm", "co_lstm", False),
    "hlstcm": partial(_model, "hlstcm", "co_lstm", True),
}

PAPER_ROWS: Mapping[str, str] = {
    "b1": "B1",
    "b2": "B2",
    "b3": "B3",
    "b4": "B4",
    "co_lstsm": "Co-LSTSM",
    "hlstcm": "H-LSTCM",
}
