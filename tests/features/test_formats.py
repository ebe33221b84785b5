"""Each reader against the arrays that its file was written from."""

import os
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from features.actors import choose_actors
from features.clips import Source, Supplied, Task
from features.errors import InputError
from features.formats.mmaction import annotation_file
from features.formats.pickles import load_plain
from features.formats.recognise import people_from_arrays, source_for
from features.formats.supplied import read_supplied
from features.skeletons import Skeleton
from tests.features import trees

PAIR = Task(("a", "b"))


def read(path, **changes):
    return read_supplied(replace(source_for(path), **changes))


def left_to_right(joints):
    return joints[:, np.argsort(joints[0, :, :, 0].mean(-1))]


def write_as(kind, folder, joints):
    if kind == "npz":
        return trees.write_npz(folder / "clip.npz", joints)
    return (
        trees.write_openpose(folder, joints) if kind == "openpose" else trees.write_alphapose(folder / "a.json", joints)
    )


@pytest.mark.parametrize("kind", ["npz", "openpose", "alphapose"])
def test_identities_follow_position_when_people_swap_places_in_the_file(kind, tmp_path):
    joints = left_to_right(trees.pair(skeleton="coco18", frames=24))
    swapped = np.array([poses[:: 1 if frame % 3 else -1] for frame, poses in enumerate(joints)])
    people = read(write_as(kind, tmp_path, swapped))
    assert people.skeleton.name == "coco18" and (people.ids == people.ids[0]).all()
    np.testing.assert_allclose(people.keypoints, joints, atol=1e-3)


@pytest.mark.parametrize("kind", ["npz", "openpose", "alphapose"])
@pytest.mark.parametrize("missing", [0, np.nan])
def test_missing_joints_and_empty_frames_are_masked_in_place(kind, missing, tmp_path):
    joints = left_to_right(trees.pair(skeleton="coco17"))
    joints[2, 0, 9] = joints[5] = missing
    people = read(write_as(kind, tmp_path, joints), fps=10)
    np.testing.assert_allclose(people.times_s, np.arange(12) / 10)
    assert people.present.sum(1).tolist() == [2] * 5 + [0] + [2] * 6
    assert np.isnan(people.keypoints[2, 0, 9]).all() and np.nanmin(people.boxes) > 10


def test_openpose_files_are_in_numeric_order_with_gaps_in_time(tmp_path):
    joints = left_to_right(trees.pair(skeleton="coco18", frames=5))
    frames = [[*joints[0], []], *joints[1:]]  # one person's list is empty
    people = read(trees.write_openpose(tmp_path, frames, [8, 9, 10, 11, 14], key="pose_keypoints"))
    np.testing.assert_allclose(people.times_s * 30, [0, 1, 2, 3, 6])
    np.testing.assert_allclose(people.keypoints, joints, atol=1e-3)


@pytest.mark.parametrize("kind", ["npz", "openpose", "alphapose"])
def test_one_frame_one_person_and_nobody_all_work(kind, tmp_path):
    joints = trees.pair(skeleton="coco17")
    assert read(write_as(kind, tmp_path / "one", joints[:1, :1])).present.tolist() == [[True]]
    assert not read(write_as(kind, tmp_path / "nobody", joints[:, :0])).present.any()


def test_a_span_is_cut_by_time_and_reread_when_the_file_changes(tmp_path):
    joints = left_to_right(trees.pair())
    for shift in (0, 5):
        people = read(trees.write_npz(tmp_path / "a.npz", joints + shift, fps=10), start_s=0.25, end_s=0.6, fps=99)
        np.testing.assert_allclose(people.times_s, [0, 0.1, 0.2], atol=1e-9)
        np.testing.assert_allclose(people.keypoints, joints[3:6] + shift, atol=1e-3)
    with pytest.raises(InputError, match=r"a\.npz: has no frame from 7 s"):
        read(tmp_path / "a.npz", start_s=7)


def test_arrays_give_the_same_as_their_npz(tmp_path):
    arrays = {"keypoints": trees.pair(skeleton="body25"), "scores": np.full((12, 2, 25), 0.5), "skeleton": "BODY_25"}
    ours, theirs = people_from_arrays(**arrays, fps=12), read(trees.write_npz(tmp_path / "a.npz", **arrays, fps=12))
    for name in ("times_s", "ids", "keypoints", "scores"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))


