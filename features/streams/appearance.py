"""The appearance and group streams: a backbone's description of each person, and of the people together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from features.people import MIRRORED, People
from features.streams.backbone import Backbone
from features.streams.crops import Cropper, group_boxes
from features.streams.picture import Picture, squares_around
from features.streams.settings import ExtractSettings


@dataclass(frozen=True, eq=False)
class Crops:
    """One frame's crops, waiting for a batch."""

    pixels: Tensor
    rows: np.ndarray
    """(streams, people present): which crop describes each person in each stream."""


class Appearance:
    def __init__(self, settings: ExtractSettings, device: torch.device) -> None:
        self._streams = [name for name in ("appearance", "group") if name in settings.streams]
        self._context = settings.appearance.context
        self._backbone = Backbone(settings.appearance, device)
        self._cropper = Cropper(self._backbone.size, device)

    def prepare(self, picture: Picture, people: People) -> Crops | None:
        """Safe to call from several threads."""
        boxes = people.boxes[people.present]
        if not len(boxes):
            return None
        windows, rows = [], []
        if "appearance" in self._streams:
            windows.append(boxes if self._context is None else squares_around(boxes, self._context))
            rows.append(np.arange(len(boxes)))
        if "group" in self._streams:
            groups, members = group_boxes(boxes, people.teams[people.present])
            rows.append(members + sum(map(len, windows)))
            windows.append(groups)
        return Crops(self._cropper.cut(picture, np.concatenate(windows)), np.stack(rows))

    def finish(self, frames: Sequence[People], prepared: Sequence[Crops | None]) -> list[People]:
        """The frames with their streams added, by one pass through the backbone."""
        pixels = [crops.pixels for crops in prepared if crops]
        described = self._backbone.describe(self._cropper.gather(pixels)) if pixels else np.empty(0)
        results, start = [], 0
        for people, crops in zip(frames, prepared, strict=True):
            values = np.full((2, len(self._streams), *people.ids.shape, self._backbone.width), np.nan, np.float16)
            if crops:
                values[:, :, people.present] = described[:, start + crops.rows]
                start += len(crops.pixels)
            streams = dict(people.streams)
            for name, plain, mirrored in zip(self._streams, *values, strict=True):
                streams |= {name: plain, name + MIRRORED: mirrored}
            results.append(replace(people, streams=streams))
        return results
