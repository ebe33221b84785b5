"""What a network takes over from one of other classes, another skeleton or other settings."""

from dataclasses import replace

import pytest
import torch

from hlstcm.batch import Actors, batch_of
from hlstcm.classifier import Member
from hlstcm.models.table import model_for
from hlstcm.recipe import Context, Shape
from hlstcm.training.loop import fit
from hlstcm.training.transfer import Start, adapted, nearest
from tests.learning import toys
from tests.learning.toys import TASK


def member(name="irn", dims=2, classes=3, **network):
    (recipe,) = model_for(name, Context("default", "folder", TASK)).members.values()
    recipe = replace(recipe, network=replace(recipe.network, **network))
    shape = Shape(classes, 2, dims=dims, widths={"appearance": 4, "motion": 4} if name == "hlstcm" else {})
    network = recipe.network.build(shape).eval()
    if name != "hlstcm":
        torch.nn.init.normal_(network.shortcut.weight)
    return Member(recipe, shape, network)


def logits(member):
    """For a clip whose depth is zero."""
    people = toys.clip(0, dims=3, widths={"appearance": 4, "motion": 4})
    people.keypoints[..., 2] = 0
    actors = Actors.of(people, member.recipe.network.inputs, member.shape)
    return member.network(batch_of([actors], member.recipe, member.shape))[0].tolist()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"dims": 2, "following": False}, {"dims": 3}),
        ({"dims": 3}, {"dims": 2, "following": False}),
        ({"confidences": False, "velocities": False}, {}),
        ({"name": "hlstcm"}, {"name": "hlstcm"}),
    ],
)
def test_with_inputs_added_or_dropped_it_computes_what_it_did_and_classes_follow_their_names(old, new):
    torch.manual_seed(0)
    old, new = member(**old), member(**new, classes=4)
    Start(old, ("hug", "kick", "push")).hand_over(new.network, ("wave", "Push", "bow", "hug"))
    before, after = logits(old), logits(new)
    assert after[3] - after[1] == pytest.approx(before[0] - before[2], abs=1e-6)


def test_the_nearest_network_of_its_kind_gives_its_sizes():
    small, intra, other = member(g=(8,), lstm=5), member("irn_intra"), member("hlstcm")
    assert nearest(member().recipe.network, [other, small]) is small
    assert nearest(intra.recipe.network, [member(), intra]) is intra
    assert nearest(other.recipe.network, [small]) is None
    few, many = (adapted(member().recipe, small, clips) for clips in (3, 30))
    assert {(each.network.g, each.network.lstm) for each in (few, many, *many.starts_from.values())} == {((8,), 5)}
    assert not few.starts_from and few.training.learning_rate < many.training.learning_rate
    assert adapted(member("irn_inter_central").recipe, small, 3).network.lstm == 0


def test_training_goes_on_from_it_but_is_not_calibrated_on_clips_that_it_knows():
    data = toys.dataset(12)
    trained = fit(toys.recipe(epochs=30), TASK, *data, seed=0)
    idle, accuracies = toys.recipe(epochs=1, learning_rate=1e-9, calibrate=True), []
    for knows_clips in (False, True):
        new = fit(idle, TASK, *data, seed=1, start=Start(trained, TASK.classes, knows_clips))
        assert new.curve[0]["loss"] < 0.1
        judged = new.held_out.isfinite().all(1)
        accuracies.append((new.held_out.argmax(1) == torch.tensor(data[1]))[judged].float().mean())
    assert accuracies[0] == 1 > accuracies[1]
