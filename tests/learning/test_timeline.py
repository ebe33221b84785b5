import pickle
from dataclasses import replace

import numpy as np
import pytest

import hlstcm
from features.formats.pieces import supplied_pieces
from features.formats.recognise import source_for
from features.people import People
from features.skeletons import BODY
from hlstcm.saved import SavedModel
from hlstcm.use.predictor import Predictor
from hlstcm.use.timeline import Timeline, events_of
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


def assert_segments(found, expected, within_s=0.6):
    assert [(each.label, set(each.people)) for each in found] == [(label, people) for label, people, _ in expected]
    for segment, (_, _, start_s) in zip(found, expected, strict=True):
        assert (segment.start_s, segment.end_s) == pytest.approx((start_s, start_s + 2), abs=within_s)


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
    timeline = Timeline(renamed, renamed.detector_network, starts=True)
    told = list(timeline.run([recording(np.concatenate([episode(0, 3, 5), episode(2, 4, 4, shift=500)], 1))]))
    assert_segments(events_of(told), [("approach", {0, 1}, 3)])
    assert sorted((each.number, each.status) for each in told) == [
        (1, "end"),
        (1, "start"),
        (2, "cancel"),
        (2, "start"),
    ]


def test_the_size_of_the_pieces_changes_nothing_and_little_is_kept(model):
    people = recording(*[episode(label, 2, 2) for label in (0, 1) * 4])
    timeline, sizes, told = Timeline(model.classifier, model.classifier.detector_network), [], []
    for frame in range(people.frames):
        told += timeline.push(people.at(slice(frame, frame + 1)))
        if frame % 120 == 119:
            sizes.append(len(pickle.dumps(timeline)))
    found = events_of(told + timeline.finish())
    assert_same_events(found, model.timeline(people))
    assert [each.label for each in found] == ["approach", "depart"] * 4
    assert sizes[-1] - sizes[1] < people.keypoints.nbytes / 20


def assert_same_events(found, expected):
    assert [replace(each, probability=0) for each in found] == [replace(each, probability=0) for each in expected]
    assert [each.probability for each in found] == pytest.approx([each.probability for each in expected], abs=1e-3)


def test_a_long_file_is_read_in_pieces_and_gives_what_its_array_does(model, tmp_path):
    points = recording(episode(0, 3, 200), episode(2, 3, 3) * np.nan, episode(2, 3, 3)).keypoints
    np.savez_compressed(tmp_path / "long.npz", keypoints=points, scores=np.ones(points.shape[:3]), fps=FPS)
    assert [piece.frames for piece in supplied_pieces(source_for(tmp_path / "long.npz"))] == [2048, len(points) - 2048]
    found = model.timeline(tmp_path / "long.npz")
    assert_segments(found, [("approach", {1, 2}, 3), ("jump", {1, 2}, 216)])
    assert_same_events(found, model.timeline(points, fps=FPS))


def test_years_between_two_frames_cost_nothing(model):
    people = recording(episode(0, 3, 3), episode(1, 3, 3))
    found = model.timeline(replace(people, times_s=people.times_s + 1e8 * (people.times_s >= 8)))
    assert [(each.label, round(each.start_s)) for each in found] == [("approach", 3), ("depart", 1e8 + 11)]


def test_a_model_without_a_detector_still_gives_a_timeline(model):
    old = Predictor(SavedModel(replace(model.classifier, detector=None), model.track, model.extract))
    found = old.timeline(recording(episode(0, 3, 4), episode(0, 1, 1) * np.nan, episode(1, 3, 4)))
    assert_segments(found, [("approach", {0, 1}, 3), ("depart", {0, 1}, 16)], within_s=1)
