"""One model's predictions on one dataset, and the figures that follow from them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from features.clips import Protocol
from features.events import Event
from hlstcm.events.scores import Searched, score_events, true_events
from hlstcm.metrics import NO_PREDICTION, Scores, interval, predicted, score
from workflows.cluster.tasks import EVENTS
from workflows.study.layout import Layout
from workflows.study.records import Index, Manifest, TrainedFold

UNTESTED = "nothing was tested, since `folds` is 0"

PREDICTIONS = pa.schema(
    {
        "protocol": pa.string(),
        "fold": pa.string(),
        "seed": pa.int64(),
        "clip_id": pa.string(),
        "label": pa.string(),
        "predicted": pa.string(),
        "probabilities": pa.list_(pa.float32()),
        "problem": pa.string(),
        "actor": pa.int64(),
    }
)


@dataclass(frozen=True)
class Summary:
    """A protocol's entry in metrics.json. Shares are fractions of all its test clips, and means over the seeds."""

    accuracy: float
    mean_class_accuracy: float
    baseline_accuracy: float
    """Of extra trees on plain statistics, on the same folds."""
    largest_class_accuracy: float
    """Of always answering the largest class of the fold's training clips."""
    accuracy_std: float | None
    """Between seeds."""
    calibration_error: float | None
    clips: int
    data: str
    """"synthetic", "published protocol" or "not a published protocol"."""
    # `dvc metrics show` passes over lists, which keeps its table narrow.
    interval: list[float]
    seed_accuracy: list[float]
    fold_accuracy: list[float]
    classes: list[str]
    class_accuracy: list[float | None]
    confusion: list[list[int]]
    """Summed over the seeds, with a last column for clips that got no prediction."""
    observed: list[float]
    early_accuracy: list[float]
    """When only that share of each clip is observed."""
    class_accuracy_partners_swapped: list[float | None]
    """When each test clip's second actor comes from another test clip of its class."""
    shared_recordings: list[str]
    """Recordings with clips on both sides of the split."""
    role_accuracy: float | None = None
    """Over the test clips whose actor is known."""
    events: dict[str, float] = field(default_factory=dict)
    """Of the timelines of whole test recordings, as `EventScores.figures` names them."""
    baseline_events: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    dataset: str
    model: str
    index: Index
    manifest: Manifest
    folds: Sequence[TrainedFold]
    paths: Layout
    baseline: Sequence[TrainedFold]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.index.listing.task.classes

    @property
    def title(self) -> str:
        return f"{self.dataset} (synthetic)" if self.index.listing.synthetic else self.dataset

    @cached_property
    def _labels(self) -> dict[str, int]:
        return {clip.id: self.classes.index(clip.label) for clip in self.index.listing.clips}

    @cached_property
    def _tested(self) -> dict[str, "_Tested"]:
        tests = {(each.name, fold.name): fold.test for each in self.index.listing.protocols for fold in each.folds}
        return {fold.name: self._read(fold, tests[fold.protocol, fold.fold]) for fold in self.folds}

    def _read(self, fold: TrainedFold, clips: Sequence[str]) -> "_Tested":
        tested = _Tested(clips, {clip: self.manifest.failed.get(clip) for clip in clips}, {}, {})
        places = {clip: place for place, clip in enumerate(clips)}
        for key in fold.predictions:
            for row in pq.read_table(self.paths.trained_predictions(self.dataset, self.model, key)).to_pylist():
                condition = (row["observed"], row["partner_swapped"])
                if condition not in tested.probabilities:
                    tested.probabilities[condition] = np.full((len(clips), len(self.classes)), np.nan, np.float32)
                if (actor := row.get("actor")) is not None:
                    tested.actors[row["clip_id"]] = actor
                if row["probabilities"]:
                    tested.probabilities[condition][places[row["clip_id"]]] = row["probabilities"]
                elif condition == _WHOLE:
                    tested.problems[row["clip_id"]] = row["problem"]
        return tested

    def _arrays(self, folds: Sequence[TrainedFold], condition: tuple[float, bool]) -> tuple[np.ndarray, np.ndarray]:
        tested = [self._tested[fold.name] for fold in folds]
        labels = np.array([self._labels[clip] for each in tested for clip in each.clips])
        nothing = [np.full((len(each.clips), len(self.classes)), np.nan, np.float32) for each in tested]
        parts = [each.probabilities.get(condition, none) for each, none in zip(tested, nothing, strict=True)]
        return labels, np.concatenate(parts)

    def scores(self, folds: Sequence[TrainedFold], observed: float = 1.0) -> Scores:
        return score(*self._arrays(folds, (observed, False)), self.classes)

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        return {protocol.name: self._summary(protocol) for protocol in self.index.listing.protocols}

    def _summary(self, protocol: Protocol) -> Summary:
        folds = [fold for fold in self.folds if fold.protocol == protocol.name]
        baseline = [fold for fold in self.baseline if fold.protocol == protocol.name]
        kind = "published protocol" if protocol.published else "not a published protocol"
        whole = self.scores(folds)
        seeds = [self.scores([each for each in folds if each.seed == seed]) for seed in _distinct(folds, "seed")]
        errors = [each.calibration_error for each in seeds if each.calibration_error is not None]
        observed = sorted({share for fold in folds for share, _ in self._tested[fold.name].probabilities})
        labels, swapped = self._arrays(folds, (1.0, True))
        made = predicted(swapped) != NO_PREDICTION
        by_class = score(labels[made], swapped[made], self.classes).class_accuracy if made.any() else {}
        return Summary(
            accuracy=whole.accuracy,
            mean_class_accuracy=whole.mean_class_accuracy,
            baseline_accuracy=replace(self, folds=baseline).scores(baseline).accuracy,
            largest_class_accuracy=self._largest_class_accuracy(protocol),
            accuracy_std=float(np.std([each.accuracy for each in seeds], ddof=1)) if len(seeds) > 1 else None,
            calibration_error=float(np.mean(errors)) if errors else None,
            clips=seeds[0].clips,
            data="synthetic" if self.index.listing.synthetic else kind,
            interval=list(interval(whole.accuracy, seeds[0].clips)),
            seed_accuracy=[each.accuracy for each in seeds],
            fold_accuracy=[
                self.scores([each for each in folds if each.fold == name]).accuracy for name in _distinct(folds, "fold")
            ],
            classes=list(self.classes),
            class_accuracy=list(whole.class_accuracy.values()),
            confusion=whole.confusion,
            observed=observed,
            early_accuracy=[self.scores(folds, share).accuracy for share in observed],
            class_accuracy_partners_swapped=list(by_class.values()),
            shared_recordings=list(protocol.shared_recordings),
            role_accuracy=self._role_accuracy(folds),
            events=self.event_figures(folds),
            baseline_events=self.event_figures(baseline) if any(fold.events for fold in folds) else {},
        )

    def _role_accuracy(self, folds: Sequence[TrainedFold]) -> float | None:
        true = {clip.id: clip.actor for clip in self.index.listing.clips if clip.actor is not None}
        tested = [self._tested[fold.name] for fold in folds]
        right = [each.actors.get(clip) == true[clip] for each in tested for clip in each.clips if clip in true]
        return float(np.mean(right)) if any(each.actors for each in tested) and right else None

    def searched(self, fold: TrainedFold) -> dict[str, Searched]:
        """The fold's test recordings."""
        listing, found = self.index.listing, defaultdict(list)
        for key in fold.events:
            for row in pq.read_table(self.paths.trained_predictions(self.dataset, self.model, key)).to_pylist():
                found[row.pop("recording")].append(Event(**row | {"people": tuple(row["people"])}))
        folds = {(each.name, own.name): own for each in listing.protocols for own in each.folds}
        true, tested = true_events(listing), set(folds[fold.protocol, fold.fold].searched)
        return {
            each.id: Searched(each.duration_s, true[each.id], found[each.id])
            for each in listing.recordings
            if each.id in tested
        }

    def event_figures(self, folds: Sequence[TrainedFold]) -> dict[str, float]:
        """Over all their test recordings, as means over the seeds. Empty if none were searched."""
        seeds = [
            score_events(
                [each for fold in folds if fold.seed == seed for each in self.searched(fold).values()], self.classes
            ).figures()
            for seed in _distinct(folds, "seed")
            if any(fold.events for fold in folds)
        ]
        names = dict.fromkeys(name for each in seeds for name in each)
        return {name: float(np.mean([each[name] for each in seeds if name in each])) for name in names}

    def events(self) -> pa.Table:
        """A row per event that was found in a test recording, and seed."""
        schema = pa.schema([*list(PREDICTIONS)[:3], *EVENTS])
        rows = [
            {"protocol": fold.protocol, "fold": fold.fold, "seed": fold.seed, "recording": name, **asdict(event)}
            for fold in self.folds
            for name, each in self.searched(fold).items()
            for event in each.found
        ]
        return pa.Table.from_pylist(rows, schema)

    def _largest_class_accuracy(self, protocol: Protocol) -> float:
        right = []
        for fold in protocol.folds:
            ((largest, _),) = Counter(sorted(self._labels[clip] for clip in fold.train)).most_common(1)
            right += [self._labels[clip] == largest for clip in fold.test]
        return float(np.mean(right))

    def predictions(self) -> pa.Table:
        """A row per test clip and seed. `probabilities` is in the order of the classes in metrics.json."""
        rows = []
        for fold in self.folds:
            tested = self._tested[fold.name]
            labels, probabilities = self._arrays([fold], _WHOLE)
            for clip, label, guess, row in zip(
                tested.clips, labels, predicted(probabilities), probabilities, strict=True
            ):
                answer = (None, None) if guess == NO_PREDICTION else (self.classes[guess], row)
                values = (
                    fold.protocol,
                    fold.fold,
                    fold.seed,
                    clip,
                    self.classes[label],
                    *answer,
                    tested.problems[clip],
                    tested.actors.get(clip),
                )
                rows.append(dict(zip(PREDICTIONS.names, values, strict=True)))
        return pa.Table.from_pylist(rows, PREDICTIONS)


_WHOLE = (1.0, False)


@dataclass(frozen=True)
class _Tested:
    clips: Sequence[str]
    problems: dict[str, str | None]
    probabilities: dict[tuple[float, bool], np.ndarray]
    """By the share observed and whether partners are swapped."""
    actors: dict[str, int]


def _distinct(folds: Sequence[TrainedFold], name: str) -> list[object]:
    return list(dict.fromkeys(getattr(fold, name) for fold in folds))
