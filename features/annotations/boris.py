"""Reading BORIS's projects, and its exports of aggregated events (a row to each) and of tabular ones (to each time)."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from features.annotations.export import Export
from features.annotations.spreadsheets import THOUSANDS, Sheet, column_name, read_sheet, seconds_in
from features.errors import InputError

NOBODY = "No focal subject"
FPS_VARIABLE = "frame rate"
"""The independent variable that holds the column `fps`. BORIS's own "FPS" is what it found in a video."""

_IDS = re.compile(r"(?:ids ([\d ]+?))?[, ]*(?:actor (\d+))? ?(?:\(\d+\))?", re.IGNORECASE)
_MEDIA_COLUMNS = ("media_file_name", "media_file_path", "media_file", "source")
_ABSENT = ("", "NA", "Not found", "None")


@dataclass(frozen=True)
class _Coded:
    """A behaviour, from START to STOP, or one of the two."""

    place: str
    subject: str
    behaviour: str
    modifiers: str
    status: str
    times_s: tuple[float, ...]
    """On the observation's clock."""
    details: Mapping[str, object]


@dataclass
class _Observation:
    name: str
    place: str
    media: Sequence[str]
    """Those of the first player, which plays them one after another."""
    starts_s: Sequence[float]
    """When each begins, on the observation's clock."""
    details: Mapping[str, object]
    coded: list[_Coded] = field(default_factory=list)


def is_boris_header(names: Sequence[str]) -> bool:
    timed = {"start_s", "stop_s"} <= {*names} or ("time" in names and bool({"status", "behavior_type"} & {*names}))
    return timed and "behavior" in names


def read_boris_project(export: Export, project: Any) -> None:
    observations, points = {}, set()
    with export.at():
        points = {each["code"] for each in project["behaviors_conf"].values() if "point" in each["type"].lower()}
        observations = dict(project["observations"])
    for name, own in observations.items():
        with export.at(place := f'observation "{name}"'):
            if own["type"] != "MEDIA":
                export.remark("observations that are not of a video are left out", name)
                continue
            media, facts, offset_s = own["file"]["1"], own.get("media_info", {}), float(own.get("time offset") or 0)
            starts_s = list(accumulate((float(facts["length"][path]) for path in media[:-1]), initial=offset_s))
            if own.get("media_creation_date_as_offset"):
                starts_s = [offset_s + float(facts["media_creation_time"][path]) for path in media]
            if any(own.get("observation time interval") or ()):
                export.remark("only an interval was observed, but all the recording counts as annotated, in", name)
            details = _details({column_name(key): value for key, value in own.get("independent_variables", {}).items()})
            observation = _Observation(name, place, media, starts_s, details)
            for time_s, subject, behaviour, modifiers, *_ in own["events"]:
                status, at = "POINT" if behaviour in points else "EITHER", f"{place} at {float(time_s):.10g} s"
                observation.coded.append(_Coded(at, subject, behaviour, modifiers, status, (float(time_s),), details))
            _add(export, observation)


def read_boris_table(export: Export, text: str) -> None:
    sheet = read_sheet(export.file, text, is_boris_header, "behavior")
    export.problems += [f"{export.file}, line {line}: {fault}" for line, fault in sheet.faults.items()]
    # Until version 8, what is the same for all rows of a tabular export stood above its header.
    above = {column_name(cells[0]): cells[1] for cells in sheet.above[:-1] if len(cells) > 1}
    observations: dict[tuple[str, ...], _Observation] = {}
    for line, own in sheet.rows.items():
        with export.at(place := f"line {line}"):
            row = above | own
            name, (media, lengths_s) = row.get("observation_id", ""), _playlist(row)
            if re.search("live|pictures|images", row.get("observation_type", ""), re.IGNORECASE):
                export.remark("observations that are not of a video are left out", name)
                continue
            offset_s = _time_s(row, "time_offset_s", sheet) if row.get("time_offset_s", "") not in _ABSENT else 0
            details = _details({key: value for key, value in row.items() if key != "source"})
            new = _Observation(name, place, media, list(accumulate(lengths_s[:-1], initial=offset_s)), details)
            observation = observations.setdefault((name, *media), new)
            columns = ["start_s", "stop_s"] if "start_s" in own else ["time"]
            if row["behavior"] or any(row[column] for column in columns):
                if not row["behavior"]:
                    raise InputError("the behavior is empty")
                status = (row.get("status") or row.get("behavior_type", "")).upper()
                times_s = tuple(_time_s(row, each, sheet) for each in (columns[:1] if status == "POINT" else columns))
                modifiers = "|".join(value for key, value in own.items() if key.startswith("modifier"))
                coded = _Coded(place, row.get("subject", ""), row["behavior"], modifiers, status, times_s, details)
                observation.coded.append(coded)
    if "total_length" in sheet.names:
        _refuse_old_playlists(export, list(observations.values()))
    for observation in () if export.problems else observations.values():  # A bad row would leave its partner alone.
        _add(export, observation)


