"""Every network to train and every prediction to make in a study. Work with equal keys is done once."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from features.clips import Fold, Listing, Task
from features.errors import InputError
from features.shards import PEOPLE
from hlstcm.models.words import words_for
from hlstcm.recipe import Model, Recipe
from workflows.cluster.tasks import Example, Fit, Predict, Work
from workflows.store import key_of, source_key
from workflows.study.params import Params
from workflows.study.records import Index, Manifest
from workflows.study.start import StartModel

OBSERVATION_RATIOS = tuple(tenth / 10 for tenth in range(1, 11))
_CLIPS_PER_PREDICTION = 2000


def recipe_key(recipe: Recipe) -> str:
    parents = {role: recipe_key(parent) for role, parent in recipe.starts_from.items()}
    return key_of(replace(recipe, starts_from={}), parents, type(recipe.network).__name__)


@dataclass(frozen=True)
class PlannedModel:
    """A model trained on one set of clips. Without a protocol and fold, it is the model for use."""

    task: Task
    members: Mapping[str, str]
    labels: tuple[int, ...]
    """Of the training clips."""
    seed: int
    marks: tuple[str, ...] = ()
    """Of every recording that has shaped its weights."""
    protocol: str = ""
    fold: str = ""
    predictions: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Clips:
    examples: tuple[Example, ...]
    key: str


@dataclass
class Planner:
    """Plans one dataset's models, adding what they need to `work`, each piece after those that it needs."""

    dataset: str
    index: Index
    manifest: Manifest
    work: dict[str, Work]
    params: Params
    start: StartModel | None = None
    encoder: str | None = None
    """The scene stream's. Its text side runs here, so workers need not have it."""
    _sets: dict[tuple[str, ...], _Clips] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._words = cache(words_for)
        labels = {name: number for number, name in enumerate(self.listing.task.classes)}
        self._examples = {
            clip.id: Example(clip.id, self.manifest.parts(clip.id), labels[clip.label], clip.group, clip.actors)
            for clip in self.listing.clips
            if clip.id in self.manifest.shards
        }

    @property
    def listing(self) -> Listing:
        return self.index.listing

    def folds(self, name: str, seeds: Iterable[int], early: bool) -> list[PlannedModel]:
        planned = []
        for seed in seeds:
            for protocol in self.listing.protocols:
                for fold in protocol.folds:
                    title = f"{self.dataset}, {name}, {protocol.name} fold {fold.name}, seed {seed}"
                    trained = self._trained(title, name, fold, seed)
                    test = [clip for clip in fold.test if clip in self._examples]
                    predictions = tuple(
                        self._predict(title, name, trained, tuple(test[at : at + _CLIPS_PER_PREDICTION]), early)
                        for at in range(0, len(test), _CLIPS_PER_PREDICTION)
                    )
                    planned.append(replace(trained, protocol=protocol.name, fold=fold.name, predictions=predictions))
        return planned

    def final(self, name: str, seed: int) -> PlannedModel:
        return self._trained(f"{self.dataset}, {name}, the model for use", name, None, seed)

    def _clips(self, ids: tuple[str, ...]) -> _Clips:
        """In the order of their content's keys, which neither renaming the files nor new code changes."""
        if ids not in self._sets:
            ordered = sorted(ids, key=self.index.keys.__getitem__)
            found = [self._examples[clip] for clip in ordered if clip in self._examples]
            groups: dict[str, int] = {}
            examples = tuple(replace(each, group=str(groups.setdefault(each.group, len(groups)))) for each in found)
            key = key_of([(each.parts[PEOPLE][1], each.label, each.group, each.actors) for each in examples])
            self._sets[ids] = _Clips(examples, key)
        return self._sets[ids]

    def _trained(self, title: str, name: str, fold: Fold | None, seed: int) -> PlannedModel:
        task = self.params.with_candidates(self.listing.task_for(fold))
        clips = self._clips(tuple(each.id for each in self.listing.training_clips(fold)))
        if not clips.examples:
            raise InputError(f"{title}: none of its training clips could be read")
        start = self.start
        if start and fold and start.has_seen(self.dataset, self.index, fold.test):
            start = None  # Its test clips would have shaped the fold's weights.
        recipes = self._model(name, task, start.adapter(self.listing, fold) if start else replace).members
        members = {role: self._fit(title, each, task, clips, seed, start) for role, each in recipes.items()}
        marks = {mark for each in clips.examples for mark in self.index.marks.get(each.id, ())}
        marks |= start.marks if start and any(start.start_for(each, False) for each in recipes.values()) else set()
        return PlannedModel(task, members, tuple(each.label for each in clips.examples), seed, tuple(sorted(marks)))

    def _model(self, name: str, task: Task, adapt: Callable[[Recipe], Recipe] = replace) -> Model:
        return self.params.model(name, self.dataset, task, self.listing.filmed, adapt)

    def _fit(self, title: str, recipe: Recipe, task: Task, clips: _Clips, seed: int, start: StartModel | None) -> str:
        parents = {role: self._fit(title, each, task, clips, seed, start) for role, each in recipe.starts_from.items()}
        streams = {name: self.manifest.contents.get(name) for name in (PEOPLE, *recipe.network.inputs)}
        key = key_of(recipe_key(recipe), parents, task, clips.key, streams, seed, source_key("features", "hlstcm"))
        ids = (each.id for each in clips.examples)
        begins = start.start_for(recipe, start.has_seen(self.dataset, self.index, ids)) if start else None
        key = key_of(key, start.key, begins.knows_clips) if start and begins else key
        words = self._words(self.encoder, task.classes) if self.encoder and recipe.network.reads_words else None
        self.work.setdefault(key, Fit(key, title, recipe, task, clips.examples, seed, parents, begins, words))
        return key

    def _predict(self, title: str, name: str, trained: PlannedModel, ids: tuple[str, ...], early: bool) -> str:
        clips, ratios = self._clips(ids), OBSERVATION_RATIOS if early else (1.0,)
        task, members = trained.task, trained.members
        combine = self._model(name, task).combine
        key = key_of(members, combine, clips.key, [each.id for each in clips.examples], ratios, source_key())
        self.work.setdefault(key, Predict(key, title, combine, task, clips.examples, ratios, members, trained.labels))
        return key
