"""The steps of the extraction pipeline: a parcel of clips in, shards out, whatever a clip does to the process."""

import faulthandler
import os
import pickle
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, ClassVar, TypeVar

from features.clips import Source
from features.errors import DeviceError, InputError, NetworkError, first_line
from features.inference import ClipProcessor, Job
from features.people import People
from features.shards import PEOPLE, part_of, read_shard, shard_writer
from features.storage import Place
from features.streams.settings import ExtractSettings
from features.tracking.settings import TrackSettings
from workflows.cluster.transfers import network_copy, on_this_machine
from workflows.store import key_of

Result = TypeVar("Result")

_TRIES = 2  # A worker can also die through no fault of the clip, or of the device.
_DECODED_BYTES = 512 << 20
"""The most that travels with a parcel. The clips that do not fit are decoded where the networks run."""


@dataclass(frozen=True)
class Engine:
    """A Tracker or an Extractor, as a value that travels to a worker and is made there."""

    kind: Callable[..., ClipProcessor]
    settings: TrackSettings | ExtractSettings
    options: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class Request:
    """What is wanted of one clip."""

    source: Source
    keys: Mapping[str, str]
    """For each part, the clip's key in that part's shard."""
    tracks: tuple[Place, str] | None = None
    """The shard that holds the clip's tracks, and its key there."""


@dataclass(frozen=True)
class Parcel:
    """Clips that lack the same parts. They get one shard in each part's folder."""

    engine: Engine
    folders: Mapping[str, Place]
    requests: tuple[Request, ...]
    decoded: Mapping[int, list[bytes]] = field(default_factory=dict)
    failures: Mapping[int, str] = field(default_factory=dict)
    """Both by the clip's place in `requests`."""
    fatal: str = ""
    """What stops the stage, and is no clip's fault."""

    @property
    def name(self) -> str:
        return key_of([request.keys for request in self.requests])


@dataclass(frozen=True)
class Step:
    """Ray hands a dead worker's parcel to another. Marks in `scratch` tell it so; it then marks each clip while at
    work on it, and gives up on one that keeps killing workers."""

    networks: Mapping[str, Place]
    """Copies in the store, by name."""
    scratch: Place
    stall_s: float
    title: ClassVar[str]
    """Names its marks. Ray runs a subclass of its own, so the class's name will not do."""

    def __call__(self, row: Mapping[str, Any]) -> dict[str, bytes]:
        parcel: Parcel = pickle.loads(row["parcel"])  # Pickled by this same job, as Ray does with any argument.
        try:
            parcel = parcel if parcel.fatal else self.run(parcel)
        except (NetworkError, OSError) as error:
            if isinstance(error, DeviceError) and self._mark(f"device-{parcel.name}"):
                os._exit(1)  # Ray replaces the worker.
            parcel = replace(parcel, decoded={}, fatal=f"{error}; finished shards are kept")
        return {"parcel": pickle.dumps(parcel)}

    def run(self, parcel: Parcel) -> Parcel:
        raise NotImplementedError

    def _each(
        self, parcel: Parcel, failures: dict[int, str], work: Callable[[ClipProcessor, int, Job], Result]
    ) -> Iterator[tuple[int, Result]]:
        """The result for each clip on which `work` succeeds. The others' causes go into `failures`."""
        copies = {
            name: network_copy(self.networks[name]) for name in parcel.engine.settings.networks() if self.networks
        }
        processor = _made(replace(parcel.engine, settings=parcel.engine.settings.with_networks(copies)))
        name = f"{self.title}-{parcel.name}"
        retried = not self._mark(name, tries=1)
        with on_this_machine([request.source for request in parcel.requests]) as sources:
            for place, (request, source) in enumerate(zip(parcel.requests, sources, strict=True)):
                if place in failures:
                    continue
                tracks = request.tracks and next(read_shard(request.tracks[0], [request.tracks[1]]))[1]
                try:
                    with self._guarded(source, f"{name}-{place}" if retried else None):
                        result = work(processor, place, (source, tracks))
                except (NetworkError, OSError):
                    raise
                except Exception as error:  # Decoders and parsers fail in more ways than can be listed.
                    unforeseen = f"{source.paths[0]}: {type(error).__name__}: {first_line(error)}"
                    failures[place] = str(error) if isinstance(error, InputError) else unforeseen
                    for copy, original in zip(source.paths, request.source.paths, strict=True):
                        failures[place] = failures[place].replace(copy, original)
                else:
                    yield place, result

    @contextmanager
    def _guarded(self, source: Source, name: str | None) -> Iterator[None]:
        """The watchdog is a native thread, so it ends the process even when a decoder holds Python's lock."""
        mark = self._mark(name) if name else None
        if name and not mark:
            raise InputError(f"{source.paths[0]}: crashed its worker, or hung it for {self.stall_s:g} s")
        faulthandler.dump_traceback_later(self.stall_s, exit=True, file=2)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
            if mark:
                mark.delete()

    def _watched(self, items: Iterable[Result]) -> Iterator[Result]:
        """Each item is progress, and puts the watchdog off."""
        fed_at = time.monotonic()
        for item in items:
            if time.monotonic() - fed_at > self.stall_s / 10:
                fed_at = time.monotonic()
                faulthandler.dump_traceback_later(self.stall_s, exit=True, file=2)
            yield item

    def _mark(self, name: str, tries: int = _TRIES) -> Place | None:
        """A new mark of this name, or None if there are that many already."""
        marks = (self.scratch / f"{name}-{attempt}" for attempt in range(tries))
        if mark := next((mark for mark in marks if not mark.exists()), None):
            mark.write(b"")
        return mark


