import numpy as np
import pytest

from features.tracking.box_tracking import Detections
from features.tracking.key_frames import KeyFrames
from features.tracking.settings import TrackSettings
from features.video.reading import Frame
from tests.tracking.scenes import backdrop


def widths_shown(heights, size=(1280, 704), any_size=True, at_once=1):
    """For two seconds of a changing picture, with people of these shares of its height."""
    clip, shown = KeyFrames(TrackSettings(), lambda pixels: pixels, any_size), {}
    boxes = np.array([[0.2 * place, 0, 0.2 * place + 0.1, height] for place, height in enumerate(heights)])

    def detect(pictures):
        shown.update({int(picture[0, 0, 0]): picture.shape[1] for picture in pictures})
        return [Detections(boxes.reshape(-1, 4), np.ones(len(heights)))] * len(pictures)

    frames = [Frame(number, number / 5, backdrop(*size, seed=number)) for number in range(10)]
    for frame in frames:
        frame.pixels[:2, :2] = frame.index
    keys = [clip.prepare(frame) for frame in frames]
    for start in range(0, len(keys), at_once):
        clip.track(keys[start : start + at_once], detect)
    return [shown[number] for number in range(10)]


@pytest.mark.parametrize("at_once", [1, 3, 10])
def test_large_people_are_seen_at_full_size_once_a_second_whatever_the_batches(at_once):
    assert widths_shown([0.8, 0.5], at_once=at_once) == [1280, 640, 640, 640, 640] * 2


def test_somebody_far_in_the_background_does_not_hold_the_size_up():
    assert min(widths_shown([0.8, 0.05])) == 640


@pytest.mark.parametrize(
    "case",
    [
        {"heights": [0.8, 0.15]},
        {"heights": []},
        {"heights": [0.8], "size": (640, 480)},
        {"heights": [0.8], "any_size": False},
    ],
)
def test_small_people_nobody_small_frames_and_fixed_detectors_keep_the_full_size(case):
    assert len(set(widths_shown(**case))) == 1
