"""MOTChallenge text: `frame, id, left, top, width, height, ...`, optionally with a team."""

from pathlib import Path

import numpy as np

from features.errors import InputError
from features.formats.sightings import Sightings
from features.formats.text import numbers, rows_of, whole
from features.people import NOBODY

_SIDES = {"0": 0, "left": 0, "1": 1, "right": 1}
_NO_TEAM = ("", "-1")
_TEAM_COLUMN = 10  # after MOTChallenge's own ten


def read_mot(path: Path) -> Sightings:
    rows: dict[tuple[int, int], tuple[int, int, list[float], str]] = {}
    team_column, headed = _TEAM_COLUMN, False
    for where, fields in rows_of(path):
        if not rows and fields[0].lower().startswith("frame"):
            team_column, headed = _team_column([field.lower() for field in fields], where), True
            continue
        if len(fields) < 6:
            raise InputError(f"{where}: expected frame, id, left, top, width, height; found {len(fields)} fields")
        frame, person, left, top, width, height = numbers(fields[:6], where)
        if width < 0 or height < 0:
            raise InputError(f"{where}: the box's width and height are {width:g} and {height:g}")
        if not headed and len(fields) >= 9 and fields[6] == "0":  # in true tracks, "do not consider"
            continue
        number, name = whole(frame, "the frame", where), whole(person, "the id", where, least=NOBODY)
        key = (number, -len(rows) - 1 if name == NOBODY else name)
        if key in rows:
            raise InputError(f"{where}: id {name} is in frame {number} twice")
        team = fields[team_column] if team_column < len(fields) else fields[-1] if fields[-1].isalpha() else ""
        rows[key] = (number, name, [left, top, left + width, top + height], team.lower())
    frames, ids = (np.array([row[column] for row in rows.values()], np.int64) for column in (0, 1))
    boxes = np.reshape([row[2] for row in rows.values()], (-1, 4))
    return Sightings(
        frames=frames - frames.min(initial=1),  # counted from 1, unless there is a frame 0
        ids=None if (ids == NOBODY).any() else ids,
        boxes=boxes,
        teams=_teams([row[3] for row in rows.values()], boxes, path),
    )


def _team_column(header: list[str], where: str) -> int:
    if len(header) < 6 or not (header[4].endswith(("w", "width")) and header[5].endswith(("h", "height"))):
        raise InputError(f"{where}: the columns must start with frame, id, left, top, width, height")
    return next((place for place, name in enumerate(header) if name in ("team", "team_id")), len(header))


def _teams(names: list[str], boxes: np.ndarray, path: Path) -> np.ndarray:
    """0 and 1, or left and right, are taken as given. Of two other names, the team that is more to the left is 0."""
    teams = sorted(set(names).difference(_NO_TEAM, ["nan"]))
    sides = _SIDES
    if not set(teams) <= _SIDES.keys():
        if len(teams) > 2:
            raise InputError(f"{path}: expected two teams, found {str(teams)[:80]}; give -1 to people in neither")
        teams.sort(key=lambda team: np.median(boxes[[name == team for name in names], 0]))
        sides = {team: side for side, team in enumerate(teams)}
    return np.array([sides.get(name, NOBODY) for name in names], np.int8)
