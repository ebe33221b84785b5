"""What a stream is. docs/add-a-stream.md shows how to write one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from features.inference import Networks
from features.people import MIRRORED, People
from features.video.crops import Picture


@dataclass(frozen=True, eq=False)
class View:
    """One frame, as streams see it."""

    picture: Picture
    people: People
    """In this frame alone."""
    flow: Callable[[int], np.ndarray | None]
    """For a slot, (rows, columns, xy): the optical flow around that person in body heights a second, camera aside.
    None in a clip's first frame."""
    last: bool = False
    """Whether the clip ends here. A live feed never does."""


class Stream(ABC):
    """One measurement on one clip. An instance sees the clip's frames in order, and never a later one early.

    `prepare` and `describe` may be called on two instances, on two machines, so neither reads what the other keeps.
    """

    version: ClassVar[int]
    """Names the stream's shards. Raise it when the same clip and settings give other values."""
    section: ClassVar[str]
    Settings: ClassVar[type]
    """The section of params.yaml, and the dataclass that it fills. Streams may share one."""
    weights: ClassVar[tuple[str, ...]] = ()
    """The settings that name pretrained networks."""
    subject: ClassVar[Literal["person", "scene"]] = "person"
    """A person's stream needs tracks, and has a value per frame and slot. The scene's has one per frame."""

    def __init__(self, settings: Any, networks: Networks) -> None:
        self.settings, self.networks = settings, networks

    @abstractmethod
    def prepare(self, view: View) -> Any:
        """The work that suits a CPU, such as cutting crops."""

    def describe(self, frames: Sequence[People], prepared: Sequence[Any]) -> Sequence[np.ndarray]:
        """For each of some consecutive frames, (plain or mirrored, slots, width), with NaN where there is no value.

        For the scene it is (width,). A stream without a batched network gives these in `prepare`.
        """
        return prepared

    def attach(self, name: str, people: People, values: np.ndarray) -> People:
        """One frame's people with its values."""
        values = values.astype(np.float16)
        if self.subject == "scene":
            return replace(people, scene={**people.scene, name: values[None]})
        return replace(people, streams={**people.streams, name: values[:1], name + MIRRORED: values[1:]})
