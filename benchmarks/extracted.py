"""The clips of a study that has run `dvc repro extract`, for experiments outside the pipeline."""

from pathlib import Path

from features.actors import choose_actors
from features.clips import Listing
from features.people import People
from features.shards import read_shard
from workflows.study.params import read_params
from workflows.study.study import Study


def extracted(folder: Path) -> tuple[str, Listing, dict[str, People]]:
    """The study's first dataset: its name, its listing, and the actors of each clip by id."""
    study = Study(folder.absolute(), folder.absolute(), read_params(folder / "params.yaml"))
    dataset = study.params.datasets[0]
    listing, shards = study.index(dataset).listing, study.manifest("extract", dataset).shards
    actors = {}
    for clip in listing.clips:
        shard, key = shards[clip.id]
        actors[clip.id] = choose_actors(next(read_shard(study.store.root / shard, [key]))[1], listing.task, clip.actors)
    return dataset, listing, actors
