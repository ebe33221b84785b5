"""A trained model's predictions for test clips: whole, from their first parts, and with partners swapped."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa

from features.actors import choose_actors, trimmed
from features.people import People
from hlstcm.classifier import Classifier
from hlstcm.partners import with_partner_from
from workflows.cluster.tasks import Example

_AT_ONCE = 64
_SCHEMA = pa.schema(
    {
        "clip_id": pa.string(),
        "observed": pa.float64(),
        "partner_swapped": pa.bool_(),
        "problem": pa.string(),
        "probabilities": pa.list_(pa.float32()),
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
        for (clip, observed, swapped, _), problem in zip(chunk, problems, strict=True):
            probabilities = None if problem else next(results)
            if probabilities is not None and np.isnan(probabilities).any():
                problem, probabilities = "no people were found", None
            rows.append(dict(zip(_SCHEMA.names, (clip, observed, swapped, problem, probabilities), strict=True)))
    return pa.Table.from_pylist(rows, _SCHEMA)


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
            actors = choose_actors(seen, task, example.actors)
            yield example.id, ratio, False, actors
        yield from swapped(example, actors)
        first.setdefault(example.label, (example, actors))
        last[example.label] = actors
    for example, actors in first.values():
        yield from swapped(example, actors)
