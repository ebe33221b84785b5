"""Filling shards with a Ray Data pipeline: only the parts of clips that the store lacks."""

import math
import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from features.errors import InputError
from features.shards import PEOPLE, shard_keys
from features.storage import Place
from features.streams.settings import ExtractSettings
from workflows.cluster.extraction_workers import Decode, Describe, Engine, Parcel, Request
from workflows.cluster.session import RaySettings, ray_session
from workflows.cluster.transfers import publish_networks
from workflows.progress import progress
from workflows.store import Store, key_of

# Clips per shard. A killed run loses one shard's work per worker.
_VIDEOS, _SKELETONS = 8, 128
_VIDEO_S = 80  # Long spans, such as the chunks of a recording, go fewer to a shard.

Found = dict[str, dict[str, tuple[Place, str]]]
"""Clip -> part -> the shard that holds it, and its key there."""


@dataclass(frozen=True)
class Order:
    """Clips that are wanted from one engine."""

    engine: Engine
    folders: Mapping[str, Place]
    """Where each part's shards go."""
    requests: Mapping[str, Request]
    """By the caller's name for the clip."""
    inherited: Found = field(default_factory=dict)
    """Parts that lie in other folders already."""

    def found(self) -> Found:
        stored = {part: shards_in(folder) for part, folder in self.folders.items()}
        found: Found = {}
        for clip, request in self.requests.items():
            own = {part: (stored[part][key], key) for part, key in request.keys.items() if key in stored[part]}
            found[clip] = self.inherited.get(clip, {}) | own
        return found

    def parcels(self) -> Iterator[Parcel]:
        lacking = defaultdict[tuple[str, ...], dict[str, Request]](dict)
        for clip, found in self.found().items():
            request = self.requests[clip]
            if keys := {part: key for part, key in request.keys.items() if part not in found}:
                lacking[tuple(keys)][key_of(keys)] = replace(request, keys=keys)  # Copies are done once.
        for parts, by_key in lacking.items():
            engine, requests = self.engine, tuple(by_key.values())
            if isinstance(engine.settings, ExtractSettings):
                streams = tuple(part for part in parts if part != PEOPLE)
                engine = replace(engine, settings=replace(engine.settings, streams=streams))
            spans_s = [
                (each.end_s or 0) - (each.start_s or 0) for each in (one.source for one in requests) if each.video
            ]
            size = min(max(int(_VIDEO_S / max(*spans_s, 1)), 1), _VIDEOS) if spans_s else _SKELETONS
            for start in range(0, len(requests), size):
                yield Parcel(engine, {part: self.folders[part] for part in parts}, requests[start : start + size])


def shards_in(folder: Place) -> dict[str, Place]:
    """The shard of each clip key below a folder."""
    shards = [folder / name for name in folder.files() if name.endswith(".parquet")]
    with ThreadPoolExecutor(16) as pool:
        return {key: shard for shard, keys in zip(shards, pool.map(shard_keys, shards), strict=True) for key in keys}


def fill(
    title: str, orders: Iterable[Order], settings: RaySettings, store: Store, log: Path, most_failures: float = math.inf
) -> dict[str, str]:
    """Make the shards that are missing, and return the cause for each key that failed.

    Past `most_failures` clips the rest is not tried, since the caller will fail anyway.
    """
    parcels = [parcel for order in orders for parcel in order.parcels()]
    if not parcels:
        return {}
    clips = sum(len(parcel.requests) for parcel in parcels)
    networks = {name for parcel in parcels for name in parcel.engine.settings.networks()}
    published = publish_networks(networks, store) if settings.address else {}
    causes, done, failed = dict[str, str](), 0, 0
    with progress(f"{title} {clips} clips", clips) as show, store.scratch() as scratch, ray_session(settings, log):
        from workflows.cluster.resources import require_visible

        samples = {parcel.engine: parcel.requests[0].source for parcel in parcels}.values()
        require_visible(settings, [store.marker, *(Place.parse(path) for source in samples for path in source.paths)])
        pipeline = _pipeline(parcels, settings, bool(networks), (published, scratch, settings.stall_s))
        for batch in pipeline.iter_batches(batch_size=None, prefetch_batches=0):
            for parcel in map(pickle.loads, batch["parcel"]):
                if parcel.fatal:
                    raise InputError(parcel.fatal)
                for place, cause in parcel.failures.items():
                    causes |= dict.fromkeys(parcel.requests[place].keys.values(), cause)
                done, failed = done + len(parcel.requests), failed + len(parcel.failures)
                show(done)
            if failed > most_failures:
                break
    return causes


def _pipeline(parcels: Sequence[Parcel], settings: RaySettings, use_gpus: bool, arguments: tuple[Any, ...]) -> Any:
    """With GPUs, tasks on any CPUs decode for a pool of workers that hold the networks. Without, each does both."""
    import ray

    from workflows.cluster.resources import plan_workers, require_room

    workers = plan_workers(settings, len(parcels), use_gpus)
    require_room(settings, workers, at_once=1)
    ray.data.DataContext.get_current().enable_progress_bars = False
    rows = ray.data.from_items([{"parcel": pickle.dumps(each)} for each in parcels], override_num_blocks=len(parcels))
    if workers.gpus and settings.decoders != 0:
        # Tasks give their CPU back, and the pool takes none, so neither can hold what the other waits for.
        rows = rows.map(Decode(*arguments).__call__, compute=ray.data.TaskPoolStrategy(settings.decoders), num_cpus=1)
        workers = replace(workers, cpus=0)
    pool = ray.data.ActorPoolStrategy(
        min_size=1, initial_size=workers.count, max_size=workers.count, max_tasks_in_flight_per_actor=1
    )
    return rows.map(Describe, fn_constructor_args=arguments, compute=pool, num_cpus=workers.cpus, num_gpus=workers.gpus)
