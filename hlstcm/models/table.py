"""Every model by name. Imports no torch."""

from collections.abc import Callable, Mapping

from features.errors import InputError, unknown
from hlstcm.models.hlstcm import recipes as hlstcm
from hlstcm.models.irn import recipes as irn
from hlstcm.recipe import Context, Model


def _fusion(context: Context) -> Model:
    """Video and pose together. The recipes are those of the two models, so a study trains each network once."""
    parts = {name: MODELS[name](context).members for name in ("hlstcm", "irn")}
    members = {
        part if len(recipes) == 1 else f"{part}_{name}": recipe
        for part, recipes in parts.items()
        for name, recipe in recipes.items()
    }
    return Model(members, combine="product")


MODELS: Mapping[str, Callable[[Context], Model]] = {
    **hlstcm.MODELS,
    **irn.MODELS,
    "fusion": _fusion,
}
MODEL_NAMES = tuple(MODELS)
PAPER_ROWS: Mapping[str, Mapping[str, str]] = {"hlstcm": hlstcm.PAPER_ROWS, "irn": irn.PAPER_ROWS}
"""For each paper, its models and their titles in its tables."""


def model_for(name: str, context: Context) -> Model:
    if name not in MODELS:
        raise InputError(unknown("model", name, MODELS))
    return MODELS[name](context)