def test_one_person_needs_no_axis_of_people(tmp_path):
    joints = trees.pair(skeleton="coco17")[:, 0]
    people = read(trees.write_npz(tmp_path / "a.npz", joints, scores=np.full((12, 17), 0.5)))
    np.testing.assert_allclose(people.keypoints, joints[:, None], atol=1e-3)
    assert (people.scores == 0.5).all()


@pytest.mark.parametrize("kind", ["npz", "alphapose"])
@pytest.mark.parametrize(("body", "more"), [("halpe26", 0), ("halpe26", 110), ("coco23", 110)])
def test_a_whole_body_is_read_without_its_face_and_hands(kind, body, more, tmp_path):
    joints = left_to_right(trees.pair(skeleton=body))
    people = read(write_as(kind, tmp_path, np.pad(joints, [(0, 0), (0, 0), (0, more), (0, 0)], constant_values=500)))
    assert people.skeleton.name == body and people.boxes.max() < 500
    np.testing.assert_allclose(people.keypoints, joints, atol=1e-3)


def test_a_users_skeleton_comes_before_a_built_in_one_of_its_size(tmp_path):
    own = Skeleton("mine", ("head", *(f"point{number}" for number in range(16))))
    source = source_for(trees.write_npz(tmp_path / "a.npz", trees.pair(skeleton="coco17")))
    assert (read_supplied(source).skeleton.name, read_supplied(source, [own]).skeleton) == ("coco17", own)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"keypoints": np.ones((4, 30))}, r"expected \(frames, people, joints, 2 or 3\)"),
        ({"keypoints": np.ones((4, 2, 25, 2))}, "body25 or ntu25"),
        ({"keypoints": np.ones((4, 2, 15, 2)), "skeleton": "coco17"}, "has 15 joints, but"),
        ({"keypoints": np.ones((4, 2, 15, 2)), "fps": 0}, "positive"),
        ({"keypoints": np.ones((4, 2, 15, 2)), "scores": np.ones(4)}, "`scores` has shape"),
        ({"keypoints": np.arange(90).reshape(1, 2, 15, 3) * [3, 3, 0.01]}, "look like confidences"),
        ({"keypoints": np.ones((4, 17, 2, 2))}, r"shape \(4, 17, 2, 2\), read as \(frames, people, joints"),
        ({"keypoints": np.ones((4, 2, 15, 2)), "width": 640}, "`width` and `height` together"),
        ({"keypoints": np.ones((4, 2, 15, 2)), "up": "down"}, "`up` must be one of -y, y, z"),
        ({"keypoints": np.ones((4, 2, 15, 2)), "up": "z"}, "only x and y"),
        ({"keypoints": np.array([{}], dtype=object)}, "plain arrays"),
    ],
)
def test_a_wrong_npz_says_what_was_expected(arrays, message, tmp_path):
    with pytest.raises(InputError, match=rf"a\.npz: .*{message}"):
        read(trees.write_npz(tmp_path / "a.npz", **arrays))


@pytest.fixture
def kinect():
    return left_to_right(trees.in_metres(trees.pair(skeleton="ntu25", frames=24)))


@pytest.mark.parametrize("spacing", [" ", "  ", "\t"])
def test_ntu_follows_bodies_by_id_with_y_down(spacing, kinect, tmp_path):
    kinect[4, 0, 3], kinect[5, 1, 2, 0] = np.nan, -1.25e-7
    frames = [dict(list(enumerate(bodies))[:: 1 if frame % 2 == 0 else -1]) for frame, bodies in enumerate(kinect)]
    frames[7], kinect[7] = {}, np.nan
    text = trees.ntu_text(frames).replace("nan", "NaN").replace(" ", spacing)
    people = read(trees.write(tmp_path / "a.skeleton", text, newline="\r\n"))
    np.testing.assert_allclose(people.keypoints, kinect * [1, -1, 1], rtol=1e-6)
    assert people.times_s[3] == 0.1


