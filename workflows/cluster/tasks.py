"""The kinds of training work, as values that travel to a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from features.clips import Task
from features.events import Event
from features.spans import Span, Stored
from features.storage import Place
from hlstcm.models.words import Words
from hlstcm.recipe import Combine, Recipe
from workflows.store import Store

if TYPE_CHECKING:
    from hlstcm.training.transfer import Start

EVENTS = pa.schema(
    {
        "recording": pa.string(),
        "start_s": pa.float64(),
        "end_s": pa.float64(),
        "people": pa.list_(pa.int64()),
        "label": pa.string(),
        "probability": pa.float64(),
        "actor": pa.int64(),
    }
)
"""What a `Search` gives."""


@dataclass(frozen=True)
class Example:
    """A clip in the store."""

    id: str
    stored: Stored
    label: int
    group: str
    actors: tuple[int, ...]
    actor: int | None = None

    @property
    def is_event(self) -> bool:
        return isinstance(self.stored, Span)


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
    start: "Start | None" = None
    """A saved network that it starts from. It travels with the work, so workers need not see the model's folder."""
    words: Words | None = None
    recordings: tuple[tuple[Span, tuple[Event, ...], str], ...] = ()
    """What an event detector learns from, if not from the examples: each recording, its events and its group."""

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
    trained_on: tuple[int, ...]
    """The labels of their training clips."""

    def result(self, store: Store) -> Place:
        return store.predictions(self.key)


@dataclass(frozen=True)
class Search:
    """Run one model's timeline on test recordings."""

    key: str
    title: str
    combine: Combine
    task: Task
    recordings: Mapping[str, Span]
    needs: Mapping[str, str]
    trained_on: tuple[int, ...]
    """Both as in `Predict`."""

    def result(self, store: Store) -> Place:
        return store.predictions(self.key)


Work = Fit | Predict | Search


@dataclass(frozen=True)
class Brief:
    """All the work of one run."""

    work: Sequence[Work]
    store: Store
    scratch: Place
    threads: int
    shared: bool
    """Whether all workers train each network together."""

    @property
    def error(self) -> Place:
        """Holds the message of an error that trying again would not cure."""
        return self.scratch / "error"

    def share_of(self, rank: int, workers: int) -> list[Work]:
        """Dealt out in turn, kind by kind, so that each worker gets as much of each. What others need comes first."""
        fits = [each for each in self.work if isinstance(each, Fit)]
        kinds = list(dict.fromkeys(repr(fit.recipe) for fit in fits))
        fits.sort(key=lambda fit: (_depth(fit.recipe), kinds.index(repr(fit.recipe))))
        predictions = [each for each in self.work if not isinstance(each, Fit)]
        everything: list[Work] = [*fits, *predictions]
        return [*fits, *predictions[rank::workers]] if self.shared else everything[rank::workers]

    def tell(self, fit: Fit, share: float) -> None:
        (self.scratch / f"progress/{fit.key}").write(str(share).encode())

    def networks_done(self) -> float:
        """With the part that is done of those in training."""
        stored = {name.partition(".")[0] for name in (self.store.root / "networks").files()}
        running = (self.scratch / "progress").files().keys() & {each.key for each in self.work} - stored
        shares = [float((self.scratch / f"progress/{key}").read()) for key in running]
        return sum(each.key in stored for each in self.work) + sum(shares)


def _depth(recipe: Recipe) -> int:
    return max((1 + _depth(parent) for parent in recipe.starts_from.values()), default=0)
