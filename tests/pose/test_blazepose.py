import zipfile
from dataclasses import replace

import cv2
import numpy as np
import pytest

from features.clips import Source
from features.errors import InputError
from features.people import People
from features.pose.blazepose import SIZE, BlazePose, window_around
from features.skeletons import BODY_JOINTS
from features.streams.extractor import Extractor
from features.streams.pose import PoseSettings
from features.streams.settings import ExtractSettings
from features.video.crops import Picture
from features.video.reading import Frame, read_frames
from features.weights import BLAZEPOSE_FILE, fetch_blazepose, find_weights

HEAD, TORSO = BODY_JOINTS.index("head"), BODY_JOINTS.index("torso")
KICK = "segmented_set1/26_5_2.avi", 1.2, [[109, 24, 310, 248], [263, 12, 403, 244]]
HUG = "segmented_set1/14_3_1.avi", 2.8, [[104, 5, 168, 262], [101, 20, 196, 268]]
"""A clip, a time and the boxes of its two people, model-labelled."""


@pytest.fixture(scope="module")
def model():
    return find_weights(PoseSettings().model)


@pytest.fixture(scope="module")
def extractor(model):
    return Extractor(ExtractSettings(streams=("pose",), pose=PoseSettings(str(model))))


def first_frame(real_data, name, start_s):
    return next(read_frames(Source(str(real_data / "data/ut_interaction" / name), start_s=start_s))).pixels


def posed(extractor, pixels, boxes, frames=3):
    session, key = extractor.session(), People.from_boxes(np.zeros(1), np.array([boxes], float))
    return People.joined([session.push(Frame(index, index / 15, pixels), key) for index in range(frames)])


def test_the_pruned_network_gives_the_files_own_landmarks(model, real_data):
    from ai_edge_litert.interpreter import Interpreter

    window = window_around(np.array([165.0, 130]), np.array([0.0, -130]))
    crop = Picture(first_frame(real_data, *KICK[:2])).crop(window, SIZE)
    whole = Interpreter(str(model))
    whole.allocate_tensors()
    whole.set_tensor(whole.get_input_details()[0]["index"], crop[None] / np.float32(255))
    whole.invoke()
    landmarks, presence = (whole.get_tensor(output["index"]) for output in whole.get_output_details()[:2])
    pose = BlazePose(model).estimate(crop, window)
    assert pose.presence == pytest.approx(presence.item(), abs=1e-4)
    expected = landmarks.reshape(39, 5)[:33, :2] / SIZE * 325 + (2.5, -32.5)
    assert np.linalg.norm(pose.joints - expected, axis=1).mean() < 5, "heatmaps move a joint only a little"


def test_a_kick_is_seen_at_any_resolution(extractor, real_data):
    pixels = first_frame(real_data, *KICK[:2])
    small, large = (
        posed(extractor, cv2.resize(pixels, None, fx=scale, fy=scale), scale * np.array(KICK[2])) for scale in (1, 4)
    )
    body = small.skeleton.to_body(small.keypoints)[-1]
    ankles = body[0, [BODY_JOINTS.index(f"{side}_ankle") for side in ("left", "right")]]
    np.testing.assert_allclose(sorted(ankles.tolist()), [[170, 225], [295, 140]], atol=15)
    assert body[0, HEAD, 0] < 200 < 300 < body[1, HEAD, 0]
    assert np.median(np.abs(large.keypoints / 4 - small.keypoints)) < 2


def test_two_people_in_a_hug_do_not_share_a_skeleton(extractor, real_data):
    people = posed(extractor, first_frame(real_data, *HUG[:2]), HUG[2], frames=5)
    hips_x = people.skeleton.to_body(people.keypoints)[:, :, TORSO, 0]
    assert (hips_x[:, 1] - hips_x[:, 0] > 15).all()


def test_a_skeleton_goes_where_the_tracker_says_its_person_is(extractor, real_data):
    pixels, session = first_frame(real_data, *KICK[:2]), extractor.session()
    key = People.from_boxes(np.zeros(1), np.array([KICK[2]], float))
    session.push(Frame(0, 0, pixels), key)
    people = session.push(Frame(1, 0.1, pixels), replace(key, boxes=key.boxes[:, ::-1]))
    heads_x = people.skeleton.to_body(people.keypoints)[0, :, HEAD, 0]
    assert heads_x[1] < 200 < 300 < heads_x[0]


def test_joints_stay_while_a_person_is_still_and_move_when_they_do(extractor, real_data):
    pixels, session = first_frame(real_data, *KICK[:2]), extractor.session()
    key = People.from_boxes(np.zeros(1), np.array([KICK[2]], float))
    pictures = pixels, cv2.add(pixels, (2, 2, 2, 0)), np.roll(pixels, 5, axis=1)
    first, still, moved = (session.push(Frame(n, n / 15, each), key).keypoints for n, each in enumerate(pictures))
    np.testing.assert_array_equal(still, first)
    assert np.median((moved - first)[..., 0]) == pytest.approx(5, abs=2)


def test_a_box_with_nobody_in_it_has_no_joints(extractor):
    people = posed(extractor, np.full((200, 300, 3), 90, np.uint8), [[100, 20, 160, 180]])
    assert people.present.all()
    assert np.isnan(people.keypoints).all()


def test_a_file_that_is_no_model_is_refused(tmp_path):
    (tmp_path / "pose.tflite").write_text("<html>Not found</html>")
    with pytest.raises(InputError, match=r"pose\.tflite: cannot be loaded as a BlazePose"):
        BlazePose(tmp_path / "pose.tflite")


def offer_wheel(folder, content, monkeypatch):
    """pip gets a folder in place of an index."""
    folder.mkdir()
    with zipfile.ZipFile(folder / "mediapipe-0.10.21-cp311-cp311-manylinux_2_28_x86_64.whl", "w") as wheel:
        wheel.writestr(f"mediapipe/modules/pose_landmark/{BLAZEPOSE_FILE}", content)
        wheel.writestr(
            "mediapipe-0.10.21.dist-info/METADATA", "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21\n"
        )
        wheel.writestr("mediapipe-0.10.21.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))


def test_the_model_comes_out_of_its_wheel_at_its_first_use(model, tmp_path, monkeypatch):
    offer_wheel(tmp_path / "wheels", model.read_bytes(), monkeypatch)
    path = fetch_blazepose(tmp_path / "my models")
    assert path.read_bytes() == model.read_bytes()
    assert fetch_blazepose(tmp_path / "my models") == find_weights(str(tmp_path / "my models")) == path
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert find_weights("blazepose") == tmp_path / "cache/hlstcm" / BLAZEPOSE_FILE


def test_a_wrong_download_is_not_kept_and_no_file_is_overwritten(tmp_path, monkeypatch):
    offer_wheel(tmp_path / "wheels", b"something else", monkeypatch)
    with pytest.raises(InputError, match="checksum"):
        fetch_blazepose(tmp_path)
    assert not (tmp_path / BLAZEPOSE_FILE).exists()
    (tmp_path / BLAZEPOSE_FILE).write_text("mine")
    with pytest.raises(InputError, match="exists"):
        fetch_blazepose(tmp_path)
    assert (tmp_path / BLAZEPOSE_FILE).read_text() == "mine"
