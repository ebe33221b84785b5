"""The online tracker on drawn scenes, given the boxes that a detector would find."""

import numpy as np
import pytest

from features.people import People
from features.tracking.box_tracking import BoxTracker, Detections
from features.tracking.settings import TrackSettings
from tests.tracking.scenes import backdrop, ids_in, path_of

RED, BLUE = (190, 40, 40), (40, 60, 180)


def figure(x, colour=RED, score=0.99, height=160):
    return np.array([x - height / 5, 300 - height, x + height / 5, 300]), colour, score


def follow(frames, backdrops=None, **settings):
    """Five key frames a second, each a list of figures. A score of 0 is a miss."""
    follower, result = BoxTracker(TrackSettings(**settings), 640, 360), []
    for index, figures in enumerate(frames):
        picture = backdrops[index].copy() if backdrops else backdrop()
        for box, colour, _ in figures:
            left, top, right, bottom = box.astype(int).clip(min=0)
            picture[top:bottom, left:right] = colour
        boxes = np.array([box for box, _, score in figures if score]).reshape(-1, 4) / (640, 360, 640, 360)
        scores = np.array([score for *_, score in figures if score])
        result.append(follower.step(index / 5, picture, Detections(boxes, scores)))
    return People.joined(result)


def middles(people, person):
    return path_of(people, person)[:, ::2].mean(1)


def test_a_person_is_reported_from_their_first_confident_box_and_carried_by_weak_ones():
    people = follow([[figure(100 + 10 * step, score=score)] for step, score in enumerate([0.4, 0.99, 0.99, 0.4, 0.4])])
    np.testing.assert_allclose(middles(people, 1), [np.nan, 110, 120, 130, 140])


def test_people_who_cross_keep_their_identities():
    steps = np.arange(15)
    behind = [0 if step in (6, 7) else 0.99 for step in steps]
    people = follow([[figure(110 + 30 * k, score=behind[k]), figure(530 - 30 * k, BLUE, 0.98)] for k in steps])
    assert ids_in(people) == [1, 2]
    np.testing.assert_allclose(middles(people, 1), 110 + 30 * steps, atol=25)
    np.testing.assert_allclose(middles(people, 2), 530 - 30 * steps)


def test_people_who_hug_and_part_keep_their_identities_and_stay_reported():
    gaps = np.array([130, 100, 70, 40, 5, 5, 5, 5, 40, 70, 100, 130])
    people = follow([[figure(320 - gap, score=0.99 * (gap > 5)), figure(320 + gap, BLUE, 0.98)] for gap in gaps])
    assert ids_in(people) == [1, 2]
    np.testing.assert_allclose(middles(people, 1), 320 - gaps, atol=25)


def test_someone_who_has_gone_is_soon_not_reported_and_their_slot_is_reused():
    people = follow([[figure(100)]] * 5 + [[]] * 15 + [[figure(500, BLUE)]] * 2)
    assert people.ids[:, 0].tolist() == [1] * 6 + [-1] * 14 + [2] * 2
    assert people.slots == 1


def test_a_jerking_camera_does_not_confuse_people_who_look_alike():
    pans, wide = [0, 0, 0, 70, 0, 80, 10, 90], backdrop(800)
    frames = [[figure(x - pan, score=0.99 - x / 1e5) for x in (250, 340, 430)] for pan in pans]
    people = follow(frames, [wide[:, pan : pan + 640] for pan in pans])
    assert ids_in(people) == [1, 2, 3]
    np.testing.assert_allclose(middles(people, 2), 340 - np.array(pans))


def test_a_cut_ends_every_track():
    people = follow([[figure(300)]] * 8, [backdrop()] * 4 + [backdrop(seed=1, level=70)] * 4)
    assert people.ids[:, 0].tolist() == [1] * 4 + [2] * 4


def test_repeated_and_partial_boxes_start_no_track():
    torso = (np.array([275, 150, 325, 220]), RED, 0.93)
    assert ids_in(follow([[figure(300), figure(303, score=0.985), torso]] * 3)) == [1]


@pytest.mark.parametrize(("share", "count"), [(0.25, 1), (0, 2)])
def test_the_far_background_is_left_out_unless_asked_for(share, count):
    assert len(ids_in(follow([[figure(300), figure(100, height=30)]], background_share=share))) == count


def test_small_people_are_tracked_where_all_are_small():
    assert ids_in(follow([[figure(300, height=30), figure(100, height=24)]])) == [1, 2]


def test_a_crowd_is_capped_at_its_largest_people():
    crowd = [figure(50 + 70 * place, height=100 + 8 * place) for place in range(8)]
    people = follow([crowd[:4]] * 3 + [crowd] * 6, max_people=3)
    assert people.slots == 3
    np.testing.assert_allclose(np.sort(people.boxes[-1, :, ::2].mean(1)), [400, 470, 540], rtol=1e-5)


@pytest.mark.parametrize("wrong", [{"rate_hz": 0}, {"min_size_px": 2000}, {"confidence": 85}, {"max_people": 0}])
def test_settings_out_of_range_are_refused_by_name(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        TrackSettings(**wrong)
