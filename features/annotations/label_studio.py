"""Label Studio's exports: JSON, JSON-MIN and CSV."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from features.annotations.export import DETAILS, Export
from features.annotations.media import path_in
from features.annotations.spreadsheets import column_name, read_sheet, seconds_in
from features.errors import InputError
from features.video.files import VIDEO_SUFFIXES
from features.video.reading import frame_times

_RATE_IN_NAME = re.compile(r"(\d+(?:\.\d+)?) ?fps", re.IGNORECASE)
_REGION_KEYS = {"start", "ranges", "sequence"}


@dataclass(frozen=True)
class _Annotation:
    """One person's pass over one task."""

    place: str
    task: str
    data: Mapping[str, Any]
    results: Sequence[tuple[str, Mapping[str, Any]]] | None
    """Each control's name and a value that it gave. None if the task was skipped, or is still to do."""
    rank: tuple[bool, str] = (False, "")


def is_label_studio_header(names: Sequence[str]) -> bool:
    return "annotation_id" in names and bool({"annotator", "lead_time"} & {*names})


def read_label_studio_json(export: Export, content: Any) -> None:
    annotations: list[_Annotation] = []
    for number, task in enumerate(content if isinstance(content, list) else [content], 1):
        with export.at(place := f"task {number}"):
            place = f"task {task['id']}" if "id" in task else place
            if "task" in task and "result" in task:  # as saved to cloud storage, a file to each annotation
                task = {**task["task"], "annotations": [task]}
            if not isinstance(task.get("data"), dict):
                annotations.append(_flat(place, task))
                continue
            done = [each for each in task.get("annotations") or task.get("completions") or () if not _skipped(each)]
            annotations.append(_Annotation(place, place, task["data"], None))
            for each in done:
                results = [(own["from_name"], own["value"]) for own in each["result"] if own["type"] != "relation"]
                rank = bool(each.get("ground_truth")), str(each.get("updated_at") or "")
                annotations.append(_Annotation(place, place, task["data"], results, rank))
    _add_all(export, annotations)


def read_label_studio_table(export: Export, text: str) -> None:
    sheet = read_sheet(export.file, text, is_label_studio_header, "annotation_id")
    export.problems += [f"{export.file}, line {line}: {fault}" for line, fault in sheet.faults.items()]
    annotations = []
    for line, row in sheet.rows.items():
        with export.at(place := f"line {line}"):
            values = {name: json.loads(cell) if cell.startswith("[{") else cell for name, cell in row.items()}
            annotations.append(_flat(place, values))
    _add_all(export, annotations)


def _skipped(annotation: Mapping[str, Any]) -> bool:
    return bool(annotation.get("was_cancelled") or annotation.get("skipped"))


def _flat(place: str, row: Mapping[str, Any]) -> _Annotation:
    """JSON-MIN and CSV put the task's data and the results side by side, and a lone choice as plain text."""
    lists = {name: own for name, own in row.items() if isinstance(own, list) and name != "history"}
    results = [(name, value) for name, own in lists.items() for value in own if isinstance(value, dict)]
    done = results or row["annotation_id"] not in (None, "")
    results += [(name, {"choices": [row[name]]}) for name in ("choice", "label") if row.get(name) and name not in lists]
    data = {name: value for name, value in row.items() if name not in lists}
    rank = False, str(row.get("updated_at") or "")
    return _Annotation(place, str(row.get("id") or place), data, results if done else None, rank)


def _add_all(export: Export, annotations: Sequence[_Annotation]) -> None:
    tasks = defaultdict(list)
    for each in annotations:
        tasks[each.task].append(each)
    keys: set[str] = set()
    with export.at():
        keys = {key for each in annotations for _, value in each.results or () for key in value}
    # Boxes and a choice for the whole video are events only in a project that has no other.
    kinds = keys & {"start", "ranges"} or keys & {"sequence"} or {"choices"}
    for own in tasks.values():
        if not (done := [each for each in own if each.results is not None]):
            export.remark("tasks that are not annotated are left out", own[0].place)
            continue
        if len(done) > 1:
            export.remark("of several annotations, the ground truth or else the latest is used, in", own[0].place)
        chosen = max(done[::-1], key=lambda each: each.rank)
        with export.at(chosen.place) as where:
            _add(export, where, chosen, kinds)


