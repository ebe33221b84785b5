"""A user's own clips: layouts, clips.csv, labels and splits."""

import dataclasses
import json
import re
import subprocess
import sys
import unicodedata
from collections import Counter

import numpy as np
import pytest
from rich.console import Console

from features.clips import Task
from features.datasets.checks import check_dataset
from features.datasets.table import list_dataset, media_in, watched_paths
from features.digests import content_digest
from features.errors import InputError
from features.formats.recognise import places_for_poses, source_for
from features.formats.supplied import read_supplied
from features.skeletons import Skeleton
from features.video.reading import read_frames
from features.video.writing import write_video
from tests.features import trees
from tests.features.trees import last_is_tested, listed, rows
from workflows.commands.check_view import check_view


@pytest.fixture
def data(tmp_path):
    return trees.own_poses(tmp_path / "data")


def test_class_folders_get_five_stratified_folds_wherever_they_lie(tmp_path):
    listing = list_dataset("folder", trees.own_poses(tmp_path / "one", 10))
    assert listing.task == Task(("hug", "kick")) and listing.problems == listing.notes == ()
    (protocol,) = listing.protocols
    assert sorted(name for fold in protocol.folds for name in fold.test) == [clip.id for clip in listing.clips]
    assert [Counter(name.split("/")[0] for name in fold.test) for fold in protocol.folds] == [{"hug": 2, "kick": 2}] * 5
    assert list_dataset("folder", (tmp_path / "one").rename(tmp_path / "two")).protocols == listing.protocols


def test_every_kind_of_clip_is_found_among_litter(data):
    odd = data / "Café crème"
    trees.write_clip(odd / "my clip.MP4")
    trees.write_npz(odd / "UPPER.NPZ", trees.pair(seed=11))
    trees.write_ntu(odd / "kinect.skeleton", [dict(enumerate(trees.in_metres(trees.pair(skeleton="ntu25"))[0]))])
    trees.write_alphapose(odd / "alpha.json", trees.pair(skeleton="coco17"))
    trees.write_alphapose(odd / "run 2" / "alphapose-results.json", trees.pair(seed=1, skeleton="coco17"))
    trees.write_openpose(odd / "subject 1" / "open", trees.pair(skeleton="body25"))
    trees.write_crowd(odd / "frames" / "1.JPG", [], 0)
    for name in (".DS_Store", "._my clip.MP4", "Thumbs.db", "frames/._1.JPG", "../__MACOSX/hug/0.npz"):
        trees.write(odd / name, "litter")
    trees.write(odd / "my clip.json", '{"camera": "A"}')
    check = check_dataset("folder", data)
    assert check.problems == [] and check.classes == {"Café crème": 7, "hug": 5, "kick": 5}
    assert "my clip.json" in check.notes[0] and media_in("folder", data) == "poses"


def test_poses_beside_a_video_belong_to_it(tmp_path):
    trees.write_clip(tmp_path / "hug" / "a.mp4")
    trees.write_npz(tmp_path / "hug" / "a.npz", trees.pair(frames=4))
    (clip,) = list_dataset("folder", tmp_path).clips
    assert clip.source.paths == (str(tmp_path / "hug/a.mp4"), str(tmp_path / "hug/a.npz"))
    assert media_in("folder", tmp_path) == "video"
    assert source_for(tmp_path / "hug/a.mp4") == clip.source  # So that prediction reads what training read.


STRAYS = (
    "docs/README.txt",
    "docs/figure.png",
    "docs/img/figure1.png",
    "train/hug/thumbnails/cover.jpg",
    "train/hug/a.png",
)


@pytest.mark.parametrize("around", ["", "unpacked/my data"])
def test_train_and_test_folders_are_a_split_and_not_classes_whatever_lies_beside_them(around, tmp_path):
    top = tmp_path / around
    trees.own_poses(top / "train", 3)
    trees.write_npz(top / "Test set" / "kick" / "new.npz", trees.pair(seed=9))
    trees.write_npz(top / "samples" / "more" / "example.npz", trees.pair(seed=8))
    for name in STRAYS:
        trees.write(top / name, "stray")
    listing = list_dataset("folder", tmp_path)
    assert (listing.task.classes, len(listing.clips), listing.problems) == (("hug", "kick"), 7, ())
    assert listing.protocols[0].folds[0].test == (f"{around}/Test set/kick/new.npz".lstrip("/"),)


