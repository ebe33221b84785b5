"""What decides the tracks of a video."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from features.ranges import require_positive, require_share, require_within

MOST_PEOPLE = 256


@dataclass(frozen=True)
class TrackSettings:
    detector: str = "facebook/detr-resnet-50"
    """A transformers object detector that has a "person" label: a hub name or a folder."""
    rate_hz: float = 5.0
    """Key frames a second. Only these are shown to the detector."""
    min_size_px: int = 288
    max_size_px: int = 960
    """Frames keep their own size within these bounds, which apply to the square root of width times height."""
    confidence: float = 0.9
    """The detector's score from which a box starts a track. DETR's scores run high; other detectors need about 0.5."""
    background_share: float = 0.25
    """People under this share of the tallest one's height, and under an eighth of the frame's, start no track."""
    max_people: int = 16
    """The most people reported in one frame. Past it, the largest and longest seen are kept."""

    def __post_init__(self) -> None:
        require_positive(self, "rate_hz", "confidence")
        require_within(self, 0, 240, "rate_hz")
        require_within(self, 32, 4096, "max_size_px")
        require_within(self, 32, self.max_size_px, "min_size_px")
        require_share(self, "confidence", "background_share")
        require_within(self, 1, MOST_PEOPLE, "max_people")

    def networks(self) -> tuple[str, ...]:
        return (self.detector,)

    def with_networks(self, copies: Mapping[str, str]) -> Self:
        return replace(self, detector=copies.get(self.detector, self.detector))

    def least_height(self, tallest: float) -> float:
        """Below it, people are in the background. Both heights are shares of the frame's."""
        return min(self.background_share * tallest, 1 / 8)
