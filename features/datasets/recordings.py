"""Untrimmed recordings, with a table of their events. All the rest of a listed recording is background."""

import json
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np

from features.clips import Clip, Fold, Listing, Protocol, Recording, Source, Task
from features.datasets.clips_csv import Entries, Entry, read_table, table_in
from features.datasets.folder import MAX_ACTORS
from features.datasets.protocols import FOLDS, holding_out, with_tasks
from features.datasets.request import Request
from features.datasets.splits import joined, protocols_for
from features.errors import InputError
from features.formats.supplied import read_as_written, whole_of
from features.video.reading import frame_times

CHUNK_S = 60
"""Video is extracted in parts of about this length, in parallel."""


def list_recordings(request: Request) -> Listing:
    listing, found = _listed(request)
    where, events = str(table_in(request.data)), listing.clips
    if not events:
        return replace(listing, problems=listing.problems or (f"{where}: has no events; give each a label and times",))
    copies = request.recordings([entry.clip for entry in found.entries])
    found.problems += [f"{where}: {line}" for line in _divided(found.entries, copies)]
    groups = {clip.id: clip.group for clip in joined(found.entries, copies)}
    events = tuple(replace(clip, group=groups[clip.id]) for clip in events)
    if any(entry.split or entry.fold for entry in found.entries):
        protocols = protocols_for(events, found, where, request.folds)
    else:
        protocols = [] if request.folds == 0 else _cross_validation(events, found, where, request.folds)
    protocols = [_with_recordings(each, listing.recordings, found.entries, groups) for each in protocols]
    listing = replace(listing, clips=events, protocols=tuple(protocols))
    listing = replace(listing, problems=tuple(found.problems), notes=tuple(found.notes))

    def judge(clips: Sequence[Clip]) -> Task:
        return replace(listing.task, actors=min(max([2, *(len(clip.actors) for clip in clips)]), MAX_ACTORS))

    return with_tasks(listing, judge)


def events_in(request: Request) -> Listing:
    """Without any split, as scoring a model needs them."""
    return _listed(request)[0]


def _listed(request: Request) -> tuple[Listing, Entries]:
    if not (table := table_in(request.data)):
        raise InputError(f"{request.data}: expected a table of events like clips.csv, or files of an annotation tool")
    found, by_file = read_table(table, request.skeletons, events=True), defaultdict(list)
    for entry in sorted(found.entries, key=lambda entry: (entry.clip.source.start_s or 0, entry.clip.id)):
        by_file[os.path.normpath(entry.clip.source.paths[0])].append(entry)
    folder, found.entries, recordings = table if table.is_dir() else table.parent, [], []
    for path, entries in sorted(by_file.items()):
        name = os.path.relpath(path, folder).replace(os.sep, "/")
        sources = [replace(each.clip.source, start_s=None, end_s=None, named_actors=False) for each in entries]
        if len({(each.tracks, each.poses, each.fps) for each in sources}) > 1:
            found.problems.append(f'{table}: the rows of "{name}" differ in fps, tracks or poses; fill them in alike')
        named = any(each.clip.actors or each.clip.actor is not None for each in entries)
        # Boxes and poses that come with a video are cheap to follow through all of it.
        source = replace(sources[0], named_actors=bool(sources[0].video) and (named or not sources[0].needs_tracking))
        ends_s = [each.clip.source.end_s or (each.clip.source.start_s or 0) + 1 for each in entries]
        duration_s, starts_s = _clock(source, request) or (max(ends_s), (0.0,))
        own = list(_events(name, entries, source, duration_s))
        found.problems += [
            f'{table}: "{clip.label}" starts at {clip.source.start_s:g} s, but "{name}" ends at {duration_s:g} s; '
            "check the unit of the times, and the fps"
            for clip in (each.clip for each in own)
            if (clip.source.start_s or 0) >= duration_s
        ]
        found.entries += own
        recordings.append(
            Recording(name, source, duration_s, starts_s, tuple(each.clip.id for each in own if each.clip.label))
        )
    events = tuple(entry.clip for entry in found.entries if entry.clip.label)
    task = Task(tuple(sorted({clip.label for clip in events})))
    return Listing(task, events, (), tuple(found.problems), tuple(found.notes), recordings=tuple(recordings)), found


