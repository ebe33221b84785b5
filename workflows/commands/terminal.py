"""Rows as a table on the terminal. Imports no torch, which `find` does without."""

import csv
import sys
from collections.abc import Sequence

from features.annotations.spreadsheets import Row, cell_of


def print_table(rows: Sequence[Row]) -> None:
    """Never wrapped or cut, so that paths can be copied. Control characters are shown and not obeyed."""

    def cell(value: str | float | None) -> str:
        text = f"{value:.2f}" if isinstance(value, float) else "" if value is None else str(value)
        return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)

    cells = [[cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_csv(rows: Sequence[Row]) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerows(map(cell_of, row) for row in rows)