@lru_cache(maxsize=1)
def _made(engine: Engine) -> ClipProcessor:
    return engine.kind(engine.settings, **dict(engine.options))


class Decode(Step):
    """On any node's CPU."""

    title = "Decode"

    def run(self, parcel: Parcel) -> Parcel:
        failures, room = dict[int, str](), _DECODED_BYTES

        def decode(processor: ClipProcessor, place: int, job: Job) -> list[bytes] | None:
            nonlocal room
            items, size = [], 0
            for item in self._watched(processor.prepare(job)):
                items.append(pickle.dumps(item))
                if (size := size + len(items[-1])) > room:
                    return None
            room -= size
            return items

        decoded = {place: items for place, items in self._each(parcel, failures, decode) if items}
        return replace(parcel, decoded=decoded, failures=failures)


class Describe(Step):
    """Where the networks run. It decodes whatever has not been decoded for it."""

    title = "Describe"

    def run(self, parcel: Parcel) -> Parcel:
        failures, settings = dict(parcel.failures), asdict(parcel.engine.settings)
        shards = {part: folder / f"{parcel.name}.parquet" for part, folder in parcel.folders.items()}
        with ExitStack() as stack:
            writers = {
                part: stack.enter_context(shard_writer(shard, [part] * (part not in (PEOPLE, "pose")), settings))
                for part, shard in shards.items()
            }
            for place, people in self._each(parcel, failures, partial(self._people, parcel)):
                request = parcel.requests[place]
                for part, write in writers.items():
                    write(request.keys[part], part_of(people, part, estimated_poses=not request.source.poses))
        for shard in shards.values() if len(failures) == len(parcel.requests) else ():
            shard.delete()
        return replace(parcel, decoded={}, failures=failures)

    def _people(self, parcel: Parcel, processor: ClipProcessor, place: int, job: Job) -> People:
        items = map(pickle.loads, parcel.decoded[place]) if place in parcel.decoded else processor.prepare(job)
        people = processor.finish(job, self._watched(items))
        if not people.frames:
            raise InputError(f"{job[0].paths[0]}: has no frames")
        return people
