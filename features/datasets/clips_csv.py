"""A user's clips.csv, as people and spreadsheets write it, and the files of annotation tools that stand in for one."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations
from pathlib import Path

from features.annotations.annotation import path_from
from features.annotations.media import located
from features.annotations.reading import SUFFIXES, annotation_files
from features.annotations.spreadsheets import CLOCK, seconds_in
from features.clips import Clip, Source, Supplied
from features.datasets.columns import COLUMNS, Columns, split_named
from features.datasets.rows import ID, Row, tables_at
from features.errors import InputError
from features.formats.pose_files import for_video
from features.formats.recognise import places_for_poses, source_for
from features.formats.supplied import READERS
from features.skeletons import Skeleton
from features.video.files import DEFAULT_FPS, frame_folder
from features.video.reading import frame_times

_PATHS = ("path", "tracks", "poses")
_PER_SECOND = {"s": 1, "ms": 1000, "min": 1 / 60}


@dataclass(frozen=True)
class Entry:
    """A user's clip, whose `group` is still empty, and what they said about where it belongs."""

    clip: Clip
    split: str = ""
    fold: str = ""
    groups: tuple[str, ...] = ()


@dataclass
class Entries:
    entries: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    groups_from: str = ""
    """The column, such as `subject`, that stands in for a missing `group`."""
    exported: bool = False
    """Whether an annotation tool wrote any of the files."""


def table_in(data: Path) -> Path | None:
    """The clips.csv of a folder, in any case; or `data` itself, if it is a file of annotations or holds some."""
    if not data.is_dir():
        return data if data.suffix.lower() in SUFFIXES else None
    table = next((file for file in sorted(data.iterdir()) if file.name.lower() == "clips.csv"), None)
    return table or (data if next(annotation_files(data), None) else None)


def read_table(table: Path, skeletons: Sequence[Skeleton] = (), events: bool = False) -> Entries:
    """`table` is what `table_in` gave. With `events`, an entry without a label is a recording that has none."""
    given, base = tables_at(table, events), table if table.is_dir() else table.parent
    tables, found = given.tables, Entries(problems=given.problems, notes=given.notes)
    found.exported = any(own.is_export for own in tables)
    found.groups_from = next((name for own in tables for name in own.columns.groups if name != "group"), "")
    needed = [name for name in ("split", "fold") if any(row.cells.get(name) for own in tables for row in own.rows)]
    sources, clocks = cache(source_for), cache(lambda source: _clock(source, skeletons))
    read: dict[tuple[str, str], tuple[Row, Entry]] = {}
    passes: list[tuple[Row, Entry]] = []
    for own in tables:
        reader = _RowReader(own.folder, base, own.columns, sources, clocks)
        timed = [any(row.cells[name] for name in own.columns.time_names) for row in own.rows]
        labelled = [has_times for has_times, row in zip(timed, own.rows, strict=True) if row.cells["label"]]
        # In a table of events, a row with neither label nor times lists a recording. That is no clip, and no mistake.
        of_events = events or own.is_export or (any(labelled) and all(labelled))
        for row, has_times in zip(own.rows, timed, strict=True):
            cells = dict.fromkeys(COLUMNS, "") | row.cells
            only_listed = of_events and not has_times and not cells["label"]
            if only_listed and not events:
                continue
            wanted = [*needed, "path", *["label"] * (not only_listed)]
            faults = reader.faults = [f"the {name} is empty" for name in wanted if not cells[name]]
            entry = reader.entry(cells) if cells["path"] else None
            # Unnamed people may do two things in one stretch of a recording.
            earlier = read.setdefault((entry.clip.id, cells["label"] * events), (row, entry))[0] if entry else row
            if entry and earlier is not row:
                # A tool has an event once for each subject, and a folder may hold a file and its export.
                again = own.is_export or earlier.origin != row.origin
                if not again or earlier.cells["label"] != cells["label"]:
                    place = earlier.where.removeprefix(f"{row.origin}, ")
                    faults.append(f'"{entry.clip.id}" is listed already, on {place}')
            found.problems += [f"{row.where}: {fault}" for fault in faults]
            passes += [(row, entry)] if entry and not faults else []
            found.entries += [entry] if entry and not faults and earlier is row else []
    _compare_passes(passes, found, table)
    if not found.entries and not found.problems and found.exported:
        found.problems.append(f"{table}: holds no events with a label and a duration")
    return found


