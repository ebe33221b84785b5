"""index: each dataset's clips, labels and splits, and a key for the content of each clip."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from features.clips import Source
from features.datasets.table import list_dataset
from features.digests import content_digest
from features.errors import InputError
from features.storage import local
from features.tracking.tracker import tracked_part
from workflows.cluster.transfers import relocated
from workflows.store import key_of, state_key
from workflows.study.data import data_folder, poses_folder
from workflows.study.params import reader_of
from workflows.study.records import Index, read_record, write_record
from workflows.study.start import marks_of
from workflows.study.study import Study


class Memory:
    """Facts about files that are kept between runs, for as long as a file's size and times stay the same."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._earlier = read_record(file, dict[str, tuple[str, str]]) if file.exists() else {}
        self._now: dict[str, tuple[str, str]] = {}
        self._state = cache(lambda path: state_key(local(Path(path))))

    def __call__(self, path: str, fact: str, work_out: Callable[[], str]) -> str:
        name = f"{path}\n{fact}" if fact else path
        if name not in self._now:
            state, earlier = self._state(path), self._earlier.get(name)
            self._now[name] = earlier if earlier and earlier[0] == state else (state, work_out())
        return self._now[name][1]

    def digest(self, path: str) -> str:
        return self(path, "", lambda: content_digest(path))

    def save(self, *, finished: bool) -> None:
        """A run that finished drops what it had no use for."""
        write_record(self._file, self._now if finished else self._earlier | self._now)


def source_key(source: Source, digest: Callable[[str], str]) -> str:
    """Of a clip's content and time span, never of its path."""
    fields = dict(vars(relocated(source, digest)))
    if not source.named_actors:  # Stored shards are named by keys without this field.
        del fields["named_actors"]
    return key_of(fields)


def run(study: Study) -> None:
    memory, finished = Memory(study.paths.digests), False
    try:
        for dataset in study.params.datasets:
            write_record(study.paths.index(dataset), _index(study, dataset, memory))
        finished = True
    finally:  # Putting one row right must not cost reading every video again.
        memory.save(finished=finished)


def _index(study: Study, dataset: str, memory: Memory) -> Index:
    data, poses = data_folder(study, dataset), poses_folder(study, dataset)
    skeletons, folds = study.params.own_skeletons, study.params.folds
    listing = list_dataset(reader_of(dataset), data.path, poses.path if poses else None, skeletons, folds, memory)
    if listing.problems:
        raise InputError("\n".join(listing.problems))
    for note in listing.notes:
        print(f"note: {dataset}: {note}")
    kind, within = ("events", f", in {len(listing.recordings)} recordings") if listing.recordings else ("clips", "")
    print(f"{dataset}: {len(listing.clips)} {kind} of {len(listing.task.classes)} classes{within}")

    def locate(path: str) -> str:
        return data.locate(poses.locate(path) if poses else path)

    clips = tuple(replace(clip, source=relocated(clip.source, locate)) for clip in listing.clips)
    whole = tuple(replace(each, source=relocated(each.source, locate)) for each in listing.recordings)
    keys = {clip.id: source_key(clip.source, memory.digest) for clip in {*listing.clips, *listing.extracted}}
    keys = dict(sorted(keys.items()))
    named = [clip for clip in listing.extracted if clip.source.named_actors]
    recordings = {clip.id: source_key(tracked_part(clip.source), memory.digest) for clip in named}
    sources = {clip.id: clip.source for clip in listing.clips} | {each.id: each.source for each in listing.recordings}
    marks = {name: marks_of(source, skeletons, memory, memory.digest) for name, source in sources.items()}
    return Index(replace(listing, clips=clips, recordings=whole), keys, recordings, marks)
