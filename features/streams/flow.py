"""How the camera and each person moved between two frames."""

import cv2
import numpy as np

from features.streams.picture import Picture, body_size, squares_around, window_of

_CONTEXT = 1.2
"""The side of a person's window, in body heights."""
_SIZE = 96
"""That window's side in pixels, whatever the video's resolution."""

_CAMERA_SIZE = 320
_CAMERA_POINTS = np.stack(np.meshgrid(*[np.linspace(0.05, 0.95, 10)] * 2), -1).reshape(-1, 2)
_FEWEST_POINTS = 8


def camera_motion(before: Picture, after: Picture, boxes: np.ndarray) -> np.ndarray:
    """The pan, zoom and roll that take the background of `before` to `after`, as a 3 x 3 matrix.

    `boxes` are the people in `before`. The camera counts as still where too little background can be followed.
    """
    size = np.array(before.pixels.shape[1::-1])
    (first, smaller), (second, _) = (picture.level(size.max() / _CAMERA_SIZE) for picture in (before, after))
    points, margin = _CAMERA_POINTS * size, 4 * smaller
    covered = ((points[:, None] > boxes[:, :2] - margin) & (points[:, None] < boxes[:, 2:] + margin)).all(-1).any(-1)
    starts = (points[~covered] / smaller).astype(np.float32)
    if len(starts) < _FEWEST_POINTS or first.shape != second.shape:
        return np.eye(3)
    ends, found, _ = cv2.calcOpticalFlowPyrLK(_grey(first), _grey(second), starts, None, winSize=(15, 15))
    starts, ends = starts[found[:, 0] > 0] * smaller, ends[found[:, 0] > 0] * smaller
    if len(starts) < _FEWEST_POINTS:
        return np.eye(3)
    matrix, agree = cv2.estimateAffinePartial2D(starts, ends, ransacReprojThreshold=0.75 * smaller)
    return np.eye(3) if matrix is None or agree.sum() < _FEWEST_POINTS else np.vstack([matrix, (0, 0, 1)])


class FlowMeter:
    """Dense optical flow (DIS; Kroeger et al., 2016) around one person at a time."""

    def __init__(self) -> None:
        self._dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._dis.setFinestScale(0)  # An arm is four pixels wide here.
        self._dis.setVariationalRefinementIterations(2)

    def measure(self, before: Picture, after: Picture, camera: np.ndarray, box: np.ndarray) -> np.ndarray:
        """(rows, columns, xy): how far each point around `box` in `after` has come, in body heights, camera aside."""
        window = window_of(squares_around(box, _CONTEXT))
        now, then = after.crop(window, _SIZE), before.crop(np.linalg.solve(camera, window), _SIZE)
        return self._dis.calc(_grey(now), _grey(then), None) * (-_CONTEXT / _SIZE)


def follow(box: np.ndarray, flow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The box moved along with the trunk inside it, and the flow as seen from there."""
    width, height = np.maximum(box[2:] - box[:2], 0) / body_size(box) * _SIZE / _CONTEXT
    rows = slice(round(_SIZE / 2 - 0.35 * height), round(_SIZE / 2 + 0.05 * height) + 1)
    columns = slice(round(_SIZE / 2 - 0.2 * width), round(_SIZE / 2 + 0.2 * width) + 1)
    step = np.median(flow[rows, columns].reshape(-1, 2), axis=0)
    shift = np.hstack([np.eye(2), -step[:, None] * _SIZE / _CONTEXT])
    return box + np.tile(step, 2) * body_size(box), cv2.warpAffine(flow, shift, (_SIZE, _SIZE))


def pool_motion(velocity: np.ndarray, grid: int) -> tuple[np.ndarray, np.ndarray]:
    """Mean speed to the right, left, down and up in each cell, as (4, grid, grid) flattened; and its mirror image.

    The directions are split before pooling, so that opposite movements in one cell do not cancel.
    """
    split = np.maximum(velocity[..., [0, 0, 1, 1]] * np.array([1, -1, 1, -1], np.float32), 0)
    cells = cv2.resize(split, (grid, grid), interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
    return cells.ravel(), cells[[1, 0, 2, 3], :, ::-1].ravel()


def _grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
