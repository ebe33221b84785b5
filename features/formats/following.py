"""Moving a key frame's boxes with the picture, through the few frames before and after it."""

from dataclasses import replace

import cv2
import numpy as np

from features.clips import Source
from features.people import People
from features.video.files import IMAGE_SUFFIXES, numbered_files
from features.video.reading import read_frames

_REACH = 0.15
"""The furthest that someone is sought from one frame to the next, in box heights."""


def follow_boxes(people: People, source: Source, key_number: int) -> People:
    """`people` has the key frame's boxes in every frame of `source`, which is a folder of frames."""
    numbers = [number for number, _ in numbered_files(str(source.video), IMAGE_SUFFIXES)]
    frames = list(read_frames(source))
    if len(frames) != people.frames:
        return people
    key = int(np.argmin([abs(numbers[frame.index] - key_number) for frame in frames]))
    grey = [cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY) for frame in frames]
    boxes = people.boxes.copy()
    for slot in np.flatnonzero(people.present[key]):
        for step, stop in ((1, len(frames)), (-1, -1)):
            for frame in range(key + step, stop, step):
                box = boxes[frame - step, slot]
                boxes[frame, slot] = box + np.tile(_shift(grey[frame - step], grey[frame], box), 2)
    return replace(people, boxes=boxes)


def _shift(known: np.ndarray, image: np.ndarray, box: np.ndarray) -> tuple[int, int]:
    height, width = known.shape
    left, top, right, bottom = box.clip(0, [width, height, width, height]).round().astype(int).tolist()
    patch = known[top:bottom, left:right]
    if image.shape != known.shape or min(patch.shape) < 4 or patch.min() == patch.max():
        return 0, 0
    reach = round(_REACH * (bottom - top)) + 1
    x, y = max(left - reach, 0), max(top - reach, 0)
    likeness = cv2.matchTemplate(image[y : bottom + reach, x : right + reach], patch, cv2.TM_CCOEFF_NORMED)
    across, down = cv2.minMaxLoc(likeness)[3]
    return x + across - left, y + down - top
