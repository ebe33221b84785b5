"""What Ray and the shards cost on top of the work itself, measured on a finished study.

python -m benchmarks.plumbing STUDY [CLIPS]
"""

import os
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

from features.storage import Place, local
from workflows.cluster.extraction import fill
from workflows.cluster.settings import RaySettings
from workflows.cluster.shard_worker import Parcel, ShardWorker
from workflows.cluster.tasks import Fit, Work
from workflows.study.shard_plans import describing, extract_order
from workflows.study.store import Store
from workflows.study.study import Study
from workflows.study.training_plans import Planner

_WORKERS = 2


@cache
def _worker(scratch: Place) -> ShardWorker:
    return ShardWorker({}, scratch, 1, 600)


def _make(parcel: Parcel) -> None:
    _worker(parcel.folder / "marks").make(parcel)


def _steady_seconds(folder: Place) -> float:
    """From when the last worker had made its first shard, so that start-up is left out."""
    times: Sequence[float] = sorted(path.stat().st_mtime for path in Path(folder.location).glob("*.parquet"))
    return times[-1] - times[_WORKERS - 1]


def ray_overhead(study: Study, dataset: str, clips: int) -> None:
    index = study.index(dataset)
    order = extract_order(study, index, describing(study, dataset, index), study.manifest("track", dataset))
    with tempfile.TemporaryDirectory() as folder:
        store = Store(local(Path(folder)))
        plain, on_ray = (replace(order, jobs=order.jobs[:clips], folder=store.root / name, also_in=()) for name in "ab")
        with patch.dict(os.environ, OMP_NUM_THREADS="1"), ProcessPoolExecutor(_WORKERS, get_context("spawn")) as pool:
            list(pool.map(_make, plain.parcels()))
        fill("Extracting", [on_ray], RaySettings(workers=_WORKERS, cpus_per_worker=1), store, Path(folder, "ray.log"))
        alone, under_ray = _steady_seconds(plain.folder), _steady_seconds(on_ray.folder)
    print(f"Extraction: two plain processes {alone:.1f} s, Ray {under_ray:.1f} s ({under_ray / alone - 1:+.0%})")


def waiting(study: Study, dataset: str) -> None:
    import torch

    from hlstcm.training.feed import Feed
    from hlstcm.training.loop import fit
    from workflows.cluster.stored_clips import Spool

    torch.set_num_threads(1)
    listing, steps, waits = study.index(dataset).listing, Feed.steps, []

    def timed(feed: Feed, first_epoch: int):
        asked = time.perf_counter()
        for step in steps(feed, first_epoch):
            waits.append(time.perf_counter() - asked)
            yield step
            asked = time.perf_counter()

    for name, model in study.models(dataset, listing).items():
        work: dict[str, Work] = {}
        Planner(dataset, study.index(dataset), study.manifest("extract", dataset), work).final(name, model, 0)
        if len(model.members) == 1:
            first = next(each for each in work.values() if isinstance(each, Fit))
            clips = Spool(study.store).clips(first.examples, first.task)
            labels, groups = zip(*((each.label, each.group) for each in first.examples), strict=True)
            waits.clear()
            started = time.perf_counter()
            with patch.object(Feed, "steps", timed):
                fit(first.recipe, first.task, clips, labels, groups, seed=0)
            share = sum(waits) / (time.perf_counter() - started)
            print(f"Training {name}: the step waits for batches {share:.1%} of the time")


def main(folder: Path, clips: int) -> None:
    os.chdir(folder)
    study = Study.here()
    ray_overhead(study, study.params.datasets[0], clips)
    waiting(study, study.params.datasets[0])


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 160)
