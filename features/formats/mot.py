"""MOTChallenge text: `frame, id, left, top, width, height, ...`, optionally with a team."""

import re
import sys
from pathlib import Path

import numpy as np

from features.errors import InputError
from features.formats.sightings import Sightings
from features.formats.text import numbers, rows_of, whole
from features.people import NOBODY
from features.plausibility import Stated

_SIDES = {"0": 0, "left": 0, "1": 1, "right": 1}
_BLANK = {"", "-1", "nan"}
_PEOPLE = {"person", "pedestrian", "people", "human"}
_COLUMNS = {"confidence": 6, "class": 7, "team": 10}
"""MOTChallenge's own places, and the one after its ten."""
_HEADINGS = {
    "confidence": ("conf", "confidence", "score"),
    "class": ("class", "cls", "class_id", "class_name", "category", "category_id"),
    "team": ("team", "team_id"),
}


def read_mot(path: Path) -> Sightings:
    header, rows, further = _table(path)
    places = (
        _COLUMNS
        if not header
        else {
            column: next((place for place, name in enumerate(header) if name in names), len(header))
            for column, names in _HEADINGS.items()
        }
    )

    def column(place: int) -> np.ndarray:
        return np.array([fields[place - 6] if place - 6 < len(fields) else "" for fields in further], object)

    width = 6 + max(map(len, further), default=0)
    confidences, classes, teams = (column(places[name]) for name in _COLUMNS)
    if not header and width <= _COLUMNS["team"] and any(map(str.isalpha, last := column(max(width - 1, 6)))):
        teams = np.where([name.isalpha() or " " in name for name in last], last, "")
    for place in range(6, width):
        if not _PEOPLE.isdisjoint(names := column(place)):  # A detector's class names, wherever they stand.
            classes, teams = names, np.full(len(rows), "") if not _PEOPLE.isdisjoint(teams) else teams
    scores = np.array([_number(each) for each in confidences])
    kept = rows[:, 4:].any(1)  # a box of no size is padding
    if not header and width >= 9 and _are_flags(scores, classes):
        kept &= scores != 0
    kept[kept] = _are_people(classes[kept], bool(header), path)
    rows, scores, teams = rows[kept], scores[kept], teams[kept]
    frames, ids = rows[:, :2].T.astype(np.int64)
    boxes = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:]])
    return Sightings(
        frames=frames - frames.min(initial=1),  # counted from 1, unless there is a frame 0
        ids=None if (ids == NOBODY).any() else ids,
        boxes=boxes,
        teams=_teams(teams, boxes, path),
        scores=scores if (scores >= 0).all() and not np.isin(scores, (0, 1)).all() else None,
        stated=Stated(conventional=bool(header) and header[2].endswith(("left", "x1", "min"))),
    )


def _table(path: Path) -> tuple[list[str], np.ndarray, list[list[str]]]:
    """The header if there is one, the first six columns as numbers, and the others as text."""
    header: list[str] = []
    rows, further, taken = [], [], set()
    for where, fields in rows_of(path):
        if not rows and fields[0].lower().startswith("frame"):
            header = [field.lower().replace(" ", "_") for field in fields]
            sized = len(header) >= 6 and header[4].endswith(("w", "width")) and header[5].endswith(("h", "height"))
            if not sized or re.search("cent|mid|^cx|^x_?c", header[2]):
                raise InputError(f"{where}: the columns must start with frame, id, left, top, width, height")
            continue
        if len(fields) < 6:
            raise InputError(f"{where}: expected frame, id, left, top, width, height; found {len(fields)} fields")
        rows.append(numbers(fields[:6], where))
        frame, person, _, _, width, height = rows[-1]
        if width < 0 or height < 0:
            raise InputError(f"{where}: the box's width and height are {width:g} and {height:g}")
        key = whole(frame, "the frame", where), whole(person, "the id", where, least=NOBODY)
        if person != NOBODY and key in taken:
            raise InputError(f"{where}: id {key[1]} is in frame {key[0]} twice")
        taken.add(key)
        further.append([sys.intern(field.lower()) for field in fields[6:]])
    return header, np.reshape(rows, (-1, 6)), further


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _are_flags(scores: np.ndarray, classes: np.ndarray) -> bool:
    """In true tracks, 0 means "do not consider". But a tracker that writes its confidence as an integer gives 0 too."""
    return bool(np.isin(scores, (0, 1)).all() and scores.mean() > 0.1 and "0" not in classes)


def _are_people(classes: np.ndarray, headed: bool, path: Path) -> np.ndarray:
    """Class 0 shows a detector's numbering, since MOTChallenge's own starts at 1. It does not show which are people."""
    kinds = set(classes) - _BLANK
    if kinds & _PEOPLE:
        return np.array([name in _PEOPLE or name in _BLANK for name in classes], bool)
    if len(kinds) > 1 and (headed or ("0" in kinds and all(map(str.isdigit, kinds)))):
        raise InputError(
            f"{path}: has boxes of the classes {', '.join(sorted(kinds))[:80]}; keep only the rows of people and "
            "delete the class column, or head it `team` if these are teams"
        )
    return np.ones(len(classes), bool)


def _teams(names: np.ndarray, boxes: np.ndarray, path: Path) -> np.ndarray:
    """0 and 1, or left and right, are taken as given. Of two other names, the team that is more to the left is 0."""
    teams = sorted(set(names) - _BLANK)
    sides = _SIDES
    if not set(teams) <= _SIDES.keys():
        if len(teams) > 2:
            raise InputError(f"{path}: expected two teams, found {str(teams)[:80]}; give -1 to people in neither")
        teams.sort(key=lambda team: np.median(boxes[names == team, 0]))
        sides = {team: side for side, team in enumerate(teams)}
    return np.array([sides.get(name, NOBODY) for name in names], np.int8)
