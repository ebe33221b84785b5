"""MOTChallenge text: `frame, id, left, top, width, height, ...`, optionally with a team."""

import re
import sys
import unicodedata
from pathlib import Path

import numpy as np

from features.errors import InputError
from features.formats.sightings import Sightings
from features.formats.text import numbers, rows_of, whole
from features.people import NOBODY
from features.plausibility import Stated

_SIDES = {"0": 0, "left": 0, "1": 1, "right": 1}
_BLANK = {"", "-1", "nan", "none", "null"}
_PEOPLE = {"person", "pedestrian", "people", "human"}
_ROW = r"\d+([.,]0*)? -?\d+([.,]0*)?( -?[\d.,]+(e[+-]?\d+)?){4}|(-?\d\.\d+e\+\d+ ){5}\S+"
_SIX_HEADINGS = (
    *("frame.*", "(track_?|tracker_?|person_?|object_?)?id"),
    *(f"(bb_|bbox_|box_)?({names})" for names in ("left|x|x1|x_?min", "top|y|y1|y_?min", "w|width", "h|height")),
)
# Each further column's place without a header, and its headings. The team follows MOTChallenge's own ten.
_CONFIDENCE = (6, ("conf", "confidence", "score"))
_CLASS = (7, ("class", "cls", "class_id", "class_name", "category", "category_id"))
_TEAM = (10, ("team", "team_id"))


def is_mot(path: Path) -> bool:
    """By its first lines: one has the six headings, or is a frame, an id and a box. Reading it checks the rest."""
    try:
        with path.open(encoding="utf-8-sig", errors="ignore") as file:
            lines = file.read(2048).replace("\0", "").replace('"', "").lower().splitlines()[:12]
    except OSError:
        return False
    rows = [
        re.split(r"\s*[;\t]\s*" if re.search("[;\t]", line) else r"\s*,\s*" if "," in line else r"\s+", line.strip())
        for line in lines
    ]
    if any(
        all(any(re.fullmatch(form, name.replace(" ", "_")) for name in row) for form in _SIX_HEADINGS) for row in rows
    ):
        return True
    # Under other headings, a table of numbers may be anything.
    rows = rows[:1] if path.suffix.lower() == ".csv" else rows
    return any(6 <= len(row) <= 16 and re.fullmatch(_ROW, " ".join(row[:6])) for row in rows)


def read_mot(path: Path) -> Sightings:
    header, rows, further = _table(path)
    width = 6 + max(map(len, further), default=0)

    def column(place: int) -> np.ndarray:
        return np.array([fields[place - 6] if place - 6 < len(fields) else "" for fields in further], object)

    confidences, classes, teams = (
        column(next((place for place, name in enumerate(header) if name in names), width) if header else usual)
        for usual, names in (_CONFIDENCE, _CLASS, _TEAM)
    )
    for place in range(6, min(width, 16)):  # Detectors put the name of the class in any of these.
        names = column(place)
        if not _PEOPLE.isdisjoint(names) or (not header and place < _TEAM[0] and _has_words(set(names))):
            classes = names
    if not _PEOPLE.isdisjoint(teams):
        teams = np.full(len(rows), "")
    scores = np.array([_number(each) for each in confidences])
    kept = (rows[:, 4] != 0) | (rows[:, 5] != 0)  # a box of no size is padding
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
    order: list[int] = []
    rows: list[list[float]] = []
    further, taken, title = [], set(), ""
    for where, fields in rows_of(path):
        if not rows and any(field.lower().startswith("frame") for field in fields) and len(fields) > 2:
            header = [field.lower().replace(" ", "_") for field in fields]
            order = _order(header, where)
            header = [header[place] for place in order]
            continue
        if not rows and not header and len(fields) < 6 and not fields[0][:1].isdigit():  # a title
            title = title or where
            continue
        if header and len(fields) >= 6:
            fields = [fields[place] if place < len(fields) else "" for place in order]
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
        further.append([sys.intern(unicodedata.normalize("NFKC", field.lower()).rstrip(".")) for field in fields[6:]])
    if title and not rows and not header:
        raise InputError(f"{title}: expected frame, id, left, top, width, height")
    return header, np.reshape(rows, (-1, 6)), further


def _order(header: list[str], where: str) -> list[int]:
    """The places of the six columns, and then of the others. Headings that are not known must be in the usual order."""
    found = [[place for place, name in enumerate(header) if re.fullmatch(form, name)] for form in _SIX_HEADINGS]
    if all(len(places) == 1 for places in found):
        six = [place for (place,) in found]
        return six + [place for place in range(len(header)) if place not in six]
    sized = len(header) >= 6 and header[4].endswith(("w", "width")) and header[5].endswith(("h", "height"))
    if not sized or not header[0].startswith("frame") or re.search("cent|mid|^cx|^x_?c", header[2]):
        raise InputError(f"{where}: the columns must start with frame, id, left, top, width, height")
    return list(range(len(header)))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _has_words(values: set[str]) -> bool:
    return any(value[:1].isalpha() for value in values - _BLANK)


def _are_flags(scores: np.ndarray, classes: np.ndarray) -> bool:
    """In true tracks, 0 means "do not consider". But a tracker that writes its confidence as an integer gives 0 too."""
    return bool(np.isin(scores, (0, 1)).all() and scores.mean() > 0.1 and "0" not in classes)


def _are_people(classes: np.ndarray, headed: bool, path: Path) -> np.ndarray:
    """Class 0 shows a detector's numbering, since MOTChallenge's own starts at 1. It does not show which are people."""
    kinds = set(classes) - _BLANK
    if kinds & _PEOPLE:
        return np.array([name in _PEOPLE or name in _BLANK for name in classes], bool)
    if len(kinds) > 1 and (headed or _has_words(kinds) or ("0" in kinds and all(map(str.isdigit, kinds)))):
        raise InputError(
            f"{path}: has boxes of the classes {', '.join(sorted(kinds))[:80]}; keep only the rows of people and "
            "delete that column, or head it `team` if these are teams"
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
