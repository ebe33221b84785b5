"""One model's results on one dataset, as a run with a child per fold and seed."""

import json
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import pyarrow.parquet as pq
from mlflow.entities import Metric, Param

from workflows.mlflow_model import log_model
from workflows.runs.store import Runs
from workflows.store import key_of, plain
from workflows.study.layout import PLOTS
from workflows.study.outcome import Outcome
from workflows.study.records import Curves
from workflows.study.shard_plans import ShardPlan
from workflows.study.start import StartModel
from workflows.study.study import Study

_MOST_POINTS = 100

DrawConfusion = Callable[[Mapping[str, Sequence[Sequence[int]]], Sequence[str]], bytes]


def log_results(runs: Runs, study: Study, outcome: Outcome, draw: DrawConfusion) -> str:
    """Returns the parent run's id."""
    dataset, name, listing = outcome.dataset, outcome.model, outcome.index.listing
    paths, trained = study.paths, study.trained(dataset, name)
    start = StartModel.of(study)
    adapt = start.adapter(listing, None) if start else replace
    filmed = any(clip.source.video for clip in listing.clips)
    settings: dict[str, object] = {
        "dataset": dataset,
        "model": name,
        "preset": study.params.preset,
        "track": study.tracking() if any(clip.source.needs_tracking for clip in listing.clips) else {},
        "extract": ShardPlan(study, dataset).computed if filmed else {},
        **({"start_from": study.params.start_from} if start else {}),
        **study.params.model(name, dataset, listing.task, listing.media, adapt).members,
    }
    params = dict(_flattened(json.loads(json.dumps(settings, default=plain))))
    data = key_of(sorted((outcome.index.keys[clip.id], clip.label) for clip in listing.clips))
    tags = {"dataset": dataset, "model": name, "data_hash": data, "synthetic": str(listing.synthetic).lower()}
    with runs.run(f"{outcome.title} / {name}", tags | {"hlstcm.level": "model"}) as parent:
        metrics = []
        for protocol, summary in outcome.summaries.items():
            figures = {key: value for key, value in asdict(summary).items() if type(value) in (int, float)}
            figures |= {
                f"{kind}/{key}": value
                for kind in ("events", "baseline_events")
                for key, value in getattr(summary, kind).items()
            }
            metrics += [(f"{protocol}/{key}", value, 0) for key, value in figures.items()]
            early = zip(summary.observed, summary.early_accuracy, strict=True)
            metrics += [(f"{protocol}/early_accuracy", value, round(100 * share)) for share, value in early]
        _log(runs, parent, params | {"seeds": str(list(study.params.seeds))}, metrics + _curves(trained.curves))
        files = dict.fromkeys([paths.metrics(dataset, name), paths.predictions(dataset, name)], "")
        files |= {paths.plot(dataset, name, plot): "plots" for plot in PLOTS} | {paths.sheet(dataset): "contact_sheet"}
        for file, folder in files.items():  # One by one, since the user's own files may lie beside them.
            runs.client.log_artifact(parent, str(file), folder or None)
        with tempfile.TemporaryDirectory() as temporary:
            model, chart = Path(temporary, "model"), Path(temporary, "confusion.png")
            shutil.copytree(paths.trained_model(dataset, name), model, ignore=shutil.ignore_patterns("folds"))
            log_model(model, parent)
            if any(fold.events for fold in outcome.folds):
                pq.write_table(outcome.events(), table := Path(temporary, "events.parquet"))
                runs.client.log_artifact(parent, str(table))
            for fold in outcome.folds:
                title = f"{fold.protocol} fold {fold.fold} seed {fold.seed}"
                with runs.run(title, tags | {"mlflow.parentRunId": parent}) as child:
                    scores = outcome.scores([fold])
                    own = {"protocol": fold.protocol, "fold": fold.fold, "seed": str(fold.seed)}
                    shares = [("accuracy", scores.accuracy, 0), ("mean_class_accuracy", scores.mean_class_accuracy, 0)]
                    shares += [(f"events/{key}", value, 0) for key, value in outcome.event_figures([fold]).items()]
                    _log(runs, child, params | own, shares + _curves(fold.curves))
                    chart.write_bytes(draw({f"{outcome.title}, {name}": scores.confusion}, outcome.classes))
                    runs.client.log_artifact(child, str(chart))
                    runs.client.log_artifacts(
                        child, str(paths.trained_model(dataset, name) / "folds" / fold.name), "model"
                    )
    return parent


def _curves(curves: Curves) -> list[tuple[str, float, int]]:
    return [
        (f"{member}/{key}", value, int(row["epoch"]))
        for member, curve in curves.items()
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
