"""Classes that only direction tells apart are learnt, whatever their names, and other classes keep their mirrors."""

from dataclasses import replace

import numpy as np
import pytest

from features.actors import choose_actors
from features.clips import Task
from features.people import MIRRORED, People
from features.skeletons import BODY
from hlstcm.classifier import Classifier
from hlstcm.models.table import model_for
from hlstcm.recipe import Context
from hlstcm.training.direction import direction_matters
from hlstcm.training.examples import Examples
from hlstcm.training.loop import fit
from tests.learning import toys

SHARES = np.linspace(0, 1, 16)
BUMP = np.sin(np.pi * SHARES)


def clip(act, side, random):
    """A pair of any size and place. `side` is 1 or -1, or 0 for either. Whoever acts uses the right arm or leg."""
    side, effort = side or random.choice([-1, 1]), random.uniform(0.7, 1.3)
    points = np.zeros((16, 2, 15, 3))
    points[..., :2] = toys.STANDING + random.normal(0, 0.02, (2, 15, 2))
    points[..., 0] += random.uniform(0.3, 0.5) * np.array([[-1], [1]])
    if act == "walk":
        points[..., 0] += effort * SHARES[:, None, None]
    elif act == "come":
        points[..., 2] += side * effort * SHARES[:, None, None]
    elif act == "jump":
        points[..., 1] -= 0.4 * effort * BUMP[:, None, None]
    else:
        limb = {"push": [7, 8], "kick": [13, 14]}[act]
        points[:, 0, limb] += effort * BUMP[:, None, None] * np.array([[0.25, -0.1, 0], [0.5, -0.25, 0]])
    points[..., 0] *= side
    points[..., 0] += random.normal(0, 0.15) * SHARES[:, None, None]  # The camera pans.
    points = (points + random.normal(0, 0.01, points.shape) + random.uniform(3, 5, 3)) * random.uniform(80, 200)
    people = People.from_keypoints(SHARES, points if act == "come" else points[..., :2], BODY)
    flow = np.gradient(points[..., 0], axis=0)[..., [0, 2, 8, 14]] / 10
    motion, mirrored = (np.concatenate([each, -each], -1).clip(min=0).repeat(2, -1) for each in (flow, -flow))
    streams = {"motion": motion, "motion" + MIRRORED: mirrored}
    streams["appearance"], streams["appearance" + MIRRORED] = random.random((2, 16, 2, 8))
    return choose_actors(replace(people, streams={name: np.float16(each) for name, each in streams.items()}), Task(()))


def dataset(classes, count, seed):
    random, labels = np.random.default_rng(seed), list(range(len(classes))) * count
    groups = [str(index // len(classes)) for index in range(len(labels))]
    return Task(tuple(map(str, classes))), [clip(*classes[label], random) for label in labels], labels, groups


def recipe_of(name, task, preset="default"):
    (recipe,) = model_for(name, Context(preset, "folder", task)).members.values()
    return recipe


def matters(name, task, clips, labels, groups):
    network = recipe_of(name, task).directed().network
    return direction_matters(Examples(clips, labels, network, task), groups, network)


@pytest.mark.parametrize(
    ("name", "act"), [("irn", "walk"), ("irn", "push"), ("irn", "come"), ("hlstcm", "walk"), ("hlstcm", "push")]
)
def test_two_such_classes_are_found_among_others_from_four_clips_each(name, act):
    others = [] if act == "come" else [("jump", 0), ("kick", 0)]
    assert all(matters(name, *dataset([*others, (act, 1), (act, -1)], 4, seed)) for seed in range(5))


@pytest.mark.parametrize("name", ["irn", "hlstcm"])
@pytest.mark.parametrize("sides", [(0, 0, 0), (1, 1, 1), (1, 0, 0), (0, 1, -1)])
def test_classes_that_differ_otherwise_need_no_direction_even_if_they_favour_a_side(name, sides):
    classes = [("jump", 0), *zip(("kick", "push", "walk"), sides, strict=True)]
    assert not any(matters(name, *dataset(classes, 10, seed)) for seed in range(2))


def brief(recipe, epochs):
    parents = {name: brief(parent, epochs) for name, parent in recipe.starts_from.items()}
    return replace(recipe, training=replace(recipe.training, epochs=epochs, calibrate=False), starts_from=parents)


@pytest.mark.parametrize("name", ["irn", "hlstcm"])
def test_they_are_learnt_and_the_member_keeps_the_recipe_that_was_used(name):
    classes = [("walk", 1), ("walk", -1), ("push", 1), ("push", -1)]
    task, *data = dataset(classes, 5, seed=0)
    recipe = brief(recipe_of(name, task), 20)
    member = fit(recipe, task, *data, seed=0, device="cpu")
    assert member.recipe == recipe.directed() != recipe
    _, clips, labels, _ = dataset(classes, 5, seed=1)
    assert (Classifier(task, {name: member}).probabilities(clips).argmax(1) == labels).mean() >= 0.9


def test_classes_that_are_declared_mirror_images_and_the_papers_recipes_stay_as_they_are():
    task, *data = dataset([("walk", 1), ("walk", -1)], 5, seed=0)
    declared = replace(task, mirrored_classes=dict([task.classes]))
    recipe = brief(recipe_of("hlstcm", declared), 1)
    assert fit(recipe, declared, *data, seed=0, device="cpu").recipe == recipe != recipe.directed()
    assert all((paper := recipe_of(name, task, "paper")) == paper.directed() for name in ("hlstcm", "irn"))


def test_no_fold_of_sbu_needs_direction(real_data):
    from features.datasets.table import list_dataset
    from features.formats.supplied import read_supplied

    listing = list_dataset("sbu", real_data / "data/sbu")
    task, clips = listing.task, {each.id: each for each in listing.clips}
    people = {each.id: choose_actors(read_supplied(each.source), task) for each in listing.clips}
    for fold in listing.protocols[0].folds:
        rows = [(people[each], task.classes.index(clips[each].label), clips[each].group) for each in fold.train]
        assert not matters("irn", task, *zip(*rows, strict=True))
