from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from features.actors import choose_actors
from features.clips import Task
from features.people import People
from features.skeletons import BODY, BODY_JOINTS, SKELETONS
from hlstcm.batch import Actors, batch_of, mirrored_labels, shape_of
from hlstcm.recipe import Augmentation, Recipe, Sampling
from hlstcm.training.augmentation import augmented
from tests.learning import toys


@dataclass(frozen=True)
class Everything(toys.Toy):
    inputs = frozenset({"pose", "motion"})
    twins = True


def prepared(clips, task=toys.TASK):
    shape = shape_of(clips[0], Everything.inputs, task)
    return [Actors.of(clip, Everything.inputs, shape) for clip in clips], shape


def batch(clips, sampling=Sampling(8), task=toys.TASK, **changes):  # noqa: B008
    actors, shape = prepared(clips, task)
    return batch_of(actors, Recipe(Everything(), sampling), shape, **changes)


def assert_same(first, second, **tolerance):
    torch.testing.assert_close(vars(first), vars(second), equal_nan=True, **tolerance)


@given(st.lists(st.floats(0.01, 1), min_size=1, max_size=20), st.integers(2, 12))
def test_joints_are_interpolated_by_time_and_streams_taken_from_the_nearest_frame(gaps_s, steps):
    times_s = 7 + np.cumsum([0, *gaps_s])
    clip = replace(toys.clip(2, frames=len(times_s)), times_s=times_s)
    made = batch([toys.clip(0), clip], Sampling(steps))
    at = np.linspace(times_s[0], times_s[-1], steps)
    np.testing.assert_allclose(made.joints[1, :, 1, 4, 1], np.interp(at, times_s, clip.keypoints[:, 1, 4, 1]), 1e-5)
    np.testing.assert_allclose(made.boxes[1, :, 0, 3], np.interp(at, times_s, clip.boxes[:, 0, 3]), 1e-5)
    for step, moment in enumerate(at):
        apart = np.abs(times_s - moment)
        assert any(
            np.array_equal(made.streams["motion"][1, step], row)
            for row in clip.streams["motion"][apart <= apart.min() + 0.021]
        )


@pytest.mark.parametrize("sampling", [Sampling(8), Sampling(50, fps=5)])
def test_the_frame_rate_does_not_matter(sampling):
    slow, fast = (batch([toys.clip(0, frames=2 * fps + 1, fps=fps)], sampling) for fps in (10, 60))
    torch.testing.assert_close(slow.joints, fast.joints)


def test_longer_clips_get_more_steps_up_to_the_limit_and_the_rest_is_padding():
    made = batch([toys.clip(0, frames=frames) for frames in (1, 11, 12, 99)], Sampling(9, fps=5))
    assert made.steps.tolist() == [1, 6, 6, 9]
    real = torch.arange(9) < made.steps[:, None]
    assert torch.equal(made.present.all(2), real)
    for values in (made.boxes, made.joints, made.streams["motion"]):
        assert values[real].isfinite().all() and values[~real].isnan().all()


def test_a_missing_joint_or_person_is_missing_only_where_it_was():
    points = toys.keypoints(0, np.arange(5.0))
    points[2, 0, 3], points[4, 1] = np.nan, np.nan
    clip = replace(People.from_keypoints(np.arange(5.0), points, BODY), streams=toys.clip(0, frames=5).streams)
    made = batch([clip], Sampling(13))
    assert made.joints[0, :, 0, 3, 0].isnan().nonzero().flatten().tolist() == [5, 6, 7]
    assert made.present[0, :, 1].tolist() == [True] * 11 + [False] * 2


def test_confidences_are_kept_and_are_one_where_none_was_given():
    plain, scores = toys.clip(0, frames=3), np.full((3, 2, 15), 0.5, np.float32)
    scores[:, 1, 4], scores[:, 0, 7] = [0.2, 0.4, 0.8], 0
    scored = People.from_keypoints(plain.times_s, plain.keypoints, BODY, scores)
    scored = replace(scored, streams=plain.streams, box_scores=np.float32([[0.9, np.nan]] * 3))
    made = batch([plain, scored], Sampling(5))
    assert (made.joint_scores[0] == 1).all() and (made.box_scores[0] == 1).all()
    np.testing.assert_allclose(made.joint_scores[1, :, 1, 4], [0.2, 0.3, 0.4, 0.6, 0.8], 1e-6)
    np.testing.assert_allclose(made.box_scores[1], [[0.9, 1]] * 5)
    for each in (made, changed(joint_dropout=0.1)):
        assert torch.equal(each.joint_scores.isnan(), each.joints[..., 0].isnan())


