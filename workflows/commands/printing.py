"""Labels, timelines and scores as a table, JSON or CSV."""

import csv
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict

from features.annotations.spreadsheets import Row, cell_of
from features.errors import InputError
from hlstcm.use.prediction import NO_PEOPLE, Prediction
from hlstcm.use.predictor import Evaluation
from hlstcm.use.timeline import Segment
from workflows.commands.terminal import print_table


def print_labels(
    names: Sequence[str],
    results: Sequence[Prediction | InputError],
    classes: Sequence[str],
    as_json: bool,
    as_csv: bool,
) -> None:
    pairs = list(zip(names, results, strict=True))
    if as_json:
        print(json.dumps([{"input": name, **_fields(result)} for name, result in pairs], indent=1))
    elif as_csv:
        rows = [
            (name, None, None, *[None] * len(classes), str(each))
            if isinstance(each, InputError)
            else (name, each.label, each.probability, *map(each.probabilities.get, classes), _problem(each))
            for name, each in pairs
        ]
        _print_csv([("input", "label", "probability", *(f"p({name})" for name in classes), "problem"), *rows])
    elif made := [(name, each) for name, each in pairs if not isinstance(each, InputError)]:
        rows = [(name, _problem(each) or each.label, each.probability) for name, each in made]
        print_table([("input", "label", "probability"), *rows])


def print_segments(found: Sequence[tuple[str, Segment]], as_json: bool, as_csv: bool) -> None:
    rows: list[Row] = [("input", "start_s", "end_s", "people", "label", "probability")]
    rows += [
        (name, each.start_s, each.end_s, " ".join(map(str, each.people)), each.label, each.probability)
        for name, each in found
    ]
    if as_json:
        print(json.dumps([{"input": name, **asdict(segment)} for name, segment in found], indent=1))
    elif as_csv:
        _print_csv(rows)
    else:
        print_table(rows if found else [("no interactions",)])


def print_evaluation(evaluation: Evaluation, as_json: bool) -> None:
    scores, pairs = evaluation.scores, list(zip(evaluation.clips, evaluation.predictions, strict=True))
    if as_json:
        clips = [{"clip_id": clip.id, "true_label": clip.label, **_fields(result)} for clip, result in pairs]
        print(json.dumps({**asdict(scores), "predictions": clips}, indent=1))
        return
    low, high = scores.interval
    print(f"accuracy {scores.accuracy:.1%} on {scores.clips} clips (95% interval {low:.1%} to {high:.1%})")
    print(f"mean class accuracy {scores.mean_class_accuracy:.1%}")
    if scores.calibration_error is not None:
        print(f"calibration error {scores.calibration_error:.1%}")
    print()
    rows = [
        (name, None if accuracy is None else f"{accuracy:.1%}", *map(str, counts))
        for (name, accuracy), counts in zip(scores.class_accuracy.items(), scores.confusion, strict=True)
    ]
    print_table([("true \\ predicted", "accuracy", *scores.class_accuracy, "(none)"), *rows])
    if failed := [(clip.id, problem) for clip, result in pairs if (problem := _problem(result))]:
        print()
        print_table([("counted as wrong", "cause"), *failed])


def _fields(result: Prediction | InputError) -> dict[str, object]:
    if isinstance(result, InputError):
        return {"label": None, "probabilities": {}, "error": str(result)}
    return asdict(result)


def _problem(result: Prediction | InputError) -> str | None:
    return str(result) if isinstance(result, InputError) else NO_PEOPLE if result.label is None else None


def _print_csv(rows: Sequence[Row]) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerows(map(cell_of, row) for row in rows)
