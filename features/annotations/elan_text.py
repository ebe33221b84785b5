"""ELAN's tab-delimited text. Its columns are the user's choice, and it has a header only with a column for each tier.

Without one, a line is: [tier] [participant] begin end [duration] text [description] [file] [file's path], where each
time is given in one or more of ELAN's formats.
"""

import csv
import io
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, islice, product, takewhile
from pathlib import Path

from features.annotations.annotation import plain
from features.annotations.elan import recording_of
from features.annotations.export import Export
from features.annotations.media import path_in
from features.annotations.spreadsheets import CLOCK, column_name, header_in, seconds_in, tidied
from features.annotations.tiers import Mark, add_marks
from features.errors import InputError
from features.formats.cells import NO_DATA
from features.video.files import VIDEO_SUFFIXES

_FORMATS = {  # in ELAN's order
    "clock": CLOCK,
    "s": re.compile(r"\d+([.,]\d+)?([eE][+-]?\d+)?"),
    "ms": re.compile(r"\d{1,15}([.,]0+)?"),
    "timecode": re.compile(r"\d+:\d\d:\d\d[:;]\d\d"),
}
_TIME_HEADING = re.compile(r"(begin|start|end|duration)(?:_time)?(?:_(hh_mm_ss_ms|ss_msec|msec|(?:pal|ntsc|smpte).*))?")
_HEADINGS = {"tier": "tier(_name)?", "participant": "participant", "value": "annotation(_value)?|value|label"}
_MEDIA_LINE = re.compile(r"#(.+) -- offset: (-?\d+)")
_SAMPLE = 40
"""Lines from which the columns are told."""
_SHORTEST_MS = 200
"""Whole numbers are milliseconds, unless that would make most events shorter than this."""


@dataclass
class _Layout:
    delimiter: str
    times: Mapping[str, Sequence[tuple[int, str]]]
    """For begin, end and duration, where given: each column and its format."""
    columns: Mapping[str, int]
    """Of the tier, the participant and the value, where given."""
    tiers: Mapping[str, int] = field(default_factory=dict)
    """Where each has a column."""

    def time_s(self, cells: Sequence[str], bound: str) -> float | None:
        """None unless all its columns hold a time, and the same one."""
        times_s = []
        for column, form in self.times.get(bound, ()):
            if column >= len(cells) or not _FORMATS[form].fullmatch(cells[column]):
                return None
            if (time := seconds_in(cells[column])) is not None and form != "timecode":
                times_s.append(time / 1000 if form == "ms" else time)
        return times_s[-1] if times_s and max(times_s) - min(times_s) < 0.0015 else None

    def span_s(self, cells: Sequence[str]) -> tuple[float, float] | None:
        begin, other = self.time_s(cells, "begin"), self.time_s(cells, "end" if "end" in self.times else "duration")
        if begin is None or other is None:
            return None
        return begin, other if "end" in self.times else round(begin + other, 6)

    def fits(self, cells: Sequence[str]) -> bool:
        if not (span_s := self.span_s(cells)) or span_s[1] <= span_s[0]:
            return False
        if "duration" in self.times and abs(span_s[1] - span_s[0] - (self.time_s(cells, "duration") or 0)) > 0.0025:
            return False
        # Neither the tier nor, with more to follow, the text is another time.
        first, value = self.times["begin"][0][0], self.columns["value"]
        more = any(cell and not _is_eaf(cell) for cell in cells[value + 1 :])
        return not (first and _is_time(cells[0])) and not (more and _is_time(cells[value]))


def is_elan_text(text: str) -> bool:
    """A table of bare numbers could be anything."""
    return bool(re.search(r"[^\W\d_]|\d:\d", text[:10_000]) and _layout(text))


def read_elan_text(export: Export, text: str) -> None:
    layout = _layout(text)
    assert layout
    marks: dict[tuple[str, str, int], list[Mark]] = defaultdict(list)
    eaf, media, offset_ms, in_heading = "", "", 0, False
    for number, cells in _lines(text, layout.delimiter):
        with export.at(f"line {number}") as where:
            if span_s := layout.span_s(cells):
                in_heading = False
                own = next((cell for cell in cells[::-1] if _is_eaf(cell)), eaf)
                marks[own, media, offset_ms] += _marks(where, cells, span_s, layout)
            elif (linked := _MEDIA_LINE.fullmatch(cells[0])) or _is_eaf(cells[0]):
                eaf, media, offset_ms = (eaf, media, offset_ms) if in_heading else ("", "", 0)
                in_heading = True
                if not linked:
                    eaf = cells[0].removeprefix("#")
                elif not media or media.lower().endswith(".wav"):
                    media, offset_ms = linked[1], int(linked[2])
            elif not NO_DATA.match(cells[0]) and sum(map(_is_time, cells)) > (0 if marks else 1):
                raise InputError("the times are not as on the other lines, or their columns disagree")
            elif marks and cells[0].endswith('"'):
                raise InputError("the cell above holds a line break; remove it")
    spans_s = [mark.span_s for own in marks.values() for mark in own]
    usual_ms = 1000 * statistics.median([end - start for start, end in spans_s] or [1])
    if usual_ms < _SHORTEST_MS and [form for _, form in layout.times["begin"]] == ["ms"]:
        raise InputError(f"{export.file}: the times could be seconds or milliseconds; export them as hh:mm:ss.ms")
    for (eaf, media, offset_ms), own_marks in marks.items():
        with export.at():
            recording, origin_s = (export.recording(media), offset_ms / 1000) if media else _recording(export, eaf)
            if origin_s:
                raise InputError("its video has an offset, which the text may or may not include; give the .eaf file")
            add_marks(export, recording, own_marks, {})


