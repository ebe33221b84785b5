"""index: each dataset's clips, labels and splits, and a key for the content of each clip."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from features.clips import Source
from features.datasets.table import list_dataset
from features.digests import content_digest
from features.errors import InputError
from features.storage import local
from workflows.cluster.transfers import relocated
from workflows.study.data import data_folder, poses_folder
from workflows.study.keys import key_of, state_key
from workflows.study.params import reader_of
from workflows.study.records import Index, read_record, write_record
from workflows.study.study import Study


class Digests:
    """Content digests that are remembered between runs, for as long as a file's size and times stay the same."""

    def __init__(self, memory: Path) -> None:
        self._memory = memory
        self._earlier = read_record(memory, dict[str, tuple[str, str]]) if memory.exists() else {}
        self._now: dict[str, tuple[str, str]] = {}

    def __call__(self, path: str | Path) -> str:
        name = str(path)
        if name not in self._now:
            state, earlier = state_key(local(Path(path))), self._earlier.get(name)
            self._now[name] = earlier if earlier and earlier[0] == state else (state, content_digest(Path(path)))
        return self._now[name][1]

    def remember(self) -> None:
        write_record(self._memory, self._now)


def source_key(source: Source, digest: Callable[[str], str]) -> str:
    """Of a clip's content and time span, never of its path."""
    fields = dict(vars(relocated(source, digest)))
    if not source.named_actors:  # Stored shards are named by keys without this field.
        del fields["named_actors"]
    return key_of(fields)


def run(study: Study) -> None:
    digests = Digests(study.home / "work" / "digests.json")
    for dataset in study.params.datasets:
        write_record(study.work("index", f"{dataset}.json"), _index(study, dataset, digests))
    digests.remember()


def _index(study: Study, dataset: str, digests: Digests) -> Index:
    data, poses = data_folder(study, dataset), poses_folder(study, dataset)
    skeletons, folds = study.params.own_skeletons, study.params.folds
    listing = list_dataset(reader_of(dataset), data.path, poses.path if poses else None, skeletons, digests, folds)
    if listing.problems:
        raise InputError("\n".join(listing.problems))
    for note in listing.notes:
        print(f"note: {dataset}: {note}")
    print(f"{dataset}: {len(listing.clips)} clips of {len(listing.task.classes)} classes")

    def locate(path: str) -> str:
        return data.locate(poses.locate(path) if poses else path)

    clips = tuple(replace(clip, source=relocated(clip.source, locate)) for clip in listing.clips)
    return Index(replace(listing, clips=clips), {clip.id: source_key(clip.source, digests) for clip in listing.clips})
