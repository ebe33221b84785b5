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
    words: bool = False
    """Start from what the encoder's text side knows of common actions and of the classes' names."""

    def __post_init__(self) -> None:
        if self.words and self.part == "flow":
            raise ValueError("words need the encoder's features, and flow has none")

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset({"scene"})

    @property
    def descends(self) -> bool:
        return False

    @property
    def reads_words(self) -> bool:
        return self.words

    def build(self, shape: Shape) -> Any:
        from hlstcm.models.estimators import LinearProbe

        columns = parts_of(shape.widths["scene"])[self.part]

        def statistics(batch: Any) -> Any:
            values = batch.scene["scene"][:, columns]
            return values / values.norm(dim=1, keepdim=True) if self.words else values  # Words are compared by cosine.

        return LinearProbe(statistics, shape.classes)


def scene(context: Context) -> Model:
    members = {part: Recipe(SceneProbe(part, words=part == "crops"), Sampling(1)) for part in get_args(Part)}
    return Model(members, combine="learned")
