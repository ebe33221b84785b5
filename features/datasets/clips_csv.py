"""A user's clips.csv, as people and spreadsheets write it."""

import csv
import difflib
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from features.clips import Clip, Source, Supplied
from features.errors import InputError
from features.formats.recognise import places_for_poses, source_for
from features.formats.text import read_text

COLUMNS = ("path", "label", "start_s", "end_s", "group", "split", "fold", "fps", "tracks", "poses", "people")
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_MAX_BYTES = 256 << 20
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_HEADER_WITHIN = 20  # lines; above it may stand a title


@dataclass(frozen=True)
class Entry:
    """A user's clip. Its `group` is empty unless they gave one."""

    clip: Clip
    split: str = ""
    fold: str = ""


@dataclass
class Entries:
    entries: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Row:
    line: int
    path: str = ""
    label: str = ""
    start_s: str = ""
    end_s: str = ""
    group: str = ""
    split: str = ""
    fold: str = ""
    fps: str = ""
    tracks: str = ""
    poses: str = ""
    people: str = ""


def table_in(data: Path) -> Path | None:
    """The clips.csv of a folder, in any case; or `data` itself, if it is such a file."""
    if not data.is_dir():
        return data if data.suffix.lower() in (".csv", ".tsv") else None
    return next((file for file in sorted(data.iterdir()) if file.name.lower() == "clips.csv"), None)


def read_table(table: Path) -> Entries:
    found = Entries()
    rows = list(_rows(table, found))
    needed = ["path", "label", *(name for name in ("split", "fold") if any(getattr(row, name) for row in rows))]
    sources: dict[str, Source] = {}
    lines: dict[str, int] = {}
    for row in rows:
        faults = [f"the {name} is empty" for name in needed if not getattr(row, name)]
        entry = _Cells(table.parent, sources, faults).entry(row) if row.path else None
        if entry and not faults and (earlier := lines.setdefault(entry.clip.id, row.line)) != row.line:
            faults.append(f'"{entry.clip.id}" is listed already, on line {earlier}')
        found.problems += [f"{table}, line {row.line}: {fault}" for fault in faults]
        if entry and not faults:
            found.entries.append(entry)
    return found


def paths_in(table: Path) -> set[Path]:
    """Every path that the table names or implies, whether or not it exists."""
    cells = {cell for row in _rows(table, Entries()) for cell in (row.path, row.tracks, row.poses) if cell}
    named = {_located(table.parent, cell) for cell in cells}
    return named.union(*map(places_for_poses, named))


def _rows(table: Path, found: Entries) -> Iterator[_Row]:
    text = read_text(table, _MAX_BYTES)
    delimiter, header_line, names = _header(text, table)
    for name in sorted(set(names).difference(COLUMNS, [""])):
        if close := _meant(name, [column for column in COLUMNS if column not in names]):
            found.problems.append(f'{table}, line {header_line}: unknown column "{name}"; did you mean "{close[0]}"?')
        else:
            found.notes.append(f'{table}: the column "{name}" is not used')
    if twice := [column for column in COLUMNS if names.count(column) > 1]:
        raise InputError(f'{table}, line {header_line}: the column "{twice[0]}" is there twice')
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [unicodedata.normalize("NFC", cell.strip()) for cell in cells]
            if reader.line_num <= header_line or not any(cells) or _names(cells) == names:
                continue
            where = f"{table}, line {reader.line_num}"
            known = {name: cell for name, cell in zip(names, cells, strict=False) if name in COLUMNS}
            if any(cells[len(names) :]):
                found.problems.append(f"{where}: more cells than columns; quote a cell that holds {delimiter!r}")
            elif any(_CONTROL.search(cell) for cell in known.values()):
                found.problems.append(f"{where}: a cell holds a line break or a control character; is a quote open?")
            elif delimiter == "," and any(_THOUSANDS.fullmatch(known.get(name, "")) for name in ("start_s", "end_s")):
                found.problems.append(f"{where}: a time such as 1,200 could be 1200 or 1.2; write it without a comma")
            elif not (cells[0].startswith("#") and not known.get("label")):
                yield _Row(reader.line_num, **known)
    except csv.Error as error:
        raise InputError(f"{table}, line {reader.line_num}: {error}") from error


def _meant(name: str, columns: list[str]) -> list[str]:
    """The columns that a name may be a slip for. Ignoring a misspelt `group` or `end_s` would change the results."""
    slips = [each for each in columns if sorted(each) == sorted(name) or each == f"{name.partition('_')[0]}_s"]
    return slips or difflib.get_close_matches(name, columns, 1, 0.81)


