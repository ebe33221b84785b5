"""Which of ELAN's tiers hold events, and which describe them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from features.annotations.export import DETAILS, Export
from features.annotations.spreadsheets import column_name

_PROSE = re.compile(r"(^|_)(comments?|notes?|remarks?|speech|transcript(ion)?|translation|utterances?)(_|$)")
_UNNAMED = re.compile(r"(default|events?)?( \d+)?")


@dataclass(frozen=True)
class Mark:
    """An annotation on a tier."""

    where: str
    tier: str
    span_s: tuple[float, float]
    value: str
    participant: str = ""
    parent: str = ""
    """The tier of the annotation that it describes, if it has no times of its own."""


def add_marks(export: Export, recording: Path | None, marks: Sequence[Mark], details: Mapping[str, str]) -> None:
    """`details` are those of the whole recording."""
    tiers, tiers_at = defaultdict(list), defaultdict(set)
    for mark in marks:
        tiers[mark.tier].append(mark)
        tiers_at[mark.span_s].add(mark.tier)
    described: dict[tuple[str, tuple[float, float]], dict[str, str]] = defaultdict(dict)
    events = {}
    for tier, own in tiers.items():
        name = column_name(tier.partition("@")[0])
        if tier.startswith("#") or _PROSE.search(name):
            export.remark("tiers of comments or speech are not used", tier)
        # Tab text does not say that a tier is below another, but their times agree.
        elif own[0].parent or (name in DETAILS and all(len(tiers_at[mark.span_s]) > 1 for mark in own)):
            for mark in own:
                described[mark.parent, mark.span_s][name if name in DETAILS else tier] = mark.value
        else:
            events[tier] = own
    if len(events) > 1 and not all(map(_UNNAMED.fullmatch, events)):
        for tier in events:
            export.remark("events are taken from these tiers (start a name with # to leave one out)", tier)
    export.add(str(export.file), recording, details)
    labelled_below = {parent for (parent, _), about in described.items() if about.keys() - {*DETAILS}}
    for tier, own in events.items():
        values = {mark.value.lower() for mark in own}
        for mark in own:
            about = described["", mark.span_s] | described[tier, mark.span_s]
            below = [name for name, value in about.items() if name not in DETAILS and value]
            label = mark.value
            if values == {""} and below:
                label = about[below.pop(0)]
            elif values <= {"", "x"} and not _UNNAMED.fullmatch(tier) and tier not in labelled_below:
                export.remark("tiers whose annotations have no text give their names as labels", label := tier)
            for name in below:
                export.remark("dependent tiers are not used", name)
            cells = {name: about[name] for name in DETAILS if name in about}
            export.add(mark.where, recording, {**details, "participant": mark.participant, **cells}, label, mark.span_s)
