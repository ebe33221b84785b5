"""Volleyball's annotations.txt (a row per clip, with the key frame's boxes) and its separate tracks."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from features.errors import InputError
from features.formats.key_frames import window_of
from features.formats.sightings import Sightings
from features.formats.text import numbers, rows_of, whole
from features.people import NOBODY

ACTIVITIES = ("l_pass", "l_set", "l_spike", "l_winpoint", "r_pass", "r_set", "r_spike", "r_winpoint")


@dataclass(frozen=True, eq=False)
class KeyFrame:
    number: int
    activity: str
    boxes: np.ndarray


def key_frame(fields: list[str], where: str) -> KeyFrame:
    """From `<frame>.jpg <activity>` and then `x y w h action` per player."""
    name = re.fullmatch(r"([0-9]{1,15})\.jpg", fields[0], re.IGNORECASE)
    if not name or len(fields) % 5 != 2:
        raise InputError(f"{where}: expected <frame>.jpg <activity>, and then x y w h action for each player")
    if (activity := fields[1].lower().replace("-", "_")) not in ACTIVITIES:
        raise InputError(f"{where}: the activity {fields[1][:30]!r} is not one of {', '.join(ACTIVITIES)}")
    boxes = np.reshape([numbers(fields[at : at + 4], where) for at in range(2, len(fields), 5)], (-1, 4))
    return KeyFrame(int(name[1]), activity, np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]))


def read_key_boxes(path: Path, member: str) -> Sightings:
    """The key frame's boxes, held still through the clip. `features.formats.following` then moves them."""
    for where, fields in rows_of(path):
        if fields[0].lower() == f"{member}.jpg":
            key = key_frame(fields, where)
            frames, players = window_of(key.number), len(key.boxes)
            each = np.tile(np.arange(players), len(frames))
            teams = _sides(key.boxes)[each]
            return Sightings(frames.repeat(players), frames, each, key.boxes[each], teams, named=True)
    raise InputError(f"{path}: has no row for {member}.jpg")


def read_tracks(path: Path, member: str) -> Sightings:
    """Rows of `id xmin ymin xmax ymax frame lost ...`. Teams are as the players stand nearest the key frame."""
    rows = []
    for where, fields in rows_of(path):
        if len(fields) < 7:
            raise InputError(f"{where}: expected id xmin ymin xmax ymax frame lost; found {len(fields)} fields")
        player, *box, frame, lost = numbers(fields[:7], where)
        if not lost:
            rows.append([whole(player, "the id", where), whole(frame, "the frame", where), *box])
    table = np.reshape(rows, (-1, 6))
    ids, frames, boxes = table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), table[:, 2:]
    nearest_first = np.argsort(np.abs(frames - int(member)), kind="stable")
    players, first = np.unique(ids[nearest_first], return_index=True)
    teams = _sides(boxes[nearest_first[first]])[np.searchsorted(players, ids)]
    return Sightings(frames, window_of(int(member)), ids, boxes, teams, named=True)


def _sides(boxes: np.ndarray) -> np.ndarray:
    """The left half of the players is team 0. The middle one of an odd number joins the nearer neighbour."""
    centres = boxes[:, 0] + boxes[:, 2]
    order, left = np.argsort(centres, kind="stable"), len(boxes) // 2
    if len(boxes) % 2 and left:
        before, after = np.diff(centres[order[left - 1 : left + 2]])
        left += int(before < after)
    teams = np.full(len(boxes), NOBODY, np.int8)
    teams[order] = np.arange(len(boxes)) >= left
    return teams
