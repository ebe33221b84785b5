"""What Ray and the shards cost on top of the work itself, measured on a finished study.

python -m benchmarks.plumbing STUDY [CLIPS]
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

from features.shards import PEOPLE
from features.storage import local
from workflows.cluster.extraction import Order, fill
from workflows.cluster.extraction_workers import Describe, Parcel
from workflows.cluster.session import RaySettings
from workflows.cluster.tasks import Fit, Work
from workflows.store import Store
from workflows.study.shard_plans import ShardPlan
from workflows.study.study import Study
from workflows.study.training_plans import Planner

_WORKERS = 2


def _make(parcel: Parcel) -> None:
    Describe({}, parcel.folders[PEOPLE] / "marks", 600).run(parcel)


def _steady_seconds(order: Order) -> float:
    """From when the last worker had made its first shard, so that start-up is left out."""
    times = sorted(path.stat().st_mtime for path in Path(order.folders[PEOPLE].location).glob("*.parquet"))
    return times[-1] - times[_WORKERS - 1]


def ray_overhead(study: Study, dataset: str, clips: int) -> None:
    order = ShardPlan(study, dataset).extract_order
    order = replace(order, requests=dict(list(order.requests.items())[:clips]), inherited={})
    with tempfile.TemporaryDirectory() as folder:
        store = Store(local(Path(folder)))
        plain, on_ray = (
            replace(order, folders={part: store.root / name / part for part in order.folders}) for name in "ab"
        )
        with patch.dict(os.environ, OMP_NUM_THREADS="1"), ProcessPoolExecutor(_WORKERS, get_context("spawn")) as pool:
            list(pool.map(_make, plain.parcels()))
        fill("Extracting", [on_ray], RaySettings(workers=_WORKERS, cpus_per_worker=1), store, Path(folder, "ray.log"))
        alone, under_ray = _steady_seconds(plain), _steady_seconds(on_ray)
    print(f"Extraction: two plain processes {alone:.1f} s, Ray {under_ray:.1f} s ({under_ray / alone - 1:+.0%})")


def waiting(study: Study, dataset: str) -> None:
    import torch

    from hlstcm.training.feed import Feed
    from hlstcm.training.loop import fit
    from workflows.cluster.train_worker import Spool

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
        Planner(dataset, study.index(dataset), study.manifest("extract", dataset), work, study.params).final(name, 0)
        if len(model.members) == 1:
            first = next(each for each in work.values() if isinstance(each, Fit))
            clips = Spool(study.store.root).clips(first.examples, first.task)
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
