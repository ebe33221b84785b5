"""The VGG Image Annotator's video projects (VIA 3), and its two CSV exports of them."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from features.annotations.export import DETAILS, Export
from features.annotations.spreadsheets import Sheet, column_name, read_sheet, seconds_in
from features.errors import InputError

_LABEL = re.compile("label|activit|action|behavio|event|class|temporal_segments")
_PROSE = re.compile("comment|note|remark|descr|subtitle")
_UNSET = ("", "default", "_default")
"""What a segment holds before its timeline is named."""


@dataclass(frozen=True)
class _Metadata:
    place: str
    media: tuple[str, ...]
    """Spellings of the first file in its view."""
    times_s: Sequence[float]
    is_shape: bool
    values: Mapping[str, Any]
    """By attribute id, or name."""


def is_via_header(names: Sequence[str]) -> bool:
    return {"file_list", "metadata"} <= {*names}


def read_via_project(export: Export, project: Any) -> None:
    with export.at():
        files = {str(view): project["file"][str(own["fid_list"][0])] for view, own in project["view"].items()}
        media = {
            view: tuple(each for each in (file.get("src"), file["fname"]) if each and not each.startswith("data:"))
            for view, file in files.items()
        }
        items = [
            _Metadata(f"segment {name}", media[str(own["vid"])], own["z"], bool(own["xy"]), own["av"])
            for name, own in project["metadata"].items()
        ]
        # Nothing tells a video in which nothing happens from one that has not been looked at.
        for view in sorted(media.keys() - {str(own["vid"]) for own in project["metadata"].values()}):
            export.remark("videos that are not annotated are left out", files[view]["fname"])
        _add(export, items, project["attribute"])


def read_via_table(export: Export, text: str) -> None:
    sheet = read_sheet(export.file, text, is_via_header, "file_list")
    export.problems += [f"{export.file}, line {line}: {fault}" for line, fault in sheet.faults.items()]
    items = []
    for line, row in sheet.rows.items():
        with export.at(place := f"line {line}"):
            if "temporal_coordinates" in row:
                times_s, shape = json.loads(row["temporal_coordinates"]), json.loads(row["spatial_coordinates"])
            else:
                cells = row["temporal_segment_start"], row["temporal_segment_end"]
                times_s, shape = [seconds_in(cell) for cell in cells], []
                if None in times_s:
                    raise InputError(f'"{cells[0][:20]}" and "{cells[1][:20]}" are not both times in seconds')
            first = json.loads(row["file_list"])[0] if row["file_list"].startswith("[") else row["file_list"]
            items.append(_Metadata(place, (first,), times_s, bool(shape), json.loads(row["metadata"])))
    with export.at():
        _add(export, items, {} if "temporal_segment_start" in sheet.names else _attributes(text, sheet))


def _attributes(text: str, sheet: Sheet) -> Any:
    """Their line is JSON and not CSV. A spreadsheet splits it at its commas, and drops the quotes that follow them."""
    saved = [",".join(cells) for cells in sheet.above]
    for lines in (text, re.sub(r"(?<=,)(\w+):", r'"\1":', "\n".join(saved))):
        if found := re.search(r"^\W*ATTRIBUTES? = (.*\})", lines, re.MULTILINE):
            with suppress(ValueError):
                return json.loads(found[1])
    raise InputError('the line "# ATTRIBUTE" is missing or changed; give the project, or export it again')


def _add(export: Export, items: Sequence[_Metadata], attributes: Mapping[str, Any]) -> None:
    of_videos: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for item in items:
        if not item.times_s and not item.is_shape:
            of_videos[item.media] |= {name: " ".join(own) for name, own in _values(item, attributes).items()}
    for item in items:
        with export.at(item.place) as where:
            recording, values = export.recording(*item.media), _values(item, attributes)
            details = of_videos[item.media] | {name: " ".join(values[name]) for name in DETAILS if name in values}
            if item.is_shape:
                export.remark("shapes drawn on frames are not used", item.place)
            elif not item.times_s:
                export.add(where, recording, details)
            else:
                names = [name for name in values if name not in DETAILS and not _PROSE.search(name)]
                names.sort(key=lambda name: not _LABEL.search(name))
                for name in values.keys() - {*DETAILS, *names[:1]}:
                    export.remark("attributes are not used", name)
                times_s = sorted(map(float, item.times_s))
                for label in values[names[0]] if names else [""]:
                    export.add(where, recording, details, label, (times_s[0], times_s[-1]))


def _values(item: _Metadata, attributes: Mapping[str, Any]) -> dict[str, list[str]]:
    """By the attributes' names, with options in place of their ids. Several checkboxes may be ticked."""
    found = {}
    for key, value in sorted(item.values.items(), key=lambda each: (len(each[0]), each[0])):
        attribute = attributes.get(key, key)
        name, options = (attribute, {}) if isinstance(attribute, str) else (attribute["aname"], attribute["options"])
        chosen = ids if {*(ids := str(value).split(","))} <= {*options} else [str(value)]
        if texts := [text for each in chosen if (text := str(options.get(each, each)).strip()).lower() not in _UNSET]:
            found[column_name(name)] = texts
    return found
