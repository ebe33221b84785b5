"""Files as tools really write them get the right reading or an error, and odd but real footage is read as it is."""

import json
import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest

import hlstcm
from features.clips import Source, Supplied
from features.datasets.checks import check_dataset
from features.errors import InputError
from features.formats.recognise import people_from_arrays, source_for
from features.formats.supplied import read_supplied
from features.people import People
from features.skeletons import SKELETONS
from features.video.writing import write_video
from tests.features import trees
from tests.features.figures import SIZE, extents, mot_rows, walkers, with_depth
from tests.manual import blocks
from tests.workflows.studies import REPOSITORY

JOINTS = walkers()
DEEP = with_depth(JOINTS)
CORNERS = extents(JOINTS)
BOXES = np.concatenate([CORNERS[..., :2], CORNERS[..., 2:] - CORNERS[..., :2]], axis=-1)
HIDDEN = np.isin(np.arange(17), (9, 15))[:, None]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "clip.mp4"
    write_video(path, np.zeros((30, 360, 640, 3), np.uint8), 15)
    return str(path)


@pytest.fixture
def npz(tmp_path):
    def read(keypoints, video=None, **arrays):
        return read_supplied(
            Source(video, poses=Supplied(str(trees.write_npz(tmp_path / "a.npz", keypoints, **arrays)), "npz"))
        )

    return read


@pytest.fixture(params=["npz", "array", "alphapose", "pickle"])
def read(request, npz, tmp_path):
    """The same 2D joints, by each way in."""

    def pickled(joints):
        (tmp_path / "a.pkl").write_bytes(
            pickle.dumps([{"frame_dir": "a", "label": 0, "keypoint": joints.swapaxes(0, 1)}], 5)
        )
        return read_supplied(Source(poses=Supplied(str(tmp_path / "a.pkl"), "mmaction", "a")))

    def in_json(joints):
        return read_supplied(source_for(trees.write_alphapose(tmp_path / "a.json", joints)))

    return {"npz": npz, "array": people_from_arrays, "alphapose": in_json, "pickle": pickled}[request.param]


@pytest.fixture
def tracks(video, tmp_path):
    return lambda text: read_supplied(Source(video, Supplied(str(trees.write(tmp_path / "a.txt", text)), "mot")))


def same(found, expected):
    np.testing.assert_allclose(found, expected, atol=0.01)


def turned(joints, degrees, axes=(0, 1)):
    """Each person about their own middle."""
    cos, sin, middle = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), joints.mean(2, keepdims=True)
    result = joints - middle
    result[..., axes] = result[..., axes] @ [[cos, sin], [-sin, cos]]
    return result + middle


@pytest.mark.parametrize("marker", [(-1, -1), (-999, -999), (65535, 65535), (0, 360), (-1, -0.5), (5000, 5000)])
def test_a_marker_for_missing_joints_is_no_place(marker, read):
    same(read(np.where(HIDDEN, marker, JOINTS)).keypoints, np.where(HIDDEN, np.nan, JOINTS))


def test_y_that_points_up_is_turned_down(read):
    same(read([0, 360] - JOINTS * [-1, 1]).keypoints, JOINTS - [0, 360])


def test_y_or_z_up_in_3d_and_for_upper_bodies(npz):
    kinect, upper = with_depth(walkers("ntu25")), np.where(np.arange(17)[:, None] < 11, JOINTS, np.nan)
    same(npz(kinect * [1, -1, 1], skeleton="ntu25").keypoints, kinect)
    same(npz(DEEP[..., [0, 2, 1]] * [1, 1, -1]).keypoints, DEEP)
    same(npz(upper * [1, -1]).keypoints, upper)


def test_where_heads_may_truly_be_down_the_file_must_say(npz, video):
    upside_down = [0, 360] - JOINTS * [-1, 1]
    for people, beside in ((slice(1), None), (slice(2), video)):
        with pytest.raises(InputError, match=r'a\.npz: .*y seems to point up.*up="y"'):
            npz(upside_down[:, people], beside)
        same(npz(upside_down[:, people], beside, up="-y").keypoints, upside_down[:, people])
    same(npz(upside_down, video, up="y").keypoints, JOINTS)


@pytest.mark.parametrize(
    ("joints", "message"),
    [
        (JOINTS.swapaxes(0, 1), "frames and people seem exchanged"),
        (JOINTS[:, :1].swapaxes(0, 1), "frames and people seem exchanged"),
        (JOINTS / SIZE, "too thin"),
        (JOINTS / [640, 1138], "too wide"),
        (JOINTS - JOINTS[:, :, 11:13].mean(2, keepdims=True), "centred on the origin"),
        (walkers("h36m17"), "could be coco17 or h36m17"),
    ],
)
def test_poses_that_cannot_be_people_are_refused_with_the_cause(joints, message, read):
    with pytest.raises(InputError, match=message):
        read(joints)


