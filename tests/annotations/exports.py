"""The same events, as each tool exports them. The recordings are named as they were on another machine."""

import csv
import io
import json

import numpy as np

from features.datasets.clips_csv import read_table, table_in
from features.video.writing import write_video
from tests.features.trees import write

EVENTS = [("day one.mp4", "hug", 0.5, 1.5), ("day one.mp4", "wave", 1.0, 2.0), ("day one.mp4", "hug", 2.5, 3.2)]
THERE = "C:/Users/ana/Videos/day one.mp4"
UPLOADED = "/data/upload/3/0a1b2c3d-day_one.mp4"


def video(path, shade=0):
    """Of 4 s, at 10 frames a second."""
    write_video(path, [np.full((16, 16, 3), shade + frame, np.uint8) for frame in range(40)], 10)
    return path


def read(data, events=True):
    return read_table(table_in(data), events=events)


def listed(found):
    assert found.problems == []
    clips = [entry.clip for entry in found.entries]
    rows = [(clip.id.partition("@")[0], clip.label, clip.source.start_s, clip.source.end_s) for clip in clips]
    return sorted(rows, key=lambda row: (row[0], row[2], row[1]))


def table(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


def eaf(tiers=None, media=f'MEDIA_URL="file:///{THERE}" MIME_TYPE="video/mp4"'):
    """`tiers` has, for each tier's attributes, (start_s, end_s, value) or (the parent's number, value)."""
    tiers = tiers or {
        f'TIER_ID="{who}" PARTICIPANT="{who}"': [(start, end, own) for _, own, start, end in EVENTS if own == label]
        for who, label in (("mother", "hug"), ("child", "wave"))
    }
    slots, body, count = [], "", 0
    for attributes, annotations in tiers.items():
        body += f'<TIER {attributes} LINGUISTIC_TYPE_REF="default-lt">\n'
        for *place, value in annotations:
            count += 1
            tag, link = "REF_ANNOTATION", f'ANNOTATION_REF="a{place[0]}"'
            if len(place) == 2:
                slots += place
                tag, link = "ALIGNABLE_ANNOTATION", f'TIME_SLOT_REF1="t{len(slots) - 1}" TIME_SLOT_REF2="t{len(slots)}"'
            body += f'<ANNOTATION><{tag} ANNOTATION_ID="a{count}" {link}>\n'
            body += f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE>\n</{tag}></ANNOTATION>\n"
        body += "</TIER>\n"
    order = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{s * 1000:.0f}"/>\n' for n, s in enumerate(slots, 1))
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<ANNOTATION_DOCUMENT FORMAT="3.0" VERSION="3.0">\n'
        f'<HEADER TIME_UNITS="milliseconds"><MEDIA_DESCRIPTOR {media}/></HEADER>\n'
        f"<TIME_ORDER>\n{order}</TIME_ORDER>\n{body}</ANNOTATION_DOCUMENT>\n"
    )


TIME_FORMATS = {
    "hh:mm:ss.ms": lambda time_s: f"00:00:{time_s:06.3f}",
    "ss.msec": lambda time_s: str(round(time_s, 3)),
    "msec": lambda time_s: str(round(1000 * time_s)),
    "PAL": lambda time_s: f"00:00:{int(time_s):02}:{int(time_s % 1 * 25):02}",
}


def elan_text(formats=("hh:mm:ss.ms", "ss.msec"), times=("Begin", "End", "Duration"), before=("contact", ""), after=()):
    """Without `before`, a column for each tier."""
    rows = []
    for _, label, start, end in EVENTS:
        own = {"Begin": start, "End": end, "Duration": end - start}
        cells = [TIME_FORMATS[form](own[time]) for time in times for form in formats]
        values = [label] if before is not None else ["", label] if label == "hug" else [label, ""]
        rows.append([*(before or ()), *cells, *values, *after])
    header = [f"{time}{' Time' * (time != 'Duration')} - {form}" for time in times for form in formats]
    return table([[*header, "child", "mother"]] * (before is None) + rows, "\t")


def boris_table(events=EVENTS, tabular=False, offset_s=0, media=(THERE,), subject=lambda label: "No focal subject"):
    shared = {"Observation id": "first", "Observation date": "2026-03-01 10:00:00", "Observation type": "Media file"}
    shared |= {"Source": f"player #1:{';'.join(media)}|player #2:side.mp4", "Time offset (s)": offset_s}
    shared |= {"Media duration (s)": ";".join(["4.000"] * len(media)) + "|4.000", "FPS (frame/s)": "10.000|10.000"}
    rows = []
    for _, label, start, end in events:
        row = shared | {"Subject": subject(label), "Behavior": label, "Modifier #1": "None"}
        start, end, last = f"{start + offset_s:.3f}", f"{end + offset_s:.3f}", {"Media file name": media[0]}
        if tabular:
            rows += [row | {"Behavior type": kind, "Time": at} | last for kind, at in (("START", start), ("STOP", end))]
        else:
            kind = "STATE" if start != end else "POINT"
            rows.append(row | {"Behavior type": kind, "Start (s)": start, "Stop (s)": end, "Duration (s)": "NA"} | last)
    rows.sort(key=lambda row: float(row.get("Time", 0)))
    return table([rows[0], *(row.values() for row in rows)], "," if tabular else "\t")


