"""params.yaml: read, checked, and turned into the settings of each part."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, is_dataclass, make_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, get_type_hints
from urllib.parse import parse_qs, urlsplit

from pydantic import ConfigDict, TypeAdapter, ValidationError
from ruamel.yaml import YAML, YAMLError

from features.clips import Media, Task
from features.datasets.table import DATASETS
from features.errors import InputError, unknown
from features.ranges import require_share, require_within
from features.skeletons import Skeleton
from features.streams.settings import SECTIONS, ExtractSettings, paper_settings
from features.tracking.settings import TrackSettings
from hlstcm.models.baseline import BASELINE
from hlstcm.models.detector.recipes import detector_recipe
from hlstcm.models.detector.settings import DETECTOR
from hlstcm.models.table import MODEL_NAMES, model_for
from hlstcm.recipe import Context, Model, Preset, Recipe
from workflows.cluster.session import RaySettings

AUTO = "auto"
"""Keeps the value underneath, so that a key can stand in params.yaml without deciding anything."""

Settings = TypeVar("Settings")

Section = Mapping[str, Any]
"""Settings that are laid over what the preset chooses, and checked then."""

ANY_TASK = Task(classes=())
"""Stands in before a dataset is indexed. What a model reads does not depend on the task."""


def reader_of(dataset: str) -> str:
    """A study tells datasets of one kind apart by a suffix: `folder`, `folder-2`."""
    return dataset.partition("-")[0]


@dataclass(frozen=True)
class MlflowSettings:
    tracking_uri: str | None = None
    """Left out, an SQLite file in the study."""
    experiment: str | None = None
    """Left out, the name of the study's folder."""


_StreamSections: Any = make_dataclass(
    "_StreamSections", [(name, Section, field(default_factory=dict)) for name in SECTIONS], frozen=True
)


@dataclass(frozen=True)
class Params(_StreamSections):
    """Each stream's section, such as `appearance`, is a field too."""

    datasets: tuple[str, ...] = ("demo",)
    data: Mapping[str, str] = field(default_factory=dict)
    poses: Mapping[str, str] = field(default_factory=dict)
    models: tuple[str, ...] = ("irn",)
    preset: Preset = "default"
    start_from: str | None = None
    """A saved model, whose weights the study's networks begin with."""
    seeds: tuple[int, ...] = (0,)
    folds: int | None = None
    """Where the data brings no split of its own. Left out, five or as many as the data allows; 0 tests nothing."""
    candidates: int = 6
    """Networks that learn who matters are given up to this many people, where one or two take part."""
    early_prediction: bool = True
    max_failed_share: float = 0.1
    skeletons: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    track: TrackSettings = field(default_factory=TrackSettings)
    extract: Section = field(default_factory=dict)
    sampling: Section = field(default_factory=dict)
    augmentation: Section = field(default_factory=dict)
    training: Section = field(default_factory=dict)
    recipes: Mapping[str, Section] = field(default_factory=dict)
    storage: str = "store"
    ray: RaySettings = field(default_factory=RaySettings)
    mlflow: MlflowSettings = field(default_factory=MlflowSettings)

    def __post_init__(self) -> None:
        for name in ("datasets", "models", "seeds"):
            values = getattr(self, name)
            if not values or len(set(values)) < len(values):
                raise ValueError(f"{name} must list at least one, and none twice")
        _require_known("dataset", map(reader_of, self.datasets), DATASETS)
        _require_known("model", self.models, MODEL_NAMES)
        _require_known("model", self.recipes, (*MODEL_NAMES, DETECTOR))
        for dataset in self.datasets:
            if not dataset.replace("-", "_").isidentifier():
                raise ValueError(f'the dataset name "{dataset}" may hold only letters, digits, "-" and "_"')
            if reader_of(dataset) != "demo" and dataset not in self.data:
                raise ValueError(f"data.{dataset} must say where that dataset is")
        _require_known("dataset", map(reader_of, [*self.data, *self.poses]), DATASETS)
        if not all(0 <= seed < 2**32 for seed in self.seeds):
            raise ValueError("seeds must be from 0 to 4294967295")
        if self.folds is not None and (self.folds < 0 or self.folds == 1):
            raise ValueError(f"folds must be 2 or more, or 0 to train without testing, not {self.folds}")
        require_within(self, 2, 32, "candidates")
        require_share(self, "max_failed_share")
        if "streams" in self.extract:
            raise ValueError("extract.streams follows from the models; choose those instead")
        for uri in (self.storage, self.mlflow.tracking_uri or "", *self.data.values(), *self.poses.values()):
            parts = urlsplit(uri)
            if parts.password or {"access_key", "secret_key", "password"} & parse_qs(parts.query).keys():
                raise ValueError(f"the address of {parts.hostname} holds credentials; put them in the environment")

    @property
    def own_skeletons(self) -> tuple[Skeleton, ...]:
        return tuple(Skeleton(name, joints) for name, joints in self.skeletons.items())

    def model(
        self,
        name: str,
        dataset: str,
        task: Task = ANY_TASK,
        media: Media = "video",
        adapt: Callable[[Recipe], Recipe] = replace,
    ) -> Model:
        """The baseline reads what the study's other models do.

        `adapt` changes each of the preset's recipes, before the study's settings do.
        """
        context = Context(self.preset, reader_of(dataset), task, media)
        if media == "boxes":
            context = replace(context, inputs=frozenset())
        elif name == BASELINE and media == "video" and (others := [each for each in self.models if each != BASELINE]):
            context = replace(context, inputs=frozenset().union(*(model_for(each, context).inputs for each in others)))
        model = model_for(name, context)
        members = {member: self._adjusted(adapt(recipe), [member, name]) for member, recipe in model.members.items()}
        return replace(model, members=members)

    def detector(self, name: str, model: Model, recordings: bool) -> Recipe | None:
        """The event detector of a model that follows people. Of the general settings only `epochs` suits it too."""
        if model.inputs == {"scene"}:
            return None
        recipe = detector_recipe(model.inputs, recordings, baseline=recordings and name == BASELINE)
        recipe = overlay(recipe, {"training": {"epochs": self.training.get("epochs", AUTO)}})
        return recipe if name == BASELINE else overlay(recipe, self.recipes.get(DETECTOR), f"recipes.{DETECTOR}")

    def with_candidates(self, task: Task) -> Task:
        few = task.actors <= 2 and not task.teams and self.preset != "paper"
        return replace(task, candidates=self.candidates) if few else task

    def _adjusted(self, recipe: Recipe, names: list[str]) -> Recipe:
        """The study's settings reach a network's parents too, whose sizes must match its own."""
        parents = {role: self._adjusted(parent, names) for role, parent in recipe.starts_from.items()}
        general = {"sampling": self.sampling, "augmentation": self.augmentation, "training": self.training}
        recipe = overlay(replace(recipe, starts_from=parents), general if recipe.network.descends else None)
        for name in names:
            recipe = overlay(recipe, self.recipes.get(name), f"recipes.{name}")
        return recipe

    def extraction(self, streams: frozenset[str], every_frame: bool = False) -> ExtractSettings:
        settings = paper_settings() if self.preset == "paper" else ExtractSettings()
        settings = replace(settings, streams=tuple(sorted(streams)), fps=None if every_frame else settings.fps)
        settings = overlay(settings, self.extract, "extract")
        return overlay(settings, {name: getattr(self, name) for name in SECTIONS})


