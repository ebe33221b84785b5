"""People to a label. Every way of using a model comes through here."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from features.actors import trimmed
from features.people import People
from hlstcm.classifier import Classifier
from hlstcm.events.stretches import pairs_among
from hlstcm.models.detector.network import BEGINS, ROLE, DetectorNetwork
from hlstcm.models.detector.steps import Stepper, Steps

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
    actor: int | None = None
    """The one of the people who acts on the others, where the model has learnt that for the class."""

    @property
    def probability(self) -> float | None:
        return None if self.label is None else self.probabilities[self.label]


def predictions(classifier: Classifier, clips: Sequence[People]) -> list[Prediction]:
    """For clips of chosen actors."""
    return [predicted(classifier, *each) for each in zip(clips, classifier.probabilities(clips), strict=True)]


def predicted(classifier: Classifier, people: People, probabilities: np.ndarray) -> Prediction:
    if not np.isfinite(probabilities).all():
        return Prediction(None, {})
    classes, label, detector = classifier.task.classes, int(probabilities.argmax()), classifier.detector_network
    actors, attention = attended(classifier, people)
    actor = actor_among(detector, actors, label) if detector else None
    return Prediction(
        classes[label], dict(zip(classes, probabilities.tolist(), strict=True)), ids_of(actors), attention, actor
    )


def attended(classifier: Classifier, candidates: People) -> tuple[People, dict[int, float]]:
    """Those whom the model took for the actors, from left to right, and each candidate's share of its attention."""
    shares, here = classifier.attention(candidates), np.any(candidates.present, axis=0)
    if shares is None:
        return candidates.narrowed(classifier.task.actors), {}
    slots = [slot for slot in np.argsort(-shares, kind="stable") if here[slot]][: classifier.task.actors]
    slots.sort(key=lambda slot: np.nanmean(candidates.boxes[:, slot, ::2]))
    actors = candidates.rearranged(np.tile(slots, (candidates.frames, 1)))
    return actors, dict(zip(ids_of(candidates), shares[here].tolist(), strict=True))


def actor_among(detector: DetectorNetwork, actors: People, label: int) -> int | None:
    """The one who acts on the others, if the detector has learnt that for this class."""
    ids = ids_of(actors)
    if not detector.roles[label] or len(ids) < 2:
        return None
    steps = Steps.joined([Stepper().push(trimmed(actors)), Steps.nobody(detector.settings.ahead)])
    pairs, acts = pairs_among(ids), dict.fromkeys(ids, 0.0)
    for (first, second), logits in zip(
        pairs, detector.logits(np.stack([steps.of(each) for each in pairs])), strict=True
    ):
        evidence = float(expit(logits[:, BEGINS]) @ logits[:, ROLE])
        acts[first] += evidence
        acts[second] -= evidence
    return max(acts, key=acts.__getitem__)


def ids_of(actors: People) -> tuple[int, ...]:
    return tuple(actors.ids.max(0)[actors.present.any(0)].tolist())
