"""The appearance and group streams: a backbone's description of each person, and of the people together."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from features.people import MIRRORED, People
from features.streams.backbone import Backbone
from features.streams.crops import Cropper, group_boxes
from features.streams.picture import Picture, squares_around
from features.streams.settings import ExtractSettings

_Subject = tuple[str, tuple[int, ...]]
"""A stream, and the ids of those whom one of its crops shows."""


@dataclass(eq=False)
class _Description:
    values: np.ndarray | None = None
    """(plain or mirrored, width), once its batch has run."""


@dataclass(frozen=True, eq=False)
class Crops:
    """One frame's crops, waiting for a batch."""

    descriptions: Mapping[_Subject, _Description]
    """Those of people who have not moved are shared with the frame before."""
    awaited: Sequence[_Description]
    pixels: Tensor | None
    """A crop for each of `awaited`."""


class Appearance:
    def __init__(self, settings: ExtractSettings, device: torch.device) -> None:
        self._streams = [name for name in ("appearance", "group") if name in settings.streams]
        self._context = settings.appearance.context
        self._backbone = Backbone(settings.appearance, device)
        self._cropper = Cropper(self._backbone.size, device)

    def prepare(
        self, picture: Picture, people: People, before: Crops | None = None, unmoved: Set[int] = frozenset()
    ) -> Crops:
        """Safe to call from several threads. `before` is what this gave for the clip's last frame."""
        windows, known = self._windows(people), before.descriptions if before else {}
        kept = {subject: known[subject] for subject in windows if subject in known and unmoved >= set(subject[1])}
        new = {subject: _Description() for subject in windows if subject not in kept}
        pixels = self._cropper.cut(picture, np.stack([windows[subject] for subject in new])) if new else None
        return Crops(kept | new, list(new.values()), pixels)

    def describe(self, pixels: Sequence[Tensor]) -> np.ndarray:
        """Several frames' `Crops.pixels` -> (crops, plain or mirrored, width), by one pass through the backbone."""
        return self._backbone.describe(self._cropper.gather(pixels)).swapaxes(0, 1)

    def finish(
        self, frames: Sequence[People], prepared: Sequence[Crops], described: Iterable[np.ndarray]
    ) -> list[People]:
        """The frames with their streams added. Those of a clip come in order."""
        awaited = [description for crops in prepared for description in crops.awaited]
        for description, values in zip(awaited, described, strict=True):
            description.values = values
        return [self._with_streams(people, crops) for people, crops in zip(frames, prepared, strict=True)]

    def _windows(self, people: People) -> dict[_Subject, np.ndarray]:
        ids, boxes = people.ids[people.present], people.boxes[people.present]
        windows: dict[_Subject, np.ndarray] = {}
        if "appearance" in self._streams:
            squares = boxes if self._context is None else squares_around(boxes, self._context)
            windows |= {("appearance", (person,)): box for person, box in zip(ids.tolist(), squares, strict=True)}
        if "group" in self._streams:
            groups, members = group_boxes(boxes, people.teams[people.present])
            windows |= {("group", tuple(ids[members == team].tolist())): box for team, box in enumerate(groups)}
        return windows

    def _with_streams(self, people: People, crops: Crops) -> People:
        shape = (2, *people.ids.shape, self._backbone.width)
        values: dict[str, np.ndarray] = {name: np.full(shape, np.nan, np.float16) for name in self._streams}
        for (name, ids), description in crops.descriptions.items():
            assert description.values is not None
            values[name][:, np.isin(people.ids, ids)] = description.values[:, None]
        streams = dict(people.streams)
        for name, (plain, mirrored) in values.items():
            streams |= {name: plain, name + MIRRORED: mirrored}
        return replace(people, streams=streams)
