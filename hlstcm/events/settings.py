"""The event detector's settings and recipes. Imports no torch."""

from dataclasses import dataclass
from typing import Any

from features.ranges import require_positive, require_share, require_within
from hlstcm.recipe import Architecture, Recipe, Sampling, Shape, Training

DETECTOR = "detector"
BACKGROUND = "background"
"""A class of this name, in any case, is never reported as an event."""
RATE_HZ = 10
"""Steps a second."""


@dataclass(frozen=True)
class Detection(Architecture):
    streams: tuple[str, ...] = ()
    """Any of "pose" and "motion". Boxes always count."""
    width: int = 64
    layers: int = 5
    """Each doubles how far back it sees: five see 6 s. With none, it judges each moment alone."""
    ahead: int = RATE_HZ
    """Steps that it waits before it judges one. A live feed's events are announced this much later."""
    dropout: float = 0.1

    def __post_init__(self) -> None:
        require_positive(self, "width")
        require_share(self, "dropout")
        require_within(self, 0, 10, "layers")
        require_within(self, 0, 2**self.layers - 1, "ahead")
        if not set(self.streams) <= {"pose", "motion"}:
            raise ValueError(f"streams must be some of pose and motion, not {list(self.streams)}")

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset(self.streams)

    def build(self, shape: Shape) -> Any:
        from hlstcm.events.network import DetectorNetwork

        return DetectorNetwork(self, shape)


def detector_recipe(inputs: frozenset[str], recordings: bool, baseline: bool = False) -> Recipe:
    """For a model that reads `inputs`. Background that is made up from trimmed clips has no optical flow."""
    streams = tuple(sorted(inputs & ({"pose", "motion"} if recordings else {"pose"})))
    network = Detection(streams, layers=0, ahead=0) if baseline else Detection(streams, layers=7 if recordings else 5)
    updates = 100 if baseline else 400 if recordings else 600
    training = Training(learning_rate=6e-3, weight_decay=0.05, updates=updates, clip_gradient=1.0)
    return Recipe(network, Sampling(192 if recordings else 96), training=training)
