"""report: results/report.html, and the study's main figures on the terminal."""

import shlex
from collections.abc import Iterable
from pathlib import Path

import rich.box
import rich.table
from rich.console import Console

from workflows.report.page import render
from workflows.report.tables import Table, percent, tables_of
from workflows.runs.client import open_runs
from workflows.study.records import read_record
from workflows.study.study import Study


def run(study: Study) -> None:
    tables = {dataset: tables_of(study, dataset, study.index(dataset).listing) for dataset in study.params.datasets}
    page = study.results("report.html")
    page.write_text(render(study, tables), encoding="utf-8", errors="backslashreplace")
    with open_runs(study) as runs:
        # A pulled study names runs of a store that may not be here.
        known = {run.info.run_id for run in runs.client.search_runs([runs.experiment], "tags.`hlstcm.level` = 'model'")}
        for dataset, own in tables.items():
            for row in own[0].rows:
                if (run_id := read_record(study.work("evaluate", f"{dataset}.{row.model}.json"), str)) in known:
                    runs.client.log_artifact(run_id, str(page))
    _print(table for own in tables.values() for table in own)
    example = Path(study.index(dataset).listing.clips[0].source.paths[0])
    clip = shlex.quote(str(example.relative_to(study.root))) if example.is_relative_to(study.root) else "CLIP"
    print("Report:  results/report.html\nRuns:    hlstcm ui")
    print(f"Predict: hlstcm predict models/{dataset}/{row.model} {clip}")


def _print(tables: Iterable[Table]) -> None:
    shown = rich.table.Table("dataset", "protocol", "model", box=rich.box.SIMPLE_HEAD)
    for column in ("accuracy %", "95% interval", "published"):
        shown.add_column(column, justify="right")
    for table in tables:
        name = table.dataset if table.data == "published protocol" else f"{table.dataset} ({table.data})"
        for row in table.rows:
            spread = "" if row.summary.accuracy_std is None else f" ± {percent(row.summary.accuracy_std)}"
            figures = percent(row.summary.accuracy) + spread, " to ".join(map(percent, row.summary.interval))
            shown.add_row(name, table.protocol, row.model, *figures, percent(row.published))
    Console(markup=False, highlight=False, width=120).print(shown)
