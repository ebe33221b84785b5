"""Everybody's box in every frame, propagated from the key frames by optical flow, without looking ahead."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from features.people import NOBODY, People
from features.streams.stream import View
from features.video.camera_motion import background_motion
from features.video.crops import Picture, body_size, grey, squares_around, window_of
from features.video.reading import SAME_TIME_S

VERSION = 1
"""Of the boxes and flow that every person's stream is measured on."""
LONGEST_S = 1.0
"""People are dropped when no key frame has come for longer than this."""

_CONTEXT = 1.2
"""The side of the window around a person in which flow is measured, in body heights."""
_SIZE = 96
"""That window's side in pixels, whatever the video's resolution."""


class Propagator:
    """For one clip."""

    def __init__(self) -> None:
        self._dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)  # Kroeger et al., 2016.
        self._dis.setFinestScale(0)  # An arm is four pixels wide here.
        self._dis.setVariationalRefinementIterations(2)
        self._key_s = -np.inf
        self._last: tuple[Picture, People] | None = None

    def step(self, picture: Picture, time_s: float, key: People | None) -> View:
        """`key` is the latest key frame, if one has come since the last step."""
        last, people = self._last, self._people(time_s, key)
        if key is None and _black(picture):
            people = people.rearranged(np.full(people.ids.shape, NOBODY))
        self._last, boxes = (picture, people), people.boxes[0]
        if last is None or not people.present.any() or _black(last[0]):
            return View(picture, people, lambda _: None)
        before, step_s = last[0], max(time_s - float(last[1].times_s[0]), 1e-3)
        camera = cache(lambda: background_motion(before, picture, last[1].boxes[last[1].present]))
        flows: dict[int, np.ndarray] = {}
        if key is None:
            boxes[:] = (boxes.reshape(-1, 2) @ camera()[:2, :2].T + camera()[:2, 2]).reshape(-1, 4)
            for slot in np.flatnonzero(people.present[0]).tolist():
                boxes[slot], flows[slot] = _moved(boxes[slot], self._flow(before, picture, camera(), boxes[slot]))

        def flow(slot: int) -> np.ndarray:
            """In a key frame it is measured only if a stream asks for it."""
            return (flows[slot] if key is None else self._flow(before, picture, camera(), boxes[slot])) / step_s

        return View(picture, people, flow)

    def _people(self, time_s: float, key: People | None) -> People:
        """Those of the key frame; or else those of the last frame, without the joints that were supplied for it."""
        if key is not None:
            self._key_s, people = key.times_s[-1], key
        elif self._last is None:
            people = People.nobody(np.zeros(1))
        else:
            people = self._last[1]
            if time_s - self._key_s > LONGEST_S + SAME_TIME_S:
                people = people.rearranged(np.full(people.ids.shape, NOBODY))
            keypoints, scores = (None if each is None else each * np.nan for each in (people.keypoints, people.scores))
            people = replace(people, keypoints=keypoints, scores=scores)
        return replace(people, times_s=np.array([time_s]), boxes=people.boxes.copy(), streams={})

    def _flow(self, before: Picture, after: Picture, camera: np.ndarray, box: np.ndarray) -> np.ndarray:
        """(rows, columns, xy): how far each point around `box` in `after` has come, in body heights, camera aside."""
        window = window_of(squares_around(box, _CONTEXT))
        now, then = after.crop(window, _SIZE), before.crop(np.linalg.solve(camera, window), _SIZE)
        return self._dis.calc(grey(now), grey(then), None) * (-_CONTEXT / _SIZE)


def _black(picture: Picture) -> bool:
    """As padding is. Nobody can be followed into it, and nothing moves out of it."""
    return bool(picture.pixels[::8, ::8].max() <= 2)


def _moved(box: np.ndarray, flow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The box moved along with the trunk inside it, and the flow as seen from there."""
    width, height = np.maximum(box[2:] - box[:2], 0) / body_size(box) * _SIZE / _CONTEXT
    rows = slice(round(_SIZE / 2 - 0.35 * height), round(_SIZE / 2 + 0.05 * height) + 1)
    columns = slice(round(_SIZE / 2 - 0.2 * width), round(_SIZE / 2 + 0.2 * width) + 1)
    step = np.median(flow[rows, columns].reshape(-1, 2), axis=0)
    shift = np.hstack([np.eye(2), -step[:, None] * _SIZE / _CONTEXT])
    return box + np.tile(step, 2) * body_size(box), cv2.warpAffine(flow, shift, (_SIZE, _SIZE))
