"""People drawn on a frame."""

import cv2
import numpy as np

from features.people import People
from features.skeletons import BODY_BONES

_COLOURS = (
    *((230, 159, 0), (86, 180, 233), (0, 200, 140), (240, 228, 66)),
    *((213, 94, 0), (204, 121, 167), (60, 130, 255), (255, 255, 255)),
)
"""After Okabe and Ito's, which colour-blind readers can tell apart."""


def colour_of(person: int) -> tuple[int, int, int]:
    return _COLOURS[person % len(_COLOURS)]


def draw_people(pixels: np.ndarray, people: People, frame: int) -> np.ndarray:
    """A copy of `pixels` with the box, id and skeleton of everybody in `people`'s frame number `frame`."""
    canvas = np.array(pixels, order="C")
    thickness = max(1, round(max(canvas.shape[:2]) / 400))
    for slot in np.flatnonzero(people.present[frame]):
        person = int(people.ids[frame, slot])
        colour, corners = colour_of(person), people.boxes[frame, slot].reshape(2, 2)
        if np.isfinite(corners).all():
            cv2.rectangle(canvas, _point(corners[0]), _point(corners[1]), colour, thickness)
            corner = _point(np.maximum(corners[0], 0) + np.array([2, 12]) * thickness)
            for ink, weight in (((0, 0, 0), 2 + thickness), (colour, thickness)):
                cv2.putText(
                    canvas, str(person), corner, cv2.FONT_HERSHEY_SIMPLEX, 0.4 * thickness, ink, weight, cv2.LINE_AA
                )
        if people.keypoints is not None and people.skeleton is not None:
            bones = people.skeleton.to_body(people.keypoints[frame, slot])[np.array(BODY_BONES), :2]
            for start, end in bones[np.isfinite(bones).all((1, 2))]:
                cv2.line(canvas, _point(start), _point(end), colour, thickness + 1, cv2.LINE_AA)
    return canvas


def _point(point: np.ndarray) -> tuple[int, int]:
    x, y = np.clip(point, -1e6, 1e6)
    return round(float(x)), round(float(y))
