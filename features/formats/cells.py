"""Wide tables of numbers in CSV, as programs write them and spreadsheets save them again."""

import csv
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from features.errors import InputError
from features.formats.text import read_text

Row = tuple[int, list[str]]
"""A line's number and its cells."""

HEADER_WITHIN = 20
"""Lines. Above it may stand a title."""

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
NO_DATA = re.compile(r"#(?![A-Z/]{3})|(?i:total|sum|mean|average)\W*$")
_BLANK = frozenset({"", "na", "n/a", "#n/a", "none", "null", "-"})
GROUPED = re.compile(r"[-+]?\d{1,3}([.,' \xa0\u202f])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")


def first_row(
    lines: Iterable[str], is_first: Callable[[Sequence[str]], object], within: int = HEADER_WITHIN
) -> tuple[Row, str] | None:
    """The row at which the table starts, and the delimiter that makes it so."""
    for number, line in enumerate(islice(lines, within), 1):
        for delimiter in (each for each in ";\t|," if each in line):
            try:
                cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            except csv.Error:
                continue
            if is_first(cells):
                return (number, cells), delimiter
    return None


def table_rows(path: Path, is_first: Callable[[Sequence[str]], bool], expected: str) -> tuple[Row, Iterator[Row]]:
    """The first row, and then those that are not blank, comments or totals."""
    text = read_text(path)
    lines = (match[0] for match in _LINE.finditer(text))
    if not (found := first_row(lines, is_first)):
        raise InputError(f"{path}, line 1: expected {expected}")
    first, delimiter = found

    def others() -> Iterator[Row]:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        width, cells = len(first[1]), []
        try:
            for cells in reader:
                if any(map(str.strip, cells)) and not NO_DATA.match(cells[0]):
                    if any(map(str.strip, cells[width:])) or (len(cells) == 1 and not cells[0].strip().isdigit()):
                        raise csv.Error(f"has {len(cells)} cell(s), and the first row {width}")
                    yield first[0] + reader.line_num, cells
            if 1 < len(cells) < width and cells[-1][-1:].isdigit() and text[-1] not in "\r\n":
                raise csv.Error("is cut short")
        except csv.Error as error:
            raise InputError(f"{path}, line {first[0] + reader.line_num}: {error}") from error

    return first, others()


def numbers_in(path: Path, rows: Iterable[Row], places: Sequence[int]) -> np.ndarray:
    """(rows, places) float32, NaN where a cell is empty or the row ends early."""
    values, count = array("f"), 0
    for line, cells in rows:
        try:
            values.extend([float(cells[place] or "nan") for place in places])
        except (ValueError, IndexError):
            values.extend([number_in(cells, place, f"{path}, line {line}") for place in places])
        count += 1
    return np.frombuffer(values, np.float32).reshape(count, len(places))


def number_in(cells: Sequence[str], place: int, where: str) -> float:
    """A lone comma is a decimal mark."""
    text = cells[place].strip().replace("\u2212", "-") if place < len(cells) else ""
    if grouped := GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    try:
        return np.nan if text.lower() in _BLANK else float(text.replace(",", "."))
    except ValueError as error:
        raise InputError(f"{where}: expected a number in column {place + 1}, found {text[:40]!r}") from error
