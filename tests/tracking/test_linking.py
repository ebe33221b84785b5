import json
from dataclasses import replace

import numpy as np
import pytest

from features.people import People
from features.skeletons import SKELETONS
from features.tracking.linking import Linker, link_people
from features.tracking.stitching import tidy
from tests.tracking.scenes import ids_in, path_of, scene, shuffled, walker


def assert_follows(linked, truth):
    """Every true person is exactly one id."""
    paths = [path_of(linked, person) for person in ids_in(linked)]
    assert len(paths) == truth.slots
    for slot in range(truth.slots):
        assert any(np.array_equal(path, truth.boxes[:, slot], equal_nan=True) for path in paths)


@pytest.mark.parametrize("unit", [1, 1 / 120], ids=["pixels", "metres"])
@pytest.mark.parametrize("poses", [True, False])
@pytest.mark.parametrize("fps", [15, 60])
def test_people_who_cross_and_swap_places_in_the_file_keep_their_identities(unit, poses, fps):
    truth = scene(walker(100, 500) * unit, walker(520, 90) * unit, walker(700, 720) * unit, fps=fps)
    if not poses:
        truth = People.from_boxes(truth.times_s, truth.boxes)
    assert_follows(link_people(shuffled(truth)), truth)


def test_the_head_count_may_change():
    away = np.r_[:20, 35:60]
    truth = scene(walker(100, 200, seen=away), walker(400, 380, seen=slice(45)), walker(900, 700, seen=slice(25, 60)))
    assert_follows(link_people(shuffled(truth)), truth)


def test_noisy_poses_with_missing_joints_keep_their_identities():
    random = np.random.default_rng(0)
    poses = np.stack([walker(100, 280), walker(500, 350)]) + random.normal(0, 5, (2, 60, 15, 2))
    poses[random.random((2, 60, 15)) < 0.3] = 0
    poses[0, 20:30, 9:] = 0
    truth = scene(*poses)
    assert_follows(link_people(shuffled(truth)), truth)


def test_depth_tells_apart_people_in_line_with_the_camera():
    near, far = (np.dstack([walker(300, 300), np.full((60, 15), depth)]) for depth in (500, 700))
    linked = link_people(shuffled(scene(near, far)))
    assert np.ptp(linked.keypoints[..., 2], axis=0).max() == 0


def test_boxes_seconds_apart_are_linked():
    truth = scene(walker(100, 130, frames=4), walker(600, 580, frames=4), fps=0.25)
    assert_follows(link_people(shuffled(truth)), truth)


def test_slots_are_reused():
    visits = [walker(100 + 900 * (visit % 2), 150 + 900 * (visit % 2), 200) for visit in range(10)]
    poses = np.full((200, 15, 2), np.nan)
    for visit, pose in enumerate(visits):
        poses[20 * visit : 20 * visit + 5] = pose[:5]
    linked = link_people(scene(poses, fps=4))
    assert (linked.slots, len(ids_in(linked))) == (1, 10)


@pytest.mark.parametrize("shuffle", [True, False])
def test_pieces_and_prefixes_give_the_same_as_the_whole(shuffle):
    people = scene(walker(500, 400), walker(100, 200))
    people = shuffled(people) if shuffle else people
    whole, linker = link_people(people), Linker()
    pieces = People.joined([linker.push(people.at(slice(frame, frame + 7))) for frame in range(0, 60, 7)])
    np.testing.assert_array_equal(pieces.ids, whole.ids)
    np.testing.assert_array_equal(pieces.keypoints, whole.keypoints)
    np.testing.assert_array_equal(link_people(people.until(0.5)).boxes, whole.until(0.5).boxes)


def test_nobody_one_frame_and_one_joint():
    empty = scene(walker(0, 0, seen=slice(0)))
    assert not link_people(empty).present.any()
    assert link_people(empty.at(slice(0))).frames == 0
    assert link_people(scene(walker(9, 9, frames=1))).ids.tolist() == [[1]]
    nose = walker(100, 100)
    nose[:, 1:] = np.nan
    assert ids_in(Linker().push(scene(nose))) == [1]


def test_teams_travel_with_their_players():
    people = scene(walker(500, 400), walker(100, 200))
    linked = link_people(shuffled(replace(people, teams=np.tile(np.int8([1, 0]), (60, 1)))))
    assert (linked.teams == [0, 1]).all()


def test_real_openpose_output_has_three_steady_people(real_data):
    rows = np.zeros((100, 5, 25, 3))
    for frame, file in enumerate(sorted((real_data / "data/openpose_sample").rglob("*.json"))):
        for slot, person in enumerate(json.loads(file.read_text())["people"]):
            rows[frame, slot] = np.reshape(person["pose_keypoints_2d"] or np.zeros(75), (25, 3))
    listed = People.from_keypoints(np.arange(100) / 30, rows[..., :2], SKELETONS["body25"], rows[..., 2])
    people = tidy(link_people(listed))
    assert ids_in(people) == [1, 2, 3]
    assert people.present[2:].all()
    # A swap would move the joints by over 100 pixels.
    steps = np.linalg.norm(np.diff(people.keypoints[2:], axis=0), axis=-1)
    assert np.nanmedian(steps, axis=-1).max() < 30
