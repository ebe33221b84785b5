"""Geometry of boxes, each (..., 4): left, top, right, bottom."""

import numpy as np

_TINY = 1e-9


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def extents(boxes: np.ndarray) -> np.ndarray:
    """(..., 2): width and height, never zero, though a pose may have a single joint."""
    return np.maximum(boxes[..., 2:] - boxes[..., :2], _TINY)


def sizes(boxes: np.ndarray) -> np.ndarray:
    """The body's length, standing or lying: the unit of every distance here, so that pixels and metres both work."""
    return extents(boxes).max(-1)


def areas(boxes: np.ndarray) -> np.ndarray:
    return extents(boxes).prod(-1)


def shared_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, 4), (m, 4) -> (n, m)."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    return sides.clip(min=0).prod(-1)


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union: (n, 4), (m, 4) -> (n, m)."""
    shared = shared_areas(first, second)
    return shared / (areas(first)[:, None] + areas(second) - shared)


def overlap(one: np.ndarray, other: np.ndarray) -> float:
    """Of two single boxes."""
    return float(overlaps(one[None], other[None])[0, 0])
