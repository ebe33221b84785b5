"""Key frames on their way through the detector, which is shown as few pixels as will do.

It is not shown a picture in which nothing has moved. While everybody is large, it sees only one picture a second at
full size, and the others at half.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from features.errors import InputError
from features.people import People
from features.tracking.box_tracking import BoxTracker, Detections
from features.tracking.settings import TrackSettings
from features.video.change_detection import PictureChanges
from features.video.reading import SAME_TIME_S, Frame

Detect = Callable[[Sequence[np.ndarray]], list[Detections]]

_SURVEY_EVERY_S = 1.0
_LARGE_PX = 160
"""People of this height in the detector's picture are found as well at half of it."""


@dataclass(frozen=True, eq=False)
class KeyFrame:
    time_s: float
    size: tuple[int, int]
    """The frame's own width and height."""
    picture: np.ndarray
    still: bool
    """Whether the detections of the key frame before it serve for this one too."""
    survey: bool
    """Whether it is seen at full size in any case, and decides the size of those that follow."""


class KeyFrames:
    """Those of one clip. `prepare` and `track` share no state, so one may run far ahead of the other."""

    def __init__(self, settings: TrackSettings, resized: Callable[[np.ndarray], np.ndarray], any_size: bool) -> None:
        self._settings, self._resized, self._any_size = settings, resized, any_size
        self._changes, self._survey_s = PictureChanges(), -np.inf
        self._size: tuple[int, int] | None = None
        self._tracker: BoxTracker | None = None
        self._halved = False

    def prepare(self, frame: Frame) -> KeyFrame:
        height, width = frame.pixels.shape[:2]
        self._size = self._size or (width, height)
        if self._size != (width, height):
            before = "{} x {}".format(*self._size)
            raise InputError(f"frame {frame.index} is {width} x {height}, but the frames before it are {before}")
        picture = self._resized(frame.pixels)
        still = self._changes.still(picture, frame.time_s)
        may_halve = self._any_size and picture[..., 0].size >= (2 * self._settings.min_size_px) ** 2
        survey = may_halve and not still and frame.time_s + SAME_TIME_S >= self._survey_s + _SURVEY_EVERY_S
        self._survey_s = frame.time_s if survey else self._survey_s
        return KeyFrame(frame.time_s, self._size, picture, still, survey)

    def track(self, keys: Sequence[KeyFrame], detect: Detect) -> list[People]:
        """The people in the next few key frames, by as few batches as can be."""

        def detected(pictures: dict[KeyFrame, np.ndarray]) -> dict[KeyFrame, Detections]:
            return dict(zip(pictures, detect(list(pictures.values())), strict=True))

        found, full, half = detected({key: key.picture for key in keys if key.survey}), {}, {}
        for key in keys:
            if key.survey:
                self._halved = self._all_large(key, found[key])
            elif self._halved and not key.still:
                half[key] = cv2.resize(key.picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            elif not key.still:
                full[key] = key.picture
        found |= detected(full) | detected(half)
        self._tracker = self._tracker or BoxTracker(self._settings, *keys[0].size)
        return [self._tracker.step(key.time_s, key.picture, found.get(key)) for key in keys]

    def _all_large(self, key: KeyFrame, found: Detections) -> bool:
        boxes = found.boxes[found.scores >= self._settings.confidence]
        heights = boxes[:, 3] - boxes[:, 1]
        near = heights[heights >= self._settings.least_height(heights.max(initial=0))]
        return bool(len(near) and near.min() * len(key.picture) >= _LARGE_PX)
