"""Tables as spreadsheets save them, and cells that a spreadsheet leaves as they are."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from features.errors import InputError
from features.formats.cells import GROUPED, NO_DATA, first_row

Row = Sequence[str | float | None]

MAX_BYTES = 256 << 20
CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)")
THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")

_HEADER_WITHIN = 100  # lines; above it may stand a title, or BORIS's account of the observation
_FORMULA = re.compile(r"'*(\s*[=+@-]|[\t\r])")
_NUMBER_OR_DATE = re.compile(r"'*((?!(0|[1-9]\d{0,10})$)\d[\d.,:/%e+-]*|true|false)", re.IGNORECASE)


@dataclass
class Sheet:
    delimiter: str
    header_line: int
    names: list[str]
    """Of the columns, as `column_name` spells them."""
    above: list[list[str]] = field(default_factory=list)
    rows: dict[int, dict[str, str]] = field(default_factory=dict)
    """By line, each row's cells under their columns' names."""
    faults: dict[int, str] = field(default_factory=dict)
    """By line, what is wrong with the other rows."""


def column_name(heading: str) -> str:
    """So that "Start (s)" is start_s, and "StartFrame" start_frame."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", "_", heading).lower()).strip("_")


def header_in(text: str, fits: Callable[[Sequence[str]], object]) -> Sheet | None:
    """A sheet without its rows. The delimiter is whichever gives a line the names that `fits` accepts."""
    lines = (line[:10_000] for line in io.StringIO(text, newline=""))
    if not (found := first_row(lines, lambda cells: fits([column_name(cell) for cell in cells]), _HEADER_WITHIN)):
        return None
    (number, cells), delimiter = found
    return Sheet(delimiter, number, [column_name(cell) for cell in cells])


def read_sheet(path: Path, text: str, fits: Callable[[Sequence[str]], object], key: str) -> Sheet:
    """A row that starts with # or "Total" is passed over, unless it fills the column `key`."""
    sheet = header_in(text, fits)
    if sheet is None:
        raise InputError(f"{path}: has no header")
    for line, cells in _lines(path, text, sheet.delimiter):
        row = dict(zip(sheet.names, cells + [""] * len(sheet.names), strict=False))
        if line <= sheet.header_line:
            sheet.above.append(cells)
        elif not any(cells) or (NO_DATA.match(cells[0]) and not row.get(key)):
            continue
        elif any(cells[len(sheet.names) :]):
            sheet.faults[line] = f"more cells than columns; quote a cell that holds {sheet.delimiter!r}"
        elif column_name(row.get(key, "")) != key or not fits([column_name(cell) for cell in cells]):
            sheet.rows[line] = row  # and is not the header again, as in joined tables
    return sheet


def _lines(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(MAX_BYTES)  # Label Studio puts all of a recording's events in one cell.
    # The empty line at the end is a row of its own, unless a quote was never closed.
    reader = csv.reader(io.StringIO(text + "\n\n", newline=""), delimiter=delimiter, skipinitialspace=True)
    first, last, cells = 1, 0, list[str]()
    try:
        for following in reader:
            if cells:
                yield last, [tidied(cell) for cell in cells]
            first, last, cells = last + 1, reader.line_num, following
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error
    if cells:
        raise InputError(f"{path}, line {first}: a quote is opened and never closed")


def tidied(cell: str) -> str:
    """Without the apostrophe that guarded it, if a spreadsheet has not dropped that already."""
    cell = unicodedata.normalize("NFC", cell.strip())
    return cell[1:] if cell.startswith("'") and (_FORMULA.match(cell) or _NUMBER_OR_DATE.fullmatch(cell)) else cell


def seconds_in(cell: str) -> float | None:
    """Of a number, with either decimal mark, or of [h:]m:ss."""
    cell = unicodedata.normalize("NFKC", cell)
    if grouped := GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    if clock := CLOCK.fullmatch(cell):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    try:
        return value if math.isfinite(value := float(cell.replace(",", "."))) else None
    except ValueError:
        return None


def cell_of(value: str | float | None) -> str | float | None:
    """Numbers are rounded. Text that starts like a formula gets an apostrophe, or a spreadsheet would run it."""
    if not isinstance(value, str):
        return value and round(value, 6)
    return f"'{value}" if _FORMULA.match(value) else value


def table_bytes(rows: Iterable[Row], delimiter: str = ",") -> bytes:
    """A file that may be edited and saved again, so text such as `01`, which would become 1, is guarded too."""

    def cell(value: str | float | None) -> str | float | None:
        return f"'{value}" if isinstance(value, str) and _NUMBER_OR_DATE.fullmatch(value) else cell_of(value)

    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(map(cell, row) for row in rows)
    # Excel needs a byte-order mark to show accents. Other programs trip on it, so plain ASCII gets none.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig", "backslashreplace")
