"""How the camera pans and zooms between key frames, from corners in the background."""

import cv2
import numpy as np

_SIZE_PX = 240
_FEWEST_CORNERS = 12


class Camera:
    def __init__(self, width: int, height: int) -> None:
        self._scale = min(_SIZE_PX / (width * height) ** 0.5, 1)
        self._shape = (max(round(width * self._scale), 1), max(round(height * self._scale), 1))
        self._last: tuple[np.ndarray, np.ndarray | None] | None = None

    def motion(self, picture: np.ndarray, boxes: np.ndarray) -> tuple[float, np.ndarray]:
        """(zoom, shift): a still point at p in the last frame is now at zoom * p + shift, in the frame's pixels.

        `picture` is the frame at any size, and `boxes` are its people. When in doubt, the camera has not moved.
        """
        grey = cv2.resize(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), self._shape, interpolation=cv2.INTER_AREA)
        background = np.full_like(grey, 255)
        for left, top, right, bottom in (boxes * self._scale + (-4, -4, 4, 4)).astype(int).clip(min=0):
            background[top:bottom, left:right] = 0
        last, self._last = self._last, (grey, cv2.goodFeaturesToTrack(grey, 80, 0.01, 10, mask=background))
        if last is not None and last[1] is not None:
            moved, found, _ = cv2.calcOpticalFlowPyrLK(last[0], grey, last[1], None, winSize=(15, 15), maxLevel=4)
            if found.sum() >= _FEWEST_CORNERS:
                fit, agreed = cv2.estimateAffinePartial2D(last[1][found > 0], moved[found > 0], ransacReprojThreshold=1)
                if fit is not None and agreed.sum() >= max(_FEWEST_CORNERS, 0.3 * found.sum()):
                    return float(np.hypot(*fit[:, 0])), fit[:, 2] / self._scale
        return 1.0, np.zeros(2)
