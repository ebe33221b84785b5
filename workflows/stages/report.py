"""report: results/report.html, and the study's main figures on the terminal."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import rich.box
import rich.table
from rich.console import Console

from features.storage import local
from workflows.report.few_labels import few_labels
from workflows.report.page import render
from workflows.report.tables import Table, models_of, percent, tables_of
from workflows.runs.store import open_runs
from workflows.study.outcome import UNTESTED
from workflows.study.records import read_record
from workflows.study.start import start_notes
from workflows.study.study import Study


def run(study: Study) -> None:
    paths, listings = study.paths, {dataset: study.index(dataset).listing for dataset in study.params.datasets}
    tables = {dataset: tables_of(study, dataset, listing) for dataset, listing in listings.items()}
    few = {dataset: few_labels(study, dataset, own) for dataset, own in tables.items()}
    local(paths.report).write(render(study, tables, few).encode(errors="backslashreplace"))
    models = [(dataset, model) for dataset in listings for model in models_of(study, dataset, listings[dataset])]
    with open_runs(study) as runs:
        # A pulled study names runs of a store that may not be here.
        known = {run.info.run_id for run in runs.client.search_runs([runs.experiment], "tags.`hlstcm.level` = 'model'")}
        for run_id in known & {read_record(paths.run_id(*each), str) for each in models}:
            runs.client.log_artifact(run_id, str(paths.report))
    tested = [table for own in tables.values() for table in own]
    if not tested:
        print(f"The models are trained, and {UNTESTED}")
    _print([table for table in tested if table.has_classes])
    _print_events([table for table in tested if table.events])
    for dataset in listings:
        for note in filter(
            None, [*start_notes(study, dataset), *[*few[dataset].cautions.values()][:1], few[dataset].advice]
        ):
            print(f"note: {dataset}: {note}")
    dataset, model = models[-1]
    example = Path(listings[dataset].clips[0].source.paths[0])
    clip = shlex.quote(str(example.relative_to(paths.root))) if example.is_relative_to(paths.root) else "CLIP"
    print(f"Report:  {paths.report.relative_to(paths.root)}\nRuns:    hlstcm ui")
    clip += " --timeline" * bool(listings[dataset].recordings)
    print(f"Predict: hlstcm predict {paths.model(dataset, model).relative_to(paths.root)} {clip}")


def _print(tables: Sequence[Table]) -> None:
    if not tables:
        return
    shown = rich.table.Table("dataset", "protocol", "model", box=rich.box.SIMPLE_HEAD)
    for column in ("accuracy %", "95% interval", "published"):
        shown.add_column(column, justify="right")
    for table in tables:
        name = table.dataset if table.data == "published protocol" else f"{table.dataset} ({table.data})"
        for row in table.rows:
            spread = "" if row.summary.accuracy_std is None else f" ± {percent(row.summary.accuracy_std)}"
            figures = percent(row.summary.accuracy) + spread, " to ".join(map(percent, row.summary.interval))
            shown.add_row(name, table.protocol, row.model, *figures, percent(row.published))
        for title, accuracy in table.baselines.items():
            shown.add_row(name, table.protocol, title, percent(accuracy))
    Console(markup=False, highlight=False, width=120).print(shown)
    for table in tables:
        for note in filter(None, (table.sharing, table.beaten)):
            print(f"note: {table.dataset}, {table.protocol}: {note}")


def _print_events(tables: Sequence[Table]) -> None:
    shown = rich.table.Table("dataset", "protocol", "model", box=rich.box.SIMPLE_HEAD)
    for column in ("event F1", "of any label", "false alarms an hour"):
        shown.add_column(column, justify="right")
    for table in tables:
        for model, own in table.events.items():
            figures = (
                f"{own['f1_with_label_50']:.2f}",
                f"{own['f1_any_label_50']:.2f}",
                f"{own['false_alarms_per_hour']:.1f}",
            )
            shown.add_row(table.dataset, table.protocol, model, *figures)
    if tables:
        print("Events found in whole recordings, at half overlap:")
        Console(markup=False, highlight=False, width=120).print(shown)
