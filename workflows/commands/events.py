"""Events, their summary and their scores: as a table, JSON, CSV or a file."""

import json
import signal
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING

from features.annotations.annotation import Annotation
from features.annotations.spreadsheets import Row
from features.annotations.writing import write_annotations, write_table
from features.events import Event
from hlstcm.events.scores import EventScores
from workflows.commands.terminal import print_csv, print_table

if TYPE_CHECKING:
    from hlstcm.use.predictor import TimelineEvaluation
    from hlstcm.use.timeline import Notice


@dataclass(frozen=True)
class Found:
    """The events of one recording."""

    name: str
    """As the user knows it."""
    path: Path
    events: Sequence[Event]


def in_order(found: Sequence[Found], least_sure_first: bool) -> list[tuple[Found, Event]]:
    events = [(each, event) for each in found for event in each.events]
    return sorted(events, key=lambda each: each[1].probability) if least_sure_first else events


def write_events(out: Path, found: Sequence[Found], least_sure_first: bool, overwrite: bool, fps: float | None) -> None:
    annotations = [Annotation(each.path, **asdict(event)) for each, event in in_order(found, least_sure_first)]
    for file in write_annotations(out, annotations, [each.path for each in found], overwrite, fps):
        print(f"wrote {file}", file=sys.stderr)


def print_events(events: Sequence[tuple[Found, Event]], as_json: bool, as_csv: bool, roles: bool) -> None:
    if as_json:
        print(json.dumps([{"input": each.name, **asdict(event)} for each, event in events], indent=1))
        return
    rows: list[Row] = [("input", "start_s", "end_s", "people", "label", "probability", "actor")]
    rows += [
        (each.name, event.start_s, event.end_s, _ids(event.people), event.label, event.probability, _ids([event.actor]))
        for each, event in events
    ]
    rows = [row[: 6 + roles] for row in rows]
    print_csv(rows) if as_csv else print_table(rows if events else [("no interactions",)])


def print_notices(notices: Iterator["Notice"]) -> None:
    """Until they end, or Ctrl-C or a service manager stops them."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        for notice in notices:
            line = {"status": notice.status, "number": notice.number, **asdict(notice.event)}
            line |= {"end_s": None} if notice.status == "start" else {}
            print(
                json.dumps({**line, "printed_at": datetime.now().astimezone().isoformat(timespec="milliseconds")}),
                flush=True,
            )


def give_summary(found: Sequence[Found], out: Path | None, as_json: bool, as_csv: bool, roles: bool) -> None:
    header, *rows = _summary_rows(found, roles)
    if out:
        write_table(out, list(map(str, header)), rows)
        print(f"wrote {out}", file=sys.stderr)
    if as_json:
        print(json.dumps([dict(zip(header, row, strict=True)) for row in rows], indent=1))
    elif as_csv or not out:
        (print_csv if as_csv else print_table)([header, *rows])


def _summary_rows(found: Sequence[Found], roles: bool) -> Iterator[Row]:
    """The header, and a row for each recording, pair, label and actor. A recording without events has one too."""
    yield ("input", "people", "label", *["actor"] * roles, "count", "total_s", "mean_s", "longest_s")
    for each in found:
        durations = defaultdict(list)
        for event in each.events:
            durations[tuple(sorted(event.people)), event.label, _ids([event.actor])].append(event.end_s - event.start_s)
        for (people, label, actor), own in sorted(durations.items()):
            yield (each.name, _ids(people), label, *[actor] * roles, len(own), sum(own), mean(own), max(own))
        if not durations:
            yield (each.name, "", "", *[""] * roles, 0, 0.0, None, None)


def print_timeline_evaluation(evaluation: "TimelineEvaluation", as_json: bool) -> None:
    if as_json:
        recordings = [{"input": name, **asdict(each)} for name, each in evaluation.recordings.items()]
        print(
            json.dumps({**asdict(evaluation.scores), "recordings": recordings, "failed": evaluation.failed}, indent=1)
        )
        return
    scores = evaluation.scores
    print(f"{scores.true} true and {scores.found} found events in {scores.hours:.2f} hours\n")
    print_table(list(_score_rows(scores)))
    print()
    figures = {
        "false alarms an hour": scores.false_alarms_per_hour,
        "mean error of the start, s": scores.start_error_s,
        "mean error of the end, s": scores.end_error_s,
        "right actor": scores.role_accuracy,
        **{f"F1 of {name}": f1 for name, f1 in scores.class_f1.items()},
    }
    print_table([(name, f"{value:.2f}") for name, value in figures.items() if value is not None])
    if evaluation.failed:
        print()
        print_table([("counted as missed", "cause"), *evaluation.failed.items()])


def _score_rows(scores: EventScores) -> Iterator[Row]:
    yield "events", "overlap", "precision", "recall", "F1", "mAP"
    for title, table in (("with their label", scores.with_label), ("of any label", scores.any_label)):
        yield from ((title, overlap, *(f"{each:.2f}" for each in vars(row).values())) for overlap, row in table.items())


def _ids(people: Sequence[int | None]) -> str:
    return " ".join(str(each) for each in people if each is not None)
