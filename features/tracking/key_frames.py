"""Key frames on their way through the detector, which is shown as few pixels as will do.

It is not shown a picture in which nothing has moved. While everybody is large, it sees only one picture a second at
full size, and the others at half.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from features.errors import InputError
from features.people import People
from features.tracking.following import Detections, Follower
from features.tracking.settings import TrackSettings
from features.tracking.stillness import Stillness
from features.video.reading import SAME_TIME_S, Frame

Detect = Callable[[Sequence[np.ndarray]], list[Detections]]

_SURVEY_EVERY_S = 1.0
_LARGE_PX = 160
"""People of this height in the detector's picture are found as well at half of it."""


@dataclass(frozen=True, eq=False)
class KeyFrame:
    clip: "KeyFrames"
    time_s: float
    picture: np.ndarray
    still: bool
    """Whether the detections of the key frame before it serve for this one too."""
    survey: bool
    """Whether it is seen at full size in any case, and decides the size of those that follow."""


class KeyFrames:
    """Those of one clip. `add` may run ahead of `followed`, on another thread."""

    def __init__(self, settings: TrackSettings, resized: Callable[[np.ndarray], np.ndarray], any_size: bool) -> None:
        self._settings, self._resized, self._any_size = settings, resized, any_size
        self._stillness, self._survey_s = Stillness(), -np.inf
        self._follower: Follower | None = None
        self._halved = False

    def add(self, frame: Frame) -> KeyFrame:
        height, width = frame.pixels.shape[:2]
        self._follower = self._follower or Follower(self._settings, width, height)
        if self._follower.size != (width, height):
            before = "{} x {}".format(*self._follower.size)
            raise InputError(f"frame {frame.index} is {width} x {height}, but the frames before it are {before}")
        picture = self._resized(frame.pixels)
        still = self._stillness.holds(picture, frame.time_s)
        may_halve = self._any_size and picture[..., 0].size >= (2 * self._settings.min_size_px) ** 2
        survey = may_halve and not still and frame.time_s + SAME_TIME_S >= self._survey_s + _SURVEY_EVERY_S
        self._survey_s = frame.time_s if survey else self._survey_s
        return KeyFrame(self, frame.time_s, picture, still, survey)

    def surveyed(self, key: KeyFrame, found: Detections) -> None:
        boxes = found.boxes[found.scores >= self._settings.confidence]
        heights = boxes[:, 3] - boxes[:, 1]
        near = heights[heights >= self._settings.least_height(heights.max(initial=0))]
        self._halved = bool(len(near)) and near.min() * len(key.picture) >= _LARGE_PX

    def shown(self, key: KeyFrame) -> np.ndarray:
        if not self._halved:
            return key.picture
        return cv2.resize(key.picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    def step(self, key: KeyFrame, found: Detections | None) -> People:
        assert self._follower
        return self._follower.step(key.time_s, key.picture, found)


def followed(keys: Sequence[KeyFrame], detect: Detect) -> list[People]:
    """Each key frame's people, by as few batches as can be. Those of one clip come in order."""
    found, pictures = _detected({key: key.picture for key in keys if key.survey}, detect), {}
    for key in keys:
        if key.survey:
            key.clip.surveyed(key, found[key])
        elif not key.still:
            pictures[key] = key.clip.shown(key)
    found |= _detected(pictures, detect)
    return [key.clip.step(key, found.get(key)) for key in keys]


def _detected(pictures: dict[KeyFrame, np.ndarray], detect: Detect) -> dict[KeyFrame, Detections]:
    batches = defaultdict(list)
    for key, picture in pictures.items():
        batches[picture.shape].append(key)
    return {
        key: found
        for batch in batches.values()
        for key, found in zip(batch, detect([pictures[each] for each in batch]), strict=True)
    }
