import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from hlstcm.metrics import score


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("seed", range(3))
def test_scores_are_those_of_scikit_learn(seed):
    random = np.random.default_rng(seed)
    labels = random.choice(3, 200, p=[0.6, 0.3, 0.1])
    probabilities = np.array([random.dirichlet(0.5 + np.eye(4)[label]) for label in labels])
    guesses = np.append([9] * 7, probabilities[7:].argmax(1))
    probabilities[:7] = np.nan

    scores = score(labels, probabilities, "abcd")

    assert (scores.clips, scores.unpredicted) == (200, 7)
    assert scores.accuracy == metrics.accuracy_score(labels, guesses)
    assert scores.mean_class_accuracy == pytest.approx(metrics.balanced_accuracy_score(labels, guesses))
    recalls = metrics.recall_score(labels, guesses, labels=range(3), average=None)
    assert list(scores.class_accuracy.values()) == [*recalls, None]
    assert scores.confusion == metrics.confusion_matrix(labels, guesses, labels=[0, 1, 2, 3, 9])[:4].tolist()
    assert scores.interval == pytest.approx(binomtest(sum(labels == guesses), 200).proportion_ci(method="wilson"))
    confidences = probabilities[7:].max(1)
    right, claimed = calibration_curve((labels == guesses)[7:], confidences, n_bins=10)
    counts = np.histogram(confidences, 10, (0, 1))[0]
    assert scores.calibration_error == pytest.approx(np.average(abs(right - claimed), weights=counts[counts > 0]))


def test_no_predictions_at_all_still_give_valid_json():
    scores = score([0, 1], np.full((2, 2), np.nan), "ab")
    assert json.loads(json.dumps(asdict(scores), allow_nan=False))["accuracy"] == 0