def paths_in(table: Path) -> set[Path]:
    """Every path that the table names or implies, whether or not it exists."""
    named: set[Path] = set()
    for own in tables_at(table).tables:
        cells = {row.cells.get(name) for row in own.rows for name in _PATHS}
        named |= {located(own.folder, cell) for cell in cells if cell} | own.consulted
    return named.union(*map(places_for_poses, named))


def _compare_passes(read: Sequence[tuple[Row, Entry]], found: Entries, table: Path) -> None:
    """Files may add labels to each other, but not disagree, as predictions and their correction or two coders do."""
    spans: dict[tuple[str, str], dict[str, set[tuple[float, float]]]] = defaultdict(lambda: defaultdict(set))
    origins = defaultdict(set)
    for row, entry in read:
        source = entry.clip.source
        origins[recording := os.path.normpath(source.paths[0])].add(row.origin)
        if entry.clip.label:
            spans[recording, entry.clip.label][row.origin].add((source.start_s or 0, source.end_s or float("inf")))
    for recording, label, one, other in _disagreements(spans):
        found.problems.append(f'{table}: {one} and {other} disagree on "{label}" in {Path(recording).name}; keep one')
        origins.pop(recording, None)
    if shared := next(((name, sorted(own)) for name, own in origins.items() if len(own) > 1), None):
        found.notes.append(f"{table}: {Path(shared[0]).name} has the events of both {' and '.join(shared[1][:2])}")


def _disagreements(
    spans: Mapping[tuple[str, str], Mapping[str, set[tuple[float, float]]]],
) -> Iterator[tuple[str, str, str, str]]:
    """Passes over different parts of a recording cannot disagree."""
    for (recording, label), passes in spans.items():
        for (one, own), (other, theirs) in combinations(passes.items(), 2):
            apart = any(
                max(end for _, end in first) <= min(second)[0] for first, second in ((own, theirs), (theirs, own))
            )
            if own != theirs and not apart:
                yield recording, label, one, other
                break


def _clock(source: Source, skeletons: Sequence[Skeleton]) -> Callable[[int], float]:
    """Gives the time of a recording's frame from its number, counted from 0."""
    fps = None
    with suppress(InputError):  # A damaged recording fails later, and alone.
        if source.video and (Path(source.video).is_file() or frame_folder(source.video).clock_s is not None):
            times_s = frame_times(source.video, source.fps)
            last = len(times_s) - 1
            return lambda frame: float(times_s[frame] if frame <= last else frame * times_s[last] / max(last, 1))
        if source.poses and not source.video:
            fps = READERS[source.poses.format].read(Path(source.poses.path), source.poses.member, skeletons).fps
    return lambda frame: frame / (fps or source.fps or DEFAULT_FPS)


