"""The output of pose estimators, as they write and name it, against the joints that it was written from."""

import json
import os
from functools import partial

import h5py
import numpy as np
import pytest

from features.datasets.checks import check_dataset
from features.datasets.table import list_dataset
from features.errors import InputError
from features.formats.recognise import clips_at, source_for
from features.formats.supplied import for_poses_alone, read_supplied
from features.joint_names import joint_named
from features.skeletons import SKELETONS, Skeleton
from tests.features import pose_writers as tools
from tests.features import trees
from tests.features.figures import SIZE, walkers, with_depth
from tests.video.footage import encode

FRAMES = 8
JOINTS, BLAZE = walkers(frames=FRAMES), walkers("blazepose33", FRAMES)
OUTPUTS = {
    "clip.json": tools.mmpose,
    "results_clip.json": partial(tools.mmpose, names=tools.COCO),
    "clip_tracked.json": tools.poseflow,
    "clipDLC_resnet50_pairsJan4shuffle1_100000_el.csv": tools.deeplabcut,
    "clipDLC_Resnet50_pairsJan4shuffle1_snapshot_200_filtered.h5": tools.deeplabcut_h5,
    "clip_superanimal_humanbody_rtmpose_x.h5": tools.deeplabcut_fixed_h5,
    "clip.mp4.predictions.slp": tools.sleap,
    "labels.v001.003_clip.analysis.h5": tools.sleap_analysis,
    "clip.analysis.h5": partial(tools.sleap_analysis, frames_first=True),
    "clip.mp4.predictions.000_clip.analysis.csv": tools.sleap_csv,
    "labels": tools.ultralytics,
}
"""What tools call their output for clip.mp4."""


def read(path, *skeletons):
    return read_supplied(source_for(path, fps=15), skeletons)


