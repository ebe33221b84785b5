"""Labels and scores as a table, JSON or CSV."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from features.errors import InputError
from hlstcm.use.prediction import NO_PEOPLE, Prediction
from hlstcm.use.predictor import Evaluation
from workflows.commands.terminal import print_csv, print_table


def print_labels(
    pairs: Sequence[tuple[str, Prediction | InputError]],
    classes: Sequence[str],
    as_json: bool,
    as_csv: bool,
    roles: bool,
) -> None:
    if as_json:
        print(json.dumps([{"input": name, **_fields(result)} for name, result in pairs], indent=1))
    elif as_csv:
        rows = [
            (name, None, None, *[None] * len(classes), str(each), None)
            if isinstance(each, InputError)
            else (name, each.label, each.probability, *map(each.probabilities.get, classes), _problem(each), each.actor)
            for name, each in pairs
        ]
        header = "input", "label", "probability", *(f"p({name})" for name in classes), "problem", "actor"
        print_csv([row[: None if roles else -1] for row in (header, *rows)])
    elif made := [(name, each) for name, each in pairs if not isinstance(each, InputError)]:
        rows = [(name, _problem(each) or each.label, each.probability, each.actor) for name, each in made]
        print_table([row[: 3 + roles] for row in (("input", "label", "probability", "actor"), *rows)])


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