def boris_7_table():
    above = [["Observation id", "first"], [], ["Media file(s)"], [], ["Player #1", THERE], [], ["Time offset (s)", 60]]
    header = ["Time", "Media file path", "Total length", "FPS", "Subject", "Behavior", "Comment", "Status"]
    rows = [
        [f"{60 + time_s:.3f}", THERE, "4.000", "10.0", "", label, "", status]
        for _, label, *span in EVENTS
        for time_s, status in zip(span, ("START", "STOP"), strict=True)
    ]
    return table([*above, [], header, *sorted(rows)])


def boris_project():
    events = sorted([time_s + 60, "", label, "", "", 0] for _, label, *span in EVENTS for time_s in span)
    observation = {"type": "MEDIA", "file": {"1": [THERE], "2": []}, "time offset": 60, "events": events}
    ethogram = {str(n): {"code": code, "type": "State event"} for n, code in enumerate(["hug", "wave"])}
    live = {"type": "LIVE", "file": [], "events": []}
    return json.dumps({"behaviors_conf": ethogram, "observations": {"first": observation, "live": live}}, indent=1)


def studio_values(kind, rate=10):
    def box(start, end):
        keys = [{"frame": round(start * rate) + 1, "enabled": True}, {"frame": round(end * rate), "enabled": False}]
        return {"framesCount": 4 * rate, "duration": 4.0, "sequence": keys}

    regions = {
        "timelinelabels": lambda start, end: {"ranges": [{"start": round(start * rate) + 1, "end": round(end * rate)}]},
        "labels": lambda start, end: {"start": start, "end": end, "channel": 0},
        "videorectangle": box,
    }
    return [
        regions[kind](start, end) | {kind.replace("videorectangle", "labels"): [own]} for _, own, start, end in EVENTS
    ]


def studio_task(kind="timelinelabels", rate=10, **data):
    result = [{"from_name": "what", "type": kind, "value": value} for value in studio_values(kind, rate)]
    return {"id": 7, "annotations": [{"result": result, "was_cancelled": False}], "data": {"video": UPLOADED} | data}


def studio_flat(kind):
    return {"video": UPLOADED, "id": 7, "what": studio_values(kind), "annotator": 1, "annotation_id": 3, "lead_time": 9}


def studio_csv():
    row = studio_flat("labels")
    return table([row, (row | {"what": json.dumps(row["what"])}).values()])


VIA_ATTRIBUTES = {
    "1": {"aname": "Comment", "anchor_id": "FILE1_Z2_XY0", "type": 1, "options": {}},
    "2": {"aname": "Activity", "anchor_id": "FILE1_Z2_XY0", "type": 4, "options": {"0": "hug", "1": "wave"}},
}


def via_project():
    segments = {
        f"1_{n}": {"vid": "1", "z": span, "xy": [], "av": {"1": "seen twice", "2": str(int(label == "wave"))}}
        for n, (_, label, *span) in enumerate(EVENTS)
    }
    segments["1_box"] = {"vid": "1", "z": [1.0], "xy": [2, 1, 1, 5, 5], "av": {}}
    files = {"1": {"fname": "day one.mp4", "src": ""}, "2": {"fname": "not seen yet.mp4", "src": ""}}
    views = {name: {"fid_list": [name]} for name in files}
    return {"attribute": VIA_ATTRIBUTES, "file": files, "metadata": segments, "view": views}


def via_csv(segments_only):
    text = "# Exported using VGG Image Annotator (http://www.robots.ox.ac.uk/~vgg/software/via)\n"
    if segments_only:
        text += "# CSV_HEADER = metadata_id,file_list,temporal_segment_start,temporal_segment_end,metadata\n"
        return text + table(
            [n, json.dumps([name]), *span, json.dumps({"TEMPORAL-SEGMENTS": label})]
            for n, (name, label, *span) in enumerate(EVENTS)
        )
    text += f"# ATTRIBUTE = {json.dumps(VIA_ATTRIBUTES, separators=(',', ':'))}\n"
    text += "# CSV_HEADER = metadata_id,file_list,flags,temporal_coordinates,spatial_coordinates,metadata\n"
    return text + table(
        [name, '["day one.mp4"]', 0, own["z"], own["xy"], json.dumps(own["av"])]
        for name, own in via_project()["metadata"].items()
    )


SAMPLES = {
    "elan.eaf": eaf(),
    "elan.txt": elan_text(),
    "elan-columns.tsv": elan_text(before=None),
    "aggregated.tsv": boris_table(offset_s=60),
    "tabular.csv": boris_table(tabular=True),
    "tabular-7.csv": boris_7_table(),
    "project.boris": boris_project(),
    "timeline.json": json.dumps([studio_task()], indent=1),
    "regions.json": json.dumps([studio_task("labels")], indent=1),
    "boxes.json": json.dumps([studio_task("videorectangle", 30)], indent=1),
    "minimal.json": json.dumps([studio_flat("timelinelabels")], indent=1),
    "studio.csv": studio_csv(),
    "via.json": json.dumps(via_project(), indent=1),
    "via.csv": via_csv(segments_only=False),
    "via-segments.csv": via_csv(segments_only=True),
}


def sample(folder, name):
    return write(folder / name, SAMPLES[name])
