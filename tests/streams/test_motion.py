import numpy as np
import pytest

from features.streams.extractor import Extractor
from features.streams.settings import ExtractSettings
from features.video.crops import OUTSIDE, Picture, window_of
from tests.streams.scenes import HEIGHT, Scene, texture


def extracted(scene, folder, keys=None, mirrored=False, streams=("motion",)):
    jobs = [(scene.save(folder, mirrored), keys or scene.people(every=3))]
    ((_, people),) = Extractor(ExtractSettings(streams=streams)).extract(jobs)
    return people


@pytest.mark.parametrize("change", [{}, {"scale": 3}, {"scale": 0.6}, {"fps": 10}, {"fps": 25}, {"pan": -0.4}])
def test_motion_is_in_body_heights_a_second_whatever_the_camera(change, tmp_path):
    people = extracted(Scene(speeds=(0.5, 0.0), **change), tmp_path / "clip")
    motion = people.streams["motion"].reshape(people.frames, 2, 4, 12, 12).astype(float)
    trunk = motion[1:, :, :, 3:9, 5:7].mean((0, 3, 4))
    np.testing.assert_allclose(trunk, [[0.5, 0, 0, 0], [0, 0, 0, 0]], atol=0.05)
    assert motion[1:, :, :, :, 10:].mean() < 0.03, "the wall stands still"
    assert np.isnan(motion[0]).all(), "nothing is known of motion before the second frame"


@pytest.mark.parametrize("pan", [0, -0.4])
def test_boxes_follow_people_between_key_frames(pan, tmp_path):
    scene = Scene(speeds=(0.8, -0.3), pan=pan)
    people = extracted(scene, tmp_path / "clip", scene.people(every=6), streams=())
    np.testing.assert_allclose(people.boxes, scene.people().boxes, atol=0.02 * HEIGHT)


def test_boxes_are_not_carried_for_ever(tmp_path):
    scene = Scene(speeds=(0.0,), seconds=1.4)
    people = extracted(scene, tmp_path / "clip", scene.people().at(slice(2, 3)))
    assert np.flatnonzero(people.present).tolist() == list(range(2, 18))


def test_the_mirrored_twin_is_the_motion_of_the_mirrored_video(tmp_path):
    scene = Scene(speeds=(0.6, -0.4))
    keys = scene.people()
    flipped = type(keys).from_boxes(keys.times_s, keys.boxes[..., [2, 1, 0, 3]] * (-1, 1, -1, 1) + (320, 0, 320, 0))
    twin = extracted(scene, tmp_path / "plain", keys).streams["motion_mirrored"][1:]
    mirrored = extracted(scene, tmp_path / "mirrored", flipped, mirrored=True).streams["motion"][1:]
    assert np.abs(twin - mirrored).mean() < 0.2 * np.abs(twin).mean()


def test_a_crop_is_the_pixels_under_its_window_and_grey_beyond_the_frame():
    pixels = texture(0, 120, 160)
    np.testing.assert_array_equal(Picture(pixels).crop(window_of([10, 20, 42, 52]), 32), pixels[20:52, 10:42])
    averaged = pixels[8:72, 4:68].reshape(16, 4, 16, 4, 3).mean((1, 3))
    np.testing.assert_allclose(Picture(pixels).crop(window_of([4, 8, 68, 72]), 16), averaged, atol=1.5)
    assert (Picture(pixels).crop(window_of([-16, 0, 16, 32]), 32)[:, :16] == OUTSIDE).all()
