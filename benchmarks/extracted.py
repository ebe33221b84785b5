"""The clips of a study that has run `dvc repro extract`, for experiments outside the pipeline."""

from dataclasses import replace
from pathlib import Path

from features.actors import choose_actors
from features.clips import Listing
from features.people import People
from features.shards import read_clips
from workflows.study.params import read_params
from workflows.study.study import Study


def extracted(folder: Path, candidates: int = 0) -> tuple[str, Listing, dict[str, People]]:
    """The study's first dataset: its name, its listing, and the actors of each clip by id."""
    study = Study(folder.absolute(), folder.absolute(), read_params(folder / "params.yaml"))
    dataset = study.params.datasets[0]
    listing, manifest = study.index(dataset).listing, study.manifest("extract", dataset)
    clips = read_clips(study.store.root, [manifest.parts(clip.id) for clip in listing.clips])
    listing = replace(listing, task=replace(listing.task, candidates=candidates))
    found = ((listing.clips[index], people) for index, people in clips)
    return dataset, listing, {clip.id: choose_actors(people, listing.task, clip.actors) for clip, people in found}
