"""Telling that nothing has moved since the detector last looked, so that it need not look again."""

import cv2
import numpy as np

from features.video.reading import SAME_TIME_S

_SHRINK = 4
"""Pixels are compared in blocks of this side, which averages the sensor's noise away."""
_PATCH = 8
"""In blocks. At 32 of the detector's pixels, it is about the smallest person that a detector finds."""
_MOST_CHANGED = 0.3
"""The share of a patch that may change, as it does when an outline shifts by a few pixels."""
_LEVELS = 20
_OF_CONTRAST = 0.4
"""A block has changed by _LEVELS of 255, or in a dim picture by this share of its standard deviation."""
_LONGEST_S = 1.0
"""The detector looks this often regardless, for whatever is too small or faint to notice here."""


class Stillness:
    def __init__(self) -> None:
        self._blocks = np.empty(0, np.uint8)
        self._until_s = -np.inf

    def holds(self, picture: np.ndarray, time_s: float) -> bool:
        """Whether the last detections serve for this RGB picture. If not, it is the one that later ones must match."""
        height, width = picture.shape[:2]
        blocks = cv2.resize(picture, (width // _SHRINK, height // _SHRINK), interpolation=cv2.INTER_AREA)
        if time_s < self._until_s:
            changed = cv2.absdiff(blocks, self._blocks).max(-1) > min(_LEVELS, _OF_CONTRAST * blocks.std())
            if cv2.blur(changed.astype(np.float32), (_PATCH, _PATCH)).max() < _MOST_CHANGED:
                return True
        self._blocks, self._until_s = blocks, time_s + _LONGEST_S - SAME_TIME_S
        return False