def _marks(where: str, cells: Sequence[str], span_s: tuple[float, float], layout: _Layout) -> Iterator[Mark]:
    def cell(column: int | None) -> str:
        return "" if column is None or column >= len(cells) else plain(cells[column])

    values = {tier: cell(column) for tier, column in layout.tiers.items() if cell(column)}
    for tier, value in (values or {cell(layout.columns.get("tier")): cell(layout.columns.get("value"))}).items():
        # The files that we write have tiers such as people@events.
        parent = above if re.fullmatch(r"events( \d+)?", above := tier.partition("@")[2]) else ""
        yield Mark(where, tier, span_s, value, cell(layout.columns.get("participant")), parent)


def _recording(export: Export, written: str) -> tuple[Path | None, float]:
    """By the .eaf that the text was made from, if that is at hand; otherwise by name."""
    eaf = export.file.with_name(Path(path_in(written)).name) if written else export.file.with_suffix(".eaf")
    try:
        eaf = export.finder.find(export.file.parent, [written]) if written else eaf
    except InputError:
        return export.implied(eaf, alone=False), 0
    if _is_eaf(eaf.name) and eaf.is_file():
        return recording_of(export, eaf)
    return (eaf, 0) if written else (export.implied(export.file, alone=True), 0)


def _layout(text: str) -> _Layout | None:
    return _by_header(text) or _by_content(text)


def _by_header(text: str) -> _Layout | None:
    def fits(names: Sequence[str]) -> bool:
        bounds = {found[1] for name in names if (found := _TIME_HEADING.fullmatch(name))}
        elans = any(name.startswith(("begin_time", "tier")) for name in names)
        return elans and bool(bounds & {"begin", "start"}) and bool(bounds & {"end", "duration"})

    if not (sheet := header_in(text, fits)):
        return None
    lines = dict(islice(_lines(text, sheet.delimiter), sheet.header_line + _SAMPLE))
    rows = [cells for number, cells in lines.items() if number > sheet.header_line]
    times, columns, tiers = defaultdict(list), {}, {}
    for column, heading in enumerate(lines.get(sheet.header_line, [])):
        name = column_name(heading)
        if found := _TIME_HEADING.fullmatch(name):
            form = {"hh_mm_ss_ms": "clock", "ss_msec": "s", "msec": "ms"}.get(found[2], "timecode")
            if not found[2]:
                own = " ".join(cells[column] for cells in rows if column < len(cells))
                form = "clock" if ":" in own else "s" if re.search("[.,]", own) else "ms"
            times[found[1].replace("start", "begin")].append((column, form))
        elif role := next((role for role, pattern in _HEADINGS.items() if re.fullmatch(pattern, name)), None):
            columns[role] = column
        elif name and not re.fullmatch("file(_?name|_path)?", name):
            tiers[plain(heading)] = column
    if any(_is_video(cell) for cells in rows for cell in cells):
        return None
    if "value" in columns and "tier" not in columns:
        tiers["default"] = columns.pop("value")
    return _Layout(sheet.delimiter, dict(times), columns, {} if "value" in columns else tiers)


def _by_content(text: str) -> _Layout | None:
    """The layout with the most columns of times that fits most lines."""
    for delimiter in "\t,;|":
        lines = [cells for _, cells in islice(_lines(text, delimiter), 2 * _SAMPLE)]
        timed = [cells for cells in lines if sum(map(_is_time, cells)) > 1][:_SAMPLE]
        above = takewhile(lambda cells: sum(map(_is_time, cells)) < 2, lines)
        # A table with another header, or with videos in it, is not ELAN's, whatever its numbers.
        if not timed or any(sum(map(bool, cells)) > 2 for cells in above) or any(map(_is_video, timed[0])):
            continue
        whole = not any(re.fullmatch(r"\d+[.,]\d+", cell) for cells in timed for cell in cells)
        for layout in _layouts(delimiter, whole):
            if 2 * sum(map(layout.fits, timed)) > len(timed):
                return layout
    return None


def _layouts(delimiter: str, whole: bool) -> list[_Layout]:
    """`whole` says that no number has a fraction, and ELAN gives seconds one always."""
    choices = [forms for count in range(1, 5) for forms in combinations(_FORMATS, count)]
    choices = [forms for forms in choices if not (whole and forms == ("s",))]
    found = []
    for bounds, forms, first in product(
        [("begin", "end", "duration"), ("begin", "end"), ("begin", "duration")], choices, (2, 1, 0)
    ):
        places = iter(range(first, 20))
        times = {bound: [(next(places), form) for form in forms] for bound in bounds}
        columns = dict(zip(("tier", "participant"), range(first), strict=False)) | {"value": next(places)}
        found.append(_Layout(delimiter, times, columns))
    return sorted(found, key=lambda each: ("end" not in each.times, -sum(map(len, each.times.values()))))


def _lines(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """ELAN puts no quotes around tab-delimited cells, so a quote in one need not be closed."""
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            cells = next(csv.reader([line.rstrip()], delimiter=delimiter, skipinitialspace=True, strict=True), [])
        except csv.Error:
            cells = line.split(delimiter)
        if any(cells := [tidied(cell) for cell in cells]):
            yield number, cells


def _is_time(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _FORMATS.values())


def _is_video(cell: str) -> bool:
    return cell.lower().endswith((*VIDEO_SUFFIXES, ".npz"))


def _is_eaf(cell: str) -> bool:
    return cell.lower().endswith(".eaf")