@pytest.mark.parametrize(
    ("unit", "third"), [(SIZE, 0.9), (SIZE, np.where(HIDDEN, 0.3, 0.9)), (1, 90), (1, 2), (1, np.where(HIDDEN, 30, 95))]
)
def test_confidences_are_not_taken_for_depth(unit, third, npz):
    with pytest.raises(InputError, match="pass them as `scores`"):
        npz(np.concatenate([np.where(HIDDEN, 0, JOINTS / unit), np.zeros((30, 2, 17, 1)) + third], axis=-1))


def test_confidences_in_per_cent_become_shares(npz):
    same(npz(JOINTS, scores=np.full((30, 2, 17), 80)).scores, 0.8)


@pytest.mark.parametrize(("true", "named"), [("h36m17", "coco17"), ("ntu25", "body25"), ("mpi15", "sbu15")])
def test_the_wrong_skeleton_of_the_right_size_is_refused(true, named, npz):
    for true_one, named_one in ((true, named), (named, true)):
        joints = with_depth(walkers(true_one))
        with pytest.raises(InputError, match=f'skeleton="{true_one}"'):
            npz(joints, skeleton=named_one)
        people = npz(joints, skeleton=true_one)
        same(people.skeleton.to_body(people.keypoints)[:, :, 3:], with_depth(walkers("sbu15"))[:, :, 3:])


def test_channels_first_is_refused(npz):
    with pytest.raises(InputError, match="frames and people seem exchanged"):
        npz(DEEP.transpose(3, 0, 2, 1))


@pytest.mark.parametrize(("fps", "message"), [(1000, "1,000 frames a second"), (1 / 30, "30 s or more apart")])
def test_rates_that_no_recording_has_are_refused(fps, message, npz, video):
    for use in (npz, people_from_arrays, lambda joints, fps: npz(joints[:20], video, fps=fps)):
        with pytest.raises(InputError, match=message):
            use(JOINTS, fps=fps)
    same(npz(JOINTS, video, fps=fps).times_s, np.arange(30) / 15)  # The video's clock is used.


def test_shares_and_other_sizes_become_the_pictures_pixels(npz, video, tmp_path):
    same(npz(JOINTS / SIZE, width=640, height=360).keypoints, JOINTS)
    same(npz(JOINTS / SIZE, video).keypoints, JOINTS)
    same(npz(JOINTS / 2, video, width=320, height=180).keypoints, JOINTS)
    entry = {"frame_dir": "a", "label": 0, "keypoint": (JOINTS / SIZE).swapaxes(0, 1), "img_shape": (360, 640)}
    (tmp_path / "a.pkl").write_bytes(pickle.dumps([entry]))
    same(read_supplied(Source(poses=Supplied(str(tmp_path / "a.pkl"), "mmaction", "a"))).keypoints, JOINTS)


def test_poses_that_are_not_in_their_videos_pixels_are_refused(npz, video, tmp_path):
    for joints in (2 * JOINTS, JOINTS[..., ::-1], 1000 * DEEP):
        with pytest.raises(InputError, match="of a 640 x 360 video, so they are in another unit"):
            npz(joints, video)
    frames = [dict(enumerate(bodies)) for bodies in with_depth(walkers("ntu25")) * [1, -1, 1]]
    with pytest.raises(InputError, match=r"a\.skeleton: .* are in metres"):
        read_supplied(Source(video, poses=Supplied(str(trees.write_ntu(tmp_path / "a.skeleton", frames)), "ntu")))


REAL = {
    "lying": turned(JOINTS, 90),
    "one lying head down": np.stack([JOINTS[:, 0], turned(JOINTS, 180)[:, 1]], axis=1),
    "falling": np.concatenate([JOINTS[:10], turned(JOINTS, 180)[10:]]),
    "seen from above": turned(JOINTS, 180) * [1, 0.5],
    "one seen from above": turned(JOINTS, 180)[:, :1] * [1, 0.5],
    "a depth camera on the ceiling": turned(DEEP, 90, (1, 2)),
    "side-on": JOINTS.mean(2, keepdims=True) * [0.8, 0] + JOINTS * [0.2, 1],
    "upper bodies": np.where(np.arange(17)[:, None] < 9, JOINTS, np.nan),
    "one frame": JOINTS[:1],
    "a queue": JOINTS[:2, :1] + np.arange(8)[:, None, None] * [45, 0],
    "one person, centred": (JOINTS - JOINTS[:, :, 11:13].mean(2, keepdims=True))[:, :1],
    "centred on one person": JOINTS - JOINTS[:, :1, 11:13].mean(2, keepdims=True),
    "in shares of the width": JOINTS / 640,
    "in 3D": DEEP,
}


