"""The motion stream: optical flow around each person, pooled to a grid."""

from dataclasses import dataclass

import cv2
import numpy as np

from features.ranges import require_within
from features.streams.stream import Stream, View


@dataclass(frozen=True)
class MotionSettings:
    grid: int = 12
    """Cells a side."""

    def __post_init__(self) -> None:
        require_within(self, 1, 32, "grid")


class Motion(Stream):
    version = 1
    section, Settings = "motion", MotionSettings

    def prepare(self, view: View) -> np.ndarray:
        """Mean speed to the right, left, down and up in each cell, as (4, grid, grid) flattened."""
        grid = self.settings.grid
        motion = np.full((2, view.people.slots, 4 * grid**2), np.nan, np.float16)
        for slot in np.flatnonzero(view.people.present[0]).tolist():
            if (flow := view.flow(slot)) is not None:
                # The directions are split before pooling, so that opposite movements in one cell do not cancel.
                split = np.maximum(flow[..., [0, 0, 1, 1]] * np.array([1, -1, 1, -1], np.float32), 0)
                cells = cv2.resize(split, (grid, grid), interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
                motion[:, slot] = cells.ravel(), cells[[1, 0, 2, 3], :, ::-1].ravel()
        return motion
