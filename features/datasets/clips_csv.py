"""A user's clips.csv, as people and spreadsheets write it."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from pathlib import Path

from features.annotations.spreadsheets import unguarded
from features.clips import Clip, Source, Supplied
from features.datasets.columns import CLOCK, COLUMNS, Columns, column_name, columns_of, split_named
from features.errors import InputError
from features.formats.recognise import places_for_poses, source_for
from features.formats.supplied import READERS
from features.formats.text import read_text
from features.skeletons import Skeleton
from features.video.files import DEFAULT_FPS, frame_folder
from features.video.reading import frame_times

_MAX_BYTES = 256 << 20
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_HEADER_WITHIN = 20  # lines; above it may stand a title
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


def table_in(data: Path) -> Path | None:
    """The clips.csv of a folder, in any case; or `data` itself, if it is such a file."""
    if not data.is_dir():
        return data if data.suffix.lower() in (".csv", ".tsv") else None
    return next((file for file in sorted(data.iterdir()) if file.name.lower() == "clips.csv"), None)


def read_table(table: Path, skeletons: Sequence[Skeleton] = (), events: bool = False) -> Entries:
    """In a table of `events`, a row without a label lists a recording in which nothing happens."""
    found = Entries()
    columns, rows = _rows(table, found)
    found.groups_from = next((name for name in columns.groups if name != "group"), "")
    for name in columns.groups:
        if _fill_down(list(rows.values()), name):
            found.notes.append(f'{table}: empty cells of "{name}" are taken from the row above, as merged cells are')
    needed = [name for name in ("split", "fold") if any(row.get(columns.plain.get(name, "")) for row in rows.values())]
    reader = _RowReader(table.parent, columns, cache(source_for), cache(lambda source: _clock(source, skeletons)))
    needed += ["path"] if events else ["path", "label"]
    lines: dict[tuple[str, str], int] = {}
    for line, row in rows.items():
        row |= {meaning: row[name] for meaning, name in columns.plain.items()}
        faults = reader.faults = [f"the {name} is empty" for name in needed if not row[name]]
        entry = reader.entry(dict.fromkeys(COLUMNS, "") | row) if row["path"] else None
        # Unnamed people may do two things in one stretch of a recording.
        if entry and (earlier := lines.setdefault((entry.clip.id, row["label"] * events), line)) != line:
            faults.append(f'"{entry.clip.id}" is listed already, on line {earlier}')
        found.problems += [f"{table}, line {line}: {fault}" for fault in faults]
        if entry and not faults:
            found.entries.append(entry)
    return found


def paths_in(table: Path) -> set[Path]:
    """Every path that the table names or implies, whether or not it exists."""
    cells = {row.get(name) for row in _rows(table, Entries())[1].values() for name in ("path", "tracks", "poses")}
    named = {_located(table.parent, cell) for cell in cells if cell}
    return named.union(*map(places_for_poses, named))


def _rows(table: Path, found: Entries) -> tuple[Columns, dict[int, dict[str, str]]]:
    """What the columns mean, and by line, each row's cells under their columns' names."""
    text = read_text(table, _MAX_BYTES)
    delimiter, header_line, names = _header(text, table)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, faults = {}, {}
    try:
        for cells in reader:
            cells = [unguarded(unicodedata.normalize("NFC", cell.strip())) for cell in cells]
            row = dict(zip(names, cells + [""] * len(names), strict=False))
            is_comment = cells and cells[0].startswith("#") and not row["label"]
            if reader.line_num <= header_line or not any(cells) or is_comment:
                continue
            if any(cells[len(names) :]):
                faults[reader.line_num] = f"more cells than columns; quote a cell that holds {delimiter!r}"
            elif (row["path"].lower(), row["label"].lower()) != ("path", "label"):  # Joined tables repeat the header.
                rows[reader.line_num] = row
    except csv.Error as error:
        raise InputError(f"{table}, line {reader.line_num}: {error}") from error
    columns = columns_of({name: [row[name] for row in rows.values() if row[name]] for name in names if name})
    used, times = columns.used, [name for own in columns.times.values() for name, _ in own]
    if twice := [name for name in names if (name in used or name in COLUMNS) and names.count(name) > 1]:
        raise InputError(f'{table}, line {header_line}: the column "{twice[0]}" is there twice')
    for line, row in rows.items():
        if any(_CONTROL.search(row[name]) for name in used):
            faults[line] = "a cell holds a line break or a control character; is a quote open?"
        elif delimiter == "," and any(_THOUSANDS.fullmatch(row[name]) for name in times):
            faults[line] = "a time such as 1,200 could be 1200 or 1.2; write it without a comma"
    found.notes += [f"{table}: {note}" for note in columns.notes]
    found.problems += [f"{table}, line {header_line}: {problem}" for problem in columns.problems]
    found.problems += [f"{table}, line {line}: {fault}" for line, fault in sorted(faults.items())]
    return columns, {line: row for line, row in rows.items() if line not in faults}


def _fill_down(rows: Sequence[dict[str, str]], name: str) -> bool:
    """Fills a column's empty cells from above if it names each group just once, which as written would join nothing."""
    filled = [row[name] for row in rows if row[name]]
    if not (1 < len(set(filled)) == len(filled) < len(rows) and rows[0][name]):
        return False
    for above, row in pairwise(rows):
        if all(row.get(side) == above.get(side) for side in ("split", "fold")):
            row[name] = row[name] or above[name]
    return True


def _header(text: str, table: Path) -> tuple[str, int, list[str]]:
    """The delimiter is whichever gives a line the columns `path` and `label`."""
    for number, line in zip(range(1, _HEADER_WITHIN + 1), io.StringIO(text, newline=""), strict=False):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            names = [column_name(cell) for cell in cells]
            if "path" in names and "label" in names:
                return delimiter, number, names
    raise InputError(f'{table}, line 1: expected a header with the columns "path" and "label"')


def _located(folder: Path, cell: str) -> Path:
    """Windows writes backslashes, and macOS may store accents apart from their letters."""
    text = cell.replace("\\", "/")
    spellings = [folder / each for each in dict.fromkeys([text, cell, unicodedata.normalize("NFD", text)])]
    return next(filter(os.path.exists, spellings), spellings[0]) if len(spellings) > 1 else spellings[0]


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
        if not re.fullmatch(r"(\d{1,15}([.,]0+)?)?", row["actor"]):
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
        source = replace(source, poses=(poses or source).poses)
        source = replace(source, tracks=Supplied(str(tracks), "mot")) if tracks else source
        source = replace(source, named_actors=bool(actors or row["actor"]) and source.needs_tracking)
        clip = Clip(_clip_id(row["path"], source, actors), row["label"], "", source, actors, actor)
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
            if unit != "frame" and (clock := CLOCK.fullmatch(row[name])):
                times_s[bound] = 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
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
        if os.path.exists(path := _located(self.folder, cell)):  # noqa: PTH110 - Path.exists raises on a long name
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
        with suppress(ValueError):
            if 0 <= (value := float(cell.replace(",", "."))) < math.inf:
                return value
        self.faults.append(f'{column} is "{cell}", not a number from 0 up')
        return None


def _clip_id(path: str, source: Source, actors: tuple[int, ...]) -> str:
    name = Path(path.replace("\\", "/")).as_posix()
    if source.start_s is not None or source.end_s is not None:
        name += f"@{source.start_s or 0:.10g}-{'' if source.end_s is None else f'{source.end_s:.10g}'}"
    return f"{name}#{'+'.join(map(str, actors))}" if actors else name