def _playlist(row: Mapping[str, str]) -> tuple[list[str], list[float]]:
    """The first player's files, and their lengths where there are several."""
    if players := re.match(r"player #1: ?(.*?)(\| ?player #\d+:.*)?$", row.get("source", ""), re.IGNORECASE):
        lengths_s = [seconds_in(each.strip()) for each in row.get("media_duration_s", "").split("|")[0].split(";")]
        if len(media := players[1].split(";")) == len(lengths_s) > 1 and all(lengths_s):
            return media, [each or 0 for each in lengths_s]
        if len(media) > 1 and row.get("media_file_name") != players[1]:
            raise InputError("the lengths of the observation's videos are missing; give the .boris project instead")
        return [players[1]], []
    named = next((row[column] for column in _MEDIA_COLUMNS if row.get(column, "") not in _ABSENT), "")
    return [re.sub(r"(?i)^player #1: ?", "", named)], []


def _refuse_old_playlists(export: Export, observations: Sequence[_Observation]) -> None:
    """Until version 8, times ran on from one video to the next, and an export did not say where each began."""
    spans_s = defaultdict(list)
    for each in observations:
        if times_s := [coded.times_s[0] for coded in each.coded]:
            spans_s[each.name].append((min(times_s), max(times_s)))
    for name, own in spans_s.items():
        if len(own) > 1 and all(one[1] < other[0] for one, other in pairwise(sorted(own))):
            raise InputError(f"{export.file}: {name[:80]!r} is of several videos in a row; give the .boris project")


def _time_s(row: Mapping[str, str], column: str, sheet: Sheet) -> float:
    if sheet.delimiter == "," and THOUSANDS.fullmatch(row[column]):
        raise InputError("a time such as 1,200 could be 1200 or 1.2; write it without a comma")
    if (time_s := seconds_in(row[column])) is None:
        raise InputError(f'{column} is "{row[column][:40]}", not a time in seconds')
    return time_s


def _details(variables: Mapping[str, object]) -> dict[str, object]:
    return {**variables, "fps": variables.get(column_name(FPS_VARIABLE))}


def _add(export: Export, observation: _Observation) -> None:
    recordings: list[Path | None] = []
    for path in observation.media:
        recordings.append(None)
        with export.at(observation.place) as where:
            recordings[-1] = export.recording(path) if path else export.implied(export.file, alone=True)
            export.add(where, recordings[-1], {**observation.details, "subject": ""}, part=observation.name)
    bounds_s = [*observation.starts_s[1:], float("inf")]
    for coded, start_s, end_s in _paired(export, observation):
        with export.at(coded.place) as where:
            details = {**coded.details, "subject": ""}
            for place, text in enumerate([coded.subject, *coded.modifiers.split("|")]):
                if ids := _IDS.fullmatch(text := text.strip()):
                    details |= {
                        name: value for name, value in zip(("people", "actor"), ids.groups(), strict=True) if value
                    }
                elif place and text not in _ABSENT:
                    export.remark("modifiers are not used", text)
                elif not place and text != NOBODY:
                    details["subject"] = text
            if start_s < observation.starts_s[0]:
                raise InputError(f"starts before the recording does, at {observation.starts_s[0]:.10g} s")
            for recording, from_s, until_s in zip(recordings, observation.starts_s, bounds_s, strict=True):
                # An event that runs on into the next video is one in each.
                if from_s <= start_s < until_s or start_s < from_s < end_s:
                    span_s = max(start_s, from_s) - from_s, min(end_s, until_s) - from_s
                    export.add(where, recording, details, coded.behaviour, span_s, observation.name)


def _paired(export: Export, observation: _Observation) -> list[tuple[_Coded, float, float]]:
    """Each event with its start and end. A subject's next time of a behaviour and modifier stops the last."""
    events, waiting = [], defaultdict(list)
    for coded in observation.coded:
        if len(coded.times_s) > 1 or coded.status == "POINT":
            events.append((coded, coded.times_s[0], coded.times_s[-1]))
        else:
            waiting[str(coded.subject), str(coded.behaviour), str(coded.modifiers)].append(coded)
    for own in waiting.values():
        own.sort(key=lambda coded: (coded.times_s, coded.status == "START"))
        for start, stop in zip(own[::2], [*own[1::2], None], strict=False):
            if not stop or start.status == "STOP" or stop.status == "START":
                with export.at(start.place):
                    raise InputError(f'"{start.behaviour!s:.80}" lacks its START or its STOP; pair them in BORIS')
                break
            events.append((start, start.times_s[0], stop.times_s[0]))
    return events
