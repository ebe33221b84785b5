"""Who has not moved since the networks last saw them, so that the networks need not look again."""

from dataclasses import dataclass

import cv2
import numpy as np

from features.boxes import overlap
from features.people import People
from features.streams.picture import Picture, body_size, window_of

_SAME_BOX = 0.8
"""How much a box must overlap its old place."""
_LEVELS = 10
_OF_CONTRAST = 0.4
"""No grey level there may change by _LEVELS of 255, or in a dim picture by this share of its standard deviation."""


@dataclass(frozen=True, eq=False)
class _Sight:
    box: np.ndarray
    thumbnail: np.ndarray

    def holds_for(self, picture: Picture, box: np.ndarray) -> bool:
        if overlap(box, self.box) < _SAME_BOX:
            return False
        change = cv2.absdiff(_thumbnail(picture, self.box), self.thumbnail).max()
        return bool(change < _LEVELS and change <= _OF_CONTRAST * self.thumbnail.std())


class Unmoved:
    """For one clip. Each person is compared with when they last moved, so slow movement adds up and is noticed."""

    def __init__(self) -> None:
        self._sights: dict[int, _Sight] = {}

    def step(self, picture: Picture, people: People) -> set[int]:
        """The ids of those in one frame who are as they were in the frame before."""
        boxes, last = people.boxes_by_id(0), self._sights
        unmoved = {person for person, box in boxes.items() if person in last and last[person].holds_for(picture, box)}
        self._sights = {
            person: last[person] if person in unmoved else _Sight(box, _thumbnail(picture, box))
            for person, box in boxes.items()
        }
        return unmoved


def _thumbnail(picture: Picture, box: np.ndarray) -> np.ndarray:
    return picture.crop(window_of(box + 0.05 * body_size(box) * np.array([-1, -1, 1, 1])), 32)
