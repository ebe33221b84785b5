"""Everybody's box in every frame, from boxes at key frames, without looking ahead."""

from dataclasses import replace

import numpy as np

from features.people import MIRRORED, NOBODY, People
from features.streams.flow import FlowMeter, camera_motion, follow, pool_motion
from features.streams.picture import Picture
from features.video.reading import SAME_TIME_S

LONGEST_CARRY_S = 1.0
"""People are dropped when no key frame has come for longer than this."""


class Carrier:
    """Carries boxes forward by optical flow. With a `motion_grid`, the same flow gives the motion stream."""

    def __init__(self, motion_grid: int | None) -> None:
        self._grid = motion_grid
        self._meter = FlowMeter()
        self._key_s = -np.inf
        self._picture: Picture | None = None
        self._people: People | None = None

    def step(self, picture: Picture, time_s: float, key: People | None) -> People:
        """One frame's people. `key` is the latest key frame, if one has come since the last step."""
        before, last = self._picture, self._people
        if key is not None:
            self._key_s = key.times_s[-1]
            people = replace(key, times_s=np.array([time_s]), streams={})
        elif last is not None:
            people = self._carried(last, time_s)
        else:
            people = People.from_boxes(np.array([time_s]), np.full((1, 1, 4), np.nan))

        boxes = people.boxes[0].copy()
        motion = np.full((2, 1, people.slots, 4 * (self._grid or 0) ** 2), np.nan, np.float16)
        if before and last and people.present.any() and (key is None or self._grid):
            camera = camera_motion(before, picture, last.boxes[last.present])
            if key is None:
                boxes[:] = (boxes.reshape(-1, 2) @ camera[:2, :2].T + camera[:2, 2]).reshape(-1, 4)
            for slot in np.flatnonzero(people.present[0]):
                flow = self._meter.measure(before, picture, camera, boxes[slot])
                if key is None:
                    boxes[slot], flow = follow(boxes[slot], flow)
                if self._grid:
                    motion[:, 0, slot] = pool_motion(flow / max(time_s - float(last.times_s[0]), 1e-3), self._grid)
        self._picture, self._people = picture, replace(people, boxes=boxes[None])
        streams = {"motion": motion[0], "motion" + MIRRORED: motion[1]} if self._grid else {}
        return replace(self._people, streams=streams)

    def _carried(self, last: People, time_s: float) -> People:
        """The same people, without the joints that were supplied for an earlier frame."""
        if time_s - self._key_s > LONGEST_CARRY_S + SAME_TIME_S:
            last = last.rearranged(np.full(last.ids.shape, NOBODY))
        keypoints, scores = (
            None if each is None else np.full_like(each, np.nan) for each in (last.keypoints, last.scores)
        )
        return replace(last, times_s=np.array([time_s]), keypoints=keypoints, scores=scores)
