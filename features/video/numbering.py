"""The one rule for the order of frames that have only their names to go by."""

import math
import re
from collections.abc import Sequence
from datetime import date
from itertools import accumulate, pairwise
from statistics import fmean, median_low
from typing import TypeVar

from features.errors import InputError

_SUFFIX = re.compile(r"\.[a-zA-Z][a-zA-Z0-9]{0,4}$")
_NUMBER = re.compile(r"[0-9]{1,40}")
_DATE = r"(?P<date>(?:19|20)\d\d\D?[01]\d\D?[0-3]\d|(?:\d\d?\D\d\d?\D\d{4}|\d{4}\D\d\d?\D\d\d?)(?!\d))\D{0,4}"
_PACKED = r"(?P<hms>[012]\d[0-5]\d[0-5]\d)"
_CLOCKS = tuple(
    re.compile(rf"(?<!\d){form}\D*$", re.ASCII)
    for form in (
        r"(?P<seconds>1\d{9})(?P<part>(?:\d{3}){0,3}|\D\d{1,9})",  # 1704447010120, 1704447010.12
        rf"(?:{_DATE})?(?P<hms>\d\d?\D\d\d?\D\d\d?)(?P<part>|\D{{1,2}}\d{{1,9}})",  # 2024-01-05T09_30_10.12
        rf"{_DATE}{_PACKED}(?P<part>\D{{0,2}}\d{{0,9}})",  # 20240105_093010120
        rf"(?!00\d{{5}}){_PACKED}(?P<part>\D?\d{{3,6}})",  # 093010120, but not 000010120
        r"(?P<seconds>\d{1,12})(?P<part>\.\d{1,20})",  # 10.12
        r"(?P<ms>\d{1,15})(?P<part>)\D?ms",  # 10120ms
    )
)
_Number = TypeVar("_Number", int, float)
_DAY_S = 86_400
_USUAL_RATES = (15, 24, 25, 30, 60)


def frame_numbers(names: Sequence[str]) -> list[int]:
    """The frame number of each name, with or without its suffix. Equal names get equal numbers.

    It is the number that varies from name to name. Clock times are counted in frames from the earliest, so that a
    pause is a gap. If no name has a number, they count in alphabetical order.
    """
    return numbers_and_times(names)[0]


def numbers_and_times(names: Sequence[str]) -> tuple[list[int], list[float] | None]:
    """Frame numbers and, if the names tell the time, seconds from the earliest."""
    distinct = sorted(set(names))
    numbered = [name for name in distinct if last_number(name) is not None]
    if numbered and len(numbered) < len(distinct):
        raise InputError(f'"{min({*distinct} - {*numbered})}" holds no frame number, though "{numbered[0]}" does')
    numbers, times_s = _numbered(distinct) if numbered else (range(len(distinct)), None)
    places = {name: place for place, name in enumerate(distinct)}
    return [numbers[places[name]] for name in names], times_s and [times_s[places[name]] for name in names]


def last_number(name: str) -> int | None:
    found = _NUMBER.findall(_SUFFIX.sub("", name))
    return int(found[-1]) if found else None


def _numbered(names: Sequence[str]) -> tuple[list[int], list[float] | None]:
    stems = _without_constant_end([_SUFFIX.sub("", name) for name in names])
    counts = _counter(stems)
    if counts and len(counts) == 1:
        return counts, None
    if clock := _clock(stems):
        times_s = _seconds(clock)
        before = [match.string[: match.start()] for match in clock]
        if len({tuple(_NUMBER.findall(each)) for each in before}) > 1:
            counts = _counter(before)
        elif times_s and not (counts and _usual_step(counts) == 1 and _in_order(counts, times_s)):
            return _ticks(times_s), times_s
    if counts is None:
        seen: dict[int | None, str] = {}
        pairs = ((seen.setdefault(last_number(stem), name), name) for stem, name in zip(stems, names, strict=True))
        one, other = next((pair for pair in pairs if pair[0] != pair[1]), names[:2])
        raise InputError(
            f'"{one}" and "{other}" have the same frame number, or none that tells their order; '
            "number the frames of one recording 1, 2, 3, ..."
        )
    return _ticks(counts) if _counts_time(counts) else counts, None


def _without_constant_end(stems: list[str]) -> list[str]:
    """Takes off last numbers that all names share, as in 0001_cam1."""
    while len(stems) > 1 and (end := re.search(r"(?<![0-9])([0-9]+)[^0-9]*$", stems[0])):
        shorter = [stem.removesuffix(end[0]) for stem in stems if stem.endswith(end[0])]
        if len(shorter) < len(stems) or any(stem[-1:].isdigit() for stem in shorter):
            break
        stems = shorter
    return stems


