"""The model `scene`: linear probes on the scene stream, weighted by what each earns. It needs no detector."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from features.streams.scene import parts_of
from hlstcm.recipe import Architecture, Context, Model, Recipe, Sampling, Shape

Part = Literal["crops", "frame", "flow"]


@dataclass(frozen=True)
class SceneProbe(Architecture):
    part: Part = "crops"
    """The encoder's features of the crops around the movement or of the whole frame, or the flow's statistics."""

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset({"scene"})

    @property
    def descends(self) -> bool:
        return False

    def build(self, shape: Shape) -> Any:
        from hlstcm.models.estimators import LinearProbe

        columns = parts_of(shape.widths["scene"])[self.part]
        return LinearProbe(lambda batch: batch.scene["scene"][:, columns], shape.classes)


def scene(context: Context) -> Model:
    return Model({part: Recipe(SceneProbe(part), Sampling(1)) for part in get_args(Part)}, combine="learned")
