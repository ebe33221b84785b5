"""Estimators, and the weights that members earn on held-out training groups."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.ensemble import ExtraTreesClassifier

from features.streams.settings import ExtractSettings
from features.tracking.settings import TrackSettings
from hlstcm.classifier import Classifier
from hlstcm.models.estimators import ExtraTrees, LinearProbe
from hlstcm.models.table import model_for
from hlstcm.models.words import Words
from hlstcm.recipe import Context
from hlstcm.saved import load_model, member_from_bytes, member_to_bytes, save_model
from hlstcm.stacking import earned_weights, pooled
from hlstcm.training.loop import fit
from tests.learning import toys

CONTEXT = Context("default", "folder", toys.TASK)


def witness(labels, skill, seed):
    """Calibrated logits of somebody who sees each label through noise."""
    noise = torch.randn(len(labels), 3, generator=torch.Generator().manual_seed(seed))
    return skill * (skill * torch.eye(3)[labels] + noise)


def accuracy(logits, labels):
    return float((logits.argmax(1) == labels).float().mean())


def test_a_useless_member_costs_nothing_and_a_second_good_one_helps():
    labels = torch.arange(3000) % 3
    good, other, useless = witness(labels, 1.5, 0), witness(labels, 1.5, 1), witness(labels.roll(1), 1.0, 2)
    for second, least_gain in (
        (useless[torch.randperm(3000, generator=torch.Generator().manual_seed(0))], -0.01),
        (other, 0.08),
    ):
        weights, norm = earned_weights([good[:200], second[:200]], labels[:200])
        together = pooled(torch.stack([good, second]), torch.tensor(weights), norm)
        assert accuracy(together[200:], labels[200:]) > accuracy(good[200:], labels[200:]) + least_gain


def test_a_member_that_is_alone_is_left_as_it_is_and_unjudged_ones_count_the_same():
    logits = torch.stack([torch.tensor([[1.0, 2.0, 0.0]]), torch.full((1, 3), torch.nan)])
    torch.testing.assert_close(pooled(logits, torch.tensor([0.01, 0.99]), 1.4), logits[0])
    assert earned_weights([logits[1], logits[1]], torch.tensor([0]))[0] == pytest.approx([0.5, 0.5])


def test_trees_as_tensors_answer_as_scikit_learn_does():
    values, labels = torch.randn(90, 7, generator=torch.Generator().manual_seed(0)), np.arange(60) % 3
    trees = ExtraTrees(lambda batch: batch, 3, 20)
    trees.learn(values[:60], labels, 0, seed=4)
    theirs = ExtraTreesClassifier(20, max_depth=24, max_leaf_nodes=256, class_weight="balanced", random_state=4)
    expected = theirs.fit(values[:60].numpy(), labels).predict_proba(values[60:].numpy())
    np.testing.assert_allclose(trees.scores(values[60:]).exp() - 0.01, expected, atol=1e-3)


def with_scene(people, label, seed):
    """Only the encoder's features of the crops, which are the last 8 columns, show the label."""
    row = np.random.default_rng(seed).normal(0, 1, 78 + 16)
    row[-8:] += 4 * (np.arange(8) % 3 == label)
    return replace(people, scene={"scene": np.tile(row, (people.frames, 1)).astype(np.float16)})


def test_the_scene_model_labels_clips_without_people_by_the_part_that_earns_it(tmp_path):
    _, labels, groups = toys.dataset(45)
    clips = [with_scene(toys.nobody(), label, seed) for seed, label in enumerate(labels)]
    members = {
        name: member_from_bytes(member_to_bytes(fit(recipe, toys.TASK, clips, labels, groups, seed=0, device="cpu")))
        for name, recipe in model_for("scene", CONTEXT).members.items()
    }
    classifier = Classifier.of(toys.TASK, members, "learned", labels)
    assert max(classifier.weights, key=classifier.weights.get) == "crops"
    save_model(tmp_path, classifier, TrackSettings(), ExtractSettings(streams=("scene",)))
    new = [with_scene(toys.nobody(), label, 100 + label) for label in range(3)]
    found = load_model(tmp_path).classifier.probabilities(new)
    assert found.argmax(1).tolist() == [0, 1, 2]
    np.testing.assert_allclose(found, classifier.probabilities(new), atol=1e-6)