@pytest.mark.parametrize("ghost_frames", [(0, 9, 10, 17), range(24)])
def test_ntu_ghosts_are_not_actors(ghost_frames, kinect, tmp_path):
    rng = np.random.default_rng(0)
    chair = (kinect[0, 0] - kinect[0, 0, 0]) * [2, 0.5, 1] + [-1.4, -0.4, 3.2]
    ghosts = {frame: {9: chair + rng.normal(0, 0.02, chair.shape)} for frame in ghost_frames}
    frames = [ghosts.get(frame, {}) | dict(enumerate(bodies)) for frame, bodies in enumerate(kinect)]
    actors = choose_actors(read(trees.write_ntu(tmp_path / "a.skeleton", frames)), PAIR)
    np.testing.assert_allclose(actors.keypoints, kinect * [1, -1, 1], rtol=1e-6)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines[:70], "line 70: the file ends before the 2 frames"),
        (lambda lines: ["999999999999", *lines[1:]], "line 111: the file ends before"),
        (lambda lines: ["1", *lines[1:]], "line 57: the file goes on"),
        (lambda lines: [*lines[:-1], lines[-1][:25]], "line 111: expected a joint's 12 numbers"),
        (lambda lines: [*lines[:9], "x" + lines[9], *lines[10:]], "line 10: expected a number"),
        (lambda lines: [*lines[:3], "20", *lines[4:]], "line 4: expected the joint count"),
        (lambda lines: [], "line 1: expected the number of frames"),
    ],
)
def test_a_damaged_ntu_file_names_its_line(damage, message, kinect, tmp_path):
    lines = trees.ntu_text([dict(enumerate(bodies)) for bodies in kinect[:2]]).splitlines()
    with pytest.raises(InputError, match=rf"a\.skeleton, {message}"):
        read(trees.write(tmp_path / "a.skeleton", "\n".join(damage(lines))))


def test_sbu_has_the_owners_scales_and_true_times(tmp_path):
    lines = trees.sbu_text(joints := trees.pair(frames=4)).splitlines()
    path = trees.write(tmp_path / "skeleton_pos.txt", "\r\n".join([*lines[:2], lines[3]]))
    people = read(path)
    np.testing.assert_allclose(people.times_s * 15, [0, 1, 3])
    np.testing.assert_allclose(people.keypoints[..., :2], joints[[0, 1, 3]] / [224, 144] * [2560, 1920], rtol=1e-4)
    np.testing.assert_allclose(people.keypoints[..., 2], 1.7 * 1280)
    with pytest.raises(InputError, match=r"skeleton_pos\.txt, line 2: expected 91 numbers"):
        read(trees.write(path, f"{lines[0]}\n{lines[1][:100]}"))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return str(trees.write_clip(tmp_path_factory.mktemp("video") / "a.mp4", frames=10, fps=10))


def read_tracks(text, video, tmp_path):
    return read_supplied(Source(video, Supplied(str(trees.write(tmp_path / "a.txt", text)), "mot")))


@pytest.mark.parametrize(
    "text",
    [
        "2,7,10.5,20,30,40,1,-1,-1,-1\n3,7,11.5,20,30,40,1,-1,-1,-1\n",
        "\ufeffFrame;ID;X;Y;W;H\r\n\r\n3;7;11,5;20;30;40\r\n2;7;10,5;20;30;40\r\n",
        "sep=,\nExported today\n,track_id,frame,y,x,h,w\n0,7,2,20,10.5,40,30\n1,7,3,20,11.5,40,30\n",
        "2 7 10.5 20 30 40\n3.0 7.0 11.5 20 30 40",
        "2,7,10.5,20,30,40,1,1,1\n3,7,11.5,20,30,40,1,1,1\n3,8,99,20,30,40,0,7,1\n",
    ],
)
def test_tracks_cover_the_whole_video(text, video, tmp_path):
    people = read_tracks(text, video, tmp_path)
    assert people.ids.ravel().tolist() == [-1, 7, 7] + [-1] * 7
    assert people.boxes[2, 0].tolist() == [11.5, 20, 41.5, 60]


def test_detections_without_ids_are_linked_at_their_own_frames(video, tmp_path):
    text = "".join(f"{frame},-1,{x + frame},20,30,60\n" for frame in (1, 4, 7) for x in (10, 100)[:: (-1) ** frame])
    people = read_tracks(text, video, tmp_path)
    np.testing.assert_allclose(people.times_s, [0, 0.3, 0.6, 0.9], atol=1e-6)
    assert people.boxes[:3, :, 0].tolist() == [[11, 101], [14, 104], [17, 107]] and not people.present[3].any()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,1,0,0,9,9\n1,1,5,5,9,9", "line 2: id 1 is in frame 1 twice"),
        ("frame,id,x1,y1,x2,y2\n", "line 1: the columns must start with"),
        ("1\t1\t\t0\t9\t9\t1", "line 1: expected a number"),
        ("some notes\nand more", "line 1: expected frame, id"),
        ("#N/A,1,0,0,9,9", "line 1: expected a number"),
        ("500,1,0,0,9,9", "goes on for 490 frames after its video"),
    ],
)
def test_wrong_tracks_are_refused(text, message, video, tmp_path):
    with pytest.raises(InputError, match=message):
        read_tracks(text, video, tmp_path)