def _require_known(what: str, names: Any, known: Any) -> None:
    for name in names:
        if name not in known:
            raise ValueError(unknown(what, name, known))


def checked(values: object) -> Params:
    """Settings from parsed YAML. Every section is tried now, so that no mistake waits for its stage."""
    params = overlay(Params(), values)
    params.own_skeletons  # noqa: B018
    params.extraction(frozenset())
    for dataset in params.datasets:
        for model in (*params.models, *params.recipes.keys() - {DETECTOR}):
            params.detector(model, params.model(model, dataset), reader_of(dataset) == "recordings")
    return params


def read_params(path: Path) -> Params:
    try:
        return checked(YAML(typ="safe").load(path))
    except FileNotFoundError as error:
        raise InputError(f"{path.absolute()} does not exist; run this in a folder that `hlstcm init` made") from error
    except YAMLError as error:
        raise InputError(f"{path.name}: {' '.join(str(error).split())}") from error


def overlay(base: Settings, values: object, where: str = "") -> Settings:
    """`base`, a dataclass, with `values` in place of its own. `where` is the dotted path of `values`."""
    if values is None:  # A section whose lines are all commented out.
        return base
    if not isinstance(values, Mapping):
        raise InputError(f"params.yaml: {where or 'the file'} must hold `key: value` lines, not {values!r}")
    prefix = f"{where}." if where else ""
    types = get_type_hints(type(base))
    changes: dict[str, Any] = {}
    for key, value in values.items():
        if key not in types:
            raise InputError(f"params.yaml: {unknown('setting', key, types, prefix)}")
        current = getattr(base, key)
        if value == AUTO or (value is None and isinstance(current, Mapping)):
            continue
        if is_dataclass(current):
            changes[key] = overlay(current, value, prefix + key)
        else:
            changes[key] = _typed(value, types[key], prefix + key)
    try:
        return replace(base, **changes)  # type: ignore[type-var]
    except ValueError as error:
        raise InputError(f"params.yaml: {where + ': ' if where else ''}{error}") from error


def _typed(value: object, annotation: Any, where: str) -> object:
    if getattr(annotation, "__origin__", None) is tuple and not isinstance(value, list):
        value = [value]  # `seeds: 0` means `seeds: [0]`.
    try:
        return TypeAdapter(annotation, config=ConfigDict(allow_inf_nan=False)).validate_python(value)
    except ValidationError as error:
        raise InputError(f"params.yaml: {where}: {error.errors()[0]['msg']}, not {value!r}") from error
