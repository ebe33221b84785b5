"""The published datasets: their protocols, partial copies, and the real data where it is at hand."""

import itertools
import pickle
import shutil
from collections import Counter

import numpy as np
import pytest

from features.actors import choose_actors
from features.datasets.checks import check_dataset
from features.datasets.table import list_dataset, media_in
from features.errors import InputError
from features.formats.supplied import read_as_written, read_supplied
from features.video.reading import read_frames
from tests.features import trees

TREES = {
    "sbu": (trees.sbu, 15, ["five_fold"]),
    "ut": (trees.ut, 8, ["set1", "set2"]),
    "bit": (trees.bit, 6, ["random_split"]),
    "cad": (trees.cad, 12, ["standard", "thirds"]),
    "volleyball": (trees.volleyball, 12, ["standard"]),
    "ntu60": (trees.ntu, 18, ["cross_subject", "cross_view"]),
    "ntu120": (trees.ntu, 24, ["cross_subject", "cross_setup"]),
}


def folds_of(listing):
    return {protocol.name: protocol.folds[0] for protocol in listing.protocols}


@pytest.mark.parametrize("name", TREES)
def test_a_partial_copy_runs_and_says_so(name, tmp_path):
    build, clips, protocols = TREES[name]
    listing = list_dataset(name, build(tmp_path / "unpacked here").parent)
    assert (len(listing.clips), [protocol.name for protocol in listing.protocols]) == (clips, protocols)
    assert not any(protocol.published for protocol in listing.protocols)
    assert any("partial copy" in note for note in listing.notes)
    assert check_dataset(name, tmp_path).problems == []
    assert media_in(name, tmp_path) == listing.media == ("video" if listing.clips[0].source.video else "poses")
    for fold in (fold for protocol in listing.protocols for fold in protocol.folds):
        assert fold.train and fold.test and not {*fold.train} & {*fold.test}


@pytest.mark.parametrize("name", [*TREES, "folder"])
def test_a_missing_or_empty_folder_says_what_was_expected(name, tmp_path):
    with pytest.raises(InputError, match="nowhere: does not exist"):
        list_dataset(name, tmp_path / "nowhere")
    with pytest.raises(InputError, match="no clips found; expected"):
        list_dataset(name, tmp_path)


def test_a_copy_with_one_side_of_the_split_is_cross_validated_by_group(tmp_path):
    shutil.rmtree(trees.volleyball(tmp_path) / "videos" / "4")
    (protocol,) = list_dataset("volleyball", tmp_path).protocols
    assert protocol.name == "partial"
    assert [{name.split("/")[0] for name in fold.test} for fold in protocol.folds] == [{"0"}, {"1"}]


def test_a_dataset_unpacked_twice_is_refused(tmp_path):
    trees.sbu(tmp_path / "one"), trees.sbu(tmp_path / "two")
    assert "is there twice" in list_dataset("sbu", tmp_path).problems[0]


def test_ntu_splits_follow_the_owners_rules(tmp_path):
    train_60 = "1 2 4 5 8 9 13 14 15 16 17 18 19 25 27 28 31 34 35 38"
    added = "45 46 47 49 50 52 53 54 55 56 57 58 59 70 74 78 80 81 82 83 84 85 86 89 91 92 93 94 95 97 98 100 103"
    trained = {int(each) for each in f"{train_60} {added}".split()}
    rows = {}
    for place, (performer, camera) in enumerate(itertools.product(range(1, 107), (1, 2, 3))):
        for action in (1 + place % 60, 61 + place % 60, 50 + place % 11, 106 + place % 15):
            setup = 1 + place % 17 if action <= 60 else 18 + place % 15
            name = f"S{setup:03}C{camera:03}P{performer:03}R001A{action:03}"
            rows[name] = (setup, camera, performer, action)
            (tmp_path / f"{name}.skeleton").touch()
    bad = next(name for name, row in rows.items() if row[3] == 50)
    trees.write(tmp_path / "NTU_RGBD120_samples_with_missing_skeletons.txt", f"Please ignore these.\n\n{bad}\n")
    mutual_60, mutual_120 = range(50, 61), [*range(50, 61), *range(106, 121)]
    for dataset, protocol, actions, trains in (
        ("ntu60", "cross_subject", mutual_60, lambda setup, camera, performer: performer in trained),
        ("ntu60", "cross_view", mutual_60, lambda setup, camera, performer: camera in (2, 3)),
        ("ntu120", "cross_subject", mutual_120, lambda setup, camera, performer: performer in trained),
        ("ntu120", "cross_setup", mutual_120, lambda setup, camera, performer: setup % 2 == 0),
    ):
        listing = list_dataset(dataset, tmp_path)
        kept = {name: row[:3] for name, row in rows.items() if row[3] in actions and name != bad}
        assert set(folds_of(listing)[protocol].train) == {name for name, row in kept.items() if trains(*row)}
        assert set(folds_of(listing)[protocol].test) == {name for name, row in kept.items() if not trains(*row)}
        assert len(set(listing.task.classes)) == len(actions)


