import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from features.errors import InputError
from hlstcm.classifier import Classifier
from hlstcm.models.table import model_for
from hlstcm.recipe import Context, Sampling
from hlstcm.training.loop import fit
from tests.learning import toys
from workflows.study.params import checked


@pytest.fixture(scope="module")
def members():
    recipes = {
        name: replace(toys.recipe(toys.Toy(name), epochs=2), sampling=Sampling(20, 5), test_mirror=True)
        for name in ("pose", "motion")
    }
    return {
        name: fit(recipe, toys.TASK, *toys.dataset(dims=3), seed=0, device="cpu") for name, recipe in recipes.items()
    }


def alone(members, name, clips):
    return Classifier(toys.TASK, {name: members[name]}).probabilities(clips)


@pytest.mark.parametrize("combine", ["mean", "product"])
def test_a_clips_neighbours_change_nothing(members, combine):
    clips = [toys.clip(index % 3, index, frames=1 + index, dims=3) for index in range(70)]
    clips[5] = toys.nobody()
    classifier = Classifier(toys.TASK, members, combine)
    together = classifier.probabilities(clips)
    np.testing.assert_allclose(together, [classifier.probabilities([clip])[0] for clip in clips], atol=1e-6)
    np.testing.assert_allclose(together.sum(1), np.where(np.arange(70) == 5, np.nan, 1), atol=1e-6)


def test_members_are_combined_by_their_mean_or_their_product(members):
    clips = toys.dataset(6, dims=3)[0]
    pose, motion = (alone(members, name, clips) for name in members)
    np.testing.assert_allclose(Classifier(toys.TASK, members).probabilities(clips), (pose + motion) / 2, atol=1e-6)
    product = Classifier(toys.TASK, members, "product").probabilities(clips)
    np.testing.assert_array_equal(product.argsort(1), (pose * motion).argsort(1))


@pytest.mark.parametrize("combine", ["mean", "product"])
def test_members_without_their_input_sit_out(members, combine):
    clip = toys.clip(0, dims=3)
    no_video, failed_pose = replace(clip, streams={}), replace(clip, keypoints=clip.keypoints * np.nan)
    no_pose = replace(clip, keypoints=None, skeleton=None)
    found = Classifier(toys.TASK, members, combine).probabilities([no_video, no_pose, failed_pose])
    np.testing.assert_allclose(
        found, [alone(members, name, [clip])[0] for name in ("pose", "motion", "motion")], atol=1e-6
    )
    assert np.isnan(alone(members, "pose", [failed_pose])).all()


def test_an_input_that_no_member_can_read_is_an_error(members):
    with pytest.raises(InputError, match="trained on 3D poses, and this input has no depth, or needs the motion"):
        Classifier(toys.TASK, members).probabilities([replace(toys.clip(0), streams={})])
    with pytest.raises(InputError, match="4 wide, not 6"):
        alone(members, "motion", [toys.clip(0, widths={"motion": 6})])


def test_a_2d_model_sees_3d_poses_from_the_front():
    flat = {"pose": fit(toys.recipe(epochs=1), toys.TASK, *toys.dataset(3), seed=0, device="cpu")}
    np.testing.assert_array_equal(*alone(flat, "pose", [toys.clip(1), toys.clip(1, dims=3)]))


def test_explanations_come_by_member(members):
    assert Classifier(toys.TASK, members).explain(toys.clip(0))["motion"]["present"].shape == (11, 2)


def test_fusion_reuses_the_recipes_of_the_other_models():
    params = checked({"models": ["fusion"]})
    *parts, fusion = (params.model(name, "ut").members for name in ("hlstcm", "irn", "scene", "baseline", "fusion"))
    assert list(fusion.values()) == [recipe for part in parts for recipe in part.values()]
    assert list(params.model("fusion", "sbu", media="poses").members) == ["irn", "baseline"]
    with pytest.raises(InputError, match='did you mean "fusion"'):
        model_for("fuson", Context("default", "ut", toys.TASK))


def test_the_table_of_models_is_light():
    code = "import sys, hlstcm.models.table, hlstcm.metrics; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
