"""What decides the tracks of a video."""

from dataclasses import dataclass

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
        if not 0 < self.rate_hz <= 240:
            raise ValueError(f"rate_hz must be above 0 and at most 240, not {self.rate_hz}")
        if not 32 <= self.min_size_px <= self.max_size_px <= 4096:
            raise ValueError(
                f"min_size_px ({self.min_size_px}) and max_size_px ({self.max_size_px}) must be in order, "
                "from 32 to 4096"
            )
        if not 0 < self.confidence < 1:
            raise ValueError(f"confidence must be between 0 and 1, not {self.confidence}")
        if not 0 <= self.background_share < 1:
            raise ValueError(f"background_share must be at least 0 and below 1, not {self.background_share}")
        if not 1 <= self.max_people <= MOST_PEOPLE:
            raise ValueError(f"max_people must be from 1 to {MOST_PEOPLE}, not {self.max_people}")
