"""Painting the demo's scenery and figures."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

Colour = tuple[int, ...]

HEAD_RADIUS = 0.078
"""In body heights."""

_SHIFT = 4  # OpenCV takes fractions of a pixel as fixed-point numbers
_SCENES = (  # sky, horizon, hills, ground
    ((176, 216, 242), (232, 244, 248), (178, 212, 190), (204, 224, 172)),
    ((250, 214, 186), (254, 240, 216), (226, 190, 184), (238, 216, 182)),
    ((202, 204, 240), (244, 230, 240), (184, 190, 222), (216, 216, 230)),
    ((180, 228, 228), (240, 248, 236), (160, 204, 204), (242, 230, 196)),
)
_SHIRTS = ((226, 76, 66), (240, 146, 36), (30, 150, 136), (52, 116, 206), (142, 84, 190), (220, 80, 144), (74, 156, 66))
_TROUSERS = ((44, 58, 92), (62, 62, 70), (98, 70, 52), (38, 84, 96))
_SKINS = ((236, 184, 148), (212, 152, 110), (168, 112, 74), (118, 78, 54))
_HAIRS = ((40, 32, 30), (96, 58, 34), (176, 108, 44), (88, 88, 96))


@dataclass(frozen=True)
class Figure:
    joints: np.ndarray
    """(frames, 15, 2) in pixels."""
    heights: np.ndarray
    """(frames,) in pixels: the camera zooms."""
    facing: int
    colours: tuple[Colour, ...]
    """Shirt, trousers, skin and hair."""


def outfits(rng: Generator) -> list[tuple[Colour, ...]]:
    """Colours for two figures, with none in common."""
    parts = (_SHIRTS, _TROUSERS, _SKINS, _HAIRS)
    return list(zip(*([part[each] for each in rng.permutation(len(part))[:2]] for part in parts), strict=True))


def scenery(width: int, height: int, horizon: int, rng: Generator) -> np.ndarray:
    sky, haze, hills, ground = _SCENES[rng.integers(len(_SCENES))]
    rows = np.concatenate([np.linspace(sky, haze, horizon), np.tile(ground, (height - horizon, 1))])
    pixels = np.repeat(rows.astype(np.uint8)[:, None], width, axis=1)
    above = pixels[:horizon]
    for x, y, size in rng.uniform((0, 8, 10), (width, horizon / 2, 20), (3, 3)):
        _ellipse(above, (x, y), (size * 1.5, size * 0.3), (252, 252, 252))
        _ellipse(above, (x - size * 0.2, y - size * 0.25), (size * 0.7, size * 0.4), (252, 252, 252))
    for shade in (1.06, 1.0):
        for x, across, up in rng.uniform((0, 50, 10), (width, 110, 32), (3, 3)):
            _ellipse(above, (x, horizon), (across, up * shade**6), _shaded(hills, shade))
    return pixels


def paint(pixels: np.ndarray, figures: list[Figure], frame: int, ground: Colour) -> None:
    for figure in figures:
        joints, height = figure.joints[frame], figure.heights[frame]
        below = (joints[2, 0], joints[:, 1].max() + 0.025 * height)
        _ellipse(pixels, below, (0.2 * height, 0.03 * height), _shaded(ground, 0.86))
    for figure in figures:
        _paint_figure(pixels, figure, frame)


def _paint_figure(pixels: np.ndarray, figure: Figure, frame: int) -> None:
    joints, height = figure.joints[frame], float(figure.heights[frame])
    shirt, trousers, skin, hair = figure.colours
    points = np.rint(joints * (1 << _SHIFT)).astype(int).tolist()

    def stroke(path: list[list[int]], colours: tuple[Colour, ...], width: float, shade: float = 1.0) -> None:
        for (start, end), colour in reversed(list(zip(pairwise(path), colours, strict=True))):
            cv2.line(pixels, start, end, _shaded(colour, shade), round(width * height), cv2.LINE_AA, _SHIFT)

    def between(one: int, other: int) -> list[int]:
        return [(a + b) // 2 for a, b in zip(points[one], points[other], strict=True)]

    far, near = (0, 3)[:: figure.facing]
    stroke(points[3 + far : 6 + far], (shirt, skin), 0.05, shade=0.8)
    stroke(points[9 + far : 12 + far], (trousers, trousers), 0.065, shade=0.75)
    stroke(points[9 + near : 12 + near], (trousers, trousers), 0.065)
    stroke([between(3, 6), between(9, 12)], (shirt,), 0.13)
    (x, y), radius = joints[0], HEAD_RADIUS * height
    _ellipse(pixels, (x, y), (radius, radius), hair)
    _ellipse(pixels, (x + 0.22 * radius * figure.facing, y + 0.2 * radius), (0.78 * radius, 0.78 * radius), skin)
    _ellipse(pixels, (x + 0.55 * radius * figure.facing, y + 0.05 * radius), (0.6, 0.6), (40, 32, 30))
    stroke(points[3 + near : 6 + near], (_shaded(shirt, 1.12), skin), 0.05)


def _ellipse(pixels: np.ndarray, centre: tuple[float, float], radii: tuple[float, float], colour: Colour) -> None:
    x, y, across, up = (round(value * (1 << _SHIFT)) for value in (*centre, *radii))
    cv2.ellipse(pixels, (x, y), (across, up), 0, 0, 360, colour, cv2.FILLED, cv2.LINE_AA, _SHIFT)


def _shaded(colour: Colour, shade: float) -> Colour:
    return colour if shade == 1 else tuple(min(255, int(value * shade)) for value in colour)
