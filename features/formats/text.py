"""Reading files within a size limit, as text, JSON or rows of numbers, with errors that name the line."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from features.errors import InputError

Row = TypeVar("Row")

MAX_BYTES = 1 << 30
_COMMENT = re.compile("#(?![A-Z/]{3})")  # and not a spreadsheet's #N/A or #DIV/0!
_QUOTED = re.compile(r'"[-+]?\d+,[\d.]+"')
_LARGEST_WHOLE = 1 << 53  # beyond this, floats skip whole numbers


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        if (size := path.stat().st_size) > limit:
            raise InputError(f"{path}: {size >> 20:,} MB is over the limit of {limit >> 20:,} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from error


def read_json(path: Path, limit: int = MAX_BYTES) -> Any:
    try:
        return json.loads(read_text(path, limit))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg})") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: JSON that is nested too deeply, or has a number too long") from error


def rows_of(path: Path) -> Iterator[tuple[str, list[str]]]:
    """The fields of each line that has any, after "file, line n" for messages.

    Semicolons, tabs, commas or else spaces separate fields. Between semicolons or tabs, or in quotes, a
    comma is a decimal mark.
    """
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = _QUOTED.sub(lambda cell: cell[0].replace(",", "."), line).replace('"', "").strip().rstrip(",; \t")
        if line and not _COMMENT.match(line):
            separator = next((each for each in ";\t," if each in line), None)
            fields = [field.strip().replace(",", ".") for field in line.split(separator)]
            yield f"{path}, line {number}", fields


def parsed_rows(path: Path, parse: Callable[[list[str], str], Row], problems: list[str]) -> list[Row]:
    """The rows that parse. What is wrong with the others goes into `problems`."""
    rows = []
    try:
        for where, fields in rows_of(path):
            try:
                rows.append(parse(fields, where))
            except InputError as error:
                problems.append(str(error))
    except InputError as error:
        problems.append(str(error))
    return rows


def numbers(fields: list[str], where: str) -> list[float]:
    try:
        return [float(field) for field in fields]
    except ValueError as error:
        raise InputError(f"{where}: expected a number, found {str(error).partition(': ')[2][:40]}") from error


def whole(value: float, what: str, where: str, least: int = 0) -> int:
    if not (math.isfinite(value) and value == int(value) and least <= value < _LARGEST_WHOLE):
        raise InputError(f"{where}: {what} is {value:g}, not a whole number from {least} up")
    return int(value)


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Puts the file's name before errors from code that sees only its content."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error


def stamp_of(path: Path) -> int:
    """A number that changes when the file, or a file in the folder, does. For caches within one process."""
    try:
        found = [each.stat() for each in (path, *(path.iterdir() if path.is_dir() else ()))]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    return hash(tuple((each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in found))
