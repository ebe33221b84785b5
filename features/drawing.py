"""People drawn on a frame."""

from collections.abc import Sequence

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
    tags = []
    for slot in np.flatnonzero(people.present[frame]):
        person = int(people.ids[frame, slot])
        colour, corners = colour_of(person), people.boxes[frame, slot].reshape(2, 2)
        if np.isfinite(corners).all():
            cv2.rectangle(canvas, _point(corners[0]), _point(corners[1]), colour, thickness)
            tags.append((person, _point(corners[0])))
        if people.keypoints is not None and people.skeleton is not None:
            bones = people.skeleton.to_body(people.keypoints[frame, slot])[np.array(BODY_BONES), :2]
            for start, end in bones[np.isfinite(bones).all((1, 2))]:
                cv2.line(canvas, _point(start), _point(end), colour, thickness + 1, cv2.LINE_AA)
    _draw_ids(canvas, tags)
    return canvas


def _draw_ids(canvas: np.ndarray, tags: Sequence[tuple[int, tuple[int, int]]]) -> None:
    """Each in black on its person's colour, above the box's corner, inside the picture and clear of the others."""
    rows, columns = canvas.shape[:2]
    height = max(12, max(rows, columns) // 28)
    font, scale, weight = cv2.FONT_HERSHEY_SIMPLEX, height / 30, 1 + height // 18
    taken: list[tuple[int, int, int]] = []
    for person, (x, y) in sorted(tags):
        width = cv2.getTextSize(str(person), font, scale, weight)[0][0] + height // 3
        left, top = max(0, min(x, columns - width)), max(0, min(y - height, rows - height))
        near = [other_top for other_left, right, other_top in taken if other_left < left + width and left < right]
        places = (top + way * step * height for step in range(len(near) + 2) for way in (1, -1))
        free = (at for at in places if 0 <= at <= rows - height and all(abs(at - other) >= height for other in near))
        top = next(free, top)
        taken.append((left, left + width, top))
        cv2.rectangle(canvas, (left, top), (left + width, top + height - 1), colour_of(person), cv2.FILLED)
        base = left + height // 6, top + height - 1 - height // 7
        cv2.putText(canvas, str(person), base, font, scale, (0, 0, 0), weight, cv2.LINE_AA)


def _point(point: np.ndarray) -> tuple[int, int]:
    x, y = np.clip(point, -1e6, 1e6)
    return round(float(x)), round(float(y))