@dataclass
class _RowReader:
    """Reads rows' cells, noting every fault in them. Many rows may name one recording, which is opened once."""

    folder: Path
    base: Path
    """The folder from which clips are named."""
    columns: Columns
    source_for: Callable[[Path], Source]
    clock: Callable[[Source], Callable[[int], float]]
    faults: list[str] = field(default_factory=list)

    def entry(self, row: Mapping[str, str]) -> Entry | None:
        source, poses = self.source(row["path"]), self.source(row["poses"]) if row["poses"] else None
        if (fps := self.number("fps", row["fps"])) == 0:
            self.faults.append("fps is 0")
        source = source and self.spanned(replace(source, fps=fps), row)
        if row["split"] and not split_named(row["split"]):
            self.faults.append(f'the split is "{row["split"]}", not train, validation or test')
        if not re.fullmatch(r"(\d{1,15}([\s,;+&|]+\d{1,15})*)?", people := row["people"].strip("[]() ")):
            self.faults.append(f'people is "{row["people"]}", not ids such as "1 4"')
        if row["actor"] and not ID.fullmatch(row["actor"]):
            self.faults.append(f'actor is "{row["actor"]}", not an id such as "1"')
        if poses and not poses.poses:
            self.faults.append(f'"{row["poses"]}" holds no poses')
        tracks = self.existing(row["tracks"]) if row["tracks"] else None
        if source and not source.video and (row["tracks"] or row["poses"]):
            self.faults.append(f'tracks and poses go with a video, and "{row["path"]}" is not one')
        if self.faults or not source:
            return None
        actors = tuple(dict.fromkeys(int(each) for each in re.findall(r"\d+", people)))
        actor = int(re.split("[.,]", row["actor"])[0]) if row["actor"] else None
        if actors and actor not in (None, *actors):
            self.faults.append(f'the actor {actor} is not one of the people "{row["people"]}"')
        source = replace(source, poses=for_video(poses.poses, source.video) if poses else source.poses)
        source = replace(source, tracks=Supplied(str(tracks), "mot")) if tracks else source
        # Ids are those of the whole recording, so all of it is tracked, or all its poses are linked.
        is_part = source.start_s is not None or source.end_s is not None
        found_by_us = source.needs_tracking or (is_part and not source.tracks)
        source = replace(source, named_actors=bool(actors or row["actor"]) and found_by_us)
        name = row["path"] if self.folder == self.base else path_from(self.base, located(self.folder, row["path"]))
        clip = Clip(_clip_id(name, source, actors), row["label"], "", source, actors, actor)
        groups = tuple(row[name] for name in self.columns.groups if row[name])
        return Entry(clip, split_named(row["split"]), re.sub(r"^(\d+)[.,]0+$", r"\1", row["fold"]), groups)

    def spanned(self, source: Source, row: Mapping[str, str]) -> Source:
        times_s: dict[str, float] = {}
        written = {"start": "the start (0)"}
        frames: dict[str, int] = {}
        for bound in ("start", "end", "duration"):
            name, unit = next((each for each in self.columns.times.get(bound, ()) if row[each[0]]), ("", ""))
            if not name or (bound == "duration" and "end" in times_s):
                continue
            written[bound] = f"{name} ({row[name]})"
            if unit != "frame" and CLOCK.fullmatch(row[name]):
                times_s[bound] = seconds_in(row[name]) or 0
            elif (value := self.number(name, row[name])) is None:
                return source
            elif unit != "frame":
                times_s[bound] = value / _PER_SECOND[unit]
            elif value.is_integer():
                frames[bound] = int(value)
                times_s[bound] = self.clock(source)(int(value))
            else:
                self.faults.append(f'{name} is "{row[name]}", not a whole number of frames')
        start_s, end_s = times_s.get("start"), times_s.get("end")
        if {"start", "duration"} <= frames.keys():
            end_s = self.clock(source)(frames["start"] + frames["duration"])
        elif "duration" in times_s:
            end_s = round((start_s or 0) + times_s["duration"], 9)  # Or 0.1 + 0.2 would overlap a clip from 0.3.
        if end_s is not None and end_s <= (start_s or 0):
            self.faults.append(f"{written.get('end') or written['duration']} is not after {written['start']}")
        return replace(source, start_s=start_s, end_s=end_s)

    def existing(self, cell: str) -> Path | None:
        if os.path.exists(path := located(self.folder, cell)):  # noqa: PTH110 - Path.exists raises on a long name
            return path
        self.faults.append(f'"{cell}" does not exist (looked in {self.folder})')
        return None

    def source(self, cell: str) -> Source | None:
        try:
            return self.source_for(path) if (path := self.existing(cell)) else None
        except InputError as error:
            self.faults.append(str(error))
            return None

    def number(self, column: str, cell: str) -> float | None:
        if not cell:
            return None
        if ":" not in cell and (value := seconds_in(cell)) is not None and value >= 0:
            return value
        self.faults.append(f'{column} is "{cell}", not a number from 0 up')
        return None


def _clip_id(path: str, source: Source, actors: tuple[int, ...]) -> str:
    name = Path(path.replace("\\", "/")).as_posix()
    if source.start_s is not None or source.end_s is not None:
        name += f"@{source.start_s or 0:.10g}-{'' if source.end_s is None else f'{source.end_s:.10g}'}"
    return f"{name}#{'+'.join(map(str, actors))}" if actors else name