def same(found, expected):
    np.testing.assert_allclose(found, expected, atol=0.01)


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    content = encode(
        tmp_path_factory.mktemp("video") / "a.mp4", FRAMES, "mpeg4", rate=10, size=SIZE.tolist()
    ).read_bytes()

    def copy(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return copy


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_tools_output_is_read_alone_and_beside_its_video(name, film, tmp_path):
    path = OUTPUTS[name](tmp_path / "hug" / name, JOINTS)
    for clip, fps in ((path, 15), (film(tmp_path / "hug" / "clip.mp4"), 10)):
        people = read(clip)
        same(people.keypoints, JOINTS)
        same(people.scores, tools.SCORE)
        same(people.times_s, np.arange(FRAMES) / fps)
        assert people.skeleton == SKELETONS["coco17"] and (people.ids == [1, 2]).all()
    assert [clip.source for clip in list_dataset("folder", tmp_path).clips] == [source_for(tmp_path / "hug/clip.mp4")]


@pytest.mark.parametrize("name", OUTPUTS)
def test_class_folders_of_a_tools_output_are_a_dataset(name, tmp_path):
    for number, label in enumerate(["hug", "hug", "kick", "kick"]):
        write = partial(tools.ultralytics, video=f"v{number}") if name == "labels" else OUTPUTS[name]
        write(tmp_path / label / name.replace("clip", f"v{number}"), JOINTS + 7 * number)
    check = check_dataset("folder", tmp_path)
    assert (check.problems, check.classes, check.duplicates) == ([], {"hug": 2, "kick": 2}, [])
    assert any("16:9" in note for note in check.notes) == (name == "labels")
    assert not any("not clips" in note for note in check.notes)
    assert len(clips_at(str(tmp_path / "hug"), None)) == 2


@pytest.mark.parametrize("kind", tools.WRITERS)
def test_people_who_change_places_and_an_empty_frame(kind, tmp_path):
    joints = JOINTS.copy()
    joints[3], joints[5:] = np.nan, JOINTS[5:, ::-1]
    name = next(name for name, write in OUTPUTS.items() if write is tools.WRITERS[kind])
    people = read(tools.WRITERS[kind](tmp_path / name, joints))
    same(people.keypoints, np.where(np.isnan(joints), np.nan, JOINTS))


@pytest.mark.parametrize("filmed", [False, True])
def test_all_that_deeplabcut_leaves_for_a_video_is_one_clip(filmed, film, tmp_path):
    stem = tmp_path / "clipDLC_resnet50_pairsJan4shuffle1_"
    for ending, shift in (("90000_filtered", 1), ("100000", 2), ("100000_filtered", 0), ("100000_skeleton", 3)):
        tools.deeplabcut(stem.with_name(f"{stem.name}{ending}.csv"), JOINTS + shift)
        tools.deeplabcut_h5(stem.with_name(f"{stem.name}{ending}.h5"), JOINTS + shift)
    for name in (f"{stem.name}100000_p60_labeled.mp4", *["clip.mp4"] * filmed):
        film(tmp_path / name)
    ((_, source),) = clips_at(str(tmp_path), None)
    assert source.video == (str(tmp_path / "clip.mp4") if filmed else None)
    same(read_supplied(source).keypoints, JOINTS)


def test_deeplabcut_with_one_person_a_ball_and_a_part_that_it_does_not_see(tmp_path):
    joints = np.concatenate([JOINTS[:, :1], np.full((FRAMES, 1, 1, 2), 600)], axis=2)
    path = tools.deeplabcut(tmp_path / "a.csv", joints, (*tools.COCO, "ball"))
    path.write_text(path.read_text().replace("0.9", "0.004", 1))
    people = read(path)
    assert np.isnan(people.keypoints[0, 0, 0]).all() and people.boxes.max() < 600
    same(people.keypoints[1:], JOINTS[1:, :1])


def test_joints_are_found_by_name_or_else_described(tmp_path):
    spellings = ["LShoulder", "leftShoulder", "SHOULDER_LEFT", "shoulder L", "PoseLandmark.LEFT_SHOULDER", "l-sho"]
    assert {*map(joint_named, spellings)} == {"left_shoulder"} and joint_named("shoulder") is None
    upper = JOINTS[:, :, [10, 0, 6, 5]]
    people = read(tools.deeplabcut(tmp_path / "a.csv", upper, ["right hand", "Forehead", "RShoulder", "LShoulder"]))
    same(people.skeleton.to_body(people.keypoints)[:, :, [8, 0, 6, 3]], upper)
    path = tools.deeplabcut(tmp_path / "b.csv", upper, ["Hand rechts", "nose", "Schulter rechts", "Schulter links"])
    with pytest.raises(InputError, match=r"b\.csv: its joints \(Hand rechts, .*params\.yaml"):
        read(path)
    own = Skeleton("upper", ("right_wrist", "nose", "right_shoulder", "left_shoulder"))
    assert read(path, own).skeleton == own


def test_deeplabcuts_own_human_model_numbers_its_sides(tmp_path):
    names = [
        "ankle1",
        "knee1",
        "hip1",
        "hip2",
        "knee2",
        "ankle2",
        "wrist1",
        "elbow1",
        "shoulder1",
        "shoulder2",
        "elbow2",
        "wrist2",
        "chin",
        "forehead",
    ]
    body = walkers("sbu15", FRAMES)
    people = read(
        tools.deeplabcut(tmp_path / "a.csv", body[:, :, [14, 13, 12, 9, 10, 11, 8, 7, 6, 3, 4, 5, 1, 0]], names)
    )
    same(people.skeleton.to_body(people.keypoints), body)


def test_an_hdf5_file_runs_no_code_and_opens_no_other_file(tmp_path):
    class Harmful:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(InputError, match="only plain data"):
        read(tools.deeplabcut_h5(tmp_path / "a.h5", JOINTS, kind=Harmful()))
    with h5py.File(tools.sleap(tmp_path / "b.slp", JOINTS), "a") as file:
        del file["frames"]
        file["frames"] = h5py.ExternalLink(str(tools.sleap(tmp_path / "c.slp", JOINTS)), "frames")
    with pytest.raises(InputError, match="is a link"):
        read(tmp_path / "b.slp")
    assert not (tmp_path / "made").exists()


def test_a_pose_drawn_in_sleap_replaces_its_prediction(tmp_path):
    predicted = JOINTS.copy()
    predicted[0, 0] += 20
    same(read(tools.sleap(tmp_path / "a.slp", predicted, drawn=JOINTS[0, 0])).keypoints, JOINTS)
    drawn = tools.sleap_csv(tmp_path / "b.csv", JOINTS).read_text().splitlines()[1].replace(",0.9", ",")
    trees.write(tmp_path / "a.csv", tools.sleap_csv(tmp_path / "a.csv", predicted).read_text() + drawn)
    same(read(tmp_path / "a.csv").keypoints, JOINTS)


@pytest.mark.parametrize("name", ["project.slp", "runs/labels"])
def test_one_output_for_several_videos(name, film, tmp_path):
    tools.sleap(tmp_path / "project.slp", JOINTS, JOINTS + 9)
    for number in (0, 1):
        film(tmp_path / f"v{number}.mp4")
        tools.ultralytics(tmp_path / "runs/labels", JOINTS + 9 * number, f"v{number}")
    with pytest.raises(InputError, match=r"of 2 videos.*under `poses`"):
        read(tmp_path / name)
    listing = trees.listed(tmp_path, "path,label,poses", [f"v0.mp4,a,{name}", f"v1.mp4,a,{name}"])
    same([read_supplied(clip.source).keypoints for clip in listing.clips], [JOINTS, JOINTS + 9])


def test_a_folder_of_poses_is_matched_to_clips_by_the_tools_names(film, tmp_path):
    for number in range(3):
        film(tmp_path / "data" / "hug" / f"v{number}.mp4")
    tools.deeplabcut(tmp_path / "poses" / "v0DLC_resnet50_shuffle1_1000.csv", JOINTS)
    tools.sleap_analysis(tmp_path / "poses" / "labels.v001.000_v1.analysis.h5", JOINTS + 1)
    tools.ultralytics(tmp_path / "poses" / "labels", JOINTS + 2, "v2")
    clips = list_dataset("folder", tmp_path / "data", tmp_path / "poses").clips
    same([read_supplied(clip.source).keypoints for clip in clips], [JOINTS + number for number in range(3)])


@pytest.mark.parametrize("fields", [2, 3])
@pytest.mark.parametrize(("more", "ids"), [([], [1, 2]), ([0.8], [1, 2]), ([7], [7, 8]), ([0.8, 7], [7, 8])])
def test_ultralytics_with_and_without_confidences_and_ids(fields, more, ids, tmp_path):
    tools.ultralytics(
        tmp_path, JOINTS, more=lambda person: [each + person * (each > 1) for each in more], fields=fields
    )
    people = read(tmp_path)
    same(people.keypoints, JOINTS)
    assert (people.ids == ids).all()


def test_shares_of_an_upright_picture_need_its_size(tmp_path):
    tools.ultralytics(tmp_path / "labels", JOINTS, size=(720, 1280))
    table = tools.mediapipe(tmp_path / "a.csv", BLAZE, size=(720, 1280))
    for path in (tmp_path / "labels", table):
        with pytest.raises(InputError, match="does not seem to be 16:9"):
            read(path)
    trees.write(tmp_path / "labels" / "size.txt", "720 x 1280\n")
    same(read(tmp_path / "labels").keypoints, JOINTS)
    values = tools.landmarks(BLAZE[:, 0], (720, 1280)).reshape(FRAMES, -1)
    header = [f"{field}{joint}" for joint in range(33) for field in "xyzv"]
    tools.write_rows(table, [["width", "height", *header], *([720, 1280, *row] for row in values)])
    same(read(table).keypoints, BLAZE[:, :1])


NAMES = [name.upper().replace("BIG_TOE", "FOOT_INDEX") for name in SKELETONS["blazepose33"].joints]
FIELDS = ("x", "y", "z", "visibility")


@pytest.mark.parametrize(
    ("before", "cells", "heading", "fps"),
    [
        (None, lambda n: [], None, 15),
        (None, lambda n: [n], None, 15),
        ([""], lambda n: [n], lambda joint, field: 4 * joint + FIELDS.index(field), 15),
        (["class"], lambda n: ["hug"], lambda joint, field: f"{field[0]}{joint + 1}", 15),
        (["Frame"], lambda n: [n + 1], lambda joint, field: f"{NAMES[joint]}_{field}", 15),
        (["frame_idx", "ms"], lambda n: [n, 40 * n], lambda joint, field: f"lmk{joint}_{field}", 25),
        (["timestamp"], lambda n: [1.7e9 + n / 20], lambda joint, field: f"landmark_{joint}_{field}", 20),
    ],
)
def test_mediapipe_under_the_headings_that_scripts_give_it(before, cells, heading, fps, tmp_path):
    header = [[*before, *(heading(joint, field) for joint in range(33) for field in FIELDS)]] if heading else []
    rows = [[*cells(frame), *values.flat] for frame, values in enumerate(tools.landmarks(BLAZE[:, 0]))]
    people = read(tools.write_rows(tmp_path / "a.csv", header + rows))
    same(people.keypoints, BLAZE[:, :1])
    same(people.times_s, np.arange(FRAMES) / fps)


@pytest.mark.parametrize("joint", [str, NAMES.__getitem__])
def test_a_table_with_a_row_for_each_joint(joint, tmp_path):
    values = tools.landmarks(BLAZE)
    rows = [[*at[:2], joint(at[2]), *values[at]] for at in np.ndindex(BLAZE.shape[:3])]
    same(read(tools.write_rows(tmp_path / "a.csv", [["frame", "person", "landmark", *FIELDS], *rows])).keypoints, BLAZE)


@pytest.mark.parametrize("write", [tools.deeplabcut, tools.sleap_csv])
def test_a_table_that_a_spreadsheet_saved_again(write, tmp_path):
    lines = write(tmp_path / "a.csv", JOINTS).read_text().replace(",", ";").splitlines()
    lines[-FRAMES:] = [line.replace(".", ",") for line in lines[-FRAMES:]]
    trees.write(tmp_path / "a.csv", "\ufeffPoses of Monday;;\n\n" + "\n".join(lines) + "\n;;;\n", newline="\r\n")
    same(read(tmp_path / "a.csv").keypoints, JOINTS)


@pytest.mark.parametrize(("ending", "message"), [(-200, "line 12: is cut short"), (None, "line 13: has 1 cell")])
def test_a_table_with_a_broken_last_row_is_refused(ending, message, tmp_path):
    text = tools.deeplabcut(tmp_path / "a.csv", JOINTS).read_text()
    with pytest.raises(InputError, match=message):
        read(trees.write(tmp_path / "a.csv", text[:ending].rstrip(",.") if ending else text + "done\n"))


def test_mmpose_for_pictures_in_3d_and_where_it_detects_nobody(tmp_path):
    for frame, poses in enumerate(JOINTS):
        people = [
            {**each, "keypoint_scores": [0.05 if frame == 2 else 0.9] * 17} for each in tools.mmpose_people(poses)
        ]
        trees.write(tmp_path / "pictures" / f"{frame:04}.json", json.dumps(people))
    assert read(tmp_path / "pictures").present.sum(1).tolist() == [2, 2, 0, 2, 2, 2, 2, 2]
    joints = with_depth(walkers("h36m17", FRAMES))[:, :1]
    people = read(tools.mmpose(tmp_path / "a.json", joints[..., [0, 2, 1]] * [-1, 1, -1]))
    assert people.skeleton.name == "h36m17"
    same(people.keypoints, joints)


def test_azure_kinect_keeps_its_bodies_and_its_clock(film, tmp_path):
    joints = 1000 * with_depth(walkers("azure32", FRAMES))
    people = read(tools.azure(tmp_path / "a.json", joints, fps=5))
    assert people.skeleton.name == "azure32" and (people.ids == [4, 5]).all()
    same(people.keypoints, joints)
    same(people.times_s, np.arange(FRAMES) / 5)
    assert source_for(film(tmp_path / "a.mkv")).poses is None  # They are not in its pixels.


def test_poses_from_a_larger_copy_serve_a_model_that_needs_no_pixels(film, tmp_path):
    tools.mmpose(tmp_path / "a.json", 3 * JOINTS)
    source = source_for(film(tmp_path / "a.mp4"))
    with pytest.raises(InputError, match="larger copy"):
        read_supplied(source)
    people = read_supplied(for_poses_alone(source))
    same(people.keypoints, 3 * JOINTS)
    same(people.times_s, np.arange(FRAMES) / 10)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "path,label,start_s,end_s\na.mp4,hug,1,2\n"),
        ("a.csv", "frame,id,x1,y1,x2,y2,x3,y3,x4,y4\n1,1,2,3,4,5,6,7,8,9\n"),
        ("a.tsv", "Observation id\tSubject\tBehavior\tStart (s)\tStop (s)\na\tAnna\thug\t1.0\t2.0\n"),
        (
            "a.json",
            '[{"id": 1, "annotations": [{"result": [{"from_name": "keypoints"}]}], "data": {"video": "a.mp4"}}]',
        ),
        ("a.json", '{"project": {"pid": "x"}, "file": {"1": {"fname": "a.mp4"}}, "metadata": {}}'),
        ("labels/a_1.txt", "0 0.5 0.5 0.2 0.4 0.9 1\n"),
        ("a.h5", "weights"),
    ],
)
def test_other_files_are_not_taken_for_poses(name, text, film, tmp_path):
    trees.write(tmp_path / "notes" / name, text)
    trees.write(tmp_path / name, text)
    assert [source for _, source in clips_at(str(film(tmp_path / "a.mp4").parent), None)] == [
        source_for(tmp_path / "a.mp4")
    ]
    assert source_for(tmp_path / "a.mp4").poses is None


def test_annotations_of_a_video_find_its_poses_when_the_video_is_gone(tmp_path):
    tools.deeplabcut(tmp_path / "dayDLC_resnet50_shuffle1_1000.csv", JOINTS)
    poses = tools.deeplabcut_h5(tmp_path / "dayDLC_resnet50_shuffle1_1000.h5", JOINTS)
    header = "Observation id\tMedia file name\tSubject\tBehavior\tStart (s)\tStop (s)\n"
    trees.write(tmp_path / "events.tsv", header + "a\tday.mp4\t\thug\t0.0\t0.1\na\tday.mp4\t\tkick\t0.1\t0.2\n")
    assert [(clip.label, *clip.source.paths) for clip in list_dataset("folder", tmp_path).clips] == [
        (label, str(poses)) for label in ("hug", "kick")
    ]
