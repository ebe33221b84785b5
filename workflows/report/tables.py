"""A study's figures beside the published ones, in the order of the papers' tables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from features.clips import Listing
from hlstcm.models.baseline import BASELINE
from hlstcm.models.published import HLSTCM_PUBLISHED, IRN_PUBLISHED
from hlstcm.models.table import PAPER_ROWS
from workflows.study.outcome import Summary
from workflows.study.params import reader_of
from workflows.study.records import read_record
from workflows.study.study import Study

_TITLES = {model: title for rows in PAPER_ROWS.values() for model, title in rows.items()}


@dataclass(frozen=True)
class Row:
    model: str
    title: str
    """As in its paper."""
    summary: Summary
    published: float | None
    published_by_class: list[float | None]
    """As fractions."""


@dataclass(frozen=True)
class Table:
    dataset: str
    protocol: str
    rows: list[Row]

    @property
    def data(self) -> str:
        return self.rows[0].summary.data

    @property
    def baselines(self) -> dict[str, float]:
        """Accuracies on the same split, by title."""
        summary = self.rows[0].summary
        trees = {} if any(row.model == BASELINE for row in self.rows) else {BASELINE: summary.baseline_accuracy}
        return {**trees, "largest class": summary.largest_class_accuracy}

    @property
    def has_classes(self) -> bool:
        """Recordings may have one kind of event, whose label cannot be wrong."""
        return len(self.rows[0].summary.classes) > 1

    @property
    def events(self) -> dict[str, Mapping[str, float]]:
        """The figures of each model that searched recordings, and of the baseline."""
        searched = [row for row in self.rows if row.summary.events]
        own: dict[str, Mapping[str, float]] = {row.model: row.summary.events for row in searched}
        return own | {BASELINE: searched[0].summary.baseline_events} if searched else own

    @property
    def beaten(self) -> str | None:
        """A sentence on the models that a baseline beats, if it beats any."""
        trees, largest = self.rows[0].summary.baseline_accuracy, self.rows[0].summary.largest_class_accuracy
        if not (worse := [row.model for row in self.rows if row.summary.accuracy < max(trees, largest)]):
            return None
        if largest >= trees:
            return f"Always answering the largest class beats {', '.join(worse)}."
        advice = " To use it, add `baseline` to `models`." * (len(worse) == len(self.rows) and not self.events)
        return f"The baseline, extra trees on plain statistics, beats {', '.join(worse)}.{advice}"

    @property
    def sharing(self) -> str | None:
        """A sentence on the recordings that lie on both sides of the split, if any do."""
        if not (shared := self.rows[0].summary.shared_recordings):
            return None
        names = ", ".join(shared[:5]) + ", ..." * (len(shared) > 5)
        return f"{len(shared)} recording(s) are shared by training and test clips, which flatters the accuracy: {names}"


def models_of(study: Study, dataset: str, listing: Listing) -> list[str]:
    return sorted(study.models(dataset, listing), key=lambda name: [*_TITLES, name].index(name))


def tables_of(study: Study, dataset: str, listing: Listing) -> list[Table]:
    """One for each protocol, and so none if nothing was tested."""
    tables = []
    for protocol in listing.protocols:
        rows = []
        for name in models_of(study, dataset, listing):
            figures = _published(reader_of(dataset), protocol.name, name) if protocol.published else {}
            by_class = [figures.get(_spelling(label)) for label in listing.task.classes]
            summary = read_record(study.paths.metrics(dataset, name), dict[str, Summary])[protocol.name]
            rows.append(Row(name, _TITLES.get(name, name), summary, figures.get("average"), by_class))
        tables.append(Table(dataset, protocol.name, rows))
    return tables


def _published(dataset: str, protocol: str, model: str) -> Mapping[str, float]:
    for paper in (HLSTCM_PUBLISHED, IRN_PUBLISHED):
        figures = paper.get((dataset, protocol)) or paper.get((dataset, None), {})
        if model in figures:
            return {_spelling(column): percent / 100 for column, percent in figures[model].items()}
    return {}


def _spelling(label: str) -> str:
    """Copies of a dataset name their class folders high-five, high_five or HighFive."""
    return re.sub(r"[\W_]", "", label).lower()


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"
