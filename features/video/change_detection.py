"""Telling that a picture or a person has not changed since a network last looked, so that it need not look again.

Each is compared with how it was at that look, so slow movement adds up and is noticed.
"""

import cv2
import numpy as np

from features.boxes import overlap
from features.people import People
from features.video.crops import Picture, body_size, window_of
from features.video.reading import SAME_TIME_S

_OF_CONTRAST = 0.4
"""In a dim picture, a change of this share of its standard deviation counts, however few grey levels it is."""

_SHRINK = 4
"""Pictures are compared in blocks of this side, which averages the sensor's noise away."""
_BLOCK_LEVELS = 20
"""Of 255: a block that differs by more has changed."""
_PATCH = 8
"""In blocks. At 32 of the detector's pixels, it is about the smallest person that a detector finds."""
_MOST_CHANGED = 0.3
"""The share of a patch that may change, as it does when an outline shifts by a few pixels."""
_LONGEST_S = 1.0
"""The detector looks this often regardless, for whatever is too small or faint to notice here."""

_SAME_BOX = 0.8
"""How much a person's box must overlap its old place."""
_PERSON_LEVELS = 10
"""Of 255: no pixel of a person's thumbnail may change by as much."""


class PictureChanges:
    def __init__(self) -> None:
        self._blocks = np.empty(0, np.uint8)
        self._until_s = -np.inf

    def still(self, picture: np.ndarray, time_s: float) -> bool:
        """Whether the last detections serve for this RGB picture. If not, it is the one that later ones must match."""
        height, width = picture.shape[:2]
        blocks = cv2.resize(picture, (width // _SHRINK, height // _SHRINK), interpolation=cv2.INTER_AREA)
        if time_s < self._until_s:
            changed = cv2.absdiff(blocks, self._blocks).max(-1) > min(_BLOCK_LEVELS, _OF_CONTRAST * blocks.std())
            if cv2.blur(changed.astype(np.float32), (_PATCH, _PATCH)).max() < _MOST_CHANGED:
                return True
        self._blocks, self._until_s = blocks, time_s + _LONGEST_S - SAME_TIME_S
        return False


class PersonChanges:
    def __init__(self) -> None:
        self._seen: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        """Each person's box and thumbnail when they last moved."""

    def still(self, picture: Picture, people: People) -> set[int]:
        """The ids of those in one frame who are as they were in the frame before."""
        boxes, last = people.boxes_by_id(0), self._seen
        still = {person for person, box in boxes.items() if person in last and _unchanged(picture, box, *last[person])}
        self._seen = {
            each: last[each] if each in still else (box, _thumbnail(picture, box)) for each, box in boxes.items()
        }
        return still


def _unchanged(picture: Picture, box: np.ndarray, old_box: np.ndarray, thumbnail: np.ndarray) -> bool:
    if overlap(box, old_box) < _SAME_BOX:
        return False
    change = cv2.absdiff(_thumbnail(picture, old_box), thumbnail).max()
    return bool(change < _PERSON_LEVELS and change <= _OF_CONTRAST * thumbnail.std())


def _thumbnail(picture: Picture, box: np.ndarray) -> np.ndarray:
    return picture.crop(window_of(box + 0.05 * body_size(box) * np.array([-1, -1, 1, 1])), 32)
