"""A user's own clips: a folder per class, a clips.csv, or an annotation file of MMAction2 or PYSKL."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from features.annotations.reading import annotation_files
from features.clips import Clip, Fold, Listing, Protocol, Source, Supplied, Task
from features.datasets.clips_csv import Entries, Entry, read_table, table_in
from features.datasets.columns import split_named
from features.datasets.protocols import with_tasks
from features.datasets.request import Request
from features.datasets.splits import duplicates, grouped, protocols_for
from features.errors import InputError
from features.formats.mmaction import SUFFIXES, annotation_file
from features.formats.recognise import KINDS, find_clips
from features.formats.supplied import read_as_written
from features.skeletons import Skeleton

MAX_ACTORS = 24
_SAMPLE = 24
"""Training clips that are read to count heads: enough to tell pairs from groups."""
_FEWEST_FRAMES = 4
"""A folder of fewer pictures, with no clips near it, is not taken for a clip."""

Parts = tuple[str, ...]
"""A path below the data's folder."""


def list_folder(request: Request) -> Listing:
    where = table_in(request.data) or request.data
    found, protocols = find_entries(request)
    if not found.entries:
        if found.problems:
            return Listing(Task(()), (), (), tuple(found.problems))
        raise InputError(f"{where}: no clips found; expected clips.csv, or <label>/<clip>, where a clip is {KINDS}")
    recordings = request.recordings([entry.clip for entry in found.entries])
    clips = grouped(found.entries, recordings, request.folds)
    for one, *others in duplicates(clips, recordings):
        for other in (other for other in others if other.label != one.label):
            found.problems.append(f'{where}: "{one.id}" and "{other.id}" have the same content, but different labels')
    task = Task(tuple(sorted({clip.label for clip in clips})))
    if len(task.classes) < 2:
        found.problems.append(f'{where}: every clip is "{task.classes[0]}"; a model needs at least two classes')
    protocols = protocols or protocols_for(clips, found, str(where), request.folds)
    if 0 < (videos := sum(clip.source.video is not None for clip in clips)) < len(clips):
        found.notes.append(f"{where}: only {videos} of {len(clips)} clips have video, so no model reads the pictures")
    listing = Listing(task, tuple(clips), tuple(protocols), tuple(found.problems), tuple(found.notes))
    return _with_head_count(listing, request.skeletons)


def list_demo(request: Request) -> Listing:
    return replace(list_folder(request), synthetic=True)


def find_entries(request: Request) -> tuple[Entries, Sequence[Protocol]]:
    """The clips in a fixed order, and the protocols of an annotation file."""
    protocols: Sequence[Protocol] = ()
    if (table := table_in(request.data)) and table.is_dir():
        found = _annotated_or_in_class_folders(request)
    elif table:
        found = read_table(table, request.skeletons)
    elif not (found := _in_class_folders(request)).entries and (path := annotation_path(request)):
        found, protocols = _in_annotation_file(path)
    found.entries.sort(key=lambda entry: entry.clip.id)
    return found, protocols


def _annotated_or_in_class_folders(request: Request) -> Entries:
    """Folders are classes, whatever files lie about, unless a tool's files give most of the clips other labels."""
    annotated = read_table(request.data, request.skeletons)
    try:
        in_folders = _in_class_folders(request)
    except InputError:
        return annotated
    classes = {entry.clip.label.casefold() for entry in in_folders.entries}
    labels = {entry.clip.label.casefold() for entry in annotated.entries}
    named = len({entry.clip.source.paths[0] for entry in annotated.entries})
    # A file that cannot be read is of one recording at least.
    covers = 2 * (named or len(list(annotation_files(request.data)))) >= len(in_folders.entries)
    if len(classes) < 2 or (annotated.exported and covers and not labels & classes):
        return annotated
    in_folders.notes.append(f"{request.data}: the folders are taken as classes, and the files of annotations not used")
    return in_folders


def _in_class_folders(request: Request) -> Entries:
    """`<label>/<clip>` at any depth below the label. That may lie in `train/` and `test/`, or other folders."""
    root, found = request.data, Entries()
    if not root.is_dir():
        return found
    sure, doubtful = _candidates(request)
    top, splits = _layout(sure, root)
    tables = [file for file in request.files if file.name.lower() == "clips.csv"]
    if len(tables) == 1 and all(root.joinpath(*parts).is_relative_to(tables[0].parent) for parts in sure):
        return read_table(tables[0], request.skeletons)
    depth = len(top) + 1 + bool(splits)
    places = {folder.parts[len(root.parts) :] for folder in {file.parent for file in request.files}}
    containers = {root.joinpath(*parts[:level]) for parts in places for level in range(depth + 1)}
    sources, others = find_clips(request.files, containers)
    for path, source in sources.items():
        parts = path.parts[len(root.parts) :]
        inside = len(parts) > depth and parts[: len(top)] == top and (not splits or parts[len(top)] in splits)
        if not inside or parts in doubtful:
            others.append(path)
            continue
        clip = Clip(_text("/".join(parts)), _text(parts[depth - 1]), "", source)
        # Some put the split inside the class: hug/train/1.mp4.
        split = parts[len(top)] if splits else parts[depth] if len(parts) > depth + 1 else ""
        found.entries.append(Entry(clip, split_named(split)))
    if len(sides := {entry.split for entry in found.entries}) < 2 or "" in sides:
        found.entries = [Entry(entry.clip) for entry in found.entries]
    if others:
        example = '"' + _text("/".join(min(others).parts[-2:])) + '"'
        found.notes.append(f"{root}: {len(others):,} file(s) are not clips in a class's folder, such as {example}")
    return found