@pytest.mark.parametrize("around", ["", "train", "archive/data", "archive/train"])
def test_class_folders_are_found_inside_other_folders_and_among_pictures(around, tmp_path):
    trees.own_poses(tmp_path / around)
    for name in STRAYS:
        trees.write(tmp_path / around / name.removeprefix("train/"), "stray")
    listing = list_dataset("folder", tmp_path)
    assert (listing.task.classes, len(listing.clips), listing.protocols[0].name) == (("hug", "kick"), 10, "five_fold")


def test_a_wrapped_table_and_a_split_inside_the_classes_are_obeyed(data):
    listed(data, "path,label,split", rows(last_is_tested))
    assert list_dataset("folder", data.parent).protocols[0].folds[0].test == ("hug/4.npz", "kick/4.npz")
    (data / "clips.csv").unlink()
    for file in list(data.rglob("*.npz")):
        (side := file.parent / ("test" if file.stem == "4" else "train")).mkdir(exist_ok=True)
        file.rename(side / file.name)
    assert list_dataset("folder", data).protocols[0].folds[0].test == ("hug/test/4.npz", "kick/test/4.npz")


def test_a_class_may_be_called_training_but_a_split_is_never_taken_for_classes(tmp_path):
    assert (
        list_dataset("folder", trees.own_poses(tmp_path / "a", 2, ("training", "rest"))).task.classes[1] == "training"
    )
    trees.own_poses(tmp_path / "b", 2, ("train", "test"))
    trees.own_poses(tmp_path / "c", 2, ("train/hug", "holdout/hug"))
    for name in "bc":
        with pytest.raises(InputError, match="could be a class or a part of a split"):
            list_dataset("folder", tmp_path / name)


SPREADSHEETS = {
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace("0.5", "0,5"),
    "tabs": lambda text: text.replace(",", "\t"),
    "quoted decimal commas": lambda text: text.replace("0.5", '"0,5"'),
    "header case": lambda text: text.replace("path,label,start_s", " Path, LABEL ,Start (s)"),
    "blank rows and columns": lambda text: text.replace("\n", ",,\n,,,\n\n"),
    "a title": lambda text: "sep=,\nMy study,,\n\n" + text,
    "backslashes": lambda text: text.replace("/", "\\"),
    "clock times": lambda text: text.replace("0.5", "0:00:00.5"),
    "other order": lambda text: "\n".join([text.split()[0], *text.split()[:0:-1]]),
}


@pytest.mark.parametrize("habit", SPREADSHEETS)
def test_a_spreadsheets_csv_gives_the_same_as_a_clean_one(habit, data):
    clean = listed(data, "path,label,start_s", rows(lambda *_: ",0.5"))
    assert len(clean.clips) == 10 and clean.problems == ()
    trees.write(data / "clips.csv", SPREADSHEETS[habit]((data / "clips.csv").read_text()), newline="")
    assert list_dataset("folder", data) == clean


def test_accents_match_however_they_are_stored(data):
    (data / "hug").rename(data / unicodedata.normalize("NFD", "étreinte"))
    assert list_dataset("folder", data).task.classes == ("kick", "étreinte")
    assert listed(data, "path,label", [row.replace("hug", "étreinte") for row in rows()]).problems == ()


def test_labels_stay_text(data):
    labels = ["01", "1", "NA", "می\u200cرود", "1.0", "<b>", "a/b", "=1+1", "[red]x", "a, b"]
    listing = listed(
        data, "path,label", [f'{row.split(",")[0]},"{each}"' for row, each in zip(rows(), labels, strict=True)]
    )
    assert [clip.label for clip in listing.clips] == labels
    console = Console(record=True, width=100)
    console.print(check_view(check_dataset("folder", data)), soft_wrap=True)
    shown = console.export_text()
    assert all(f" {label} " in shown and f'"{label}"' in shown for label in labels)


def test_every_mistake_is_reported_at_once_with_its_line(data):
    mistakes = {
        "hug/clip 7.mp4,hug,,,train": '"hug/clip 7.mp4" does not exist (looked in',
        "hug/0.npz,,,,train": "the label is empty",
        "hug/0.npz,hug,soon,,train": 'start_s is "soon"',
        "hug/0.npz,hug,2,1,train": "end_s (1) is not after start_s (2)",
        "hug/0.npz,hug,,,tset": 'the split is "tset"',
        "hug/0.npz,hug,,,": "the split is empty",
        "hug/0.npz,hug,,,test": '"hug/0.npz" is listed already, on line 2',
        "clips.csv,hug,,,train": "not a clip",
    }
    good = rows(lambda *row: ",," + last_is_tested(*row))
    problems = listed(data, "path,label,start_s,end_s,split", [*good, *mistakes]).problems
    for line, (problem, expected) in enumerate(zip(problems, mistakes.values(), strict=True), 12):
        assert problem.startswith(f"{data / 'clips.csv'}, line {line}: ") and expected in problem