def test_ntu_files_without_bodies_are_not_copies_of_each_other(tmp_path):
    for name in ("S001C001P003R002A050", "S001C002P001R002A050"):
        trees.write_ntu(trees.ntu(tmp_path) / f"{name}.skeleton", [{}] * 5)
    assert list_dataset("ntu60", tmp_path).problems == ()


def test_ntu_text_and_pickle_give_the_same_actors(tmp_path):
    text = list_dataset("ntu60", trees.ntu(tmp_path / "text"))
    pickled = list_dataset("ntu60", trees.ntu_pickle(tmp_path / "pickle") / "ntu60_3d.pkl")
    assert text.protocols == pickled.protocols
    for one, other in zip(text.clips, pickled.clips, strict=True):
        ours, theirs = (choose_actors(read_supplied(clip.source), text.task) for clip in (one, other))
        np.testing.assert_allclose(ours.keypoints, theirs.keypoints, atol=2e-3)


def test_a_pickle_is_a_folder_dataset_with_its_own_splits(tmp_path):
    path = trees.ntu_pickle(tmp_path) / "ntu60_3d.pkl"
    listing = list_dataset("folder", path)
    assert listing.task.classes == ("0", "50", "51", "54")
    assert set(folds_of(listing)["xview"].test) == set(pickle.loads(path.read_bytes())["split"]["xview_val"])


def test_bit_draws_34_of_50_from_every_class_wherever_it_lies(tmp_path):
    for label, number in itertools.product("abcdefgh", range(50)):
        trees.write(tmp_path / "one" / label / f"{number}.avi", f"{label}{number}")
    listing = list_dataset("bit", tmp_path / "one")
    assert listing.protocols[0].published
    assert Counter(name[0] for name in listing.protocols[0].folds[0].train) == dict.fromkeys("abcdefgh", 34)
    assert list_dataset("bit", (tmp_path / "one").rename(tmp_path / "two")).protocols == listing.protocols


def test_cad_takes_the_majority_without_none_and_a_third_of_each_class(tmp_path):
    for sequence in range(1, 45):
        own = 2 + sequence % 5
        votes = {1: (1, 1, 1, own), 11: (own, own, 2 + (sequence + 1) % 5), 21: (1, 1), 12: (own,) * 9}
        rows = [f"{frame}\t5\t5\t9\t9\t{vote}\t1\n" for frame, each in votes.items() for vote in each]
        trees.write(tmp_path / f"seq{sequence:02}" / "annotations.txt", "".join(rows))
        for frame in votes:
            trees.write(tmp_path / f"seq{sequence:02}" / f"frame{frame:04}.jpg", str(sequence))
    listing = list_dataset("cad", tmp_path)
    labels = {clip.id: clip.label for clip in listing.clips}
    assert (len(labels), labels["seq01/0001"], labels["seq04/0011"]) == (88, "waiting", "talking")
    assert all(protocol.published for protocol in listing.protocols) and listing.task.actors == 4
    standard, thirds = folds_of(listing).values()
    assert {int(name[3:5]) for name in standard.test} == {5, 6, 7, 8, 9, 10, 11, 15, 16, 25, 28, 29}
    assert set(Counter(labels[name] for name in thirds.test).values()) == {6}
    assert not {name[:5] for name in thirds.train} & {name[:5] for name in thirds.test}


def test_cad_counts_heads_in_training_clips_only(tmp_path):
    file = trees.cad(tmp_path) / "seq05/annotations.txt"
    trees.write(file, file.read_text() * 3)
    listing = list_dataset("cad", tmp_path)
    assert listing.task_for(None).actors == listing.task_for(folds_of(listing)["standard"]).actors == 4


def test_cad_links_its_boxes_and_moves_them_between_annotated_frames(tmp_path):
    listing = list_dataset("cad", trees.cad(tmp_path))
    source = next(clip.source for clip in listing.clips if clip.id == "seq02/0011")
    people = choose_actors(read_supplied(source), listing.task)
    np.testing.assert_allclose(people.times_s, [frame.time_s for frame in read_frames(source)])
    truth = [trees.crowd_boxes(4, (1, 0), min(frame, 11))[:, :2] for frame in range(6, 16)]
    np.testing.assert_allclose(people.boxes[..., :2], truth)