def test_poses_at_another_rate_than_their_video_need_an_fps(video, tmp_path):
    poses = Supplied(str(trees.write_npz(tmp_path / "a.npz", trees.pair(frames=5), fps=5)), "npz")
    np.testing.assert_allclose(read_supplied(Source(video, poses=poses)).times_s, np.arange(5) / 5)
    trees.write_npz(tmp_path / "a.npz", trees.pair(frames=5))
    with pytest.raises(InputError, match="has 5 frames and no `fps`, but its video has 10"):
        read_supplied(Source(video, poses=poses))


def test_absurd_sizes_are_refused_quickly(tmp_path):
    path = trees.write_alphapose(tmp_path / "a.json", trees.pair(skeleton="coco17", frames=2))
    with pytest.raises(InputError, match="the limit is 2,000,000 frames"):
        read(trees.write(path, path.read_text().replace("1.jpg", "9999999.jpg")))
    os.truncate(path, 2 << 30)
    with pytest.raises(InputError, match="over the limit"):
        read(path)


def test_too_large_an_array_is_refused_from_its_header(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("keypoints.npy", "w") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (2_000_000, 15, 15, 2)}
        np.lib.format.write_array_header_1_0(file, header)  # and no data, which a reader would miss
    with pytest.raises(InputError, match="10,000,000 frames times people"):
        read(tmp_path / "a.npz")


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_plain_pickles_load_as_pickle_loads_them(protocol, tmp_path):
    arrays = [np.arange(6, dtype=kind).reshape(2, 3) for kind in ("f2", ">f8", "i8")] + [np.eye(3, 2).T, np.empty(0)]
    arrays.append(np.arange(24.0).reshape(2, 3, 4).transpose(1, 0, 2))
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"arrays": arrays, "rest": (np.int64(3), "é", None)}, protocol))
    loaded = load_plain(tmp_path / "a.pkl")
    assert loaded["rest"] == (3, "é", None)
    assert [(each.tolist(), each.shape) for each in loaded["arrays"]] == [(a.tolist(), a.shape) for a in arrays]


def test_a_pickle_runs_no_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for content in (MakesFolder(), np.array([{}], dtype=object)):
        (tmp_path / "a.pkl").write_bytes(pickle.dumps([content]))
        with pytest.raises(InputError, match=r"a\.pkl: holds .*only"):
            load_plain(tmp_path / "a.pkl")
    assert not (tmp_path / "made").exists()


def test_an_annotation_file_of_2d_poses_is_loaded_once(tmp_path):
    joints = left_to_right(trees.pair(skeleton="coco17"))
    entry = {
        "frame_dir": "a",
        "label": 0,
        "keypoint": joints.swapaxes(0, 1),
        "keypoint_score": np.full((2, 12, 17), 0.5),
    }
    (path := tmp_path / "a.pkl").write_bytes(pickle.dumps([entry]))
    people = read_supplied(Source(poses=Supplied(str(path), "mmaction", "a")))
    np.testing.assert_allclose(people.keypoints, joints, rtol=1e-6)
    assert (people.scores == 0.5).all() and annotation_file(path) is annotation_file(path)


def test_the_real_openpose_sample_has_steady_identities(real_data):
    people = read(real_data / "data/openpose_sample/cam01_json")
    assert (people.frames, people.skeleton.name) == (100, "body25")
    ids, counts = np.unique(people.ids[people.present], return_counts=True)
    assert sorted(counts) == [1, 98, 100, 100]  # three people, and one frame's ghost
    for each in ids[counts > 1]:
        across = np.nanmedian(people.keypoints[people.ids == each][..., 0], axis=-1)
        assert np.abs(np.diff(across)).max() < 100


def test_real_true_tracks_match_numpys_reading(real_data):
    folder = real_data / "data/mot15/TUD-Campus"
    people = read_supplied(Source(str(folder / "img1"), Supplied(str(folder / "gt/gt.txt"), "mot"), fps=25))
    truth = np.loadtxt(folder / "gt/gt.txt", delimiter=",")
    assert people.frames == 71 and people.present.sum() == len(truth)
    for frame, person, x, y in truth[:, :4]:
        np.testing.assert_allclose(
            people.boxes[int(frame) - 1, people.ids[int(frame) - 1] == person, :2], [[x, y]], 1e-6
        )