@pytest.mark.parametrize("name", REAL)
def test_real_footage_is_read_as_it_is_with_noise_and_missing_joints(name):
    rng = np.random.default_rng(0)
    for noise, missing in ((0, 0), (0.02, 0), (0.02, 0.4), (0.05, 0.4)):
        joints = REAL[name] + rng.normal(0, noise * np.nanstd(REAL[name][..., 1]), REAL[name].shape)
        joints[rng.random(joints.shape[:3]) < missing] = np.nan
        found = people_from_arrays(joints).keypoints
        np.testing.assert_allclose(np.nansum(found, 1), np.nansum(joints, 1), atol=1e-3)


@pytest.mark.parametrize("skeleton", SKELETONS)
def test_made_up_joints_pass(skeleton):
    rng = np.random.default_rng(0)
    for dims in (2, 3):
        shape = (6, 2, len(SKELETONS[skeleton].joints), dims)
        for joints in (rng.random(shape), rng.normal(size=shape), np.ones(shape)):
            found = people_from_arrays(joints, skeleton=skeleton).keypoints
            same(np.nansum(found, 1)[:, :23], joints.sum(1)[:, :23])


@pytest.mark.parametrize("padding", [0, np.nan, -1])
def test_every_span_is_read_alike_however_the_file_is_padded(padding, tmp_path):
    joints = np.concatenate([np.tile(JOINTS, (5, 1, 1, 1)), turned(JOINTS, 90)])  # The end alone shows no way up.
    padded = np.pad(joints * [1, -1], ((3000, 900), (0, 3), (0, 0), (0, 0)), constant_values=padding)
    source = source_for(trees.write_npz(tmp_path / "a.npz", padded, fps=10))
    same(read_supplied(replace(source, start_s=315, end_s=318)).keypoints, joints[150:])


@pytest.mark.parametrize(
    "name",
    ["2024-01-05T09_30_{seconds:09.6f}.png", "frame{number:04}_cam1.jpg", "{number}.jpg", "v2/{number}_x264.png"],
)
def test_alphapose_frames_are_ordered_as_a_folders_are(name, tmp_path):
    names = [name.format(number=number, seconds=10.12 + number / 15) for number in range(30)]
    entries = [
        {"image_id": each, "keypoints": trees.with_confidence(pose)}
        for each, poses in zip(names, JOINTS, strict=True)
        for pose in poses
    ]
    people = read_supplied(source_for(trees.write(tmp_path / "a.json", json.dumps(entries[::-1])), fps=15))
    same(people.keypoints, JOINTS)
    same(people.times_s, np.arange(30) / 15)
    if "/" not in name:  # Beside its frames, the first five of which have nobody in them.
        for each in names:
            cv2.imwrite(str(tmp_path / each), np.zeros((360, 640), np.uint8))
        trees.write(tmp_path / "a.json", json.dumps(entries[10:]))
        same(read_supplied(source_for(tmp_path)).keypoints[5:], JOINTS[5:])


WITH_CHAIR = np.concatenate([BOXES, np.tile([560, 220, 50, 80], (30, 1, 1))], axis=1)
HEADER = "frame,id,left,top,width,height"


@pytest.mark.parametrize(
    "text",
    [
        mot_rows(BOXES, "0,0,-1"),
        mot_rows(BOXES, ["0,0,-1", "1,0,-1"]),
        mot_rows(BOXES, "0,-1,-1,-1"),
        mot_rows(WITH_CHAIR, ["1,1,1", "1,1,0.5", "0.0,8,1"]),
        mot_rows(BOXES / np.tile(SIZE, 2)),
        f"{HEADER},conf,class\n" + mot_rows(WITH_CHAIR, ["0.9,person", "0.9,Person", "0.8,chair"]),
        mot_rows(WITH_CHAIR, ["0.9,person", "0.9,person", "0.8,dining table"]),
        mot_rows(WITH_CHAIR, [f"0.9,-1,-1,-1,{name}" for name in ("person", "person", "chair")]),
        f"{HEADER},note\n" + mot_rows(BOXES, ["walking", "waving"]),
        mot_rows(WITH_CHAIR * [[1], [1], [0]]),
    ],
    ids=range(10),
)
def test_tracks_as_trackers_write_them_give_the_two_people(text, tracks):
    people = tracks(text)
    same(people.boxes, CORNERS)
    assert (people.teams == -1).all()


