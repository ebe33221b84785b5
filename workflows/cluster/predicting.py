"""A model's predictions for test clips (whole, from their first parts, with partners swapped) and recordings."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from itertools import islice

import numpy as np
import pyarrow as pa

from features.actors import actors_of_event, choose_actors, trimmed
from features.people import People
from features.spans import Span, read_pieces
from features.storage import Place
from hlstcm.classifier import Classifier
from hlstcm.partners import with_partner_from
from hlstcm.use.prediction import predicted
from hlstcm.use.timeline import Timeline, events_of
from workflows.cluster.tasks import EVENTS, Example

_AT_ONCE = 64
_SCHEMA = pa.schema(
    {
        "clip_id": pa.string(),
        "observed": pa.float64(),
        "partner_swapped": pa.bool_(),
        "problem": pa.string(),
        "probabilities": pa.list_(pa.float32()),
        "actor": pa.int64(),
    }
)


def predict_examples(
    classifier: Classifier, clips: Iterable[tuple[Example, People]], ratios: tuple[float, ...]
) -> pa.Table:
    """A row per clip and condition. Where there is no prediction, `problem` says why."""
    rows = []
    trials = _trials(classifier, clips, ratios)
    while chunk := list(islice(trials, _AT_ONCE)):
        problems = [classifier.problem(actors) for *_, actors in chunk]
        readable = [actors for (*_, actors), problem in zip(chunk, problems, strict=True) if not problem]
        results = iter(classifier.probabilities(readable))
        for (clip, observed, swapped, actors), problem in zip(chunk, problems, strict=True):
            probabilities = None if problem else next(results)
            if probabilities is not None and np.isnan(probabilities).any():
                problem, probabilities = "no people were found", None
            actor = None
            if probabilities is not None and observed == 1 and not swapped and classifier.knows_roles:
                actor = predicted(classifier, actors, probabilities).actor
            rows.append(dict(zip(_SCHEMA.names, (clip, observed, swapped, problem, probabilities, actor), strict=True)))
    return pa.Table.from_pylist(rows, _SCHEMA)


def search_recordings(classifier: Classifier, store: Place, recordings: Mapping[str, Span]) -> pa.Table:
    """A row per event that is found."""
    rows, detector = [], classifier.detector_network
    assert detector
    # As in use. Only a study's baseline has nothing but a member that reads the scene.
    classifier = classifier.without_scene() if classifier.without_scene().members else classifier
    for name, span in recordings.items():
        found = events_of(Timeline(classifier, detector).run(read_pieces(store, span)))
        rows += [{"recording": name, **asdict(event)} for event in found]
    return pa.Table.from_pylist(rows, EVENTS)


def _trials(
    classifier: Classifier, clips: Iterable[tuple[Example, People]], ratios: tuple[float, ...]
) -> Iterator[tuple[str, float, bool, People]]:
    """(clip id, share observed, whether the partner is swapped, actors). `ratios` ends with 1."""
    task = classifier.task
    swappable = task.actors == 2 and classifier.without_scene().members == classifier.members
    first: dict[int, tuple[Example, People]] = {}
    last: dict[int, People] = {}

    def swapped(example: Example, actors: People) -> Iterator[tuple[str, float, bool, People]]:
        # The donor is of the same class, so each person still moves as the class demands and only the relation is lost.
        donor = last.get(example.label, actors)
        if donor is not actors and swappable and (mixed := with_partner_from(actors, donor)):
            yield example.id, 1.0, True, mixed

    for example, people in clips:
        start_s, end_s = trimmed(people).times_s[[0, -1]]
        for ratio in ratios:
            seen = people if ratio == 1 else people.until(start_s + ratio * (end_s - start_s))
            # A table's `actor` is an answer, and so must not help to choose the people.
            named = seen is not people and example.actors
            actors = (
                choose_actors(seen, task, example.actors)
                if named
                else actors_of_event(seen, task, example.actors, None, example.is_event)
            )
            yield example.id, ratio, False, actors
        yield from swapped(example, actors)
        first.setdefault(example.label, (example, actors))
        last[example.label] = actors
    for example, actors in first.values():
        yield from swapped(example, actors)