def _candidates(request: Request) -> tuple[list[Parts], set[Parts]]:
    """What is surely a clip, and the folders of pictures that are figures or thumbnails instead."""
    sources = find_clips(request.files, {request.data})[0]
    holders = {folder for parent in {path.parent for path in sources} for folder in (parent, *parent.parents)}
    numbered = Counter(file.parent for file in request.files if re.search(r"\d", file.stem))
    clips = {path: source for path, source in sources.items() if path not in holders}
    few = {path for path, each in clips.items() if each.paths == (each.video,) == (str(path),) and path.is_dir()}
    few = {path for path in few if numbered[path] < _FEWEST_FRAMES}
    below = len(request.data.parts)
    sure = [path.parts[below:] for path in clips.keys() - few]
    if len(sure) <= len(few):  # Such clips are the rule here.
        return [path.parts[below:] for path in clips], set()
    near = {parts[:level] for parts in sure for level in range(len(parts))}
    return sure, {path.parts[below:] for path in few if not (numbered[path] and path.parts[below:-1] in near)}


def _layout(clips: Collection[Parts], root: Path, top: Parts = ()) -> tuple[Parts, list[str]]:
    """The folder that holds the classes or the splits, and the names of the latter. Only clips count."""
    depths = defaultdict(list)
    for parts in clips:
        if parts[: len(top)] == top and len(parts) > len(top) + 1:
            depths[parts[len(top)]].append(len(parts) - len(top))
    nested = [name for name, own in depths.items() if np.median(own) > 2]  # Their clips lie in further folders.
    splits = [name for name in nested if split_named(name)]
    if len(splits) > 1:
        return top, splits
    if len(depths) == len(nested) == 1:  # A folder around everything, or a lone `train`.
        return _layout(clips, root, (*top, *nested))
    if splits or (depths and all(map(split_named, depths))):
        name = min(splits or depths)
        raise InputError(
            f'{root.joinpath(*top)}: "{name}" could be a class or a part of a split; put a folder for each class '
            "inside both train/ and test/, or list the clips in clips.csv"
        )
    return top, []


def _text(name: str) -> str:
    """One spelling of accents, and no undecodable bytes, which Parquet and JSON refuse."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())


def annotation_path(request: Request) -> Path | None:
    found = [file for file in request.files if file.suffix.lower() in SUFFIXES]
    if len(found) > 1:
        raise InputError(f"{request.data}: holds {found[0].name} and {found[1].name}; give one such file as the data")
    return found[0] if found else None


def sources_in(path: Path) -> dict[str, Source]:
    return {name: Source(poses=Supplied(str(path), "mmaction", name)) for name in annotation_file(path).clips}


def _in_annotation_file(path: Path) -> tuple[Entries, list[Protocol]]:
    """Each pair of lists such as xsub_train and xsub_val, or train1 and test1, is a protocol."""
    content = annotation_file(path)
    clips = [Clip(name, content.clips[name].label, "", source) for name, source in sources_in(path).items()]
    found, protocols = Entries([Entry(clip) for clip in clips]), []
    lists = {
        name: tuple(filter(content.clips.__contains__, dict.fromkeys(ids))) for name, ids in content.splits.items()
    }
    for name, train in lists.items():
        test = next(filter(None, (lists.get(name.replace("train", word)) for word in ("test", "val"))), None)
        if "train" in name and train and test:
            title = re.sub(r"_?train_?", "", name)
            protocols.append(Protocol(title if title[:1].isalpha() else f"split{title}", (Fold("test", train, test),)))
            found.problems += [f'{path}: "{each}" lies on both sides of {name}' for each in sorted({*train} & {*test})]
    return found, protocols


def _with_head_count(listing: Listing, skeletons: Sequence[Skeleton]) -> Listing:
    """Two actors, unless the clips name more, have teams, or usually have more people in most of their frames."""
    errors: dict[Clip, str] = {}

    @cache
    def heads(clip: Clip) -> tuple[int, int]:
        """How many people are usually in view, and the size of the larger team. 0 where there are none."""
        supplied = clip.source.tracks or clip.source.poses
        assert supplied
        try:
            people = read_as_written(supplied, clip.source, skeletons)
        except InputError as error:
            errors[clip] = str(error)
            return 0, 0
        counts = people.present.sum(1)
        teams = [int((people.teams == team).sum(1).max()) for team in (0, 1)]
        return int(np.median(counts[counts > 0])) if counts.any() else 0, max(teams) if all(teams) else 0

    def judge(clips: Sequence[Clip]) -> Task:
        named = [len(clip.actors) for clip in clips]
        clips = [clip for clip in clips if not clip.source.needs_tracking]
        sample = [each for each in map(heads, clips[:: max(1, len(clips) // _SAMPLE)]) if each[0]]
        counts, teams = [count for count, _ in sample], [team for _, team in sample if team]
        actors, in_teams = max([2, *named]), not all(named) and 2 * len(teams) > len(sample)
        if in_teams:
            actors = 2 * max(teams)
        elif not all(named) and counts and np.median(counts) > 2:
            actors = max(actors, *counts)
        return replace(listing.task, actors=min(actors, MAX_ACTORS), teams=in_teams)

    listing = with_tasks(listing, judge)
    if 1 < len(errors) == heads.cache_info().currsize:  # not damage, but a mistake in all, such as an unknown skeleton
        return replace(listing, problems=(*listing.problems, next(iter(errors.values()))))
    return listing
