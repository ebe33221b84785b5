"""The appearance stream: a pretrained backbone's description of each person."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from features.inference import Networks, forward
from features.people import People
from features.ranges import require_within
from features.streams.stream import Stream, View
from features.video.change_detection import PersonChanges
from features.video.crops import squares_around, window_of
from features.weights import find_weights

Ids = tuple[int, ...]
"""Those whom a crop shows."""
Crops = dict[Ids, np.ndarray | None]
"""One frame's. None where nobody in the crop has moved, so that its last description stands."""

_ALEXNET_SIZE = 224


@dataclass(frozen=True)
class AppearanceSettings:
    backbone: str = "timm/resnet18.a1_in1k"
    """A timm or DINOv2 model, by hub name or folder. Or "alexnet" for its fc6 layer, or a file of AlexNet's weights."""
    size: int = 112
    """The side of a crop, in pixels. AlexNet always gets 224."""
    stage: int = -3
    """Which of the backbone's feature maps, counted back from the last (-1). Earlier ones keep more of the posture."""
    grid: int = 3
    """The map is pooled to grid x grid cells."""
    context: float | None = 1.2
    """The crop is a square of this many body heights around the person. With null it is their box, stretched."""

    def __post_init__(self) -> None:
        require_within(self, 32, 1024, "size")
        require_within(self, -64, -1, "stage")
        require_within(self, 1, 16, "grid")
        require_within(self, 0.5, 4, "context")


class Appearance(Stream):
    version = 1
    section, Settings, weights = "appearance", AppearanceSettings, ("backbone",)

    def __init__(self, settings: AppearanceSettings, networks: Networks) -> None:
        super().__init__(settings, networks)
        self._path = networks.get(find_weights, settings.backbone)
        self._size = _ALEXNET_SIZE if self._path.is_file() else settings.size
        self._changes, self._cropped = PersonChanges(), set[Ids]()
        self._descriptions: dict[Ids, np.ndarray] = {}

    def boxes(self, people: People) -> dict[Ids, np.ndarray]:
        """What to crop in one frame."""
        context = self.settings.context
        own = people.boxes_by_id(0).items()
        return {(person,): box if context is None else squares_around(box, context) for person, box in own}

    def prepare(self, view: View) -> Crops:
        still, boxes = self._changes.still(view.picture, view.people), self.boxes(view.people)
        known, self._cropped = {ids for ids in self._cropped if still.issuperset(ids)}, set(boxes)
        return {ids: None if ids in known else view.picture.crop(window_of(boxes[ids]), self._size) for ids in boxes}

    def describe(self, frames: Sequence[People], prepared: Sequence[Crops]) -> list[np.ndarray]:
        from features.streams.backbone import Backbone

        settings, described = self.settings, []
        backbone = self.networks.get(
            Backbone, self._path, self._size, settings.stage, settings.grid, self.networks.device
        )
        new = iter(forward(backbone, [crop for crops in prepared for crop in crops.values() if crop is not None]))
        for people, crops in zip(frames, prepared, strict=True):
            self._descriptions = {ids: self._descriptions[ids] if crops[ids] is None else next(new) for ids in crops}
            described.append(np.full((2, people.slots, backbone.width), np.nan, np.float16))
            for ids, description in self._descriptions.items():
                described[-1][:, np.isin(people.ids[0], ids)] = description[:, None]
        return described