@pytest.mark.parametrize("tracks", [True, False])
def test_volleyball_gives_ten_frames_of_two_teams(tracks, tmp_path):
    listing = list_dataset("volleyball", trees.volleyball(tmp_path, tracks))
    source = next(clip.source for clip in listing.clips if clip.label == "l_pass")
    people = choose_actors(read_supplied(source), listing.task)
    assert [frame.index for frame in read_frames(source)] == list(range(1, 11))
    truth = [trees.crowd_boxes(12, (-2, 0), frame)[:, :2] for frame in range(-5, 5)]
    np.testing.assert_allclose(people.boxes[..., :2], truth)
    assert (people.teams == [0] * 6 + [1] * 6).all() and listing.every_frame
    assert [listing.task.mirrored_classes[name] for name in ("l_pass", "r_winpoint")] == ["r_pass", "l_winpoint"]


def test_every_bad_annotation_row_is_reported(tmp_path):
    trees.write(
        trees.volleyball(tmp_path) / "videos/0/annotations.txt", "95.jpg r_dive\n195.jpg r_set 1 2 x 4 moving\n"
    )
    first, second = list_dataset("volleyball", tmp_path).problems
    assert "annotations.txt, line 1" in first and "r_dive" in first and "line 2" in second


@pytest.mark.parametrize("name", ["ut", "bit"])
def test_precomputed_poses_are_matched_by_name(name, tmp_path):
    data = getattr(trees, name)(tmp_path / "data", poses := tmp_path / "poses")
    listing = list_dataset(name, data, poses)
    assert listing.problems == () and media_in(name, data) == "video"
    for clip in listing.clips:
        assert clip.id in clip.source.poses.path
        np.testing.assert_allclose(read_supplied(clip.source).times_s, np.arange(4) / 15, atol=1e-3)
    shutil.move(listing.clips[0].source.poses.path, tmp_path / "gone")
    assert list_dataset(name, data, poses).problems == (f'{poses}: has no poses for "{listing.clips[0].id}"',)


def test_precomputed_poses_replace_a_datasets_own(tmp_path):
    own = list_dataset("sbu", trees.sbu(tmp_path / "data"))
    for seed, clip in enumerate(own.clips):
        trees.write_openpose(tmp_path / "poses" / clip.id, trees.pair(seed=seed, skeleton="body25", frames=2))
    listing = list_dataset("sbu", tmp_path / "data", tmp_path / "poses")
    assert [clip.source.poses.path for clip in listing.clips] == [str(tmp_path / "poses" / c.id) for c in own.clips]
    assert read_supplied(listing.clips[0].source).times_s[1] == 1 / 15


def test_real_sbu(real_data):
    listing = list_dataset("sbu", real_data / "data/sbu")
    assert listing.protocols[0].published and listing.problems == listing.notes == ()
    assert [len(fold.test) for fold in listing.protocols[0].folds] == [55, 52, 56, 54, 65]
    joints = np.concatenate([read_supplied(clip.source).keypoints for clip in listing.clips])
    assert len(joints) == 6822 and (joints[:, :, 0, 1] < joints[:, :, 9, 1]).mean() > 0.99  # heads above hips
    # With depth on the scale of x, shoulders are as wide when turned towards the camera as when not.
    shoulders = (joints[:, :, 3] - joints[:, :, 6]).reshape(-1, 3)
    widths, turned = np.linalg.norm(shoulders, axis=1), np.abs(shoulders[:, 2]) > np.abs(shoulders[:, 0])
    assert np.median(widths[turned]) == pytest.approx(np.median(widths[~turned]), rel=0.1)


def test_real_ut(real_data):
    check = check_dataset("ut", real_data / "data/ut_interaction")
    assert (check.clips, check.problems, len(check.folds)) == (120, [], 20)
    assert all(fold.published for fold in check.folds) and set(check.classes.values()) == {20}


def test_real_volleyball_boxes_are_followed_better_than_held_still(real_data):
    data = real_data / "data/volleyball_sample"
    errors = []
    tracked, untracked = (list_dataset("volleyball", folder).clips for folder in (data, data / "videos"))
    for clip, other in zip(tracked, untracked, strict=True):
        truth = read_supplied(clip.source)
        assert truth.frames == 10 and sorted(np.bincount(truth.teams[5])) in ([6, 6], [5, 6])
        guesses = read_supplied(other.source), read_as_written(other.source.tracks, other.source)
        moves = [np.nanmedian(each.boxes[-1] - each.boxes[0], axis=0)[0] for each in (truth, *guesses)]
        errors.append(np.abs(np.subtract(moves[1:], moves[0])))
    followed, held = np.mean(errors, axis=0)
    assert followed < held / 2
