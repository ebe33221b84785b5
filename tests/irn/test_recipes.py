import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from features.clips import Task
from features.people import People
from features.skeletons import BODY
from hlstcm.classifier import Classifier
from hlstcm.models.irn.recipes import IRN, MODELS, PAPER_ROWS
from hlstcm.models.published import IRN_PUBLISHED as PUBLISHED
from hlstcm.recipe import Context, Shape
from hlstcm.training.loop import fit
from tests.irn.builders import TASK, recipe_of, small_network


@pytest.mark.parametrize("preset", ["paper", "default"])
@pytest.mark.parametrize("form", ["", "_central", "_plain", "_central_plain"])
def test_combined_models_reuse_the_stand_alone_ones(preset, form):
    alone = {kind: recipe_of(f"irn_{kind}{form}", preset) for kind in ("inter", "intra")}
    assert recipe_of(f"irn_fc1{form}" if form else "irn", preset).starts_from == alone
    assert recipe_of(f"irn_fused{form}", preset).starts_from == alone
    assert MODELS[f"irn_averaged{form}"](Context(preset, "sbu", TASK)).members == alone
    assert not recipe_of(f"irn_random{form}", preset).starts_from


@pytest.mark.parametrize(("name", "taken"), [("irn", ("branches", "fc1")), ("irn_fused", ("branches",))])
def test_fusion_takes_over_g_and_at_most_fc1(name, taken):
    parents = {kind: small_network(f"irn_{kind}", "default") for kind in ("inter", "intra")}
    for parent in parents.values():
        for value in parent.state_dict().values():
            value.fill_(7)
    network = small_network(name, "default")
    network.start_from(parents)
    for key, value in network.state_dict().items():
        assert bool((value == 7).all()) == key.startswith(taken), key


def test_the_default_is_the_same_for_every_dataset():
    assert recipe_of("irn", dataset="sbu") == recipe_of("irn", dataset="ut") == recipe_of("irn", dataset="folder")


def test_left_and_right_stay_apart_where_classes_name_them():
    task = Task(("left", "right"), mirrored_classes={"left": "right"})
    assert not recipe_of("irn", task=task).network.facing


@pytest.mark.parametrize(("dataset", "std"), [("sbu", 0.045), ("ntu120", 0.09)])
def test_the_papers_initialisation(dataset, std):
    network = recipe_of("irn_inter_central", "paper", dataset).network.build(Shape(8, 2))
    weight = network.branches["inter"].relations.g[1].weight
    assert weight.abs().max() <= 2 * std + 1e-6
    assert weight.std().item() == pytest.approx(0.8796 * std, rel=0.01)  # of a normal cut at two deviations


def test_tables_name_models_that_exist():
    assert {*PAPER_ROWS, *(name for figures in PUBLISHED.values() for name in figures)} <= MODELS.keys()


@pytest.mark.parametrize(
    "bad",
    [{"relations": ()}, {"relations": ("inter", "inter")}, {"window": 1}, {"g": ()}, {"dropout": 1}, {"partners": 0}],
)
def test_impossible_settings_are_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        IRN(**bad)


def test_recipes_import_no_torch():
    code = "import sys, hlstcm.models.table, hlstcm.models.published; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_it_learns_how_two_peoples_movements_relate(device):
    """Each person waves at a random phase, so only the pair tells in step from out of step."""
    rng, times_s = np.random.default_rng(0), np.arange(16) / 15
    body = rng.normal(0, 20, (15, 2))

    def clip(label):
        joints = body + np.array([[[200, 300]], [[300, 300]]]) + rng.normal(0, 1, (16, 2, 15, 2))
        phases = rng.uniform(0, 2 * np.pi) + 6 * times_s[:, None] + np.array([0, np.pi * label])
        joints[:, :, 5, 1] += 40 * np.sin(phases)
        return People.from_keypoints(times_s, joints, BODY)

    task, labels = Task(("in step", "out of step")), [0, 1] * 32
    clips, recipe = [clip(label) for label in labels], recipe_of("irn_inter")
    recipe = replace(recipe, training=replace(recipe.training, epochs=20, calibrate=False))
    member = fit(recipe, task, clips[:32], labels[:32], list(map(str, range(32))), seed=0, device=torch.device(device))
    assert (Classifier(task, {"pose": member}).probabilities(clips[32:]).argmax(1) == labels[32:]).mean() > 0.9
