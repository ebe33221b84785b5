"""evaluate: one model's predictions on one dataset, scored, drawn, and logged to MLflow."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from features.storage import local
from workflows.report.charts import confusion_chart, early_chart, line_chart, no_chart
from workflows.runs.store import open_runs
from workflows.study.layout import PLOTS
from workflows.study.model_copies import copy_models
from workflows.study.outcome import PREDICTIONS, UNTESTED, Outcome
from workflows.study.records import Trained, write_record
from workflows.study.study import Study


def run(study: Study, dataset: str, model: str) -> None:
    copy_models(study)  # DVC may have taken `train` from its cache, without running it.
    paths, trained = study.paths, study.trained(dataset, model)

    def write(metrics: object, predictions: pa.Table, charts: Mapping[str, bytes], why_not: str) -> None:
        """DVC wants every file, even where there is nothing to show."""
        write_record(paths.metrics(dataset, model), metrics)
        with local(paths.predictions(dataset, model)).writing() as stream:
            pq.write_table(predictions, stream)
        for name in PLOTS:
            local(paths.plot(dataset, model, name)).write(charts.get(name) or no_chart(why_not))

    if trained.skipped:
        write({"skipped": trained.skipped}, PREDICTIONS.empty_table(), {}, f"{model} {trained.skipped}")
        write_record(paths.run_id(dataset, model), None)
        return
    index, manifest = study.index(dataset), study.manifest("extract", dataset)
    outcome = Outcome(dataset, model, index, manifest, trained.folds, paths, trained.baseline)
    write(outcome.summaries or {"untested": UNTESTED}, outcome.predictions(), _charts(outcome, trained), UNTESTED)
    with open_runs(study) as runs:
        from workflows.runs.results import log_results

        write_record(paths.run_id(dataset, model), log_results(runs, study, outcome, confusion_chart))


def _charts(outcome: Outcome, trained: Trained) -> dict[str, bytes]:
    title, summaries = f"{outcome.title}, {outcome.model}", outcome.summaries
    curves = [fold.curves for fold in trained.folds] or [trained.curves]
    losses = {
        member: [
            ([row["epoch"] for row in each[member]], [row["loss"] for row in each[member]])
            for each in curves
            if member in each
        ]
        for member in curves[0]
    }
    shown = f"{title}: each fold and seed" if summaries else title
    at_once = f"{outcome.model} is fitted in one step, and has no learning curve"
    charts = {"learning": line_chart(losses, shown, "epoch", "training loss") if losses else no_chart(at_once)}
    if summaries:
        matrices = {f"{title}, {protocol}": summary.confusion for protocol, summary in summaries.items()}
        charts["confusion"] = confusion_chart(matrices, outcome.classes)
        charts["early-prediction"] = early_chart(summaries, title)
    return charts