def _events(name: str, entries: Sequence[Entry], source: Source, duration_s: float) -> Iterator[Entry]:
    """Each with both its times, and an id of its own. A row that only lists the recording gets the recording's."""
    seen: Counter[str] = Counter()
    for entry in entries:
        clip = replace(entry.clip, id=name, source=source)
        if clip.label:
            start_s, end_s = entry.clip.source.start_s or 0.0, min(entry.clip.source.end_s or math.inf, duration_s)
            title = f"{name}@{start_s:.10g}-{end_s:.10g}" + "#" * bool(clip.actors) + "+".join(map(str, clip.actors))
            clip = replace(clip, id=title, source=replace(source, start_s=start_s, end_s=end_s))
        seen[clip.id] += 1
        yield replace(entry, clip=replace(clip, id=clip.id + f" ({seen[clip.id]})" * (seen[clip.id] > 1)))


def _clock(source: Source, request: Request) -> tuple[float, tuple[float, ...]] | None:
    """A recording's length, and the times of its chunks' first frames. A damaged one fails later, and alone."""

    def work_out() -> str:
        supplied = source.tracks or source.poses
        if source.video or not supplied:
            times_s = frame_times(str(source.video), source.fps)
        else:
            times_s = read_as_written(supplied, whole_of(source), request.skeletons).times_s
        marks_s = np.arange(0, max(times_s[-1] - CHUNK_S / 4, 1) if source.video else 1, CHUNK_S)
        starts_s = np.unique(times_s[np.searchsorted(times_s, marks_s)])
        return json.dumps([round(times_s[-1] * len(times_s) / max(len(times_s) - 1, 1), 6), starts_s.tolist()])

    try:
        fact = f"clock at {source.fps} fps in chunks of {CHUNK_S} s"
        duration_s, starts_s = json.loads(
            request.memory(source.paths[0], fact, work_out) if request.memory else work_out()
        )
    except InputError:
        return None
    return duration_s, tuple(starts_s)


def _cross_validation(events: Sequence[Clip], found: Entries, where: str, count: int | None) -> list[Protocol]:
    """By whole groups. Some events are rare, so unlike a class of clips, theirs need not come up in every fold."""
    from sklearn.model_selection import GroupKFold

    groups = [clip.group for clip in events]
    if (most := len(set(groups))) < (count or 2):
        found.problems.append(
            f"{where}: the events lie in {most} recording(s) or group(s), too few for {count or 2} folds, since a "
            "recording is never divided; add others, or set `folds: 0` to train without testing"
        )
        return []
    count, tried = count or min(FOLDS, most), []
    for splitter in (GroupKFold(count), *(GroupKFold(count, shuffle=True, random_state=each) for each in range(10))):
        tests = [{groups[index] for index in test} for _, test in splitter.split(groups, groups=groups)]
        untaught = set[str]()
        for test in tests:
            untaught |= {clip.label for clip in events} - {clip.label for clip in events if clip.group not in test}
        tried.append((untaught, tests))
    untaught, tests = min(tried, key=lambda each: len(each[0]))
    found.notes += [
        f'{where}: all of "{label}" lies in one fold, so that tests will miss it; the model for use does learn it'
        for label in sorted(untaught)
    ]
    folds = tuple(holding_out(str(number), events, test) for number, test in enumerate(tests, 1))
    return [Protocol("five_fold" if count == FOLDS else f"{count}_fold", folds)]


def _divided(entries: Sequence[Entry], copies: dict[str, str]) -> Iterator[str]:
    sides = defaultdict[str, dict[tuple[str, str], str]](dict)
    for entry in entries:
        sides[copies[entry.clip.id]].setdefault((entry.split, entry.fold), entry.clip.id)
    for one, *others in (own.values() for own in sides.values()):
        if others:
            yield f'"{one}" and "{others[0]}" are of one recording, which must lie whole in one split and one fold'


def _with_recordings(
    protocol: Protocol, recordings: Sequence[Recording], entries: Sequence[Entry], groups: dict[str, str]
) -> Protocol:
    """A recording without events is tested where the table or its group says, or else by each fold in turn."""
    said = {entry.clip.id: (entry.split if protocol.name == "split" else entry.fold) for entry in entries}
    given = protocol.name in ("split", "folds")
    sides = said if given else groups
    tested = {sides[clip]: fold.name for fold in protocol.folds for clip in fold.test}
    turns = cycle(fold.name for fold in protocol.folds)
    own = defaultdict(list)
    for recording in recordings:
        side = sides[(*recording.events, recording.id)[0]]
        if side not in tested and not given:
            tested[side] = next(turns)
        own[tested.get(side)].append(recording.id)

    def searching(fold: Fold) -> Fold:
        return replace(fold, searched=tuple(own[fold.name]))

    return replace(protocol, folds=tuple(map(searching, protocol.folds)))