def _add(export: Export, where: str, annotation: _Annotation, kinds: set[str]) -> None:
    data = {column_name(name): value for name, value in annotation.data.items() if isinstance(value, str | int | float)}
    column, url = _media(data)
    if not (recording := export.recording(url)):
        return
    results = annotation.results or ()
    details = {name: value for name, value in data.items() if name not in (column, "video", "fps", "people", "actor")}
    regions: dict[str, dict[str, Any]] = defaultdict(lambda: {"labels": [], "details": {}})
    for name, value in results:
        given = [
            each for key, own in value.items() if key.endswith("labels") or key in ("choices", "text") for each in own
        ]
        given += [value["number"]] if "number" in value else []
        region = {key: value[key] for key in (*sorted(_REGION_KEYS), "end", "duration") if key in value}
        if (name := column_name(name)) in DETAILS:
            (regions[repr(region)]["details"] if region else details)[name] = " ".join(map(str, given))
        elif not kinds & value.keys() or ("choices" not in kinds and {"choices", "text", "number"} & value.keys()):
            export.remark("results that are not labelled stretches of time are not used", name)
        else:
            regions[repr(region)] |= region
            regions[repr(region)]["labels"] += given or [""]
    export.add(where, recording, details)
    rate = _rate(export, recording, data, [value for _, value in results])
    for region in regions.values():
        for span_s in _spans_s(region, rate):
            for label in region["labels"]:
                export.add(where, recording, details | region["details"], label, span_s)


def _media(data: Mapping[str, Any]) -> tuple[str, str]:
    """The field that holds the recording, and its URL. Older templates wrap that in a <video> element."""
    urls = {name: re.sub(r"""(?s)^<.*?src=["']([^"']*).*""", r"\1", str(value)) for name, value in data.items()}
    merits = {
        name: (Path(path_in(url)).suffix.lower() in VIDEO_SUFFIXES, name.startswith("video"), name.startswith("audio"))
        for name, url in urls.items()
        if url
    }
    name = max(merits, key=merits.__getitem__, default="")
    if not name or not any(merits[name]):
        raise InputError('no field of the data, such as "video", names a recording')
    return name, urls[name]


def _rate(export: Export, recording: Path, data: Mapping[str, Any], values: Sequence[Mapping[str, Any]]) -> float:
    """The `frameRate` of the project's player, in which frames are counted. An export does not state it."""
    last = max((float(each["end"]) for value in values for each in value.get("ranges", ())), default=0)
    boxed = next((value for value in values if value.get("framesCount") and value.get("duration")), None)
    stated = [found[1] for found in [_RATE_IN_NAME.search(export.file.stem)] if found]
    stated += [data[name] for name in ("fps", "frame_rate", "framerate") if data.get(name)]
    stated += [boxed["framesCount"] / boxed["duration"]] if boxed else []
    if stated and (rate := seconds_in(str(stated[0]))):
        return rate
    if not last and not any("sequence" in value for value in values):
        return 1
    remedy = f"put the project's frameRate in this file's name, as in {export.file.stem}-24fps{export.file.suffix}"
    with suppress(InputError):
        if last <= len(times_s := frame_times(recording)) + 1 and len(times_s) > 1:
            rate = (len(times_s) - 1) / float(times_s[-1])
            export.remark(f"frames are counted at each video's own rate; if that is wrong, {remedy}", f"{rate:.4g} fps")
            return rate
    raise InputError(f"frame {last:.10g} is not one of {recording.name} at its own rate; {remedy}")


def _spans_s(region: Mapping[str, Any], rate: float) -> Iterator[tuple[float, ...]]:
    """Frames count from 1, and a range includes its last."""
    if "ranges" in region:
        yield from (((float(each["start"]) - 1) / rate, float(each["end"]) / rate) for each in region["ranges"])
    elif "start" in region:
        yield float(region["start"]), float(region["end"])
    elif "sequence" in region:  # A box lasts until a key frame that is not enabled, or else until the video ends.
        start_s = None
        for key in sorted(region["sequence"], key=lambda key: key["frame"]):
            start_s = (key["frame"] - 1) / rate if start_s is None else start_s
            if not key["enabled"]:
                yield start_s, key["frame"] / rate
                start_s = None
        if start_s is not None:
            yield start_s, float(region["duration"])
    else:
        yield ()