def test_tracks_keep_their_confidence(tracks):
    same(tracks(mot_rows(BOXES, ["0.9", "0.25"])).box_scores, np.tile([0.9, 0.25], (30, 1)))
    assert tracks(mot_rows(BOXES, "1,-1,-1,-1")).box_scores is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (mot_rows(CORNERS), "leave the picture and look like corners"),
        (f"{HEADER}\n" + mot_rows(CORNERS), "look like corners"),
        (mot_rows(CORNERS / 3), "the boxes look like corners"),
        (mot_rows(CORNERS / np.tile(SIZE, 2)), "look like corners"),
        (mot_rows(BOXES + BOXES[..., [2, 3, 0, 1]] * [0.5, 0.5, 0, 0]), "look like centres"),
        ("frame,id,x_center,y_center,w,h\n" + mot_rows(BOXES), "must start with frame, id, left"),
        (mot_rows(2 * BOXES), "larger copy of the video"),
        (mot_rows(BOXES.swapaxes(0, 1)), "frames and people seem exchanged"),
        (mot_rows(WITH_CHAIR, ["0.9,0,-1", "0.9,0,-1", "0.8,56,-1"]), "classes 0, 56"),
        (mot_rows(WITH_CHAIR, ["0.9,player", "0.9,player", "0.8,ball"]), "classes ball, player"),
    ],
    ids=range(10),
)
def test_boxes_of_another_layout_are_refused(text, message, tracks):
    with pytest.raises(InputError, match=rf"a\.txt.*{message}"):
        tracks(text)


@pytest.mark.parametrize(
    ("header", "boxes"),
    [
        ("", BOXES + np.array([-170, 0, 0, 0])),
        ("", BOXES + np.array([130, 0, 0, 0])),
        ("", BOXES * [1, 1, 2, 2]),
        ("", BOXES[:, :1] * [0.2, 0.2, 4, 2]),
        (f"{HEADER}\n", BOXES + np.array([0, 100, 0, 0])),
    ],
)
def test_boxes_may_stick_out_of_the_picture(header, boxes, tracks):
    same(tracks(header + mot_rows(boxes)).boxes[..., :2], boxes[..., :2])


def test_check_names_the_file(tmp_path):
    trees.write_npz(trees.own_poses(tmp_path) / "hug" / "odd.npz", JOINTS.swapaxes(0, 1))
    (problem,) = check_dataset("folder", tmp_path).problems
    assert "odd.npz" in problem and "exchanged" in problem


def test_a_model_asks_the_same_of_arrays_people_and_pushed_poses():
    model = hlstcm.load(REPOSITORY / "tests/released/0.1.0/model", device="cpu")
    expected = pytest.approx(model.predict(np.where(HIDDEN, np.nan, JOINTS), fps=15).probabilities, abs=1e-4)

    def as_people(joints):
        return model.predict(People.from_keypoints(np.arange(len(joints)) / 15, joints, SKELETONS["coco17"]))

    def pushed(joints):
        stream = model.stream(5, fps=15)
        return [stream.push_poses(poses) for poses in joints][-1]

    for use in (lambda joints: model.predict(joints, fps=15), as_people, pushed):
        assert use(np.where(HIDDEN, -1, JOINTS * [1, -1])).probabilities == expected
        with pytest.raises(InputError, match="too thin"):
            use(JOINTS / SIZE)
    assert pushed(REAL["falling"][:, :1]).label
    stream = model.stream()
    with pytest.raises(InputError, match="times are in seconds"):
        for frame, poses in enumerate(JOINTS):
            stream.push_poses(poses, time_s=67 * frame)


def test_the_manuals_examples_are_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hug").mkdir()
    for code in blocks(REPOSITORY / "docs/poses-and-boxes.md", "python"):
        exec(code, {"numpy": np, "keypoints": JOINTS, "shares": JOINTS / [1280, 720], "scores": np.ones((30, 2, 17))})
        same(read_supplied(source_for("hug/0001.npz")).keypoints, JOINTS)


def test_real_skeletons_are_read_as_they_are_or_put_right(real_data):
    rng = np.random.default_rng(0)
    for path in sorted((real_data / "data/sbu").rglob("skeleton_pos.txt"))[::9]:
        stored = np.loadtxt(path, delimiter=",")[:, 1:].reshape(-1, 2, 15, 3) * [2560, 1920, 1280]
        missing = rng.random((len(stored), 2, 15, 1)) < 0.1
        for joints in (stored, stored[..., :2]):
            expected = np.nansum(np.where(missing, np.nan, joints), 1)
            for sign in (1, -1):
                found = people_from_arrays(np.where(missing, -1, joints * [1, sign, 1][: joints.shape[3]]))
                same(np.nansum(found.keypoints, 1), expected)