def test_a_comma_that_could_mark_thousands_is_not_guessed_at(data):
    assert "could be 1200 or 1.2" in listed(data, "path,label,end_s", ['hug/0.npz,hug,"1,200"']).problems[0]


def test_a_misspelt_column_is_a_problem_and_an_unrelated_one_a_note(data):
    listing = listed(data, "path,label,gruop,end,comment", rows(lambda _, number: f",{number},2"))
    assert [re.search('did you mean "(.*?)"', problem)[1] for problem in listing.problems] == ["end_s", "group"]
    assert '"comment" is not used' in listing.notes[0]
    with pytest.raises(InputError, match='"path" and "label"'):
        listed(data, "file,class", rows())


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("onset,offset", "0.5,1.5"),
        ("Start (s),Stop (s),Duration (s),Total length,Time offset (s)", "0.500,1.500,1.000,2.0,0.0"),
        ("Begin Time - hh:mm:ss.ms,End Time - ss.msec,End Time - msec", "00:00:00.500,1.5,1500"),
        ("from,to", "0:00.5,0:01.5"),
        ("StartTime,duration_ms", "0.5,1000"),
        ("tstart_ms,tend_ms", "500,1500"),
        ("start_frame,end_frame", "3,9"),
        ("first frame,length in frames", "3,6"),
        ("start_s,end_s,start_frame,end_frame", ",1.5,3,"),
    ],
)
def test_times_under_other_headings_and_in_other_units_give_the_span(header, cells, data):
    listing = listed(data, f"path,label,{header}", rows(lambda *_: f",{cells}"))
    assert listing.problems == ()
    assert {(clip.source.start_s, clip.source.end_s) for clip in listing.clips} == {(0.5, 1.5)}


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("onset,offset", "3,9"),
        ("offset,duration", "0.5,1.5"),
        ("start_s,stop", "0.5,9"),
        ("start_s,duration", "0.5,9"),
        ("end_s,duration_s", "1.5,1"),
        ("fight_start,fight_end", "0.5,1.5"),
        ("time", "0.5-1.5"),
        ("t1,t2", "0.5,1.5"),
        ("start,end", "0.5 s,1.5 s"),
        ("start_frame,end_frame", "0.5,1.5"),
    ],
)
def test_unclear_times_are_refused(header, cells, data):
    assert listed(data, f"path,label,{header}", rows(lambda *_: f",{cells}")).problems


def test_frames_of_a_video_count_from_zero_and_the_end_is_left_out(tmp_path):
    trees.write_clip(tmp_path / "a.mp4", frames=12, fps=25)
    clips = listed(tmp_path, "path,label,start_frame,end_frame", ["a.mp4,x,3,7", "a.mp4,y,7,12"]).clips
    assert [[frame.index for frame in read_frames(clip.source)] for clip in clips] == [[3, 4, 5, 6], [7, 8, 9, 10, 11]]


def test_only_ids_from_the_tracker_make_it_track_the_whole_recording(tmp_path):
    trees.write_clip(tmp_path / "a.mp4")
    trees.write(tmp_path / "a.txt", trees.mot_text(trees.pair(frames=4)))
    clips = listed(tmp_path, "path,label,tracks,people", ["a.mp4,x,,", "a.mp4,x,,1 2", "a.mp4,x,a.txt,2 1"]).clips
    assert [clip.source.named_actors for clip in clips] == [False, True, False]


def test_a_video_takes_its_own_tracks_poses_and_people(tmp_path):
    joints = trees.pair(skeleton="coco17", frames=12)
    trees.write_clip(tmp_path / "outside" / "a.mp4", frames=12, fps=10)
    trees.write(tmp_path / "data" / "a.txt", trees.mot_text(joints))
    trees.write_alphapose(tmp_path / "data" / "a.json", joints[:, ::-1])
    header, row = "path,label,start_s,end_s,tracks,poses,people", '../outside/a.mp4,x,0.3,0.8,a.txt,a.json,"2, 1"'
    (clip,) = listed(tmp_path / "data", header, [row]).clips
    people = read_supplied(clip.source)
    assert clip.actors == (2, 1) and (people.ids == [1, 2]).all()
    np.testing.assert_allclose(people.times_s, np.arange(5) / 10, atol=1e-6)
    np.testing.assert_allclose(people.keypoints, joints[3:8], atol=1e-3)
    outside = tmp_path / "data/../outside/a.mp4"
    assert set(watched_paths("folder", tmp_path / "data")) == {tmp_path / "data", outside, *places_for_poses(outside)}
    listed(tmp_path / "data", header, [row.replace("2, 1", "1 9")])
    assert "id 9 is not in the clip" in check_dataset("folder", tmp_path / "data").problems[-1]


