"""The IRN models by name, in each preset."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, Self

from features.clips import Task
from hlstcm.models.irn.settings import IRNSettings, Relation
from hlstcm.recipe import Architecture, Augmentation, Context, Model, Recipe, Sampling, Shape, Training


@dataclass(frozen=True)
class IRN(IRNSettings, Architecture):
    @property
    def inputs(self) -> frozenset[str]:
        return frozenset({"pose"})

    @property
    def attends(self) -> bool:
        return self.attention and self.per_person

    def directed(self) -> Self:
        return replace(self, facing=False)

    def sized_like(self, other: Self) -> Self:
        lstm = other.lstm if self.lstm and other.lstm else self.lstm  # Whether there is one is the variant's choice.
        return replace(self, g=other.g, f=other.f, window=other.window, dilation=other.dilation, lstm=lstm)

    def build(self, shape: Shape) -> Any:
        from hlstcm.models.irn.network import IRNNetwork

        return IRNNetwork(self, shape)


def _default(task: Task) -> Recipe:
    network = IRN(
        lstm=96,
        g=(48, 48),
        f=(96, 96),
        dropout=0.15,
        initial_std=None,
        facing=not task.mirrored_classes,  # It would make left and right look alike.
        following=True,
        velocities=True,
        one_hot=True,
        closeness=True,
        by_body_part=True,
        batch_norm=True,
        per_person=True,
        max_over_windows=True,
        confidences=True,
        attention=True,
        shortcut=True,
        partners=2 if task.actors > 2 else 1,
    )
    return Recipe(
        network,
        Sampling(steps=16),
        # Mirrors are rare: which hand is used tells much, but left-handed people must be learnt too.
        Augmentation(
            mirror=True,
            mirror_chance=0.15,
            time_crop=0.45,
            rotation_degrees=30,
            stretch=0.15,
            joint_noise=0.01,
            pose_faults=0.5,
        ),
        Training(
            updates=400,
            learning_rate=3e-3,
            weight_decay=0.05,
            label_smoothing=0.2,
            balance_classes=True,
            calibrate=True,
        ),
    )


def _paper(dataset: str, lstm: bool) -> Recipe:
    """The paper covers SBU, UT and NTU. Other datasets take the settings for UT."""
    window, fps = (8, 15.0) if dataset == "sbu" else (32, 30.0)
    return Recipe(
        IRN(window=window, initial_std=0.09 if dataset.startswith("ntu") else 0.045),
        Sampling(steps=300, fps=fps),
        Augmentation(swap=True),
        Training(
            optimiser="adam",
            learning_rate=1e-4,
            schedule="constant",
            epochs=200,
            batch_size=64,
            clips_per_pass=1 if lstm else 6,  # A few windows, and none of them padding.
        ),
    )


def _model(context: Context, variant: str, lstm: bool, distance_and_motion: bool) -> Model:
    base = _paper(context.dataset, lstm) if context.preset == "paper" else _default(context.task)
    assert isinstance(base.network, IRN)
    network = replace(base.network, lstm=base.network.lstm if lstm else 0, distance_and_motion=distance_and_motion)

    def recipe(*relations: Relation, fuse_after_fc1: bool = True) -> Recipe:
        return replace(base, network=replace(network, relations=relations, fuse_after_fc1=fuse_after_fc1))

    parents = {"inter": recipe("inter"), "intra": recipe("intra")}
    if variant == "averaged":
        return Model(parents)
    fused = recipe("inter", "intra", fuse_after_fc1=False)
    recipes = {
        **parents,
        "naive": recipe("naive"),
        "random": fused,
        "fused": replace(fused, starts_from=parents),
        "fc1": replace(recipe("inter", "intra"), starts_from=parents),
    }
    return Model({"pose": recipes[variant]})


def _name(variant: str, lstm: bool, distance_and_motion: bool) -> str:
    name = f"irn_{variant}{'' if lstm else '_central'}{'' if distance_and_motion else '_plain'}"
    return "irn" if name == "irn_fc1" else name


_VARIANTS = ("fc1", "inter", "intra", "naive", "averaged", "fused", "random")

MODELS: Mapping[str, Callable[[Context], Model]] = {
    _name(variant, lstm, extra): partial(_model, variant=variant, lstm=lstm, distance_and_motion=extra)
    for variant, lstm, extra in product(_VARIANTS, (True, False), (True, False))
}
"""`irn_<variant>`, then `_central` for one window and no LSTM, then `_plain` for no distance and motion."""

PAPER_ROWS: Mapping[str, str] = {
    "irn_inter_central_plain": "IRN inter",
    "irn_intra_central_plain": "IRN intra",
    "irn_inter_central": "IRN' inter",
    "irn_intra_central": "IRN' intra",
    "irn_naive_central": "Naive-IRN' inter+intra",
    "irn_averaged_central": "Averaging scores",
    "irn_random_central": "Random-IRN' inter+intra",
    "irn_fused_central": "IRN' inter+intra",
    "irn_fc1_central": "IRN' fc1 inter+intra",
    "irn_inter": "LSTM-IRN' inter",
    "irn_intra": "LSTM-IRN' intra",
    "irn": "LSTM-IRN' fc1 inter+intra",
}
"""The rows of the paper's Table I. A prime marks the models with distance and motion."""
