"""People to a label. Every way of using a model comes through here."""

from collections.abc import Sequence
from dataclasses import dataclass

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

    @property
    def probability(self) -> float | None:
        return None if self.label is None else self.probabilities[self.label]


def predictions(classifier: Classifier, clips: Sequence[People]) -> list[Prediction]:
    """For clips of chosen actors."""
    classes = classifier.task.classes
    return [
        Prediction(classes[row.argmax()], dict(zip(classes, row.tolist(), strict=True)), ids_of(actors))
        if np.isfinite(row).all()
        else Prediction(None, {})
        for actors, row in zip(clips, classifier.probabilities(clips), strict=True)
    ]


def ids_of(actors: People) -> tuple[int, ...]:
    return tuple(actors.ids.max(0)[actors.present.any(0)].tolist())
