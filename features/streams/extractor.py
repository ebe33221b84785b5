"""From clips and their tracks to people with all their streams. Each clip is decoded once."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from features.clips import Source
from features.formats.supplied import read_supplied
from features.inference import ClipProcessor, Job, Networks
from features.people import NOBODY, People
from features.skeletons import Skeleton
from features.streams.propagation import Propagator
from features.streams.settings import STREAMS, ExtractSettings
from features.tracking.tracker import span_of
from features.video.crops import Picture
from features.video.reading import SAME_TIME_S, Frame, Sampler, read_frames

if TYPE_CHECKING:
    import torch

IN_MEMORY_BYTES = 8 << 20
"""A clip's stream that outgrows this moves to a temporary file."""
_BATCH_PEOPLE = 32


@dataclass(frozen=True, eq=False)
class Step:
    """One frame's people, and what each stream has prepared."""

    people: People
    prepared: Mapping[str, Any]


class Session:
    """One clip's extraction, a frame at a time. Whole clips and live feeds both go through here."""

    def __init__(self, settings: ExtractSettings, networks: Networks) -> None:
        self._streams = {name: STREAMS[name](settings.of(name), networks) for name in settings.streams}
        self._sampler, self._propagator = Sampler(settings.fps), Propagator()
        self._key: People | None = None

    def push(self, frame: Frame, tracked: People | None) -> People | None:
        """The people in `frame`, or None if it is not due. `tracked` is one frame of people, if this is a key frame."""
        self._key = tracked or self._key
        if not self._sampler.due(frame.time_s):
            return None
        key, self._key = self._key, None
        return self.describe([self.prepare(frame, key)])[0]

    def prepare(self, frame: Frame, key: People | None, last: bool = False) -> Step:
        view = replace(self._propagator.step(Picture(frame.pixels), frame.time_s, key), last=last)
        return Step(view.people, {name: stream.prepare(view) for name, stream in self._streams.items()})

    def describe(self, steps: Sequence[Step]) -> list[People]:
        frames = [step.people for step in steps]
        for name, stream in self._streams.items():
            values = stream.describe(frames, [step.prepared[name] for step in steps])
            frames = [stream.attach(name, *each) for each in zip(frames, values, strict=True)]
        return frames


class Extractor(ClipProcessor[Step]):
    extract = ClipProcessor.process

    def __init__(
        self,
        settings: ExtractSettings,
        device: "torch.device | str | None" = None,
        skeletons: Sequence[Skeleton] = (),
    ) -> None:
        self.settings, self._networks, self._skeletons = settings, Networks(device), skeletons

    def session(self, source: Source | None = None) -> Session:
        """For frames that arrive one by one. It gives what `extract` gives for the same frames."""
        streams = streams_for(source, self.settings.streams) if source else self.settings.streams
        return Session(replace(self.settings, streams=streams), self._networks)

    def prepare(self, job: Job) -> Iterator[Step]:
        source, tracked = job
        if not source.video:
            return
        if tracked:
            keys = span_of(tracked, source).widened(1)
        elif source.needs_tracking and not self.settings.needs_tracks:
            keys = People.nobody(np.zeros(1))
        else:
            keys = read_supplied(source, self._skeletons).widened(1)
        session, used = self.session(source), None
        for frame, following in pairwise(chain(read_frames(source, self.settings.fps), [None])):
            assert frame
            seen = int(np.searchsorted(keys.times_s, frame.time_s + SAME_TIME_S))
            yield session.prepare(frame, None if seen == used else _latest(keys, seen), following is None)
            used = seen

    def finish(self, job: Job, items: Iterable[Step]) -> People:
        source, tracked = job
        if not source.video:
            return tracked or read_supplied(source, self._skeletons)
        return collected(self.pieces(job, items))

    def pieces(self, job: Job, items: Iterable[Step] | None = None) -> Iterator[People]:
        """A video's people, a few frames at a time."""
        session = self.session(job[0])
        return (
            People.joined(session.describe(batch)) for batch in _batches(self.prepare(job) if items is None else items)
        )


def streams_for(source: Source, streams: Sequence[str]) -> tuple[str, ...]:
    """Those that are computed for a clip: none without video, and no poses where it brings its own."""
    return tuple(name for name in streams if source.video and not (name == "pose" and source.poses))


def _latest(keys: People, seen: int) -> People:
    """The last of the first `seen` key frames; before the first, a frame of the same shape with nobody in it."""
    if seen:
        return keys.at(slice(seen - 1, seen))
    if not keys.frames:
        return People.nobody(np.zeros(1)).widened(keys.slots)
    return keys.at(slice(1)).rearranged(np.full((1, keys.slots), NOBODY))


def _batches(steps: Iterable[Step]) -> Iterator[list[Step]]:
    batch, people = [], 0
    for step in steps:
        batch.append(step)
        people += max(1, int(step.people.present.sum()))
        if people >= _BATCH_PEOPLE:
            yield batch
            batch, people = [], 0
    if batch:
        yield batch


def collected(parts: Iterable[People]) -> People:
    """Stretches of a clip that have the same slots and streams, joined in memory that hardly grows with the clip."""
    bare, files = [], dict[tuple[str, str], IO[bytes]]()
    for part in parts:
        bare.append(replace(part, streams={}, scene={}))
        for kind in ("streams", "scene"):
            for name, values in getattr(part, kind).items():
                if (kind, name) not in files:
                    files[kind, name] = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
                files[kind, name].write(values.tobytes())
    people = People.joined(bare)
    found: dict[str, Any] = {"streams": {}, "scene": {}}
    for (kind, name), file in files.items():
        with file:
            large = file.tell() > IN_MEMORY_BYTES
            file.seek(0)
            values = np.memmap(file, np.float16, "c") if large else np.frombuffer(bytearray(file.read()), np.float16)
        found[kind][name] = values.reshape(*people.ids.shape[: 2 if kind == "streams" else 1], -1)
    return replace(people, **found)