def test_actors_and_teams_follow_from_the_data(tmp_path):
    crowd = np.concatenate([trees.pair(seed=seed, frames=4) + np.array([300 * seed, 0]) for seed in range(3)], axis=1)
    trees.write_npz(tmp_path / "crowd.npz", crowd[:, :5])
    write_video(tmp_path / "a.mp4", np.zeros((4, 144, 832, 3), np.uint8), 15)
    trees.write(tmp_path / "a.txt", trees.mot_text(crowd / 4, teams=["Team Red"] * 2 + ["Team Blue"] * 3 + ["-1"]))
    assert listed(tmp_path, "path,label", ["crowd.npz,x"]).task == Task(("x",), actors=5)
    assert listed(tmp_path, "path,label,tracks,people", ["a.mp4,x,a.txt,1 2 3"]).task == Task(("x",), actors=3)
    listing = listed(tmp_path, "path,label,tracks", ["a.mp4,x,a.txt"])
    assert listing.task == Task(("x",), actors=6, teams=True)
    assert (read_supplied(listing.clips[0].source).teams == [0, 0, 1, 1, 1, -1]).all()


def test_an_unknown_skeleton_stops_the_study_until_it_is_described(tmp_path):
    for seed in range(10):
        trees.write_npz(tmp_path / "ab"[seed % 2] / f"{seed}.npz", trees.pair(seed=seed)[:, :, :3])
    (problem,) = list_dataset("folder", tmp_path).problems
    assert "no known skeleton has 3 joints" in problem and "skeletons: {name: [joint names]}" in problem
    assert list_dataset("folder", tmp_path, skeletons=[Skeleton("trunk", ("head", "neck", "torso"))]).problems == ()


def test_damaged_clips_are_checks_problems_but_do_not_stop_a_study(data):
    trees.write(data / "hug" / "cut.skeleton", "3\n0\n")
    trees.write(data / "kick" / "empty.mp4", "")
    half = trees.pair(skeleton="coco17")
    half[::2, :, 9] = np.nan
    trees.write_npz(data / "kick" / "half.npz", half, fps=12)
    trees.write_npz(data / "kick" / "nobody.npz", half * np.nan)
    assert list_dataset("folder", data).problems == ()
    report = json.loads(json.dumps(dataclasses.asdict(check_dataset("folder", data))))
    assert report["clips"] == 14 and 'nobody is in "kick/nobody.npz"' in report["notes"]
    assert "cut.skeleton, line 2" in report["problems"][0] and "empty.mp4" in report["problems"][1]
    assert report["missing_joints"] == pytest.approx(0.5 / 17 / 11) and report["seconds"]["median"] == 2
    assert check_dataset("folder", data / "nowhere").problems == [f"{data / 'nowhere'}: does not exist"]


def test_links_are_followed_but_not_in_circles(data, tmp_path):
    (data / "kick").rename(tmp_path / "elsewhere")
    (data / "kick").symlink_to(tmp_path / "elsewhere")
    (data / "hug" / "up").symlink_to(data)
    assert len(list_dataset("folder", data).clips) == 10


def test_a_digest_is_of_content_and_frame_numbers_only(tmp_path):
    for folder, names in {
        "a": ("x1", "x2"),
        "b": ("y_001", "y_002"),
        "gap": ("x1", "x3"),
        "swap": ("x2", "x1"),
    }.items():
        for text, name in enumerate(names):
            trees.write(tmp_path / folder / f"{name}.jpg", str(text))
    trees.write(tmp_path / "b" / ".DS_Store", "litter")
    a, b, gap, swap = (content_digest(tmp_path / name) for name in ("a", "b", "gap", "swap"))
    assert a == b and len({a, gap, swap}) == 3


def test_importing_the_table_is_light():
    code = "import sys, features.datasets.table; print({'av', 'cv2', 'scipy', 'sklearn', 'torch'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
