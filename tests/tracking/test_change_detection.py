import numpy as np
import pytest

from features.video.change_detection import PictureChanges
from tests.tracking.scenes import backdrop


def looks(lefts, brightness=1.0):
    """The key frames, five a second, that go to the detector, as somebody 64 pixels tall stands at these places."""
    stillness, noise, looked = PictureChanges(), np.random.default_rng(0), []
    for number, left in enumerate(lefts):
        picture = backdrop(960, 576) + noise.integers(-6, 7, (576, 960, 3))
        picture[300:364, left : left + 24] = (20, 40, 90)
        if not stillness.still((brightness * picture).astype(np.uint8), number / 5):
            looked.append(number)
    return looked


def test_a_still_scene_is_looked_at_once_a_second():
    assert looks([100] * 12) == [0, 5, 10]


@pytest.mark.parametrize("brightness", [1, 0.1])
def test_one_small_walker_is_noticed_in_every_key_frame_in_dim_light_too(brightness):
    assert looks(range(100, 190, 10), brightness) == list(range(9))


def test_slow_movement_adds_up():
    assert 1 < looks(range(100, 120, 2))[1] < 5
