"""Events as a project that BORIS opens, or as the table that it would export of them."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from features.annotations.annotation import Annotation, lanes, path_from
from features.annotations.boris import FPS_VARIABLE, NOBODY
from features.annotations.spreadsheets import Row
from features.errors import InputError
from features.video.reading import frame_times


def aggregated_rows(
    folder: Path, names: Mapping[Path, str], annotations: Sequence[Annotation], fps: float | None
) -> list[Row]:
    """With the headings of BORIS's "aggregated events". `names` has each recording's observation id."""
    paths = {recording: path_from(folder, recording) for recording in names}
    rows: list[dict[str, Any]] = []
    for each in annotations:
        start_ms, end_ms = each.span_ms
        row: dict[str, Any] = {"Observation id": names[each.recording], "Media file name": paths[each.recording]}
        row |= {"Subject": _subject(each) or NOBODY, "Behavior": each.label, "Behavior type": "STATE"}
        row |= {"Start (s)": start_ms / 1000, "Stop (s)": end_ms / 1000, "Duration (s)": (end_ms - start_ms) / 1000}
        rows.append(row | {"Comment start": _comment(each), "group": each.group})
    eventful = {each.recording for each in annotations}
    rows += [{"Observation id": names[each], "Media file name": paths[each]} for each in names if each not in eventful]
    header = [
        "Observation id",
        *[FPS_VARIABLE] * bool(fps),
        *["group"] * any(each.group for each in annotations),
        "Subject",
    ]
    header += ["Behavior", "Behavior type", "Start (s)", "Stop (s)", "Duration (s)", "Media file name", "Comment start"]
    return [header, *([(row | {FPS_VARIABLE: fps}).get(name) for name in header] for row in rows)]


def project_bytes(
    folder: Path, names: Mapping[Path, str], annotations: Sequence[Annotation], fps: float | None
) -> bytes:
    """A project with an observation for each recording, and a state event in its ethogram for each label."""
    alike = defaultdict(list)
    for each in annotations:
        alike[each.recording, _subject(each), each.label].append(each)
    events: dict[Path, list[list[Any]]] = {recording: [] for recording in names}
    for (recording, subject, label), own in alike.items():
        # A subject's next event of a behaviour stops the last one, so those that overlap need subjects of their own.
        for number, lane in enumerate(lanes(own), 1):
            name = subject if number == 1 else f"{subject} ({number})".strip()
            for each in lane:
                events[recording] += [
                    [time_ms / 1000, name, label, "", comment]
                    for time_ms, comment in zip(each.span_ms, (_comment(each), ""), strict=True)
                ]
    groups = {each.recording: each.group for each in annotations if each.group}
    variables = ["group"] * bool(groups) + [FPS_VARIABLE] * bool(fps)
    now = datetime.now().isoformat(timespec="seconds")
    observations = {}
    for recording, own_events in events.items():
        values = {"group": groups.get(recording, ""), FPS_VARIABLE: str(fps)}
        observations[names[recording]] = {
            **_media(path_from(folder, recording), recording, max((event[0] for event in own_events), default=0), fps),
            **{"type": "MEDIA", "date": now, "description": "", "time offset": 0, "observation time interval": [0, 0]},
            "independent_variables": {name: values[name] for name in variables},
            "events": sorted(own_events, key=lambda event: event[:3]),
        }
    subjects = sorted({event[1] for own_events in events.values() for event in own_events} - {""})
    behaviour = {"type": "State event", "key": "", "category": "", "modifiers": {}, "excluded": "", "coding map": ""}
    variable = {"type": "text", "default value": "", "possible values": ""}
    project = {
        **{"project_format_version": "7.0", "project_name": "", "project_description": "", "project_date": now},
        **{"time_format": "hh:mm:ss", "behavioral_categories": [], "coding_map": {}, "behaviors_coding_map": []},
        "converters": {},
        "subjects_conf": _numbered([{"name": name, "key": ""} for name in subjects]),
        "behaviors_conf": _numbered([behaviour | {"code": code} for code in sorted({key[2] for key in alike})]),
        "independent_variables": _numbered([variable | {"label": name} for name in variables]),
        "observations": observations,
    }
    return json.dumps(project).encode()  # As ASCII, since BORIS reads it in the system's encoding.


def _media(path: str, recording: Path, length_s: float, fps: float | None) -> dict[str, Any]:
    rate, has_video = fps or 0.0, False
    with suppress(InputError):  # Poses and tracks are not video.
        if len(times_s := frame_times(recording, fps)) > 1:
            rate, has_video = (len(times_s) - 1) / float(times_s[-1]), True
            length_s = max(length_s, len(times_s) / rate)
    facts = {"length": round(length_s, 3), "fps": round(rate, 3), "hasVideo": has_video, "hasAudio": False}
    return {
        "file": {str(player): [path] if player == 1 else [] for player in range(1, 9)},
        "media_info": {name: {path: value} for name, value in facts.items()} | {"offset": {"1": 0.0}},
    }


def _numbered(items: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    return {str(number): {**item, "description": ""} for number, item in enumerate(items)}


def _subject(annotation: Annotation) -> str:
    """Such as "ids 1 2, actor 2". A bare number could be a participant's code."""
    parts = [f"ids {' '.join(map(str, annotation.people))}"] if annotation.people else []
    return ", ".join(parts + [f"actor {annotation.actor}"] * (annotation.actor is not None))


def _comment(annotation: Annotation) -> str:
    return "" if annotation.probability is None else f"probability {annotation.probability:.3f}"
