"""The report's page: one file, with its pictures inside it and no script."""

import base64
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from features.clips import Listing
from workflows.report.charts import drawn_names, early_chart
from workflows.report.few_labels import FewLabels
from workflows.report.insights import Insights
from workflows.report.strips import Strip, strips_of
from workflows.report.tables import Table, models_of, percent
from workflows.runs.store import git_commit
from workflows.study.records import read_record
from workflows.study.shard_plans import ShardPlan
from workflows.study.start import start_notes
from workflows.study.study import Study

_LOOKED_INTO = ("hlstcm", "irn", "scene", "fusion")
"""A study of a whole paper has too many models to show the mistakes and attention of each."""


@dataclass(frozen=True)
class ModelPart:
    name: str
    plots: list[bytes]
    mistakes: bytes | None
    attention: list[bytes]
    crowds: bytes | None
    weights: Mapping[str, float]


@dataclass(frozen=True)
class DatasetPart:
    name: str
    listing: Listing
    networks: list[str]
    tables: Sequence[Table]
    early: list[bytes]
    sheet: bytes
    models: list[ModelPart]
    failed: Mapping[str, str]
    numbered: Mapping[str, str]
    """The classes that pictures may call by a number."""
    started: list[str]
    """What must be said about the model that the study started from."""
    strips: Mapping[str, tuple[str, list[Strip]]]
    """By protocol, a model and its test recordings."""


def render(study: Study, tables: Mapping[str, Sequence[Table]], few: Mapping[str, FewLabels]) -> str:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"percent": percent, "embedded": _embedded}
    timings = {path.stem: read_record(path, float) for path in study.paths.timings.glob("*.json")}
    stages = ("index", "track", "extract", "train", "evaluate")
    return environment.get_template("page.html").render(
        name=study.home.name,
        params=study.params,
        few=few,
        datasets=[_dataset(study, dataset, own) for dataset, own in tables.items()],
        seconds={stage: sum(took for name, took in timings.items() if name.startswith(stage)) for stage in stages},
        settings=study.paths.params.read_text(encoding="utf-8-sig"),
        commit=git_commit(study),
        versions={"Python": platform.python_version(), **{name: version(name) for name in ("hlstcm", "torch", "ray")}},
    )


def _dataset(study: Study, dataset: str, tables: Sequence[Table]) -> DatasetPart:
    index, manifest = study.index(dataset), study.manifest("extract", dataset)
    listing = index.listing
    insights = Insights(study, dataset, listing, manifest)
    names = models_of(study, dataset, listing)
    closely = ([name for name in names if name in _LOOKED_INTO] or names[-1:]) if tables else []
    plots = ("confusion", "learning") if tables and tables[0].has_classes else ("learning",)
    models = [
        ModelPart(
            name,
            [study.paths.plot(dataset, name, plot).read_bytes() for plot in plots],
            insights.mistakes(name) if name in closely else None,
            insights.attention(name) if name in closely and (name != "fusion" or len(closely) == 1) else [],
            insights.crowds(name) if closely[-1:] == [name] else None,
            insights.weights(name),
        )
        for name in names
    ]
    title = dataset + " (synthetic)" * listing.synthetic
    early = [
        early_chart({row.model: row.summary for row in table.rows}, f"{title}, {table.protocol}")
        for table in tables
        if study.params.early_prediction and table.has_classes
    ]
    plan = ShardPlan(study, dataset)
    networks = [study.tracking().detector] * bool(plan.tracked) + list(plan.computed.networks())
    failed, unpredicted = {}, {name: insights.unpredicted(name) for name in names}
    for clip, cause in (item for own in unpredicted.values() for item in own.items()):
        whose = [name for name in names if clip in unpredicted[name]]
        failed[clip] = cause if whose == names else f"{cause} (only for {', '.join(whose)})"
    failed |= manifest.failed
    numbered = {
        name: shown for name, shown in drawn_names(listing.task.classes, any_font=False).items() if shown != name
    }
    sheet = study.paths.sheet(dataset).read_bytes()
    strips = {table.protocol: strips_of(study, table) for table in tables if table.events}
    return DatasetPart(
        dataset, listing, networks, tables, early, sheet, models, failed, numbered, start_notes(study, dataset), strips
    )


def _embedded(picture: bytes) -> str:
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
