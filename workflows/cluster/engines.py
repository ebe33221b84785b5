"""The two kinds of extraction work, as values that travel to a worker and load their networks there."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from features.clips import Source
from features.errors import InputError
from features.people import People
from features.skeletons import Skeleton
from features.streams.settings import ExtractSettings
from features.tracking.settings import TrackSettings

Inputs = Sequence[tuple[Source, People | None]]
"""Each clip, with its tracks if an earlier stage made them."""
Runner = Callable[[Inputs, Callable[[], None]], Iterator[tuple[int, People | InputError]]]
Forward = Callable[[Any], Any]
"""A batch through an engine's networks."""


@dataclass(frozen=True)
class Tracking:
    settings: TrackSettings

    @property
    def streams(self) -> tuple[str, ...]:
        return ()

    def networks(self) -> tuple[str, ...]:
        return (self.settings.detector,)

    def load(self, copies: Mapping[str, str], decoders: int, relay: Forward | None = None) -> Runner:
        from features.tracking.tracker import Tracker

        tracker = Tracker(self._with(copies), decoders=decoders, relay=relay)
        return lambda inputs, on_progress: tracker.track([source for source, _ in inputs], on_progress)

    def forward(self, copies: Mapping[str, str]) -> Forward:
        from features.tracking.tracker import Tracker

        return Tracker(self._with(copies)).forward

    def _with(self, copies: Mapping[str, str]) -> TrackSettings:
        return replace(self.settings, detector=copies.get(self.settings.detector, self.settings.detector))


@dataclass(frozen=True)
class Describing:
    settings: ExtractSettings
    skeletons: tuple[Skeleton, ...]
    estimates_poses: bool
    """Whether any video comes without poses. If none does, the pose model is not needed."""

    @property
    def streams(self) -> tuple[str, ...]:
        """Those that become columns of their own."""
        return tuple(stream for stream in self.settings.streams if stream != "pose")

    @property
    def computed(self) -> ExtractSettings:
        return self.settings if self.estimates_poses else replace(self.settings, streams=self.streams)

    def networks(self) -> tuple[str, ...]:
        return self.computed.networks()

    def load(self, copies: Mapping[str, str], decoders: int, relay: Forward | None = None) -> Runner:
        from features.streams.extractor import Extractor

        return Extractor(self.settings.with_networks(copies), None, self.skeletons, decoders, relay).extract

    def forward(self, copies: Mapping[str, str]) -> Forward:
        from features.streams.session import Networks

        return Networks(self.settings.with_networks(copies)).forward


Engine = Tracking | Describing
