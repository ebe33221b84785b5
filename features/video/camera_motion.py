"""How the camera moved, judged from the background: finely from frame to frame, and with cuts between key frames."""

import cv2
import numpy as np

from features.video.crops import Picture, grey

_SIZE_PX = 240
_FEWEST_CORNERS = 12
_CUT_LEVELS = 8.0
"""In a cut, most of the picture changes by more than this many of its 255 levels."""
_CUT_RATIO = 3.0
"""And by this many times the change just before: a camera on the move changes every frame."""

_GRID_SIZE_PX = 320
_GRID = np.stack(np.meshgrid(*[np.linspace(0.05, 0.95, 10)] * 2), -1).reshape(-1, 2)
_FEWEST_POINTS = 8


def background_motion(before: Picture, after: Picture, boxes: np.ndarray) -> np.ndarray:
    """The pan, zoom and roll that take the background of `before` to `after`, as a 3 x 3 matrix.

    `boxes` are the people in `before`. The camera counts as still where too little background can be followed.
    """
    size = np.array(before.pixels.shape[1::-1])
    (first, smaller), (second, _) = (picture.level(size.max() / _GRID_SIZE_PX) for picture in (before, after))
    points, margin = _GRID * size, 4 * smaller
    covered = ((points[:, None] > boxes[:, :2] - margin) & (points[:, None] < boxes[:, 2:] + margin)).all(-1).any(-1)
    starts = (points[~covered] / smaller).astype(np.float32)
    if len(starts) < _FEWEST_POINTS or first.shape != second.shape:
        return np.eye(3)
    ends, found, _ = cv2.calcOpticalFlowPyrLK(grey(first), grey(second), starts, None, winSize=(15, 15))
    starts, ends = starts[found[:, 0] > 0] * smaller, ends[found[:, 0] > 0] * smaller
    if len(starts) < _FEWEST_POINTS:
        return np.eye(3)
    matrix, agree = cv2.estimateAffinePartial2D(starts, ends, ransacReprojThreshold=0.75 * smaller)
    return np.eye(3) if matrix is None or agree.sum() < _FEWEST_POINTS else np.vstack([matrix, (0, 0, 1)])


class Camera:
    """Across key frames, which lie too far apart for a fixed grid of points: it looks for corners."""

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
        levels, cells = grey(small), cv2.resize(small, (12, 12), interpolation=cv2.INTER_AREA)
        background = np.full_like(levels, 255)
        for left, top, right, bottom in (boxes * self._scale + (-4, -4, 4, 4)).astype(int).clip(min=0):
            background[top:bottom, left:right] = 0
        last, self._last = self._last, (cells, levels, cv2.goodFeaturesToTrack(levels, 80, 0.01, 10, mask=background))
        if last is not None:
            before, self._change = self._change, float(np.median(cv2.absdiff(last[0], cells).max(-1)))
            if (fit := _similarity(*last[1:], levels)) is not None:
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
