"""Cells that a spreadsheet leaves as they are: it runs what starts like a formula, and makes 1 of `01`."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

Row = Sequence[str | float | None]

_FORMULA = re.compile(r"'*(\s*[=+@-]|[\t\r])")
_NUMBER_OR_DATE = re.compile(r"'*((?!(0|[1-9]\d{0,10})$)\d[\d.,:/%e+-]*|true|false)", re.IGNORECASE)


def cell_of(value: str | float | None) -> str | float | None:
    """Numbers are rounded, and text that starts like a formula gets an apostrophe before it."""
    if not isinstance(value, str):
        return value and round(value, 6)
    return f"'{value}" if _FORMULA.match(value) else value


def table_bytes(rows: Iterable[Row], delimiter: str = ",") -> bytes:
    """A file that may be edited and saved again, so text that looks like a number or date is guarded too."""

    def cell(value: str | float | None) -> str | float | None:
        return f"'{value}" if isinstance(value, str) and _NUMBER_OR_DATE.fullmatch(value) else cell_of(value)

    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(map(cell, row) for row in rows)
    # Excel needs a byte-order mark to show accents. Other programs trip on it, so plain ASCII gets none.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig", "backslashreplace")


def unguarded(cell: str) -> str:
    """The text that was written, whether a spreadsheet has since kept the apostrophe or dropped it."""
    return cell[1:] if cell.startswith("'") and (_FORMULA.match(cell) or _NUMBER_OR_DATE.fullmatch(cell)) else cell
