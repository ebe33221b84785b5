"""Collective Activity's annotations.txt: `frame x y w h class pose`, in every tenth frame, without identities."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from features.errors import InputError
from features.formats.sightings import Sightings
from features.formats.text import naming, numbers, rows_of, whole
from features.formats.timing import frames_around
from features.video.files import DEFAULT_FPS

ACTIVITIES = ("none", "crossing", "waiting", "queuing", "walking", "talking")
"""Numbered from 1 in the files."""
_STEP = 10


@dataclass(frozen=True)
class Person:
    frame: int
    box: tuple[float, float, float, float]
    activity: str


def person(fields: list[str], where: str) -> Person:
    if len(fields) < 7:
        raise InputError(f"{where}: expected frame x y w h class pose; found {len(fields)} fields")
    frame, x, y, width, height, activity = numbers(fields[:6], where)
    if activity not in range(1, len(ACTIVITIES) + 1):
        raise InputError(f"{where}: the class is {activity:g}, not one from 1 to {len(ACTIVITIES)}")
    return Person(whole(frame, "the frame", where), (x, y, x + width, y + height), ACTIVITIES[int(activity) - 1])


def read_cad(path: Path, member: str) -> Sightings:
    """The people of one annotated frame, each moving towards their boxes in the annotated frames around it."""
    from features.tracking.linking import link_people

    key = int(member)
    annotated, frames = key + _STEP * np.arange(-1, 2), frames_around(key)
    rows = [person(fields, where) for where, fields in rows_of(path)]
    seen = Sightings(
        np.array([row.frame for row in rows], np.int64), boxes=np.reshape([row.box for row in rows], (-1, 4))
    )
    with naming(path):
        linked = link_people(seen.people(annotated, (annotated - annotated[0]) / DEFAULT_FPS))
    ids, boxes = linked.ids[1, linked.present[1]], []
    for each in ids:
        when, slots = np.nonzero(linked.ids == each)
        boxes.append(np.stack([np.interp(frames, annotated[when], side) for side in linked.boxes[when, slots].T], -1))
    return Sightings(np.tile(frames, len(ids)), frames, ids.repeat(len(frames)), np.reshape(boxes, (-1, 4)), named=True)
