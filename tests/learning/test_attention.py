"""Networks that learn who matters, on clips in which the rule for the likeliest pair picks two bystanders."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from features.actors import choose_actors
from features.people import MIRRORED, NOBODY, People
from features.skeletons import BODY
from hlstcm.classifier import Classifier
from hlstcm.models.irn.joints import bone_matrix, views_of
from hlstcm.models.table import model_for
from hlstcm.recipe import Context
from hlstcm.training.loop import fit
from hlstcm.use.prediction import predictions
from tests.irn.builders import batch_of
from tests.learning import toys

TASK = replace(toys.TASK, candidates=6)
ACTORS = (2, 3)


def crowd(label, seed):
    """Two large people sway in the foreground, whatever the label. The two who act are smaller, and further off."""
    times_s, random = np.arange(21) / 10, np.random.default_rng(seed)
    swaying = 1.6 * toys.keypoints(2, times_s, seed + 1000)
    swaying[..., 0] += 40 * np.sin(random.uniform(3, 6) * times_s)[:, None, None]
    acting = toys.keypoints(label, times_s, seed) + np.array([random.choice([-400, 800]), 0])
    people = People.from_keypoints(times_s, np.concatenate([swaying, acting], 1), BODY)
    motion, appearance = random.uniform(0, 0.4, (2, 21, 4, 16)).astype(np.float16)
    motion[:, ACTORS, label] += 2
    streams = {"motion": motion, "appearance": appearance}
    return replace(people, streams=streams | {name + MIRRORED: each for name, each in streams.items()})


@pytest.mark.parametrize("name", ["irn", "hlstcm"])
def test_a_network_finds_the_actors_whom_the_rule_misses(name):
    (recipe,) = model_for(name, Context("default", "folder", TASK)).members.values()
    recipe = replace(recipe, starts_from={}, training=replace(recipe.training, epochs=25, calibrate=False))
    labels = [seed % 3 for seed in range(60)]
    clips = [choose_actors(crowd(label, seed), TASK) for seed, label in enumerate(labels)]
    assert all(set(clip.ids[0, :2]) == {0, 1} for clip in clips)
    member = fit(recipe, TASK, clips[:48], labels[:48], list(map(str, range(48))), seed=0, device="cpu")
    classifier = Classifier(TASK, {name: member})
    found = predictions(classifier, clips[48:])
    assert np.mean([each.label == TASK.classes[label] for each, label in zip(found, labels[48:], strict=True)]) > 0.9
    assert np.mean([sum(each.attention[actor] for actor in ACTORS) for each in found]) > 0.6
    assert np.mean([each.people == ACTORS for each in found]) > 0.6

    (named,) = predictions(classifier, [choose_actors(crowd(0, 0), TASK, ids=(0, 1))])
    assert named.people == (0, 1) and not named.attention


def test_irn_relates_a_lone_actor_to_no_bystander():
    (recipe,) = model_for("irn", Context("default", "folder", TASK)).members.values()
    joints = crowd(0, 0).keypoints.astype(np.float32)
    joints[:, 1] = np.nan
    known = views_of(batch_of(torch.from_numpy(joints)), bone_matrix(), recipe.network, actors=2).known
    assert known[0, :, :, 1].any((0, 2)).tolist() == [False, False, True, True]


def test_no_more_people_than_the_limit_are_given():
    assert [choose_actors(crowd(0, 0), replace(TASK, candidates=limit)).slots for limit in (0, 3, 6)] == [2, 3, 4]


def test_the_scene_stays_whole_when_people_are_seen_only_for_a_moment():
    scene = np.arange(21, dtype=np.float16)[:, None]
    brief = crowd(0, 0).rearranged(np.where(np.arange(21)[:, None] < 5, np.arange(4), NOBODY))
    np.testing.assert_array_equal(choose_actors(replace(brief, scene={"scene": scene}), TASK).scene["scene"], scene)
