"""True and found events along each test recording, as the bars that the report's page draws."""

from collections.abc import Sequence
from dataclasses import dataclass

from features.events import Event
from hlstcm.events.scores import HALF, Searched, matches
from workflows.report.tables import Table
from workflows.study.outcome import Outcome
from workflows.study.study import Study

MOST_BARS = 20_000
"""On a page. The recordings with the most mistakes come first."""


@dataclass(frozen=True)
class Bar:
    event: Event
    lane: int
    """Events that overlap lie in different lanes."""
    matched: bool
    """Whether the other side has it too, with its label and at half overlap."""


@dataclass(frozen=True)
class Strip:
    recording: str
    duration_s: float
    true: list[Bar]
    found: list[Bar]

    @property
    def mistakes(self) -> int:
        return sum(not bar.matched for bar in (*self.true, *self.found))


def strips_of(study: Study, table: Table) -> tuple[str, list[Strip]]:
    """Of the study's last model that searched, which is `fusion` if it has that, with the first seed."""
    model = [name for name in study.params.models if name in table.events][-1]
    dataset, trained = table.dataset, study.trained(table.dataset, model)
    outcome = Outcome(
        dataset, model, study.index(dataset), study.manifest("extract", dataset), trained.folds, study.paths, ()
    )
    folds = [fold for fold in trained.folds if (fold.protocol, fold.seed) == (table.protocol, study.params.seeds[0])]
    strips = [_strip(name, each) for fold in folds for name, each in outcome.searched(fold).items()]
    shown, room = [], MOST_BARS
    for strip in sorted(strips, key=lambda strip: (-strip.mistakes, strip.recording)):
        shown += [strip] * (room > 0)
        room -= 1 + len(strip.true) + len(strip.found)
    return model, shown


def _strip(name: str, searched: Searched) -> Strip:
    partners = matches(searched, HALF, labelled=True)
    hit = set(partners)
    true = _bars(searched.true, [event in hit for event in searched.true])
    return Strip(name, searched.duration_s, true, _bars(searched.found, [each is not None for each in partners]))


def _bars(events: Sequence[Event], matched: Sequence[bool]) -> list[Bar]:
    ends_s, bars = dict[int, float](), []
    for event, is_matched in sorted(zip(events, matched, strict=True), key=lambda each: each[0].start_s):
        lane = next((lane for lane, end_s in ends_s.items() if end_s <= event.start_s), len(ends_s))
        ends_s[lane] = event.end_s
        bars.append(Bar(event, lane, is_matched))
    return bars
