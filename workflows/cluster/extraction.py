"""Filling shards on Ray Data: only the clips that the store lacks."""

import json
import math
import pickle
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from features.errors import InputError
from features.shards import shard_keys
from features.storage import Place
from workflows.cluster.engines import Engine
from workflows.cluster.session import ray_session
from workflows.cluster.settings import RaySettings
from workflows.cluster.shard_worker import Job, Parcel, ShardWorker
from workflows.cluster.transfers import publish_networks
from workflows.progress import progress
from workflows.study.store import Store

# Clips per shard. A killed run loses one shard's work per worker.
_VIDEOS, _SKELETONS = 8, 128


@dataclass(frozen=True)
class Order:
    """Clips that are wanted from one engine."""

    engine: Engine
    jobs: Sequence[Job]
    folder: Place
    """Where new shards go."""
    also_in: Sequence[Place] = ()
    """Other folders whose shards serve as well."""

    def found(self) -> dict[str, Place]:
        """The shard of each clip that is done."""
        shards = [folder / name for folder in (*self.also_in, self.folder) for name in folder.files()]
        shards = [shard for shard in shards if shard.name.endswith(".parquet")]
        with ThreadPoolExecutor(16) as pool:
            return {
                key: shard for shard, keys in zip(shards, pool.map(shard_keys, shards), strict=True) for key in keys
            }

    def parcels(self) -> list[Parcel]:
        done = self.found()
        jobs = list({job.key: job for job in self.jobs if job.key not in done}.values())
        size = _VIDEOS if any(job.source.video for job in jobs) else _SKELETONS
        return [Parcel(self.engine, self.folder, tuple(jobs[at : at + size])) for at in range(0, len(jobs), size)]


def fill(
    title: str, orders: Iterable[Order], settings: RaySettings, store: Store, log: Path, most_failures: float = math.inf
) -> dict[str, str]:
    """Make the shards that are missing, and return the cause for each clip key that failed.

    Past `most_failures` the rest is not tried, since the caller will fail anyway.
    """
    parcels = [parcel for order in orders for parcel in order.parcels()]
    if not parcels:
        return {}
    clips = sum(len(parcel.jobs) for parcel in parcels)
    networks = {name for parcel in parcels for name in parcel.engine.networks()}
    published = publish_networks(networks, store) if settings.address else {}
    failures: dict[str, str] = {}
    with progress(f"{title} {clips} clips", clips) as show, store.scratch() as scratch, ray_session(settings, log):
        import ray

        from workflows.cluster.gpu_workers import GpuWorkers
        from workflows.cluster.resources import plan_decoders, plan_workers, require_room, require_visible

        workers, gpus = plan_workers(settings, len(parcels), use_gpus=bool(networks)), None
        require_room(settings, workers, at_once=1)
        samples = {parcel.folder: parcel.jobs[0].source for parcel in parcels}.values()
        require_visible(settings, [store.marker, *(Place.parse(path) for source in samples for path in source.paths)])
        if workers.gpus and (decoders := plan_decoders(settings, len(parcels))):
            workers, gpus = decoders, GpuWorkers(workers, published)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        rows = [{"parcel": pickle.dumps(parcel)} for parcel in parcels]
        results = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
            _Actor,
            fn_constructor_args=(published, scratch, workers.cpus if workers.gpus else 1, settings.stall_s, gpus),
            compute=ray.data.ActorPoolStrategy(
                min_size=1, initial_size=workers.count, max_size=workers.count, max_tasks_in_flight_per_actor=1
            ),
            num_cpus=workers.cpus,
            num_gpus=workers.gpus,
        )
        done = 0
        for batch in results.iter_batches(batch_size=None, prefetch_batches=0):
            for count, failed, fatal in zip(batch["clips"], batch["failures"], batch["fatal"], strict=True):
                if fatal:
                    raise InputError(fatal)
                failures |= json.loads(failed)
                done += count
                show(done)
            if len(failures) > most_failures:
                break
    return failures


class _Actor(ShardWorker):
    def __call__(self, row: Mapping[str, Any]) -> dict[str, object]:
        parcel: Parcel = pickle.loads(row["parcel"])  # Pickled by `fill` just now, as Ray does with any argument.
        try:
            return {"clips": len(parcel.jobs), "failures": json.dumps(self.make(parcel)), "fatal": ""}
        except OSError as error:
            return {"clips": 0, "failures": "{}", "fatal": f"{parcel.folder}: {error}; finished shards are kept"}
