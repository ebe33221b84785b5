"""Rows as a table on the terminal. Imports no torch, which `find` does without."""

from collections.abc import Sequence

from features.annotations.spreadsheets import Row


def print_table(rows: Sequence[Row]) -> None:
    """Never wrapped or cut, so that paths can be copied. Control characters are shown and not obeyed."""

    def cell(value: str | float | None) -> str:
        text = f"{value:.2f}" if isinstance(value, float) else str(value or "")
        return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)

    cells = [[cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
