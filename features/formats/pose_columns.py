"""What the columns of a table of poses mean. MediaPipe writes no files, so every script has its own headings."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from features.joint_names import joint_named

SCORE = "score"
_FIELDS = {"x": "x", "y": "y", "z": "z"} | dict.fromkeys(
    ("score", "visibility", "vis", "v", "confidence", "conf", "c", "likelihood"), SCORE
)
_FIELD = "|".join(_FIELDS)
_JOINT_COLUMNS = (
    re.compile(rf"(?P<joint>.+?)(?:[_.]|(?<=\d))(?P<field>{_FIELD})"),  # nose.x, lm_0_x, 0x
    re.compile(rf"(?P<owner>|.+[_.])(?P<field>{_FIELD})_?(?P<joint>\d+)"),  # x0, pose_x_0
    re.compile(rf"(?P<field>{_FIELD})[_.](?P<joint>.+)"),  # x_nose
)
_OWNER = re.compile(r"[^.]+\.(?=.)|(?:inst|person|p|individual|id|track|subject|body)_?\d+_")
_NOT_THE_BODY = re.compile(r"face|head|hand|[lr]h_?$")
_ROLES = {
    "frame": r"frame_?(id|idx|index|number|num|no|nr|count)?",
    "row": r"|index|unnamed_0",
    "time": r"(time|timestamp|time_stamp|t)(_(s|secs?|seconds|ms|us|usec))?|ms|seconds",
    "track": r"track(_?id)?",
    "person": r"(person|pose|body|individual|instance|inst|subject)(_?(id|idx|index|number))?",
    "joint": r"(landmark|joint|node|keypoint|body_?part|point|lm)(_?(name|id|idx|index))?|name|id",
    "video": r"video(_?(path|name|idx|id))?",
    "width": r"(image_|img_|frame_|video_)?width",
    "height": r"(image_|img_|frame_|video_)?height",
}
_FEWEST_JOINTS = 3
_BARE_WIDTHS = {33 * 4: "xyzv", 33 * 3: "xyz", 33 * 5: "xyzvp"}
"""MediaPipe's landmarks, with or without visibility and presence."""

Fields = Mapping[str, int]
"""The places of x and y, and of z and the score if there are any."""


@dataclass(frozen=True)
class Columns:
    people: Sequence[Mapping[str, Fields]]
    """For each person in a row, the joints by name or number. Where a row is one joint, its name here is empty."""
    roles: Mapping[str, int]
    """The places of the other columns that are used, by the keys of _ROLES."""
    headed: bool = True
    """If not, the first row is data."""


def columns_of(cells: Sequence[str]) -> Columns | None:
    """From the first row. None if this is no table of poses."""
    cells = tuple(cells)
    while cells and not cells[-1]:
        cells = cells[:-1]
    return _bare(cells) or _headed(cells)


def _bare(cells: tuple[str, ...]) -> Columns | None:
    """MediaPipe's 33 landmarks, perhaps after a frame number, under no header or under pandas' 0, 1, 2, ..."""
    first = int(len(cells) not in _BARE_WIDTHS)
    if not (fields := _BARE_WIDTHS.get(len(cells) - first)):
        return None
    counted = cells[first:] == tuple(map(str, range(len(cells) - first)))
    try:
        values = [float(cell.replace(",", ".")) for cell in cells[first:]]
    except ValueError:
        return None
    visible = "v" in fields and not any(each < 0 or each > 1 for each in values[3 :: len(fields)])
    if not (counted or visible or not any(abs(each) > 5 for each in values)):
        return None
    joints = {
        str(joint): {_FIELDS[name]: first + joint * len(fields) + at for at, name in enumerate(fields[:4])}
        for joint in range(33)
    }
    return Columns([joints], {"frame" if cells[0] else "row": 0} if first else {}, counted)


@lru_cache(maxsize=64)  # A folder's files mostly share their header.
def _headed(cells: tuple[str, ...]) -> Columns | None:
    names = [
        re.sub(r"[^\w.]+", "_", re.sub("(?<=[a-z])(?=[XYZ]$)", "_", cell[:200]).lower()).strip("_") for cell in cells
    ]
    roles: dict[str, int] = {}
    for role, form in _ROLES.items():
        if found := [place for place, name in enumerate(names) if re.fullmatch(form, name) and (name or not place)]:
            roles[role] = min(found, key=lambda place: (names[place] in ("name", "id"), "name" not in names[place]))
    if {"x", "y"} <= {*names} and "joint" in roles and names[roles["joint"]] not in ("name", "id"):
        fields = {_FIELDS[name]: place for place, name in enumerate(names) if name in _FIELDS}
        return Columns([{"": fields}], roles) if roles.keys() & {"frame", "time"} else None
    roles.pop("joint", None)
    joints: dict[str, dict[str, int]] = defaultdict(dict)
    for place, name in enumerate(names):
        if match := next(filter(None, (form.fullmatch(name) for form in _JOINT_COLUMNS)), None):
            joints[match.groupdict().get("owner", "") + match["joint"]].setdefault(_FIELDS[match["field"]], place)
    people = _by_person({joint: fields for joint, fields in joints.items() if {"x", "y"} <= fields.keys()})
    is_sleap = {"frame_idx", "instance.score"} <= {*names}
    return Columns(people, roles) if people and (is_sleap or _could_be_body(people[0])) else None


def _by_person(joints: Mapping[str, Fields]) -> list[dict[str, Fields]]:
    people: dict[str, dict[str, Fields]] = defaultdict(dict)
    for joint, fields in joints.items():
        owner = "" if joint_named(joint) or not (match := _OWNER.match(joint)) else match[0]
        people[owner][joint.removeprefix(owner)] = fields
    found = [_body(person) for owner, person in people.items() if "world" not in owner or len(people) == 1]
    largest = max(found, key=len, default={})
    return [person for person in found if person.keys() == largest.keys() and len(person) >= _FEWEST_JOINTS]


def _body(joints: dict[str, Fields]) -> dict[str, Fields]:
    """Joints that are numbered, and not named, are put in order under their bare numbers."""
    if sum(joint_named(joint) is not None for joint in joints) >= _FEWEST_JOINTS:
        return joints
    runs: dict[str, dict[int, Fields]] = defaultdict(dict)
    for joint, fields in joints.items():
        if match := re.fullmatch(r"(.*?)([0-9]{1,4})", joint):
            runs[match[1]][int(match[2])] = fields
    bodies = [name for name in runs if not _NOT_THE_BODY.search(name) and len(runs[name]) >= _FEWEST_JOINTS]
    if not bodies:
        return joints
    run = runs[min(bodies, key=lambda name: "world" in name)]
    return {str(number): run[number] for number in sorted(run)}


def _could_be_body(joints: Mapping[str, Fields]) -> bool:
    """The corners of a box or a polygon are numbered too, but they are few."""
    numbered = all(joint.isdigit() for joint in joints) and len(joints) >= 13
    return numbered or sum(joint_named(joint) is not None for joint in joints) >= _FEWEST_JOINTS
