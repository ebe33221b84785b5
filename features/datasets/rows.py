"""A user's files of labels as rows of cells: tables like clips.csv, and what annotation tools export."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from pathlib import Path

from features.annotations.annotation import NOT_TEXT, path_from
from features.annotations.export import Export
from features.annotations.media import Finder
from features.annotations.reading import annotation_files, is_plain_header, read_export
from features.annotations.spreadsheets import THOUSANDS, read_sheet
from features.datasets.columns import COLUMNS, Columns, columns_of, may_be_group, split_named
from features.errors import InputError

ID = re.compile(r"(\d{1,15})([.,]0+)?")

_EXAMPLES = 8
_LONGEST_CODE = 2
"""Labels of up to this many letters may be codes, in which case can matter."""


@dataclass(frozen=True)
class Row:
    where: str
    cells: dict[str, str]
    file: Path
    origin: str
    """The file, or the part of it, that is one pass over a recording."""


@dataclass(frozen=True)
class Table:
    folder: Path
    """Where its paths start."""
    columns: Columns
    rows: Sequence[Row]
    is_export: bool = False
    consulted: frozenset[Path] = frozenset()


@dataclass
class Tables:
    tables: list[Table] = field(default_factory=list)
    """One for each file like clips.csv, and one for all that tools wrote."""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def tables_at(table: Path, events: bool = False) -> Tables:
    """`table` is a file, or a folder of them."""
    found = Tables()
    finder = Finder(table if table.is_dir() else table.parent)
    tables, exports = found.tables, []
    for file in annotation_files(table) if table.is_dir() else [table]:
        try:
            if isinstance(read := read_export(file, finder), Export):
                exports.append(read)
            else:
                tables.append(_plain_table(file, read, found, events))
        except InputError as error:
            if file == table:
                raise
            found.problems.append(str(error))
    tables += [_export_table(exports, finder.root, found, table)] if exports else []
    rows = [row for own in tables for row in own.rows]
    sides = [_side(row.file, finder.root) for row in rows] if table.is_dir() else []
    if len(set(sides)) > 1 and all(sides):
        for row, side in zip(rows, sides, strict=True):
            row.cells["split"] = row.cells.get("split") or side
    found.notes += [f"{table}: {note}" for note in _unify_labels(rows)]
    return found


def _side(file: Path, root: Path) -> str:
    """The split, if the file lies in a folder such as train/."""
    return next(filter(None, map(split_named, file.parent.relative_to(root).parts)), "")


def _plain_table(table: Path, text: str, found: Tables, events: bool) -> Table:
    sheet = read_sheet(table, text, is_plain_header, "label")
    names, rows, faults = sheet.names, sheet.rows, sheet.faults
    cells = {name: [row[name] for row in rows.values() if row[name]] for name in names if name}
    if not events and cells.get("actor") and not any(map(ID.fullmatch, cells["actor"])):
        found.notes.append(f'{table}: the column "actor" is not used, since it holds no ids')
        del cells["actor"]
        rows = {line: row | {"actor": ""} for line, row in rows.items()}
    columns = columns_of(cells)
    used, times = columns.used, columns.time_names
    if twice := [name for name in names if (name in used or name in COLUMNS) and names.count(name) > 1]:
        raise InputError(f'{table}, line {sheet.header_line}: the column "{twice[0]}" is there twice')
    for line, row in rows.items():
        row |= {meaning: row[name] for meaning, name in columns.plain.items()}
        if any(NOT_TEXT.search(row[name]) for name in used):
            faults[line] = "a cell holds a line break or a control character; is a quote open?"
        elif sheet.delimiter == "," and any(THOUSANDS.fullmatch(row[name]) for name in times):
            faults[line] = "a time such as 1,200 could be 1200 or 1.2; write it without a comma"
    found.notes += [f"{table}: {note}" for note in columns.notes]
    found.problems += [f"{table}, line {sheet.header_line}: {problem}" for problem in columns.problems]
    found.problems += [f"{table}, line {line}: {fault}" for line, fault in sorted(faults.items())]
    rows = {line: row for line, row in rows.items() if line not in faults}
    for name in columns.groups:
        if _fill_down(list(rows.values()), name):
            found.notes.append(f'{table}: empty cells of "{name}" are taken from the row above, as merged cells are')
    return Table(
        table.parent, columns, [Row(f"{table}, line {at}", row, table, str(table)) for at, row in rows.items()]
    )


def _export_table(exports: Sequence[Export], folder: Path, found: Tables, table: Path) -> Table:
    """Of the fields that tools add, only those count that are named as a column of clips.csv, or as a group."""
    remarks: dict[str, dict[str, None]] = defaultdict(dict)
    for export in exports:
        found.problems += export.problems
        for what, cases in export.remarks.items():
            remarks[what] |= dict.fromkeys(cases)
    for what, named in remarks.items():
        more = f" and {len(named) - _EXAMPLES:,} more" if len(named) > _EXAMPLES else ""
        found.notes.append(f"{table}: {what}: {'; '.join(list(named)[:_EXAMPLES])}{more}")
    path_of = cache(lambda recording: path_from(folder, recording))
    eventful = {record.recording for export in exports for record in export.records if record.cells["label"]}
    rows = [
        Row(each.where, each.cells | {"path": path_of(each.recording)}, export.file, each.origin)
        for export in exports
        for each in export.records
        if each.cells["label"] or each.recording not in eventful
    ]
    names = dict.fromkeys(["start_s", "end_s", *(name for row in rows for name in row.cells)])
    kept = [name for name in names if name in COLUMNS or (may_be_group(name) and _divides(rows, name))]
    rows = [replace(row, cells={name: row.cells.get(name, "") for name in kept}) for row in rows]
    columns = columns_of({name: [row.cells[name] for row in rows if row.cells[name]] for name in kept})
    found.notes += [f"{table}: {note}" for note in columns.notes]
    return Table(folder, columns, rows, True, frozenset(path for export in exports for path in export.consulted))


def _divides(rows: Sequence[Row], name: str) -> bool:
    """Whether a field leaves recordings apart. Subjects such as "mother" and "child" are roles, which join them all."""
    from scipy.cluster.hierarchy import DisjointSet

    links = {(Path(row.cells["path"]), row.cells[name]) for row in rows if row.cells.get(name)}
    together = DisjointSet({each for link in links for each in link})
    for link in links:
        together.merge(*link)
    return bool(together.n_subsets > 1)


def _fill_down(rows: Sequence[dict[str, str]], name: str) -> bool:
    """Fills a column's empty cells from above if it names each group just once, which as written would join nothing."""
    filled = [row[name] for row in rows if row[name]]
    if not (1 < len(set(filled)) == len(filled) < len(rows) and rows[0][name]):
        return False
    for above, row in pairwise(rows):
        if all(row.get(side) == above.get(side) for side in ("split", "fold")):
            row[name] = row[name] or above[name]
    return True


def _unify_labels(rows: Sequence[Row]) -> list[str]:
    """Gives "Hug" and "hug." the commonest spelling of that label. Returns what it changed."""
    counts, spellings = Counter(row.cells["label"] for row in rows), defaultdict(list)
    for label in sorted(counts, key=lambda label: (-counts[label], len(label), not label.islower(), label)):
        key = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
        if sum(map(str.isalpha, key)) > _LONGEST_CODE:
            spellings[key].append(label)
    meant = {other: usual for usual, *others in spellings.values() for other in others}
    for row in rows:
        row.cells["label"] = meant.get(row.cells["label"], row.cells["label"])
    return [f'the label "{other}" is taken as "{usual}"' for other, usual in meant.items()]
