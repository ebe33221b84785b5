"""Every network to train and every prediction to make in a study. Work with equal keys is done once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from features.clips import Listing, Task
from features.errors import InputError
from hlstcm.recipe import Model, Recipe
from workflows.cluster.tasks import Example, Fit, Predict, Work
from workflows.study.keys import code_key, key_of
from workflows.study.records import Index, Manifest

FIT_CODE = ("hlstcm.training.loop", "features.actors")
PREDICT_CODE = ("workflows.cluster.predicting",)
TRAIN_CODE = (*FIT_CODE, *PREDICT_CODE, "workflows.study.training_plans", "workflows.stages.train")

OBSERVATION_RATIOS = tuple(tenth / 10 for tenth in range(1, 11))
_CLIPS_PER_PREDICTION = 2000


def recipe_key(recipe: Recipe) -> str:
    network = type(recipe.network)
    parents = {role: recipe_key(parent) for role, parent in recipe.starts_from.items()}
    return key_of(replace(recipe, starts_from={}), parents, network.__name__, code_key(network.__module__))


@dataclass(frozen=True)
class PlannedModel:
    """A model trained on one set of clips. Without a protocol and fold, it is the model for use."""

    members: Mapping[str, str]
    seed: int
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
    _sets: dict[tuple[str, ...], _Clips] = field(default_factory=dict)

    def __post_init__(self) -> None:
        labels = {name: number for number, name in enumerate(self.task.classes)}
        self._examples = {
            clip.id: Example(clip.id, *self.manifest.shards[clip.id], labels[clip.label], clip.group, clip.actors)
            for clip in self.listing.clips
            if clip.id in self.manifest.shards
        }

    @property
    def listing(self) -> Listing:
        return self.index.listing

    @property
    def task(self) -> Task:
        return self.listing.task

    def folds(self, name: str, model: Model, seeds: Iterable[int], early: bool) -> list[PlannedModel]:
        planned = []
        for seed in seeds:
            for protocol in self.listing.protocols:
                for fold in protocol.folds:
                    title = f"{self.dataset}, {name}, {protocol.name} fold {fold.name}, seed {seed}"
                    members = self._members(title, model, fold.train, seed)
                    test = [clip for clip in fold.test if clip in self._examples]
                    predictions = tuple(
                        self._predict(title, model, members, tuple(test[at : at + _CLIPS_PER_PREDICTION]), early)
                        for at in range(0, len(test), _CLIPS_PER_PREDICTION)
                    )
                    planned.append(PlannedModel(members, seed, protocol.name, fold.name, predictions))
        return planned

    def final(self, name: str, model: Model, seed: int) -> PlannedModel:
        folds = self.listing.protocols[0].folds
        clips = folds[0].train if len(folds) == 1 else tuple(clip.id for clip in self.listing.clips)
        return PlannedModel(self._members(f"{self.dataset}, {name}, the model for use", model, clips, seed), seed)

    def _clips(self, ids: tuple[str, ...]) -> _Clips:
        """In the order of their content's keys, which neither renaming the files nor new code changes."""
        if ids not in self._sets:
            ordered = sorted(ids, key=self.index.keys.__getitem__)
            found = [self._examples[clip] for clip in ordered if clip in self._examples]
            groups: dict[str, int] = {}
            examples = tuple(replace(each, group=str(groups.setdefault(each.group, len(groups)))) for each in found)
            key = key_of([(each.key, each.label, each.group, each.actors) for each in examples])
            self._sets[ids] = _Clips(examples, key)
        return self._sets[ids]

    def _members(self, title: str, model: Model, ids: tuple[str, ...], seed: int) -> dict[str, str]:
        clips = self._clips(ids)
        if not clips.examples:
            raise InputError(f"{title}: none of its training clips could be read")
        return {name: self._fit(title, recipe, clips, seed) for name, recipe in model.members.items()}

    def _fit(self, title: str, recipe: Recipe, clips: _Clips, seed: int) -> str:
        parents = {role: self._fit(title, parent, clips, seed) for role, parent in recipe.starts_from.items()}
        streams = {name: self.manifest.contents.get(name) for name in ("people", *recipe.network.inputs)}
        key = key_of(recipe_key(recipe), parents, self.task, clips.key, streams, seed, code_key(*FIT_CODE))
        self.work.setdefault(key, Fit(key, title, recipe, self.task, clips.examples, seed, parents))
        return key

    def _predict(self, title: str, model: Model, members: dict[str, str], ids: tuple[str, ...], early: bool) -> str:
        clips, ratios = self._clips(ids), OBSERVATION_RATIOS if early else (1.0,)
        names = [each.id for each in clips.examples]
        key = key_of(members, model.combine, clips.key, names, ratios, code_key(*PREDICT_CODE))
        self.work.setdefault(key, Predict(key, title, model.combine, self.task, clips.examples, ratios, members))
        return key
