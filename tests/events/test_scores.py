from itertools import product

import numpy as np
import pytest

from features.events import Event
from hlstcm.events.decoding import spans_in
from hlstcm.events.scores import Searched, score_events
from hlstcm.models.detector.settings import RATE_HZ


def test_scores_are_those_worked_out_by_hand():
    true = [Event(0, 10, (1, 2), "hug", actor=1), Event(20, 30, (), "hug"), Event(40, 50, (1, 2), "push", actor=2)]
    found = [
        Event(1, 10, (2, 1), "hug", 0.9, actor=1),
        Event(0, 9, (1, 2), "hug", 0.8),  # the same again
        Event(24, 30, (3, 4), "hug", 0.7),
        Event(40, 50, (1, 3), "push", 0.6),  # the wrong partner
        Event(40, 48, (1, 2), "hug", 0.5, actor=1),  # the wrong label and actor
    ]
    scores = score_events([Searched(900, true, found), Searched(900, [], [])], ["hug", "push", "wave"])
    half = scores.with_label["0.5"]
    assert (half.precision, half.recall, half.f1) == pytest.approx((2 / 5, 2 / 3, 1 / 2))
    assert half.average_precision == pytest.approx(((1 + 2 / 3) / 2 + 0) / 2)
    assert (scores.any_label["0.5"].recall, scores.any_label["0.7"].recall) == pytest.approx((1, 2 / 3))
    assert (scores.false_alarms_per_hour, scores.role_accuracy) == (2, 0.5)
    assert (scores.start_error_s, scores.end_error_s) == pytest.approx((5 / 3, 2 / 3))
    assert scores.class_f1 == {"hug": pytest.approx(2 / 3), "push": 0, "wave": None}
    assert score_events([Searched(1, [], [])], ["hug"]).figures()["f1_with_label_50"] == 0


def test_the_switch_takes_the_best_of_all_paths():
    random = np.random.default_rng(0)
    paths = np.array(list(product((0, 1), repeat=10)))
    for _ in range(50):
        logits = random.normal(0, 8, 10)
        merits = paths @ logits / RATE_HZ - 0.5 * np.abs(np.diff(paths, prepend=0, append=0)).sum(1)
        best = np.flatnonzero(np.diff(paths[merits.argmax()], prepend=0, append=0)).reshape(-1, 2)
        assert spans_in(zip(logits, logits, strict=True), bias=0, cost=1) == list(map(tuple, best.tolist()))
