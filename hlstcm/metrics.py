"""How good predictions are. Imports no torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

NO_PREDICTION = -1
_BINS = 10
_Z_95 = 1.959964


@dataclass(frozen=True)
class Scores:
    """Shares are fractions. A clip without a prediction counts as wrong. `dataclasses.asdict` gives valid JSON."""

    clips: int
    unpredicted: int
    accuracy: float
    interval: tuple[float, float]
    """Wilson's 95% interval for the accuracy, which takes clips to be independent."""
    mean_class_accuracy: float
    """Over the classes that have clips."""
    class_accuracy: dict[str, float | None]
    confusion: list[list[int]]
    """A row per true class and a column per predicted one, then a last column for no prediction."""
    calibration_error: float | None
    """The mean gap between confidence and accuracy, in ten equal bins of confidence, over the predicted clips."""


def score(labels: Sequence[int] | np.ndarray, probabilities: np.ndarray, classes: Sequence[str]) -> Scores:
    """`labels` index `classes`. `probabilities` is (clips, classes), with a row of NaN for no prediction."""
    truth, guesses = np.asarray(labels, np.int64), predicted(probabilities)
    if not len(truth) or probabilities.shape != (len(truth), len(classes)):
        raise ValueError(f"{probabilities.shape} probabilities for {len(truth)} clips of {len(classes)} classes")
    confusion = np.zeros((len(classes), len(classes) + 1), np.int64)
    np.add.at(confusion, (truth, guesses), 1)
    recalls = [int(row[own]) / int(row.sum()) if row.any() else None for own, row in enumerate(confusion)]
    right, made = guesses == truth, guesses != NO_PREDICTION
    return Scores(
        clips=len(truth),
        unpredicted=int((~made).sum()),
        accuracy=float(right.mean()),
        interval=interval(float(right.mean()), len(truth)),
        mean_class_accuracy=float(np.mean([recall for recall in recalls if recall is not None])),
        class_accuracy=dict(zip(classes, recalls, strict=True)),
        confusion=confusion.tolist(),
        calibration_error=calibration_error(probabilities[made].max(1), right[made]) if made.any() else None,
    )


def predicted(probabilities: np.ndarray) -> np.ndarray:
    """(clips, classes) -> (clips,) class indices, or NO_PREDICTION."""
    return np.where(np.isfinite(probabilities).all(1), probabilities.argmax(1), NO_PREDICTION)


def interval(accuracy: float, clips: int) -> tuple[float, float]:
    """For a mean over seeds, `clips` is still the number of distinct clips."""
    pull = _Z_95**2 / clips
    centre = (accuracy + pull / 2) / (1 + pull)
    half = math.sqrt(pull * accuracy * (1 - accuracy) + pull**2 / 4) / (1 + pull)
    return max(0.0, centre - half), min(1.0, centre + half)


def calibration_error(confidences: np.ndarray, right: np.ndarray) -> float:
    bins = np.minimum((confidences * _BINS).astype(np.int64), _BINS - 1)
    return float(np.abs(np.bincount(bins, right - confidences.astype(np.float64))).sum() / len(right))