def _header(text: str, table: Path) -> tuple[str, int, list[str]]:
    """The delimiter is whichever gives a line the columns `path` and `label`."""
    for number, line in zip(range(1, _HEADER_WITHIN + 1), io.StringIO(text, newline=""), strict=False):
        for delimiter in ",;\t|":
            names = _names(next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), []))
            if "path" in names and "label" in names:
                return delimiter, number, names
    raise InputError(f'{table}, line 1: expected a header with the columns "path" and "label"')


def _names(cells: list[str]) -> list[str]:
    """So that "Start (s)" is start_s."""
    return [re.sub(r"[\W_]+", "_", cell.lower()).strip("_") for cell in cells]


def _located(folder: Path, cell: str) -> Path:
    """Windows writes backslashes, and macOS may store accents apart from their letters."""
    text = cell.replace("\\", "/")
    spellings = [folder / each for each in dict.fromkeys([text, cell, unicodedata.normalize("NFD", text)])]
    return next(filter(os.path.exists, spellings), spellings[0]) if len(spellings) > 1 else spellings[0]


@dataclass(frozen=True)
class _Cells:
    """Reads one row's cells, noting every fault in them."""

    folder: Path
    sources: dict[str, Source]
    """By cell: many rows may name one recording."""
    faults: list[str]

    def entry(self, row: _Row) -> Entry | None:
        source, poses = self.source(row.path), self.source(row.poses) if row.poses else None
        start_s, end_s = self.seconds("start_s", row.start_s), self.seconds("end_s", row.end_s)
        fps = self.number("fps", row.fps)
        if end_s is not None and end_s <= (start_s or 0):
            self.faults.append(f"end_s ({row.end_s}) is not after start_s ({row.start_s or 0})")
        if fps == 0:
            self.faults.append("fps is 0")
        if row.split and row.split.lower() not in SPLITS:
            self.faults.append(f'the split is "{row.split}", not train, validation or test')
        if not re.fullmatch(r"(\d{1,15}([\s,;+&|]+\d{1,15})*)?", people := row.people.strip("[]() ")):
            self.faults.append(f'people is "{row.people}", not ids such as "1 4"')
        if poses and not poses.poses:
            self.faults.append(f'"{row.poses}" holds no poses')
        tracks = self.existing(row.tracks) if row.tracks else None
        if source and not source.video and (row.tracks or row.poses):
            self.faults.append(f'tracks and poses go with a video, and "{row.path}" is not one')
        if self.faults or not source:
            return None
        actors = tuple(dict.fromkeys(int(each) for each in re.findall(r"\d+", people)))
        source = replace(source, poses=(poses or source).poses, start_s=start_s, end_s=end_s, fps=fps)
        source = replace(source, tracks=Supplied(str(tracks), "mot")) if tracks else source
        source = replace(source, named_actors=bool(actors) and source.needs_tracking)
        clip = Clip(_clip_id(row.path, source, actors), row.label, row.group, source, actors)
        return Entry(clip, SPLITS.get(row.split.lower(), ""), re.sub(r"^(\d+)[.,]0+$", r"\1", row.fold))

    def existing(self, cell: str) -> Path | None:
        if os.path.exists(path := _located(self.folder, cell)):  # noqa: PTH110 - Path.exists raises on a long name
            return path
        self.faults.append(f'"{cell}" does not exist (looked in {self.folder})')
        return None

    def source(self, cell: str) -> Source | None:
        if cell not in self.sources and (path := self.existing(cell)):
            try:
                self.sources[cell] = source_for(path)
            except InputError as error:
                self.faults.append(str(error))
        return self.sources.get(cell)

    def number(self, column: str, cell: str) -> float | None:
        if not cell:
            return None
        try:
            if 0 <= (value := float(cell.replace(",", "."))) < math.inf:
                return value
        except ValueError:
            pass
        self.faults.append(f'{column} is "{cell}", not a number from 0 up')
        return None

    def seconds(self, column: str, cell: str) -> float | None:
        if clock := re.fullmatch(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)", cell):
            return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
        return self.number(column, cell)


def _clip_id(path: str, source: Source, actors: tuple[int, ...]) -> str:
    name = Path(path.replace("\\", "/")).as_posix()
    if source.start_s is not None or source.end_s is not None:
        name += f"@{source.start_s or 0:.10g}-{'' if source.end_s is None else f'{source.end_s:.10g}'}"
    return f"{name}#{'+'.join(map(str, actors))}" if actors else name
