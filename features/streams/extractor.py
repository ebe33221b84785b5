"""From clips and their tracks to people with all their streams. Each clip is decoded once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from features.clips import Source
from features.errors import InputError
from features.formats.supplied import read_supplied
from features.people import NOBODY, People
from features.skeletons import Skeleton
from features.streams.collecting import Collector
from features.streams.settings import ExtractSettings
from features.video.ahead import run_ahead
from features.video.reading import SAME_TIME_S, read_frames

if TYPE_CHECKING:
    import torch

    from features.streams.session import Inputs, Networks, Outputs, Session, Step

Job = tuple[Source, People | None]
"""A clip, and the tracker's people at its key frames; None if it supplies its own boxes or poses."""

BATCH_PEOPLE = {"cpu": 32, "cuda": 256}


class Extractor:
    """`decoders` threads decode clips side by side and do each frame's own work; the caller's runs the batches.

    `relay` runs the batches in its place, through a `Networks.forward` elsewhere, such as on another machine's GPU.
    """

    def __init__(
        self,
        settings: ExtractSettings,
        device: "torch.device | str | None" = None,
        skeletons: Sequence[Skeleton] = (),
        decoders: int = 1,
        relay: "Callable[[Inputs], Outputs] | None" = None,
    ) -> None:
        self.settings = settings
        self._device, self._skeletons, self._decoders, self._relay = device, skeletons, decoders, relay

    @cached_property
    def _networks(self) -> "Networks":
        from features.streams.session import Networks

        return Networks(self.settings, self._device, self._relay)

    def session(self) -> "Session":
        """For frames that arrive one by one. It gives what `extract` gives for the same frames."""
        from features.streams.session import Session

        return Session(self._networks)

    def extract(
        self, jobs: Sequence[Job], on_progress: Callable[[], None] | None = None
    ) -> Iterator[tuple[int, People | InputError]]:
        """(job number, result) as each clip is done. A bad clip is a result; a network that cannot be had is raised."""
        on_progress = on_progress or (lambda: None)
        videos = [number for number, (source, _) in enumerate(jobs) if source.video]
        for number, (source, tracked) in enumerate(jobs):
            if not source.video:
                try:
                    yield number, tracked or read_supplied(source, self._skeletons)
                except InputError as error:
                    yield number, error
                on_progress()
        if videos:
            for place, result in self._extract_videos([jobs[number] for number in videos], on_progress):
                yield videos[place], result

    def _extract_videos(
        self, jobs: Sequence[Job], on_progress: Callable[[], None]
    ) -> Iterator[tuple[int, People | InputError]]:
        on_gpu = self._networks.load(with_pose=any(source.poses is None for source, _ in jobs))
        batch = BATCH_PEOPLE["cuda" if on_gpu else "cpu"]
        clips: defaultdict[int, Collector] = defaultdict(Collector)
        waiting: list[tuple[int, Step]] = []
        people = 0
        with closing(run_ahead(lambda job: self._steps(*jobs[job]), len(jobs), self._decoders, batch // 2)) as items:
            for number, item in items:
                on_progress()
                if item is not None and not isinstance(item, InputError):
                    waiting.append((number, item))
                    people += max(1, int(item.people.present.sum()))
                    if people < batch:
                        continue
                finished = self._networks.finish([step for _, step in waiting])
                for (owner, _), frame in zip(waiting, finished, strict=True):
                    clips[owner].add(frame)
                waiting, people = [], 0
                if item is None or isinstance(item, InputError):  # Given at once: the next clip may hang.
                    collector = clips.pop(number, Collector())
                    yield number, item or collector.finish()

    def _steps(self, source: Source, tracked: People | None) -> Iterator["Step"]:
        keys = (tracked or read_supplied(source, self._skeletons)).widened(1)
        session, used = self.session(), None
        for frame in read_frames(source, self.settings.fps):
            seen = int(np.searchsorted(keys.times_s, frame.time_s + SAME_TIME_S))
            key = None if seen == used else _latest(keys, seen)
            used = seen
            yield session.step(frame, key)


def _latest(keys: People, seen: int) -> People:
    """The last of the first `seen` key frames; before the first, a frame of the same shape with nobody in it."""
    if seen:
        return keys.at(slice(seen - 1, seen))
    if not keys.frames:
        return People.from_boxes(np.zeros(1), np.full((1, keys.slots, 4), np.nan))
    return keys.at(slice(1)).rearranged(np.full((1, keys.slots), NOBODY))
