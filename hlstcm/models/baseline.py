"""The model `baseline`, which every study shows beside its own: extra trees on plain statistics of the same inputs."""

from dataclasses import dataclass
from typing import Any

from features.ranges import require_positive
from hlstcm.recipe import Architecture, Augmentation, Context, Model, Recipe, Sampling, Shape

BASELINE = "baseline"


@dataclass(frozen=True)
class Trees(Architecture):
    streams: tuple[str, ...] = ()
    """Any of "pose", "motion" and "scene". Boxes always count."""
    trees: int = 200

    def __post_init__(self) -> None:
        require_positive(self, "trees")

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset(self.streams)

    @property
    def descends(self) -> bool:
        return False

    def build(self, shape: Shape) -> Any:
        from hlstcm.models.estimators import ExtraTrees
        from hlstcm.models.statistics import plain_statistics

        return ExtraTrees(plain_statistics, shape.classes, self.trees)


def baseline(context: Context) -> Model:
    trees = Trees(tuple(sorted(context.inputs & {"pose", "motion", "scene"})))
    return Model({"trees": Recipe(trees, Sampling(12), Augmentation(mirror=True), test_mirror=True)})
