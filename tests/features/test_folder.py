"""A user's own clips: layouts, clips.csv, labels and splits."""

import dataclasses
import json
import shutil
import subprocess
import sys
import unicodedata
from collections import Counter

import numpy as np
import pytest
from rich.console import Console

from features.clips import Task
from features.datasets.checks import check_dataset
from features.datasets.table import has_video, list_dataset, watched_paths
from features.digests import content_digest
from features.errors import InputError
from features.formats.recognise import places_for_poses, source_for
from features.formats.supplied import read_supplied
from features.skeletons import Skeleton
from tests.features import trees
from workflows.check_view import check_view


@pytest.fixture
def data(tmp_path):
    return trees.own_poses(tmp_path / "data")


def listed(data, header, rows):
    trees.write(data / "clips.csv", "\n".join([header, *rows]) + "\n")
    return list_dataset("folder", data)


def rows(more=lambda label, number: ""):
    return [f"{label}/{number}.npz,{label}{more(label, number)}" for label in ("hug", "kick") for number in range(5)]


def last_is_tested(label, number):
    return ",test" if number == 4 else ",train"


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
    assert "my clip.json" in check.notes[0] and not has_video("folder", data)


def test_poses_beside_a_video_belong_to_it(tmp_path):
    trees.write_clip(tmp_path / "hug" / "a.mp4")
    trees.write_npz(tmp_path / "hug" / "a.npz", trees.pair(frames=4))
    (clip,) = list_dataset("folder", tmp_path).clips
    assert clip.source.paths == (str(tmp_path / "hug/a.mp4"), str(tmp_path / "hug/a.npz"))
    assert has_video("folder", tmp_path)
    assert source_for(tmp_path / "hug/a.mp4") == clip.source  # So that prediction reads what training read.


def test_train_and_test_folders_are_a_split_and_not_classes(tmp_path):
    trees.own_poses(tmp_path / "train", 3)
    trees.write_npz(tmp_path / "Test" / "kick" / "new.npz", trees.pair(seed=9))
    listing = list_dataset("folder", tmp_path)
    assert listing.task.classes == ("hug", "kick") and listing.protocols[0].folds[0].test == ("Test/kick/new.npz",)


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
    listing = listed(data, "path,label,gruop,end,comment", rows())
    assert [problem.split()[-1] for problem in listing.problems] == ['"end_s"?', '"group"?']
    assert '"comment" is not used' in listing.notes[0]
    with pytest.raises(InputError, match='"path" and "label"'):
        listed(data, "file,class", rows())


def test_a_class_with_too_few_clips_or_groups_is_named(data):
    grouped = listed(
        data, "path,label,group", rows(lambda label, number: f",{number % 2 if label == 'hug' else number}")
    )
    assert grouped.problems == () and len(grouped.protocols[0].folds) == 2
    (data / "clips.csv").unlink(), (data / "kick/0.npz").unlink()
    (problem,) = list_dataset("folder", data, folds=5).problems
    assert '"kick" has 4 clip(s), too few for 5 folds' in problem


def test_a_class_that_is_only_tested_is_named(data):
    listing = listed(data, "path,label,split", rows(lambda label, _: ",test" if label == "hug" else ",train"))
    assert '"hug" has no training clips' in listing.problems[0]


def test_groups_never_straddle_a_split(data):
    folds = listed(data, "path,label,group", rows(lambda _, number: f",p{number}")).protocols[0].folds
    assert sorted(fold.test for fold in folds) == [(f"hug/{n}.npz", f"kick/{n}.npz") for n in range(5)]
    listing = listed(data, "path,label,split,group", rows(lambda *row: f"{last_is_tested(*row)},p{min(row[1], 3)}"))
    assert 'the group "p3" lies on both sides' in listing.problems[0]


def test_own_folds_and_split_are_both_kept(data):
    listing = listed(data, "path,label,split,fold", rows(lambda *row: f"{last_is_tested(*row)},{8 + row[1] % 3}"))
    split, folds = listing.protocols
    assert split.folds[0].test == ("hug/4.npz", "kick/4.npz") and listing.problems == ()
    assert [(fold.name, len(fold.test)) for fold in folds.folds] == [("8", 4), ("9", 4), ("10", 2)]


def test_a_copy_on_both_sides_is_refused_naming_both(data):
    shutil.copy(data / "hug/0.npz", data / "hug/4.npz")
    (problem,) = listed(data, "path,label,split", rows(last_is_tested)).problems
    assert '"hug/0.npz" and "hug/4.npz" have the same content' in problem


def test_copies_stay_in_one_fold_unless_their_labels_differ(data):
    shutil.copy(data / "hug/0.npz", data / "hug/again.npz")
    asked = []
    listing = list_dataset("folder", data, digest=lambda path: asked.append(path) or content_digest(path))
    assert listing.problems == () and len(asked) == len(set(asked)) > 0
    assert all(("hug/0.npz" in fold.test) == ("hug/again.npz" in fold.test) for fold in listing.protocols[0].folds)
    assert check_dataset("folder", data).duplicates == [["hug/0.npz", "hug/again.npz"]]
    (data / "hug/again.npz").rename(data / "kick/again.npz")
    assert '"hug/0.npz" and "kick/again.npz"' in list_dataset("folder", data).problems[0]


def test_parts_of_a_recording_may_be_split_only_if_they_share_no_frame(data):
    parts = ["hug/0.npz,a,0,0.5,train", "hug/0.npz,b,0.5,1,train"]
    header = "path,label,start_s,end_s,split"
    assert listed(data, header, [*parts, "hug/0.npz,a,1,2,test"]).problems == ()
    (problem,) = listed(data, header, [*parts, "./hug/0.npz,a,0.9,2,test"]).problems
    assert '"hug/0.npz@0.5-1" and "hug/0.npz@0.9-2"' in problem


def test_a_lone_recording_splits_into_blocks_of_time(data):
    listing = listed(data, "path,label,start_s,end_s", [f"hug/0.npz,{'ab'[n % 2]},{n},{n + 1}" for n in range(60)])
    starts = {clip.id: int(clip.source.start_s) for clip in listing.clips}
    assert listing.problems == () and len(listing.protocols[0].folds) == 5
    for fold in listing.protocols[0].folds:
        assert set(Counter(starts[name] // 6 for name in fold.test).values()) == {6}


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
    trees.write_clip(tmp_path / "a.mp4")
    trees.write(tmp_path / "a.txt", trees.mot_text(crowd, teams=["Team Red"] * 2 + ["Team Blue"] * 3 + ["-1"]))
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
