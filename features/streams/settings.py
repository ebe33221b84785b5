"""The streams by name, and the settings of an extraction. Imports no torch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, make_dataclass, replace
from typing import Any, Self

from features.ranges import require_within
from features.streams import appearance, group, motion, pose, scene
from features.streams.stream import Stream
from features.weights import ALEXNET

STREAMS: Mapping[str, type[Stream]] = {
    "appearance": appearance.Appearance,
    "group": group.Group,
    "motion": motion.Motion,
    "pose": pose.Pose,
    "scene": scene.Scene,
}

SECTIONS = {stream.section: stream.Settings for stream in STREAMS.values()}
_Sections: Any = make_dataclass(
    "_Sections",
    [(name, kind, field(default_factory=kind, kw_only=True)) for name, kind in SECTIONS.items()],
    frozen=True,
)


@dataclass(frozen=True)
class ExtractSettings(_Sections):
    """Each of SECTIONS is a field too, as in `settings.appearance.backbone`."""

    fps: float | None = 15.0
    """Frames are taken at this rate, or at the video's own if that is lower. With null, all of them are."""
    streams: tuple[str, ...] = ("appearance", "motion")

    def __post_init__(self) -> None:
        require_within(self, 0.1, 1000, "fps")
        for stream in self.streams:
            if stream not in STREAMS:
                raise ValueError(f'streams: "{stream}" is not one of {", ".join(STREAMS)}')

    def of(self, stream: str) -> Any:
        return getattr(self, STREAMS[stream].section)

    @property
    def needs_tracks(self) -> bool:
        return {STREAMS[stream].subject for stream in self.streams} != {"scene"}

    def networks(self) -> tuple[str, ...]:
        """The names or paths of the pretrained networks that the chosen streams need."""
        return tuple(dict.fromkeys(name for *_, name in self._weights(self.streams)))

    def with_section(self, section: str, **changes: Any) -> Self:
        return replace(self, **{section: replace(getattr(self, section), **changes)})

    def with_networks(self, copies: Mapping[str, str]) -> Self:
        """The same settings, with these files or folders in place of the networks' names."""
        for section, setting, name in self._weights(tuple(STREAMS)):
            self = self.with_section(section, **{setting: copies.get(name, name)})
        return self

    def _weights(self, streams: tuple[str, ...]) -> Iterator[tuple[str, str, str]]:
        for stream in streams:
            for setting in STREAMS[stream].weights:
                yield STREAMS[stream].section, setting, getattr(self.of(stream), setting)


def paper_settings() -> ExtractSettings:
    """As in the H-LSTCM paper, which treats all its datasets alike: AlexNet's fc6 of each box, in every frame."""
    settings = ExtractSettings(fps=None, streams=("appearance",))
    return settings.with_section("appearance", backbone=ALEXNET, size=224, context=None)
