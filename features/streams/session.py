"""One clip's extraction, a frame at a time. Whole clips and live streams both go through here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from features.people import People
from features.pose.blazepose import BlazePose
from features.pose.download import find_pose_model
from features.pose.following import PoseFollower
from features.streams.carrying import Carrier
from features.streams.picture import Picture
from features.streams.settings import ExtractSettings
from features.streams.unmoved import Unmoved
from features.video.reading import Frame, Sampler

if TYPE_CHECKING:
    import numpy as np
    import torch

    from features.pose.vitpose import Bodies, Poses, VitPose
    from features.streams.appearance import Appearance, Crops


@dataclass(frozen=True, eq=False)
class Step:
    """One frame with all that needs the frames before it done, and the rest waiting for a batch."""

    people: People
    crops: "Crops | None"
    bodies: "Bodies | None"


Inputs = tuple[list["torch.Tensor"], list["Bodies"]]
Outputs = tuple[Iterable["np.ndarray"], Iterable["Poses"]]
"""A batch for the backbone and for ViTPose, and what they make of it."""


class Networks:
    """The networks that the settings ask for, each loaded at its first use. Only some of them need torch."""

    def __init__(
        self,
        settings: ExtractSettings,
        device: "torch.device | str | None" = None,
        relay: Callable[[Inputs], Outputs] | None = None,
    ) -> None:
        self.settings, self._device, self._relay = settings, device, relay

    @cached_property
    def device(self) -> "torch.device":
        import torch

        from features.devices import best_device

        return best_device() if self._device is None else torch.device(self._device)

    @cached_property
    def appearance(self) -> "Appearance | None":
        if not self.settings.uses_backbone:
            return None
        from features.streams.appearance import Appearance

        return Appearance(self.settings, self.device)

    @cached_property
    def pose(self) -> "BlazePose | VitPose":
        path = find_pose_model(self.settings.pose.model)
        if path.is_file():
            return BlazePose(path)
        from features.pose.vitpose import VitPose

        return VitPose(path, self.device)

    def load(self, with_pose: bool) -> bool:
        """Loads them now, so that a missing one is not blamed on a clip. Returns whether any runs on a GPU."""
        loaded = self.appearance, self.pose if with_pose and "pose" in self.settings.streams else None
        return any(each and not isinstance(each, BlazePose) for each in loaded) and self.device.type == "cuda"

    def forward(self, batch: Inputs) -> Outputs:
        """All the work that suits a GPU."""
        pixels, bodies = batch
        described = self.appearance.describe(pixels) if pixels and self.appearance else ()
        return described, self.pose.estimate(bodies) if bodies and not isinstance(self.pose, BlazePose) else ()

    def finish(self, steps: Sequence[Step]) -> list[People]:
        """Runs the batched networks, on frames of any clips."""
        frames, crops = [step.people for step in steps], [step.crops for step in steps if step.crops]
        batch = (
            [each.pixels for each in crops if each.pixels is not None],
            [step.bodies for step in steps if step.bodies],
        )
        described, poses = (self._relay or self.forward)(batch) if any(batch) else ((), ())
        if self.appearance:
            frames = self.appearance.finish(frames, crops, described)
        unposed = [place for place, people in enumerate(frames) if people.keypoints is None]
        if unposed and "pose" in self.settings.streams and not isinstance(self.pose, BlazePose):
            waiting = [frames[place] for place in unposed], [steps[place].bodies for place in unposed]
            for place, people in zip(unposed, self.pose.finish(*waiting, poses), strict=True):
                frames[place] = people
        return frames


class Session:
    def __init__(self, networks: Networks) -> None:
        settings = networks.settings
        self._networks = networks
        self._sampler = Sampler(settings.fps)
        self._carrier = Carrier(settings.motion.grid if "motion" in settings.streams else None)
        self._poses, self._unmoved = PoseFollower(), Unmoved()
        self._crops: Crops | None = None
        self._key: People | None = None

    def push(self, frame: Frame, tracked: People | None) -> People | None:
        """The people in `frame`, or None if it is not due. `tracked` is one frame of people, if this is a key frame."""
        self._key = tracked or self._key
        if not self._sampler.due(frame.time_s):
            return None
        key, self._key = self._key, None
        return self._networks.finish([self.step(frame, key)])[0]

    def step(self, frame: Frame, key: People | None) -> Step:
        networks, picture, bodies = self._networks, Picture(frame.pixels), None
        people = self._carrier.step(picture, frame.time_s, key)
        unmoved = self._unmoved.step(picture, people)
        if "pose" in networks.settings.streams and people.keypoints is None:
            if isinstance(networks.pose, BlazePose):
                people = self._poses.step(networks.pose, picture, people, unmoved)
            else:
                bodies = networks.pose.prepare(picture, people)
        if networks.appearance:
            self._crops = networks.appearance.prepare(picture, people, self._crops, unmoved)
        return Step(people, self._crops, bodies)
