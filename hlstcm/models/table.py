"""Every model by name. Imports no torch."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from features.errors import InputError, unknown
from hlstcm.models.baseline import BASELINE, baseline
from hlstcm.models.hlstcm import recipes as hlstcm
from hlstcm.models.irn import recipes as irn
from hlstcm.models.scene import scene
from hlstcm.recipe import Context, Model


def _fusion(context: Context) -> Model:
    """Every network that the data allows. The recipes are those of the other models, so a study trains each once."""
    paper = context.preset == "paper"
    names = {"video": ("hlstcm", "irn", "scene"), "poses": ("irn",), "boxes": ("hlstcm",)}[context.media]
    # The scene is the same for every pair, and so is of no use in a timeline.
    names = ("hlstcm", "irn") if paper else names[: 2 if context.dataset == "recordings" else None]
    parts = {name: MODELS[name](context) for name in names}
    if not paper:
        inputs = frozenset().union(*(model.inputs for model in parts.values()))
        parts[BASELINE] = baseline(replace(context, inputs=inputs))
    members = {
        part if len(model.members) == 1 else f"{part}_{name}": recipe
        for part, model in parts.items()
        for name, recipe in model.members.items()
    }
    return Model(members, combine="product" if paper else "learned")


MODELS: Mapping[str, Callable[[Context], Model]] = {
    **hlstcm.MODELS,
    **irn.MODELS,
    "scene": scene,
    BASELINE: baseline,
    "fusion": _fusion,
}
MODEL_NAMES = tuple(MODELS)
PAPER_ROWS: Mapping[str, Mapping[str, str]] = {"hlstcm": hlstcm.PAPER_ROWS, "irn": irn.PAPER_ROWS}
"""For each paper, its models and their titles in its tables."""


def model_for(name: str, context: Context) -> Model:
    if name not in MODELS:
        raise InputError(unknown("model", name, MODELS))
    return MODELS[name](context)
