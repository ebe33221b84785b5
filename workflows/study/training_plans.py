"""Every network to train and every prediction to make in a study. Work with equal keys is done once."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import accumulate, groupby

from features.clips import Fold, Listing, Recording, Task
from features.errors import InputError
from features.events import Event
from features.shards import PEOPLE
from features.spans import Span, Stored
from hlstcm.models.baseline import BASELINE
from hlstcm.models.detector.settings import DETECTOR
from hlstcm.models.words import words_for
from hlstcm.recipe import Model, Recipe
from workflows.cluster.tasks import Example, Fit, Predict, Search, Work
from workflows.store import key_of, source_key
from workflows.study.params import Params
from workflows.study.records import Index, Manifest
from workflows.study.start import StartModel

OBSERVATION_RATIOS = tuple(tenth / 10 for tenth in range(1, 11))
_CLIPS_PER_PREDICTION = 2000
_HOURS_PER_SEARCH = 4


def recipe_key(recipe: Recipe) -> str:
    parents = {role: recipe_key(parent) for role, parent in recipe.starts_from.items()}
    return key_of(replace(recipe, starts_from={}), parents, type(recipe.network).__name__)


def _content(stored: Stored) -> object:
    """What names a clip's people, wherever its shards lie."""
    if isinstance(stored, Span):
        return [parts[PEOPLE][1] for _, parts in stored.chunks], stored.start_s, stored.end_s
    return stored[PEOPLE][1]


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
    events: tuple[str, ...] = ()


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
            clip.id: Example(
                clip.id, self.manifest.stored(clip.id), labels[clip.label], clip.group, clip.actors, clip.actor
            )
            for clip in self.listing.clips
            if self.manifest.has(clip.id)
        }
        self._events = {clip.id: Event.of(clip) for clip in self.listing.clips if self.listing.recordings}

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
                    trained = replace(trained, protocol=protocol.name, fold=fold.name, predictions=predictions)
                    planned.append(replace(trained, events=tuple(self._searches(title, name, trained, fold))))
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
            key = key_of(
                [(_content(each.stored), each.label, each.group, each.actors, each.actor) for each in examples]
            )
            self._sets[ids] = _Clips(examples, key)
        return self._sets[ids]

    def _trained(self, title: str, name: str, fold: Fold | None, seed: int) -> PlannedModel:
        task = self.params.with_candidates(self.listing.task_for(fold))
        clips = self._clips(tuple(each.id for each in self.listing.training_clips(fold)))
        if not clips.examples:
            raise InputError(f"{title}: none of its training clips could be read")
        start = self.start
        if start and fold and start.has_seen(self.dataset, self.index, (*fold.test, *fold.searched)):
            start = None  # Its test clips would have shaped the fold's weights.
        recipes = self._model(name, task, start.adapter(self.listing, fold) if start else replace).members
        members = {role: self._fit(title, each, task, clips, seed, start) for role, each in recipes.items()}
        recordings = [each for each in self.listing.training_recordings(fold) if self.manifest.has(each.id)]
        # A fold of clips has nothing to test a detector on, but for roles.
        wanted = recordings or not fold or (name != BASELINE and any(each.actor is not None for each in clips.examples))
        if (
            wanted
            and self._followed
            and (detector := self.params.detector(name, self._model(name, task), bool(recordings)))
        ):
            members[DETECTOR] = self._fit(title, detector, task, clips, seed, None, recordings)
        ids = [each.id for each in clips.examples] + [each.id for each in recordings]
        marks = {mark for each in ids for mark in self.index.marks.get(each, ())}
        marks |= start.marks if start and any(start.start_for(each, False) for each in recipes.values()) else set()
        return PlannedModel(task, members, tuple(each.label for each in clips.examples), seed, tuple(sorted(marks)))

    def _model(self, name: str, task: Task, adapt: Callable[[Recipe], Recipe] = replace) -> Model:
        return self.params.model(name, self.dataset, task, self.listing.media, adapt)

    def _fit(
        self,
        title: str,
        recipe: Recipe,
        task: Task,
        clips: _Clips,
        seed: int,
        start: StartModel | None,
        recordings: Sequence[Recording] = (),
    ) -> str:
        parents = {role: self._fit(title, each, task, clips, seed, start) for role, each in recipe.starts_from.items()}
        streams = {name: self.manifest.contents.get(name) for name in (PEOPLE, *recipe.network.inputs)}
        key = key_of(recipe_key(recipe), parents, task, clips.key, streams, seed, source_key("features", "hlstcm"))
        ids = (each.id for each in clips.examples)
        begins = start.start_for(recipe, start.has_seen(self.dataset, self.index, ids)) if start else None
        key = key_of(key, start.key, begins.knows_clips) if start and begins else key
        words = self._words(self.encoder, task.classes) if self.encoder and recipe.network.reads_words else None
        ordered = sorted(recordings, key=lambda each: self.index.keys[each.chunks[0].id])
        groups = {each.id: each.group for each in clips.examples}
        whole = tuple(
            (
                self.manifest.spans[each.id],
                tuple(self._events[at] for at in each.events),
                groups.get(each.events[0], "") if each.events else str(-number),
            )
            for number, each in enumerate(ordered, 1)
        )
        key = key_of(key, [(_content(span), *rest) for span, *rest in whole]) if whole else key
        self.work.setdefault(key, Fit(key, title, recipe, task, clips.examples, seed, parents, begins, words, whole))
        return key

    @cached_property
    def _followed(self) -> bool:
        """Whether anybody was looked for. A study of the scene alone has no people."""
        return any(self._model(name, self.listing.task).inputs != {"scene"} for name in self.params.models)

    def _searches(self, title: str, name: str, trained: PlannedModel, fold: Fold) -> Iterator[str]:
        spans = [(each, self.manifest.spans[each]) for each in fold.searched if self.manifest.has(each)]
        combine, members = self._model(name, trained.task).combine, trained.members
        hours = accumulate(span.end_s / 3600 for _, span in spans)
        for _, some in groupby(spans if DETECTOR in members else (), lambda _: next(hours) // _HOURS_PER_SEARCH):
            own = dict(some)
            key = key_of(members, combine, {each: _content(span) for each, span in own.items()}, source_key())
            self.work.setdefault(key, Search(key, title, combine, trained.task, own, members, trained.labels))
            yield key

    def _predict(self, title: str, name: str, trained: PlannedModel, ids: tuple[str, ...], early: bool) -> str:
        clips, ratios = self._clips(ids), OBSERVATION_RATIOS if early else (1.0,)
        task, members = trained.task, trained.members
        combine = self._model(name, task).combine
        key = key_of(members, combine, clips.key, [each.id for each in clips.examples], ratios, source_key())
        self.work.setdefault(key, Predict(key, title, combine, task, clips.examples, ratios, members, trained.labels))
        return key