def test_other_skeletons_are_mapped_onto_the_body():
    coco = SKELETONS["coco17"]
    points = np.random.default_rng(0).uniform(1, 9, (1, 1, 17, 2))
    clip = People.from_keypoints(np.zeros(1), points, coco)
    shape = shape_of(clip, frozenset({"pose"}), toys.TASK)
    made = batch_of([Actors.of(clip, frozenset({"pose"}), shape)], toys.recipe(), shape)
    np.testing.assert_allclose(made.joints[0, 7, 0, BODY_JOINTS.index("neck")], points[0, 0, 5:7].mean(0), 1e-6)
    assert made.present[0].tolist() == [[True, False]] * 8


@pytest.mark.parametrize(
    ("count", "task"), [(1, Task(())), (2, Task(())), (3, Task((), 5)), (4, Task((), 6, teams=True))]
)
def test_a_mirrored_batch_is_the_batch_of_the_mirrored_scene(count, task):
    random, times_s = np.random.default_rng(count), np.arange(6) / 5
    points = random.uniform(1, 2, (6, count, 15, 3)) + 3 * np.arange(count)[:, None, None] * [1, 0, 0]
    plain, twin = random.random((2, 6, count, 4)).astype(np.float16)
    other_side = [
        BODY_JOINTS.index(name.replace("left", "?").replace("right", "left").replace("?", "right"))
        for name in BODY_JOINTS
    ]

    scores, box_scores = random.uniform(0.1, 1, (6, count, 15)), random.random((6, count), np.float32)

    def scene(points, scores, motion, mirrored):
        streams = {"motion": motion, "motion_mirrored": mirrored}
        people = replace(People.from_keypoints(times_s, points, BODY, scores), streams=streams, box_scores=box_scores)
        return choose_actors(people, task, ids=range(count))

    expected = batch([scene(points[:, :, other_side] * [-1, 1, 1], scores[:, :, other_side], twin, plain)], task=task)
    assert_same(batch([scene(points, scores, plain, twin)], task=task, mirror=torch.tensor([True])), expected)


def test_mirrored_classes_turn_into_each_other():
    task = Task(("l_set", "pass", "r_set", "l_win"), mirrored_classes={"l_set": "r_set", "l_win": "r_win"})
    assert mirrored_labels(task).tolist() == [2, 1, 0, 3]


def changed(task=toys.TASK, clip=None, **settings):
    actors, shape = prepared([clip or toys.clip(0, dims=3)] * 200, task)
    recipe = Recipe(Everything(), Sampling(8), Augmentation(**settings))
    return augmented(actors, recipe, shape, torch.Generator().manual_seed(0))[0]


def test_no_augmentation_changes_nothing():
    assert_same(changed(), batch([toys.clip(0, dims=3)] * 200))


def test_swapping_keeps_each_person_whole_and_in_their_team():
    plain, swapped = changed(), changed(swap=True)
    turned = swapped.boxes[:, 0, 0, 0] != plain.boxes[:, 0, 0, 0]
    assert 70 < turned.sum() < 130
    assert torch.equal(swapped.joints[turned], plain.joints[turned].flip(2))
    assert torch.equal(swapped.streams["motion"][turned], plain.streams["motion"][turned].flip(2))
    assert_same(changed(Task((), teams=True), swap=True), plain)


def test_rotation_keeps_heights_and_distances():
    plain, turned = changed().joints.flatten(2, 3).double(), changed(rotation_degrees=40).joints.flatten(2, 3).double()
    torch.testing.assert_close(torch.cdist(turned, turned), torch.cdist(plain, plain), atol=1e-3, rtol=0)
    torch.testing.assert_close(turned[..., 1], plain[..., 1], atol=1e-3, rtol=0)
    across = turned[:, 0, 15] - turned[:, 0, 0]
    assert 36 < torch.atan2(across[:, 2], across[:, 0]).abs().max().rad2deg() <= 40


def test_stretched_boxes_still_fit_their_joints():
    made = changed(stretch=0.2)
    torch.testing.assert_close(made.boxes[..., :2], made.joints[..., :2].amin(3))
    assert (made.boxes / changed().boxes - 1).abs().max() == pytest.approx(0.2, abs=0.01)


def test_crop_noise_and_dropout_are_as_large_as_asked():
    plain = changed()
    walked = (changed(time_crop=0.3).joints.diff(dim=1).sum(1) / plain.joints.diff(dim=1).sum(1))[:, 0, 0, 0]
    assert (walked.min(), walked.max()) == pytest.approx((0.7, 1), abs=0.01)
    assert (changed(joint_noise=0.05).joints - plain.joints).std() == pytest.approx(5, rel=0.05)
    assert changed(joint_dropout=0.1).joints.isnan().float().mean() == pytest.approx(0.1, abs=0.01)
