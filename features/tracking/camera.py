"""What the camera does between key frames: pans and zooms, from corners in the background, and cuts."""

import cv2
import numpy as np

_SIZE_PX = 240
_FEWEST_CORNERS = 12
_CUT_LEVELS = 8.0
"""In a cut, most of the picture changes by more than this many of its 255 levels."""
_CUT_RATIO = 3.0
"""And by this many times the change just before: a camera on the move changes every frame."""


class Camera:
    def __init__(self, width: int, height: int) -> None:
        self._scale = min(_SIZE_PX / (width * height) ** 0.5, 1)
        self._shape = (max(round(width * self._scale), 1), max(round(height * self._scale), 1))
        self._last: tuple[np.ndarray, np.ndarray, np.ndarray | None] | None = None
        self._change = np.inf

    def motion(self, picture: np.ndarray, boxes: np.ndarray) -> tuple[float, np.ndarray] | None:
        """(zoom, shift): a still point at p in the last frame is now at zoom * p + shift, in the frame's pixels.

        `picture` is the RGB frame at any size, and `boxes` are its people. None means a cut to another scene.
        When in doubt, the camera has not moved.
        """
        small = cv2.resize(picture, self._shape, interpolation=cv2.INTER_AREA)
        grey, cells = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), cv2.resize(small, (12, 12), interpolation=cv2.INTER_AREA)
        background = np.full_like(grey, 255)
        for left, top, right, bottom in (boxes * self._scale + (-4, -4, 4, 4)).astype(int).clip(min=0):
            background[top:bottom, left:right] = 0
        last, self._last = self._last, (cells, grey, cv2.goodFeaturesToTrack(grey, 80, 0.01, 10, mask=background))
        if last is not None:
            before, self._change = self._change, float(np.median(cv2.absdiff(last[0], cells).max(-1)))
            if (fit := _similarity(*last[1:], grey)) is not None:
                return float(np.hypot(*fit[:, 0])), fit[:, 2] / self._scale
            if self._change > max(_CUT_LEVELS, _CUT_RATIO * before):
                return None
        return 1.0, np.zeros(2)


def _similarity(before: np.ndarray, corners: np.ndarray | None, after: np.ndarray) -> np.ndarray | None:
    """The (2, 3) transform that enough of the corners agree on, if there is one."""
    if corners is None:
        return None
    moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, None, winSize=(15, 15), maxLevel=4)
    if found.sum() < _FEWEST_CORNERS:
        return None
    fit, agreed = cv2.estimateAffinePartial2D(corners[found > 0], moved[found > 0], ransacReprojThreshold=1.5)
    return fit if agreed.sum() >= max(_FEWEST_CORNERS, 0.3 * found.sum()) else None
