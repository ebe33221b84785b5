"""The event detector's settings. Imports no torch."""

from dataclasses import dataclass

from features.ranges import require_positive, require_share, require_within

DETECTOR = "detector"
BACKGROUND = "background"
"""A class of this name, in any case, is never reported as an event."""
RATE_HZ = 10
"""Steps a second."""


@dataclass(frozen=True)
class DetectorSettings:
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
