"""The pose stream: each person's joints, from BlazePose on the CPU or from ViTPose in batches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from features.inference import Networks, forward
from features.people import People
from features.pose.blazepose import SKELETON, BlazePose
from features.pose.pose_tracking import PoseTracker
from features.skeletons import SKELETONS
from features.streams.stream import Stream, View
from features.weights import BLAZEPOSE, find_weights


@dataclass(frozen=True)
class PoseSettings:
    model: str = BLAZEPOSE
    """"blazepose" or a copy of its .tflite file; or ViTPose by hub name or folder."""


class Pose(Stream):
    """Its values are (slots, joints, 3): x, y and confidence. They become the people's keypoints."""

    version = 1
    section, Settings, weights = "pose", PoseSettings, ("model",)

    def __init__(self, settings: PoseSettings, networks: Networks) -> None:
        super().__init__(settings, networks)
        path = networks.get(find_weights, settings.model)
        if path.is_file():
            self._skeleton, self._vitpose = SKELETON, None
            self._tracker = PoseTracker(networks.get(BlazePose, path))
        else:
            from features.pose.vitpose import VitPose

            self._skeleton, self._vitpose = SKELETONS["coco17"], networks.get(VitPose, path, networks.device)

    def prepare(self, view: View) -> list[Any]:
        """For each person present: BlazePose's joints, or what ViTPose takes."""
        if self._vitpose:
            return self._vitpose.prepare(view.picture, view.people.boxes[view.people.present])
        return self._tracker.step(view.picture, view.people)

    def describe(self, frames: Sequence[People], prepared: Sequence[list[Any]]) -> list[np.ndarray]:
        everybody = [person for people in prepared for person in people]
        joints, described = iter(forward(self._vitpose, everybody) if self._vitpose else everybody), []
        for people in frames:
            described.append(np.full((people.slots, len(self._skeleton.joints), 3), np.nan, np.float32))
            for slot in np.flatnonzero(people.present[0]):
                described[-1][slot] = next(joints)
        return described

    def attach(self, name: str, people: People, values: np.ndarray) -> People:
        return replace(people, keypoints=values[None, ..., :2], scores=values[None, ..., 2], skeleton=self._skeleton)
