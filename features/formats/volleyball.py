"""Volleyball's annotations.txt (a row per clip, with the key frame's boxes) and its separate tracks."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from features.clips import Source
from features.errors import InputError
from features.formats.sightings import Sightings
from features.formats.text import numbers, rows_of, whole
from features.formats.timing import frames_around
from features.people import NOBODY, People
from features.video.files import IMAGE_SUFFIXES, numbered_files
from features.video.reading import read_frames

ACTIVITIES = ("l_pass", "l_set", "l_spike", "l_winpoint", "r_pass", "r_set", "r_spike", "r_winpoint")
_REACH = 0.15
"""The furthest that someone is sought from one frame to the next, in box heights."""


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
    """The key frame's boxes, held still through the clip. `follow_boxes` then moves them."""
    for where, fields in rows_of(path):
        if fields[0].lower() == f"{member}.jpg":
            key = key_frame(fields, where)
            frames, players = frames_around(key.number), len(key.boxes)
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
    return Sightings(frames, frames_around(int(member)), ids, boxes, teams, named=True)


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


def follow_boxes(people: People, source: Source, key_number: int) -> People:
    """Moves the key frame's boxes, which `people` has in every frame of `source`, with the picture."""
    import cv2

    numbers = [number for number, _ in numbered_files(str(source.video), IMAGE_SUFFIXES)]
    frames = list(read_frames(source))
    if len(frames) != people.frames:
        return people
    key = int(np.argmin([abs(numbers[frame.index] - key_number) for frame in frames]))
    grey = [cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY) for frame in frames]
    boxes = people.boxes.copy()
    for slot in np.flatnonzero(people.present[key]):
        for step, stop in ((1, len(frames)), (-1, -1)):
            for frame in range(key + step, stop, step):
                box = boxes[frame - step, slot]
                boxes[frame, slot] = box + np.tile(_shift(grey[frame - step], grey[frame], box), 2)
    return replace(people, boxes=boxes)


def _shift(known: np.ndarray, image: np.ndarray, box: np.ndarray) -> tuple[int, int]:
    import cv2

    height, width = known.shape
    left, top, right, bottom = box.clip(0, [width, height, width, height]).round().astype(int).tolist()
    patch = known[top:bottom, left:right]
    if image.shape != known.shape or min(patch.shape) < 4 or patch.min() == patch.max():
        return 0, 0
    reach = round(_REACH * (bottom - top)) + 1
    x, y = max(left - reach, 0), max(top - reach, 0)
    likeness = cv2.matchTemplate(image[y : bottom + reach, x : right + reach], patch, cv2.TM_CCOEFF_NORMED)
    across, down = cv2.minMaxLoc(likeness)[3]
    return x + across - left, y + down - top