def _counter(stems: Sequence[str]) -> list[int] | None:
    """The number that differs in every name, and either counts evenly or goes up with the numbers before it."""
    rows = [[int(number) for number in _NUMBER.findall(stem)] for stem in stems]
    width = min(map(len, rows))
    # Places count from both ends, since a checksum or a date can give some names more numbers than others.
    places = [*range(-1, -width - 1, -1), *(range(width) if width < max(map(len, rows)) else ())]
    columns = [column for place in places if len(set(column := [row[place] for row in rows])) == len(rows)]
    even = [column for column in columns if len(rows) == 1 or _usual_step(column) == math.gcd(*_steps(column))]
    fitting = even or [column for column in columns if _in_order(column, rows)]
    return min(fitting, key=lambda column: max(column) - min(column), default=None)


def _clock(stems: Sequence[str]) -> list[re.Match[str]] | None:
    for form in _CLOCKS:
        if form.search(stems[0]) and len(found := [*filter(None, map(form.search, stems))]) == len(stems):
            return found
    return None


def _seconds(clock: Sequence[re.Match[str]]) -> list[float] | None:
    """From the earliest. None if the names only look like times."""
    wholes: list[float] = []
    for fields in (match.groupdict() for match in clock):
        hours, minutes, seconds = map(int, re.findall(r"\d\d?", fields.get("hms", "0:0:0")))
        seconds = int(fields.get("seconds", seconds))
        wholes.append(3600 * hours + 60 * minutes + seconds + int(fields.get("ms", 0)) / 1000)
        if day := re.fullmatch(r"(\d{4})\D?(\d\d?)\D?(\d\d?)", fields.get("date") or ""):
            try:
                wholes[-1] += date(*map(int, day.groups())).toordinal() * _DAY_S
            except ValueError:
                return None
    if "hms" in fields and max(wholes) - min(wholes) > _DAY_S / 2 and max(wholes) < _DAY_S:  # past midnight
        wholes = [whole + _DAY_S * (whole < _DAY_S / 2) for whole in wholes]
    start = min(wholes)
    parts = _fractions([re.sub(r"\D", "", match["part"]) for match in clock])
    times_s = [whole - start + part for whole, part in zip(wholes, parts, strict=True)]
    # Within one second, small steps are those of a count, as in take_01_02_03_0010.
    if len(set(times_s)) < len(times_s) or (start == max(wholes) and _usual_step(times_s) < 0.015):
        return None
    first = min(times_s)
    return [time_s - first for time_s in times_s]


def _fractions(parts: Sequence[str]) -> list[float]:
    """The digits after the seconds: decimals, milliseconds without leading zeros, or a timecode's count of frames."""
    values, width = [int(part or 0) for part in parts], max(map(len, parts))
    if width <= 3 and max(values) < 120 and len(set(values)) > 1 and _usual_step([*{*values}]) == 1:
        return [value / (max(values) + (min(values) == 0)) for value in values]
    if any(len(part) > 1 and part.endswith("0") for part in parts):
        return [value / 10**width for value in values]
    return [float(f"0.{part}") for part in parts]


def _counts_time(counts: Sequence[int]) -> bool:
    """Whether a bare number is a clock of unknown unit. Steps of 10 or 40 exactly are every 10th or 40th frame."""
    usual = _usual_step(counts)
    if usual >= 1000 or (usual > 1 and min(counts) >= 10**7):
        return len(counts) > 2 or min(counts) >= 10**7
    near = [step for step in _steps(counts) if abs(step - usual) < usual / 4]
    if usual < 16 or len(near) < max(5, 0.75 * len(counts)) or len(set(near)) == 1:
        return False
    # Milliseconds: they jitter, or are rounded from a usual rate.
    return len(set(near)) > 2 or any(abs(fmean(near) * rate - 1000) < 10 for rate in _USUAL_RATES)


def _ticks(times: Sequence[float]) -> list[int]:
    usual = _usual_step(times)
    ticks = accumulate((max(1, round(step / usual)) for step in _steps(times)), initial=0)
    by_time = dict(zip(sorted(times), ticks, strict=True))
    return [by_time[time] for time in times]


def _steps(values: Sequence[_Number]) -> list[_Number]:
    return [later - earlier for earlier, later in pairwise(sorted(values))]


def _usual_step(values: Sequence[float]) -> float:
    return median_low(_steps(values))


def _in_order(counts: Sequence[int], keys: Sequence[object]) -> bool:
    return [count for _, count in sorted(zip(keys, counts, strict=True))] == sorted(counts)
