"""What the columns of a user's table mean. One that is passed over must not change the clips or the splits."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

COLUMNS = ("path", "label", "start_s", "end_s", "group", "split", "fold", "fps", "tracks", "poses", "people", "actor")

_SPLITS = {"train": "train|training", "validation": "val|valid|validation|dev|eval", "test": "test|testing"}
_BOUNDS = {
    "start": "start|starts|begin|beginning|onset|from|in|on|first|tmin|d[eé]but|inicio|beginn",
    "end": "end|ends|stop|finish|offset|until|to|out|off|last|tmax|fin|ende",
    "duration": "duration|dur|length|len",
}
_UNITS = {  # In order of preference, where a table gives a time twice. ELAN's "ss.msec" is seconds.
    "s": "s|ss|sec|secs|seconds?",
    "ms": "ms|msecs?|millis|milliseconds?",
    "frame": "frames?|fr|f|image",
    "min": "mins?|minutes?",
}
_UNIT = "|".join(_UNITS.values())
_TIME = "t|time|times|timestamp|timecode|span|range|interval"
_FILLER = f"{_TIME}|event|action|clip|segment|hh|mm|at|of|in|point|number|no|idx|index"
_GROUPS = (  # The first kind that a table has is taken: a session matters only where the people are not named.
    "groups?|grp",
    "subj(ect)?s?|participants?|volunteer|person|performers?|patient|child|animal|user|pid|pair|dyad|couple|family",
    "session|scene|sequence|recording|video|source(_video)?",
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_SPLIT_NAME = re.compile(r"(data_?)?(set|subset|partition)|(.*_)?(split|train|test|holdout)(_(set|test|name|type))?")


@dataclass
class Columns:
    """Which of a table's columns, by name, hold what."""

    plain: dict[str, str] = field(default_factory=dict)
    """For each of `COLUMNS` that is there, times and groups aside."""
    times: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    """For start, end and duration: each column and its unit. A row's first filled one counts."""
    groups: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def time_names(self) -> list[str]:
        return [name for own in self.times.values() for name, _ in own]

    @property
    def used(self) -> set[str]:
        return {*self.plain.values(), *self.groups, *self.time_names}


def may_be_group(name: str) -> bool:
    return any(_is_group(name, kind) for kind in _GROUPS)


def _is_group(name: str, kind: str) -> bool:
    return bool(re.fullmatch(f"({kind})(_?(id|name|no|number|code|[12ab]))*", name))


def split_named(name: str) -> str:
    """Train, validation or test, for a cell or a folder's name such as "Training set". Otherwise empty."""
    return _kind(_SPLITS, [re.sub(r"[ _-]?(set|data|clips|videos)$", "", name.lower())])


def columns_of(cells: Mapping[str, Sequence[str]]) -> Columns:
    """`cells` holds each column's filled cells."""
    found = Columns({name: name for name in COLUMNS if name in cells and name not in ("start_s", "end_s", "group")})
    filled = {name: own for name, own in cells.items() if own and name not in found.plain}
    refused = _find_times(filled, found)
    for kind in _GROUPS:
        named = [name for name in filled if _is_group(name, kind)]
        # A column that names the same person in every row, as annotation tools write one, divides nothing.
        found.groups = found.groups or [name for name in named if name == "group" or len(set(filled[name])) > 1]
    found.groups = ["group"] if "group" in filled else found.groups
    found.notes += [f'the column "{name}" is taken as `group`' for name in found.groups if name != "group"]
    for name in sorted(cells.keys() - found.used - {*COLUMNS, *refused, "probability", "score"}):
        own, absent = cells[name], [column for column in COLUMNS if not cells.get(column)]
        if "split" in absent and len(kinds := set(map(split_named, set(own)))) > 1 and all(kinds):
            meant = "split"
        elif "fold" in absent and own and re.fullmatch(r"((cv|k)_?)?folds?(_(id|no|number))?", name):
            meant = "fold"
        else:
            meant = ""
        if meant and found.plain.get(meant, meant) == meant:
            found.plain[meant] = name
            found.notes.append(f'the column "{name}" is taken as `{meant}`')
        elif close := meant or _slip(name, own, absent):
            found.problems.append(f'unknown column "{name}"; did you mean "{close}"? If not, give it another name')
        else:
            found.notes.append(f'the column "{name}" is not used')
    return found


def _find_times(cells: Mapping[str, Sequence[str]], found: Columns) -> list[str]:
    """Returns the columns that it refuses."""
    unclear: dict[str, str] = {}
    without_unit: dict[str, str] = {}
    for name, own in cells.items():
        words = re.sub(r"(start|begin|end|stop|onset|offset)", r"_\1_", name).replace("_", " ").split()
        telling = [word for word in words if not re.fullmatch(f"{_FILLER}|{_UNIT}", word)]
        bound, unit = _kind(_BOUNDS, telling or words), _kind(_UNITS, words)
        if not (example := next((cell for cell in own if re.search(r"\d", cell)), "")) and name not in COLUMNS:
            continue
        if bound and len(telling) < 2 and unit:
            found.times.setdefault(bound, []).append((name, unit))
        elif bound and len(telling) < 2:
            without_unit[name] = bound
        elif re.fullmatch(r"[\d:.,\s-]+", example) and "date" not in words:
            if bound := _kind(_BOUNDS, [word for word in words if len(word) > 2 and word not in ("first", "last")]):
                unclear |= {} if bound == "duration" else {name: bound}
            elif re.fullmatch(f"({_TIME}|frame|segment)_?\\d?(_({_UNIT}))?", name) and not _DATE.match(example):
                unclear[name] = "start"
    # Whole numbers could be seconds, milliseconds or frames.
    bounds = [name for name, bound in without_unit.items() if bound != "duration"] or without_unit
    if any(re.search(r":|[.,]\d*[1-9]", cell) for name in bounds for cell in cells[name]):
        for name, bound in without_unit.items():
            found.times.setdefault(bound, []).append((name, "s"))
    else:
        unclear |= without_unit
    for choices in found.times.values():
        choices.sort(key=lambda each: (each[0] not in COLUMNS, list(_UNITS).index(each[1])))
    if "start" not in found.times:
        # Without an onset, an offset may well be where the clip starts. A duration alone only describes the clip.
        unclear |= {name: "start" for name, _ in found.times.get("end", ()) if "offset" in name}
        if found.times.pop("duration", None) and "end" in found.times:
            found.problems.append("there is an end and a duration, but no start; add the column start_s")
    wanted = {"start", "end"} - found.times.keys()
    wanted |= {"duration"} - found.times.keys() if wanted == {"end"} else set()
    refused = {name: bound for name, bound in unclear.items() if bound in wanted}
    found.problems += [
        f'the column "{name}" looks like a time, but its meaning or unit is unclear; did you mean "{bound}_s", '
        f'"{bound}_ms" or "{bound}_frame"? If not, give it another name'
        for name, bound in refused.items()
    ]
    return list(refused)


def _kind(kinds: Mapping[str, str], words: Sequence[str]) -> str:
    """The first kind whose pattern fits one of the words."""
    return next((kind for kind, pattern in kinds.items() if any(re.fullmatch(pattern, word) for word in words)), "")


def _slip(name: str, cells: Sequence[str], absent: Sequence[str]) -> str:
    """The absent column that this one may be meant as."""
    if {"split", "fold"} <= {*absent} and len(set(cells)) > 1 and _SPLIT_NAME.fullmatch(name):
        return "split"
    slips = [column for column in absent if sorted(column) == sorted(name)]
    return next(iter(slips or difflib.get_close_matches(name, absent, 1, 0.81)), "") if cells else ""
