import pickle
from dataclasses import replace

import numpy as np
import pytest

import hlstcm
from features.people import People
from features.skeletons import BODY
from hlstcm.use.timeline import Timeline
from tests.learning import toys
from tests.learning.test_predictor import frames_of

FPS = 10


@pytest.fixture(scope="module")
def model(pose_model):
    return hlstcm.load(pose_model, device="cpu")


def episode(label, before_s, after_s, shift=0):
    """Two people stand, do something for two seconds, and stand again."""
    points = toys.keypoints(label, np.arange(21) / FPS, seed=50) + np.array([shift, 0])
    return np.pad(points, [(int(before_s * FPS), int(after_s * FPS) - 1), (0, 0), (0, 0), (0, 0)], "edge")


def recording(*scenes):
    points = np.concatenate(scenes)
    points = points + np.random.default_rng(0).normal(0, 0.2, points.shape)
    return People.from_keypoints(np.arange(len(points)) / FPS, points, BODY)


def assert_segments(found, expected):
    assert [(each.label, set(each.people)) for each in found] == [(label, people) for label, people, _ in expected]
    for segment, (_, _, start_s) in zip(found, expected, strict=True):
        assert (segment.start_s, segment.end_s) == pytest.approx((start_s, start_s + 2), abs=0.6)


def test_it_finds_who_did_what_with_whom_and_when(model, tmp_path):
    two_pairs = np.concatenate([episode(0, 3, 5), episode(2, 4, 4, shift=500)], 1)
    people = recording(
        two_pairs,
        np.full((50, 4, 15, 2), np.nan),
        np.concatenate([episode(1, 2, 0.1)] * 2, 1) * [[[1]], [[1]], [[np.nan]], [[np.nan]]],
    )
    found = model.timeline(people, overlay=tmp_path / "out.mp4")
    assert_segments(found, [("approach", {0, 1}, 3), ("jump", {2, 3}, 4), ("depart", {0, 1}, 17)])
    assert model.timeline(people) == found

    captioned = frames_of(tmp_path / "out.mp4")[0][:, -30:, :100].max((1, 2, 3)) > 150
    expected = [any(each.start_s <= time_s <= each.end_s for each in found) for time_s in people.times_s]
    assert captioned.tolist() == expected


def test_people_who_stand_about_or_walk_by_get_no_label(model):
    standing = np.repeat(toys.keypoints(2, np.zeros(1)), 100, 0)
    walked = (np.arange(100) - 50)[:, None, None, None] * np.array([9, 0])
    for scene in (standing, standing + walked, standing + walked * [[[1]], [[-1]]], standing + walked * [[[1]], [[0]]]):
        assert model.timeline(recording(scene)) == []
    assert model.timeline(recording(standing, standing + 60, standing)) == []
    assert model.timeline(toys.nobody()) == model.timeline(toys.clip(0, frames=1)) == []


def test_a_jittery_detector_and_cuts_in_the_video_are_not_movement(model):
    standing = np.repeat(toys.keypoints(2, np.zeros(1)), 12, 0)
    shaken = np.tile(standing, (9, 1, 1, 1)) + np.random.default_rng(0).normal(0, 1, (108, 2, 1, 2))
    assert model.timeline(recording(shaken)) == []
    closer = standing + np.array([[[45, 0]], [[-45, 0]]]) / 2
    assert model.timeline(recording(*[standing, closer, standing * np.nan, standing, standing - 40] * 2)) == []


def test_a_background_class_is_never_reported(model):
    renamed = replace(model.classifier, task=replace(model.task, classes=("approach", "depart", "Background")))
    timeline = Timeline(renamed)
    timeline.push(recording(np.concatenate([episode(0, 3, 5), episode(2, 4, 4, shift=500)], 1)))
    timeline.finish()
    assert_segments(timeline.segments(), [("approach", {0, 1}, 3)])


def test_the_size_of_the_pieces_changes_nothing_and_little_is_kept(model):
    people = recording(*[episode(label, 2, 2) for label in (0, 1) * 4])
    timeline, sizes = Timeline(model.classifier), []
    for frame in range(people.frames):
        timeline.push(people.at(slice(frame, frame + 1)))
        if frame % 120 == 119:
            sizes.append(len(pickle.dumps(timeline)))
    timeline.finish()
    assert timeline.segments() == model.timeline(people)
    assert [each.label for each in timeline.segments()] == ["approach", "depart"] * 4
    assert sizes[-1] - sizes[0] < people.keypoints.nbytes / 20
