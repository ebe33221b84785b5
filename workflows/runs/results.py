"""One model's results on one dataset, as a run with a child per fold and seed."""

import json
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from mlflow.entities import Metric, Param

from workflows.mlflow_model import log_model
from workflows.report.charts import confusion_chart
from workflows.runs.client import Runs
from workflows.study.keys import key_of, plain
from workflows.study.outcome import Outcome
from workflows.study.records import TrainedFold
from workflows.study.shard_plans import describing
from workflows.study.study import Study

_MOST_POINTS = 100


def log_results(runs: Runs, study: Study, outcome: Outcome) -> str:
    """Returns the parent run's id."""
    dataset, name, listing = outcome.dataset, outcome.model, outcome.index.listing
    filmed = any(clip.source.video for clip in listing.clips)
    settings: dict[str, object] = {
        "dataset": dataset,
        "model": name,
        "preset": study.params.preset,
        "track": study.tracking() if any(clip.source.needs_tracking for clip in listing.clips) else {},
        "extract": describing(study, dataset, outcome.index).computed if filmed else {},
        **study.params.model(name, dataset, listing.task).members,
    }
    params = dict(_flattened(json.loads(json.dumps(settings, default=plain))))
    data = key_of(sorted((outcome.index.keys[clip.id], clip.label) for clip in listing.clips))
    tags = {"dataset": dataset, "model": name, "data_hash": data, "synthetic": str(listing.synthetic).lower()}
    with runs.run(f"{outcome.title} / {name}", tags | {"hlstcm.level": "model"}) as parent:
        metrics = []
        for protocol, summary in outcome.summaries.items():
            figures = {key: value for key, value in asdict(summary).items() if type(value) in (int, float)}
            metrics += [(f"{protocol}/{key}", value, 0) for key, value in figures.items()]
            early = zip(summary.observed, summary.early_accuracy, strict=True)
            metrics += [(f"{protocol}/early_accuracy", value, round(100 * share)) for share, value in early]
        _log(runs, parent, params | {"seeds": str(list(study.params.seeds))}, metrics + _curves(outcome.folds[0]))
        runs.client.log_artifacts(parent, str(study.results(dataset, name)))
        runs.client.log_artifact(parent, str(study.work("sheets", f"{dataset}.jpg")), "contact_sheet")
        with tempfile.TemporaryDirectory() as temporary:
            model = Path(temporary, "model")
            shutil.copytree(study.root / "models" / dataset / name, model, ignore=shutil.ignore_patterns("folds"))
            log_model(model, parent)
        for fold in outcome.folds:
            title = f"{fold.protocol} fold {fold.fold} seed {fold.seed}"
            with runs.run(title, tags | {"mlflow.parentRunId": parent}) as child:
                _log_fold(runs, child, study, outcome, fold, params)
    return parent


def _log_fold(
    runs: Runs, run: str, study: Study, outcome: Outcome, fold: TrainedFold, params: Mapping[str, str]
) -> None:
    scores = outcome.scores([fold])
    figures = [("accuracy", scores.accuracy, 0), ("mean_class_accuracy", scores.mean_class_accuracy, 0)]
    own = {"protocol": fold.protocol, "fold": fold.fold, "seed": str(fold.seed)}
    _log(runs, run, {**params, **own}, figures + _curves(fold))
    with tempfile.TemporaryDirectory() as temporary:
        chart = confusion_chart(scores.confusion, outcome.classes, f"{outcome.title}, {outcome.model}")
        Path(temporary, "confusion.png").write_bytes(chart)
        runs.client.log_artifacts(run, temporary)
    runs.client.log_artifacts(run, str(study.root / fold.folder), "model")


def _curves(fold: TrainedFold) -> list[tuple[str, float, int]]:
    return [
        (f"{member}/{key}", value, int(row["epoch"]))
        for member, curve in fold.curves.items()
        for row in curve[:: -(1 + len(curve) // _MOST_POINTS)][::-1]
        for key, value in row.items()
        if key != "epoch"
    ]


def _log(runs: Runs, run: str, params: Mapping[str, str], metrics: list[tuple[str, float, int]]) -> None:
    now = int(time.time() * 1000)
    points = [Metric(key, value, now, step) for key, value, step in metrics]
    runs.client.log_batch(run, points, [Param(key, value) for key, value in params.items()])


def _flattened(values: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, str(value)