def test_held_out_logits_come_from_other_groups():
    """Each group has its own look and its own label, so only a leak could get them right."""
    groups = np.arange(120) // 4
    labels = (groups % 3).tolist()
    clips = [with_scene(toys.nobody(), -1, group) for group in groups]
    recipe = model_for("scene", CONTEXT).members["flow"]
    member = fit(recipe, toys.TASK, clips, labels, list(map(str, groups)), seed=0, device="cpu")
    trained = Classifier(toys.TASK, {"flow": member}).probabilities(clips)
    assert (trained.argmax(1) == labels).mean() > 0.9 and accuracy(member.held_out, torch.tensor(labels)) < 0.6


def test_the_baseline_learns_from_poses():
    (recipe,) = model_for("baseline", CONTEXT).members.values()
    member = fit(recipe, toys.TASK, *toys.dataset(), seed=0, device="cpu")
    clips, labels, _ = toys.dataset(9, first_seed=100)
    assert Classifier(toys.TASK, {"trees": member}).probabilities(clips).argmax(1).tolist() == labels


def test_on_a_handful_of_clips_only_the_favourite_and_the_proven_have_a_say():
    labels = torch.arange(12) % 3
    favourite, sure, lucky = witness(labels, 1.0, 0), witness(labels, 4.0, 1), witness(labels, 4.0, 2)
    lucky[2:] = torch.nan
    assert earned_weights([lucky, favourite], labels, favourite=1)[0][0] < 1e-3
    assert earned_weights([sure, favourite], labels, favourite=1)[0][0] > 0.5


def few_shot_accuracy(words_from, draws=20):
    """Of a probe with two clips a class. Among 100 features, the first three show the label."""
    generator, labels, hits = torch.Generator().manual_seed(0), torch.arange(306) % 3, []
    for _ in range(draws):
        values = torch.randn(306, 100, generator=generator) + 3 * torch.eye(100)[labels]
        probe = LinearProbe(lambda batch: batch, 3)
        probe.words = Words(np.eye(100), words_from(torch.randn(3, 100, generator=generator).numpy()))
        probe.learn(values[:6], labels[:6].numpy(), 4, seed=0)
        hits.append(accuracy(probe.scores(values[6:]), labels[6:]))
    return np.mean(hits)


def test_true_names_help_and_idle_or_wrong_ones_do_no_harm():
    nameless = few_shot_accuracy(np.zeros_like)
    assert few_shot_accuracy(lambda _: np.eye(3, 100)) > nameless + 0.15
    assert few_shot_accuracy(lambda noise: noise) > nameless - 0.03
    assert few_shot_accuracy(lambda _: np.eye(3, 100)[[1, 2, 0]]) > nameless - 0.01


def test_a_model_that_was_trained_with_words_is_saved_without_them(tmp_path):
    _, labels, groups = toys.dataset(6)
    clips = [with_scene(toys.nobody(), -1, seed) for seed in range(6)]
    recipe, words = model_for("scene", CONTEXT).members["crops"], Words(np.eye(2, 8), np.eye(3, 8))
    told, plain = (
        Classifier(toys.TASK, {"crops": fit(recipe, toys.TASK, clips, labels, groups, seed=0, device="cpu", words=own)})
        for own in (words, None)
    )
    save_model(tmp_path, told, TrackSettings(), ExtractSettings(streams=("scene",)))
    found = load_model(tmp_path).classifier.probabilities(clips)
    np.testing.assert_allclose(found, told.probabilities(clips), atol=1e-6)
    assert not np.allclose(found, plain.probabilities(clips), atol=1e-4)


def test_a_member_that_met_only_the_easy_clips_is_not_taken_for_the_best():
    labels, margins = torch.zeros(200, dtype=torch.long), torch.tensor([4.0] * 50 + [0.3] * 150)
    better = torch.stack([margins, torch.zeros(200)], 1)
    worse = torch.where(torch.arange(200)[:, None] < 50, better / 4, torch.nan)
    assert earned_weights([worse, better], labels)[0][1] > 0.5
