"""A user's own clips: a folder per class, a clips.csv, or an annotation file of MMAction2 or PYSKL."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from features.clips import Clip, Listing, Protocol, Task
from features.datasets.annotation_files import annotation_path, list_annotation_file
from features.datasets.clips_csv import SPLITS, Entries, Entry, read_table, table_in
from features.datasets.copies import duplicates, recordings_of
from features.datasets.head_count import with_head_count
from features.datasets.own_splits import grouped, protocols_for
from features.datasets.request import Request
from features.errors import InputError
from features.formats.clip_folders import find_clips
from features.formats.recognise import KINDS


def list_folder(request: Request) -> Listing:
    where = table_in(request.data) or request.data
    found, protocols = find_entries(request)
    if not found.entries:
        if found.problems:
            return Listing(Task(()), (), (), tuple(found.problems))
        raise InputError(f"{where}: no clips found; expected clips.csv, or <label>/<clip>, where a clip is {KINDS}")
    recordings = recordings_of([entry.clip for entry in found.entries], request)
    clips = grouped(found.entries, recordings)
    for one, *others in duplicates(clips, recordings):
        for other in (other for other in others if other.label != one.label):
            found.problems.append(f'{where}: "{one.id}" and "{other.id}" have the same content, but different labels')
    task = Task(tuple(sorted({clip.label for clip in clips})))
    if len(task.classes) < 2:
        found.problems.append(f'{where}: every clip is "{task.classes[0]}"; a model needs at least two classes')
    protocols = protocols or protocols_for(clips, found, str(where), request.folds)
    if 0 < (videos := sum(clip.source.video is not None for clip in clips)) < len(clips):
        found.notes.append(f"{where}: only {videos} of {len(clips)} clips have video, so only pose models apply")
    listing = Listing(task, tuple(clips), tuple(protocols), tuple(found.problems), tuple(found.notes))
    return with_head_count(listing, request.skeletons)


def list_demo(request: Request) -> Listing:
    return replace(list_folder(request), synthetic=True)


def find_entries(request: Request) -> tuple[Entries, Sequence[Protocol]]:
    """The clips in a fixed order, and the protocols of an annotation file."""
    protocols: Sequence[Protocol] = ()
    if table := table_in(request.data):
        found = read_table(table)
    elif not (found := in_class_folders(request)).entries and (path := annotation_path(request)):
        found, protocols = list_annotation_file(path)
    found.entries.sort(key=lambda entry: entry.clip.id)
    return found, protocols


def in_class_folders(request: Request) -> Entries:
    """`<label>/<clip>` at any depth below the label, or all of that inside `train/` and `test/`."""
    root, found = request.data, Entries()
    if not root.is_dir():
        return found
    places = [folder.relative_to(root).parts for folder in {file.parent for file in request.files}]
    tops = {parts[0].lower() for parts in places if parts}
    depth = 2 if len(tops) > 1 and tops <= SPLITS.keys() else 1
    containers = {root.joinpath(*parts[:level]) for parts in places for level in range(depth + 1)}
    sources, others = find_clips(request.files, containers)
    for path, source in sources.items():
        parts = [_text(part) for part in path.parts[len(root.parts) :]]
        if len(parts) <= depth:
            others.append(path)
        else:
            split = SPLITS[parts[0].lower()] if depth == 2 else ""
            found.entries.append(Entry(Clip("/".join(parts), parts[depth - 1], "", source), split))
    if others:
        found.notes.append(
            f"{root}: {len(others):,} file(s) are not clips in a class's folder, such as {_first(others)}"
        )
    return found


def _text(name: str) -> str:
    """One spelling of accents, and no undecodable bytes, which Parquet and JSON refuse."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())


def _first(files: list[Path]) -> str:
    return '"' + _text("/".join(min(files).parts[-2:])) + '"'
