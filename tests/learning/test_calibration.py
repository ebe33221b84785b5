from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hlstcm.classifier import Classifier
from hlstcm.metrics import score
from hlstcm.training.calibration import held_out_folds, temperature
from hlstcm.training.loop import fit
from tests.learning import toys


@pytest.mark.parametrize("true", [0.4, 1, 2.5])
def test_many_clips_give_the_true_temperature(true):
    generator = torch.Generator().manual_seed(0)
    logits = 2 * torch.randn(3000, 5, generator=generator)
    labels = (logits / true).softmax(1).multinomial(1, generator=generator)[:, 0]
    assert temperature(logits, labels, 0.1) == pytest.approx(true, rel=0.08)


def test_a_dozen_right_clips_do_not_make_a_network_certain():
    labels = torch.arange(12) % 6
    logits = 3 * torch.eye(6)[labels]
    assert 0.95 < (logits / temperature(logits, labels, 0.1)).softmax(1).max() < 0.998
    assert temperature(logits[:0], labels[:0], 0.0) == pytest.approx(1)


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("abcdefg")), min_size=1, max_size=40), st.integers(0, 9))
def test_whole_groups_are_held_out_and_every_class_stays(clips, seed):
    labels, groups = (np.array(each) for each in zip(*clips, strict=True))
    folds = held_out_folds(labels, groups, seed)
    assert sum(map(len, folds)) == len({clip for fold in folds for clip in fold})
    for held in (np.isin(np.arange(len(clips)), fold) for fold in folds):
        assert not set(groups[held]) & set(groups[~held])
        assert set(labels[~held]) == set(labels) and held.mean() <= 0.5


def test_calibration_changes_no_weight_and_makes_probabilities_honest():
    plain = toys.recipe(label_smoothing=0.3, epochs=20)
    before, after = (
        fit(recipe, toys.TASK, *toys.dataset(54), seed=0, device="cpu")
        for recipe in (plain, replace(plain, training=replace(plain.training, calibrate=True)))
    )
    torch.testing.assert_close(before.network.state_dict(), after.network.state_dict(), atol=0, rtol=0)
    clips, labels, _ = toys.dataset(first_seed=100)
    errors = [
        score(labels, Classifier(toys.TASK, {"only": member}).probabilities(clips), toys.TASK.classes).calibration_error
        for member in (before, after)
    ]
    assert errors[0] > 0.15 and errors[1] < 0.04
