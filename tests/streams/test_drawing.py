import numpy as np

from features.drawing import colour_of, draw_people
from features.people import People
from features.skeletons import BODY


def test_known_bones_are_drawn_and_missing_joints_are_not():
    joints = np.zeros((1, 2, 15, 2))
    joints[0, 0, [0, 1, 14]] = (100, 40), (100, 80), (150, 120)
    blank = np.zeros((160, 200, 3), np.uint8)
    drawn = draw_people(blank, People.from_keypoints(np.zeros(1), joints, BODY, ids=np.array([5, 6])), 0)
    assert tuple(drawn[70, 100]) == tuple(drawn[120, 130]) == colour_of(5)
    assert not drawn[:, :90].any()
    assert not blank.any()


def test_ids_stay_in_the_picture_and_do_not_cover_each_other():
    boxes = np.tile([-30.0, -30, 5, 5], (1, 3, 1))
    drawn = draw_people(
        np.zeros((90, 90, 3), np.uint8), People.from_boxes(np.zeros(1), boxes, np.array([[1, 2, 3]])), 0
    )
    assert [tuple(drawn[row, 0]) for row in (8, 20, 32)] == [colour_of(person) for person in (1, 2, 3)]
