"""A long-lived extraction worker: a parcel of clips in, a shard out, whatever a clip does to the process."""

import faulthandler
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING

from features.clips import Source
from features.errors import InputError
from features.people import People
from features.shards import read_shard, shard_keys, write_shard
from features.storage import Place
from workflows.cluster.engines import Engine, Runner
from workflows.cluster.transfers import Copies, on_this_machine
from workflows.study.keys import key_of

if TYPE_CHECKING:
    from workflows.cluster.gpu_workers import GpuWorkers

_TRIES_ALONE = 2  # A worker can also die through no fault of the clip.


@dataclass(frozen=True)
class Job:
    key: str
    source: Source
    tracks: tuple[Place, str] | None = None
    """The shard that holds the clip's tracks, and its key there."""


@dataclass(frozen=True)
class Parcel:
    """The clips of one shard."""

    engine: Engine
    folder: Place
    jobs: tuple[Job, ...]

    def shard_of(self, jobs: Sequence[Job]) -> Place:
        return self.folder / f"{key_of([job.key for job in jobs])}.parquet"


class ShardWorker:
    """Ray starts a dead worker again and hands it the same parcel. Marks in `scratch` tell it so: it then takes the
    clips one by one, and gives up on the one that keeps killing it."""

    def __init__(
        self,
        networks: Mapping[str, Place],
        scratch: Place,
        decoders: int,
        stall_s: float,
        gpus: "GpuWorkers | None" = None,
    ) -> None:
        self._copies, self._scratch, self._decoders, self._stall_s = Copies(networks), scratch, decoders, stall_s
        self._gpus = gpus
        self._loaded: tuple[Engine, Runner] | None = None
        self._armed_at = 0.0

    def make(self, parcel: Parcel) -> dict[str, str]:
        """Write the parcel's shard, and return the cause for each clip that failed."""
        together = parcel.shard_of(parcel.jobs)
        if self._first_try(f"parcel-{together.name}"):
            try:
                return self._write(parcel, parcel.jobs)
            except OSError:
                raise  # The store's fault, not a clip's.
            except Exception:
                self._loaded = None
        done = shard_keys(together) if together.exists() else []
        failures: dict[str, str] = {}
        for job in parcel.jobs:
            if job.key not in done and not parcel.shard_of([job]).exists():
                failures |= self._alone(parcel, job)
        return failures

    def _alone(self, parcel: Parcel, job: Job) -> dict[str, str]:
        if not any(self._first_try(f"{job.key}-{attempt}") for attempt in range(_TRIES_ALONE)):
            return {job.key: f"{job.source.paths[0]}: crashed its worker, or hung it for {self._stall_s:g} s"}
        try:
            return self._write(parcel, [job])
        except OSError:
            raise
        except Exception as error:  # Decoders and parsers fail in more ways than can be listed.
            self._loaded = None
            return {job.key: f"{job.source.paths[0]}: {type(error).__name__}: {error}".splitlines()[0]}

    def _first_try(self, name: str) -> bool:
        mark = self._scratch / name
        if mark.exists():
            return False
        mark.write(b"")
        return True

    def _write(self, parcel: Parcel, jobs: Sequence[Job]) -> dict[str, str]:
        failures: dict[str, str] = {}
        shard = parcel.shard_of(jobs)
        try:
            write_shard(
                shard, self._people(parcel.engine, jobs, failures), parcel.engine.streams, asdict(parcel.engine)
            )
        finally:
            faulthandler.cancel_dump_traceback_later()
            self._armed_at = 0.0
        if len(failures) == len(jobs):
            shard.delete()
        return failures

    def _people(self, engine: Engine, jobs: Sequence[Job], failures: dict[str, str]) -> Iterator[tuple[str, People]]:
        if self._loaded is None or self._loaded[0] != engine:
            relay = partial(self._gpus.forward, engine, self._feed_watchdog) if self._gpus else None
            self._loaded = engine, engine.load(self._copies.paths, self._decoders, relay)
        tracks = [job.tracks and next(read_shard(job.tracks[0], [job.tracks[1]]))[1] for job in jobs]
        with on_this_machine([job.source for job in jobs]) as sources:
            self._feed_watchdog()
            for index, result in self._loaded[1](list(zip(sources, tracks, strict=True)), self._feed_watchdog):
                self._feed_watchdog()
                if isinstance(result, People) and result.frames:
                    yield jobs[index].key, result
                    continue
                cause = str(result) if isinstance(result, InputError) else f"{sources[index].paths[0]}: has no frames"
                for copy, original in zip(sources[index].paths, jobs[index].source.paths, strict=True):
                    cause = cause.replace(copy, original)
                failures[jobs[index].key] = cause

    def _feed_watchdog(self) -> None:
        """The watchdog is a native thread, so it ends the process even when a decoder holds Python's lock."""
        if time.monotonic() - self._armed_at > self._stall_s / 10:
            self._armed_at = time.monotonic()
            faulthandler.dump_traceback_later(self._stall_s, exit=True, file=2)
