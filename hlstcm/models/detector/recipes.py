"""The event detector's recipes. Imports no torch."""

from dataclasses import dataclass
from typing import Any

from hlstcm.models.detector.settings import DetectorSettings
from hlstcm.recipe import Architecture, Recipe, Sampling, Shape, Training


@dataclass(frozen=True)
class Detection(DetectorSettings, Architecture):
    def build(self, shape: Shape) -> Any:
        from hlstcm.models.detector.network import DetectorNetwork

        return DetectorNetwork(self, shape)


def detector_recipe(inputs: frozenset[str], recordings: bool, baseline: bool = False) -> Recipe:
    """For a model that reads `inputs`. Background that is made up from trimmed clips has no optical flow."""
    streams = tuple(sorted(inputs & ({"pose", "motion"} if recordings else {"pose"})))
    network = Detection(streams, layers=0, ahead=0) if baseline else Detection(streams, layers=7 if recordings else 5)
    updates = 100 if baseline else 700 if recordings else 800
    training = Training(learning_rate=6e-3, weight_decay=0.05, updates=updates, clip_gradient=1.0)
    return Recipe(network, Sampling(192 if recordings and not baseline else 96), training=training)
