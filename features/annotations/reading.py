"""Telling which tool wrote a file of annotations, and finding such files in a folder."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from features.annotations import boris, elan, elan_text, label_studio, via
from features.annotations.export import Export
from features.annotations.media import Finder
from features.annotations.spreadsheets import MAX_BYTES, header_in
from features.digests import files_below
from features.errors import InputError
from features.formats.text import read_json, read_text

SUFFIXES = (".csv", ".tsv", ".txt", ".eaf", ".boris", ".json")

_HEAD_BYTES = 1 << 16
_JSON_KEYS = re.compile(r'"(from_name|annotation_id|was_cancelled|file_upload|vid_list|fid_list|anchor_id)"\s*:')
_TRIES = 3
"""Once this many files of a numbered series hold no annotations, the rest are not opened: they may be millions."""


def is_plain_header(names: Sequence[str]) -> bool:
    """Whether it is that of a table like clips.csv."""
    return "path" in names and "label" in names


def read_export(path: Path, finder: Finder) -> Export | str:
    """A tool's events; or the text of a table like clips.csv."""
    export, suffix = Export(path, finder), path.suffix.lower()
    if suffix in (".boris", ".json"):
        content = read_json(path, MAX_BYTES)
        keys = content.keys() if isinstance(content, dict) else {"annotations", "data"}
        if suffix == ".boris" or "behaviors_conf" in keys:
            boris.read_boris_project(export, content)
        elif {"view", "metadata"} <= keys:
            via.read_via_project(export, content)
        elif {"annotations", "data"} <= keys or {"result", "task"} <= keys:
            label_studio.read_label_studio_json(export, content)
        else:
            raise InputError(f"{path}: is neither an export of Label Studio nor a video project of VIA 3")
        return export
    text = read_text(path, MAX_BYTES)
    if suffix != ".eaf" and header_in(text, is_plain_header):
        return text
    if not (read := elan.read_eaf if suffix == ".eaf" else _table_reader(text)):
        raise InputError(
            f'{path}, line 1: expected a header with the columns "path" and "label", '
            "or a table as ELAN, BORIS, Label Studio or VIA exports it"
        )
    read(export, text)
    return export


def annotation_files(folder: Path) -> Iterator[Path]:
    """At any depth. Of tables like clips.csv, only those with times count."""
    misses: Counter[tuple[Path, str]] = Counter()
    for file in files_below(folder):
        if file.suffix.lower() in SUFFIXES and misses[series := (file.parent, re.sub(r"\d+", "", file.name))] < _TRIES:
            if _holds_annotations(file):
                misses[series] = -MAX_BYTES
                yield file
            else:
                misses[series] += 1


def _holds_annotations(file: Path) -> bool:
    if file.suffix.lower() in (".eaf", ".boris"):
        return True
    head = ""
    with suppress(OSError), file.open("rb") as stream:
        # Headings are ASCII. A file in another encoding must be refused when it is read, and not passed over.
        head = stream.read(_HEAD_BYTES).decode("ascii", "ignore").replace("\0", "")
    if file.suffix.lower() == ".json":
        return bool(_JSON_KEYS.search(head))
    if sheet := header_in(head, is_plain_header):
        return any(re.search("start|begin|onset|^from", name) for name in sheet.names)
    return _table_reader(head) is not None


def _table_reader(text: str) -> Callable[[Export, str], None] | None:
    if header_in(text, boris.is_boris_header):
        return boris.read_boris_table
    if header_in(text, label_studio.is_label_studio_header):
        return label_studio.read_label_studio_table
    if header_in(text, via.is_via_header):
        return via.read_via_table
    return elan_text.read_elan_text if elan_text.is_elan_text(text) else None
