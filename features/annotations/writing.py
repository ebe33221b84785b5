"""Events as files to correct in a spreadsheet, ELAN or BORIS. Each of them reads back as a dataset."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from features.annotations import boris_writing, elan
from features.annotations.annotation import NOT_TEXT, Annotation, path_from, plain
from features.annotations.spreadsheets import Row, table_bytes
from features.errors import InputError
from features.outputs import vacant

SUFFIXES = (".csv", ".eaf", ".tsv", ".boris")

Place = str | os.PathLike[str]


def check_output(path: Place, recordings: Iterable[Place], overwrite: bool = False) -> list[Path]:
    """Refuses, before any long work, what `write_annotations` would. Returns the files that it will write."""
    path, names = Path(path), _names(recordings)
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: give a name that ends in .csv, .eaf (ELAN), .boris or .tsv (BORIS)")
    if odd := next((str(each) for each in names if NOT_TEXT.search(str(each))), None):
        raise InputError(f"{odd!a}: {path} cannot hold this name, which is not plain text; rename the recording")
    files = [path]
    if path.suffix.lower() == ".eaf" and len(names) > 1:
        files = [path.with_stem(f"{path.stem}-{name}") for name in names.values()]
    return [vacant(file, overwrite, names) for file in files]


def write_annotations(
    path: Place,
    annotations: Iterable[Annotation],
    recordings: Iterable[Place],
    overwrite: bool = False,
    fps: float | None = None,
) -> list[Path]:
    """Tables keep the order given. `recordings` without annotations are listed too, and read back as background.

    ELAN has one recording to a file, so for several, events.eaf stands for events-day1.eaf, events-day2.eaf and so on.
    `fps` is the rate that the user gave for recordings without one; without it, their times would be misread.
    """
    events = [
        replace(each, recording=_absolute(each.recording), label=plain(each.label), group=plain(each.group))
        for each in annotations
    ]
    names = _names([*recordings, *dict.fromkeys(each.recording for each in events)])
    files = check_output(path, names, overwrite)
    folder, suffix = files[0].parent, files[0].suffix.lower()
    if suffix == ".eaf":
        if not names:
            raise InputError(f"{path}: there is no recording to write about")
        own: dict[Path, list[Annotation]] = {recording: [] for recording in names}
        for each in events:
            own[each.recording].append(each)
        contents = [elan.eaf_bytes(folder, recording, own[recording], fps) for recording in names]
    elif suffix == ".boris":
        contents = [boris_writing.project_bytes(folder, names, events, fps)]
    elif suffix == ".tsv":
        contents = [table_bytes(boris_writing.aggregated_rows(folder, names, events, fps), "\t")]
    else:
        contents = [table_bytes(_csv_rows(folder, list(names), events, fps))]
    for file, content in zip(files, contents, strict=True):
        _write(file, content)
    return files


def write_table(path: Place, header: Sequence[str], rows: Iterable[Row]) -> None:
    """A table for a spreadsheet, with tabs if its name ends in .tsv. It replaces what is there: see `vacant`."""
    _write(Path(path), table_bytes([header, *rows], "\t" if Path(path).suffix.lower() == ".tsv" else ","))


def _csv_rows(folder: Path, recordings: Sequence[Path], events: Sequence[Annotation], fps: float | None) -> list[Row]:
    paths = {recording: path_from(folder, recording) for recording in recordings}
    rows = [vars(each) | {"path": paths[each.recording], "people": " ".join(map(str, each.people))} for each in events]
    eventful = {each.recording for each in events}
    rows += [{"path": paths[recording]} for recording in recordings if recording not in eventful]
    rows = [row | {"fps": fps} for row in rows]
    header = ["path", "label", "start_s", "end_s", "people", "actor"]
    optional = "probability", "score", "group", "fps"
    header += [name for name in optional if any(row.get(name) not in (None, "") for row in rows)]
    return [header, *([row.get(name) for name in header] for row in rows)]


def _names(recordings: Iterable[Place]) -> dict[Path, str]:
    """A short name for each recording, unlike the others' even where case does not count."""
    paths = list(dict.fromkeys(map(_absolute, recordings)))
    stems = Counter(path.stem.casefold() for path in paths)
    names, taken = {}, set()
    for path in paths:
        name = wanted = path.stem if stems[path.stem.casefold()] == 1 else f"{path.parent.name}-{path.stem}"
        number = 1
        while name.casefold() in taken:
            name = f"{wanted}-{(number := number + 1)}"
        names[path] = name
        taken.add(name.casefold())
    return names


def _absolute(recording: Place) -> Path:
    path = Path(recording).absolute()
    return path.parent.resolve() / path.name if ".." in path.parts else path


def _write(path: Path, content: bytes) -> None:
    from features.storage import local

    try:
        local(path).write(content)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({os.strerror(error.errno) if error.errno else error})") from error
