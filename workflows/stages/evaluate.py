"""evaluate: one model's predictions on one dataset, scored, drawn, and logged to MLflow."""

import pyarrow.parquet as pq

from workflows.report.charts import confusion_chart, line_chart
from workflows.runs.client import open_runs
from workflows.study.outcome import PREDICTIONS, Outcome
from workflows.study.records import write_record
from workflows.study.study import Study


def run(study: Study, dataset: str, model: str) -> None:
    trained, folder = study.trained(dataset, model), study.results(dataset, model)
    logged = study.work("evaluate", f"{dataset}.{model}.json")
    (folder / "plots").mkdir(parents=True, exist_ok=True)
    if trained.skipped:  # dvc.yaml pairs every dataset with every model, and DVC wants each stage's files.
        pq.write_table(PREDICTIONS.empty_table(), folder / "predictions.parquet")
        write_record(folder / "metrics.json", {"skipped": trained.skipped})
        write_record(logged, None)
        return
    manifest = study.manifest("extract", dataset)
    outcome = Outcome(dataset, model, study.index(dataset), manifest, trained.folds, study.store)
    pq.write_table(outcome.predictions(), folder / "predictions.parquet")
    write_record(folder / "metrics.json", outcome.summaries)
    for name, chart in _charts(outcome).items():
        (folder / "plots" / f"{name}.png").write_bytes(chart)
    with open_runs(study) as runs:
        from workflows.runs.results import log_results

        write_record(logged, log_results(runs, study, outcome))


def _charts(outcome: Outcome) -> dict[str, bytes]:
    title, summaries = f"{outcome.title}, {outcome.model}", outcome.summaries
    charts = {
        f"confusion-{protocol}": confusion_chart(summary.confusion, summary.classes, f"{title}, {protocol}")
        for protocol, summary in summaries.items()
    }
    losses = {
        member: [
            ([row["epoch"] for row in fold.curves[member]], [row["loss"] for row in fold.curves[member]])
            for fold in outcome.folds
        ]
        for member in outcome.folds[0].curves
    }
    charts["learning"] = line_chart(losses, f"{title}: each fold and seed", "epoch", "training loss")
    early = {protocol: [(summary.observed, summary.early_accuracy)] for protocol, summary in summaries.items()}
    charts["early-prediction"] = line_chart(early, title, "share of the clip observed", "accuracy", (0, 1.02))
    return charts
