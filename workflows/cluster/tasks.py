"""The two kinds of training work, as values that travel to a worker."""

from collections.abc import Mapping
from dataclasses import dataclass

from features.clips import Task
from features.storage import Place
from hlstcm.recipe import Combine, Recipe
from workflows.study.store import Store


@dataclass(frozen=True)
class Example:
    """A clip in the store."""

    id: str
    shard: str
    key: str
    label: int
    group: str
    actors: tuple[int, ...]


@dataclass(frozen=True)
class Fit:
    """Train one network."""

    key: str
    title: str
    recipe: Recipe
    task: Task
    examples: tuple[Example, ...]
    seed: int
    needs: Mapping[str, str]
    """The keys of the networks that it starts from."""

    def result(self, store: Store) -> Place:
        return store.member(self.key)


@dataclass(frozen=True)
class Predict:
    """Run one model on test clips."""

    key: str
    title: str
    combine: Combine
    task: Task
    examples: tuple[Example, ...]
    ratios: tuple[float, ...]
    """The shares of each clip to predict from."""
    needs: Mapping[str, str]
    """The keys of the model's members."""

    def result(self, store: Store) -> Place:
        return store.predictions(self.key)


Work = Fit | Predict
