"""People to a label. Every way of using a model comes through here."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from features.people import People
from hlstcm.classifier import Classifier

NO_PEOPLE = "no people"


@dataclass(frozen=True)
class Prediction:
    label: str | None
    """None where nobody was found."""
    probabilities: dict[str, float]
    """By class; empty where nobody was found."""
    people: tuple[int, ...] = ()
    """The track ids of the actors, from left to right."""
    attention: dict[int, float] = field(default_factory=dict)
    """Where the model chose the actors from among more people: each track id's share of its attention."""

    @property
    def probability(self) -> float | None:
        return None if self.label is None else self.probabilities[self.label]


def predictions(classifier: Classifier, clips: Sequence[People]) -> list[Prediction]:
    """For clips of chosen actors."""
    classes, found = classifier.task.classes, []
    for people, row in zip(clips, classifier.probabilities(clips), strict=True):
        if not np.isfinite(row).all():
            found.append(Prediction(None, {}))
            continue
        actors, attention = attended(classifier, people)
        probabilities = dict(zip(classes, row.tolist(), strict=True))
        found.append(Prediction(classes[row.argmax()], probabilities, ids_of(actors), attention))
    return found


def attended(classifier: Classifier, candidates: People) -> tuple[People, dict[int, float]]:
    """Those whom the model took for the actors, from left to right, and each candidate's share of its attention."""
    shares, here = classifier.attention(candidates), np.any(candidates.present, axis=0)
    if shares is None:
        return candidates.narrowed(classifier.task.actors), {}
    slots = [slot for slot in np.argsort(-shares, kind="stable") if here[slot]][: classifier.task.actors]
    slots.sort(key=lambda slot: np.nanmean(candidates.boxes[:, slot, ::2]))
    actors = candidates.rearranged(np.tile(slots, (candidates.frames, 1)))
    return actors, dict(zip(ids_of(candidates), shares[here].tolist(), strict=True))


def ids_of(actors: People) -> tuple[int, ...]:
    return tuple(actors.ids.max(0)[actors.present.any(0)].tolist())
