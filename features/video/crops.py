"""Square crops of a frame, at any place, scale and angle, in time that does not grow with the frame's size."""

import math

import cv2
import numpy as np

OUTSIDE = 114
"""The grey level beyond a frame's edges: about the mean of natural images."""

_SMALLEST_BODY = 8.0
"""In pixels. It keeps crops of a box with no extent finite."""


def body_size(boxes: np.ndarray) -> np.ndarray:
    """(..., 4) -> (...): a person's height, or their length when they lie."""
    return np.maximum((boxes[..., 2:] - boxes[..., :2]).max(-1), _SMALLEST_BODY)


def squares_around(boxes: np.ndarray, context: float) -> np.ndarray:
    """Squares of `context` body sizes. An outstretched arm widens a box, but does not rescale its square."""
    centres, half = (boxes[..., :2] + boxes[..., 2:]) / 2, context * body_size(boxes)[..., None] / 2
    return np.concatenate([centres - half, centres + half], axis=-1)


def window_of(box: np.ndarray) -> np.ndarray:
    """A window is the 3 x 3 matrix that takes the unit square to a part of the frame."""
    left, top, right, bottom = map(float, box)
    return np.array([[max(right - left, 1), 0, left], [0, max(bottom - top, 1), top], [0, 0, 1]])


def grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


class Picture:
    """A frame, and halvings of it that are made when first needed, so that small crops do not alias."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels
        self._levels = [pixels]

    def level(self, shrink: float) -> tuple[np.ndarray, int]:
        """The halving from which to shrink the frame `shrink` times, and how many times smaller it is itself."""
        level = max(0, min(math.floor(math.log2(shrink) + 0.3), int(math.log2(min(self.pixels.shape[:2])))))
        while len(self._levels) <= level:
            last = self._levels[-1]
            height, width = last.shape[0] // 2, last.shape[1] // 2
            self._levels.append(
                cv2.resize(last[: 2 * height, : 2 * width], (width, height), None, 0, 0, cv2.INTER_AREA)
            )
        return self._levels[level], 2**level

    def crop(self, window: np.ndarray, size: int) -> np.ndarray:
        """(size, size, 3) uint8."""
        source, smaller = self.level(math.sqrt(abs(window[0, 0] * window[1, 1] - window[0, 1] * window[1, 0])) / size)
        matrix = window[:2] / smaller / (size, size, 1)
        matrix[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5  # OpenCV counts from the centre of the first pixel.
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(source, matrix, (size, size), flags=flags, borderValue=(OUTSIDE,) * 3)
