"""Copies are found by what they show, and clips that only look alike are not copies."""

import pickle
import shutil

import av
import cv2
import numpy as np
import pytest

from features.datasets.checks import check_dataset
from features.datasets.table import list_dataset
from features.video.writing import write_video
from tests.features import trees
from tests.features.trees import last_is_tested, listed, rows
from workflows.stages.index import Memory


def walk(seed, frames=24):
    """A fixed camera's view of a still room, in which one small figure moves."""
    room = cv2.resize(np.random.default_rng(0).integers(90, 220, (6, 8, 3), np.uint8), (160, 120))
    rng = np.random.default_rng(seed)
    for x, y in np.linspace(*rng.uniform(20, 100, (2, 2)), frames).astype(int).tolist():
        yield cv2.rectangle(room.copy(), (x, y), (x + 6, y + 14), (20, 20, 40), cv2.FILLED)


def remuxed(video, copy):
    with av.open(video) as source, av.open(copy, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in (packet for packet in source.demux() if packet.size):
            packet.stream = stream
            target.mux(packet)


def as_frames(frames, folder):
    folder.mkdir()
    for number, pixels in enumerate(frames):
        cv2.imwrite(str(folder / f"{number}.jpg"), pixels[..., ::-1])


def test_copies_of_a_video_stay_on_one_side_and_other_clips_of_its_scene_do_not_count(tmp_path):
    for seed in range(10):
        (tmp_path / "ab"[seed % 2]).mkdir(exist_ok=True)
        write_video(tmp_path / "ab"[seed % 2] / f"{seed}.mp4", walk(seed), 12)
    frames = list(walk(0))
    remuxed(tmp_path / "a/0.mp4", tmp_path / "a/0 remuxed.mov")
    write_video(tmp_path / "a/0 smaller.mkv", [cv2.resize(each, (80, 60)) for each in frames], 12)
    write_video(tmp_path / "a/0 twice the rate.mp4", [each for each in frames for _ in range(2)], 24)
    as_frames(frames, tmp_path / "a/0 frames")
    write_video(tmp_path / "b/reversed.mp4", frames[::-1], 12)
    write_video(tmp_path / "b/nobody.mp4", frames[:1] * 24, 12)
    for label in "ab":
        (tmp_path / label / "cut.mp4").write_bytes((tmp_path / "a/0.mp4").read_bytes()[:900])
    listing = list_dataset("folder", tmp_path)
    copies = tuple(clip.id for clip in listing.clips if clip.id.startswith("a/0"))
    assert listing.problems == () and listing.duplicates == (copies,) and len(copies) == 5
    assert {len({*copies} & {*fold.test}) for fold in listing.protocols[0].folds} == {0, 5}


def test_a_long_recording_is_judged_by_stretches_of_it(tmp_path):
    for name, seed, size in (("day1", 1, 64), ("day1 smaller", 1, 48), ("day2", 2, 64)):
        write_video(tmp_path / f"{name}.mp4", (cv2.resize(each, (size, size)) for each in walk(seed, 300)), 5)
    table = ["day1.mp4,a,train", "day2.mp4,b,train", "day1 smaller.mp4,a,test"]
    (problem,) = listed(tmp_path, "path,label,split", table).problems
    assert '"day1 smaller.mp4" and "day1.mp4" have the same content' in problem


POSE_COPIES = {
    "compressed": lambda joints: joints,
    "float32": lambda joints: joints.astype(np.float32),
    "float16": lambda joints: joints.astype(np.float16),
    "whole pixels": lambda joints: joints.astype(np.int16),
    "padded with zeros": lambda joints: np.pad(joints, [(2, 30), (0, 1), (0, 0), (0, 0)]),
    "padded with NaN": lambda joints: np.pad(joints, [(0, 30), (0, 0), (0, 0), (0, 0)], constant_values=np.nan),
    "last frame repeated": lambda joints: np.pad(joints, [(0, 30), (0, 0), (0, 0), (0, 0)], "edge"),
    "people exchanged": lambda joints: joints[:, ::-1],
}


@pytest.mark.parametrize("kind", POSE_COPIES)
def test_a_copy_of_poses_on_both_sides_is_refused_naming_both(kind, tmp_path):
    joints = np.load(trees.own_poses(tmp_path) / "hug/0.npz")["keypoints"]
    np.savez_compressed(tmp_path / "hug/4.npz", keypoints=POSE_COPIES[kind](joints))
    (problem,) = listed(tmp_path, "path,label,split", rows(last_is_tested)).problems
    assert '"hug/0.npz" and "hug/4.npz" have the same content' in problem


def test_poses_that_differ_a_little_or_run_backwards_are_not_copies(tmp_path):
    joints = np.load(trees.own_poses(tmp_path) / "hug/0.npz")["keypoints"]
    other_wrist = joints.round()
    other_wrist[5, 0, 9] += 3
    for name, each in {"shifted": joints + 0.01, "backwards": joints[::-1], "wrist": other_wrist}.items():
        trees.write_npz(tmp_path / "kick" / f"{name}.npz", each)
    assert list_dataset("folder", tmp_path).duplicates == ()


def test_copies_are_listed_and_may_not_differ_in_label(tmp_path):
    shutil.copy(trees.own_poses(tmp_path) / "hug/0.npz", tmp_path / "hug/again.npz")
    assert check_dataset("folder", tmp_path).duplicates == [["hug/0.npz", "hug/again.npz"]]
    (tmp_path / "hug/again.npz").rename(tmp_path / "kick/again.npz")
    assert '"hug/0.npz" and "kick/again.npz"' in list_dataset("folder", tmp_path).problems[0]


def test_copies_inside_one_annotation_file_are_found(tmp_path):
    path = trees.ntu_pickle(tmp_path) / "ntu60_3d.pkl"
    content = pickle.loads(path.read_bytes())
    content["annotations"][4]["keypoint"] = content["annotations"][0]["keypoint"]
    path.write_bytes(pickle.dumps(content))
    assert "have the same content" in list_dataset("folder", path).problems[0]


def test_a_seeded_draw_keeps_copies_together(tmp_path):
    for file in sorted(trees.bit(tmp_path).glob("kick/*")):
        shutil.copy(file, file.with_stem(f"{file.stem} again"))
    listing = list_dataset("bit", tmp_path)
    assert listing.problems == () and len(listing.duplicates) == 3


def test_a_second_run_reads_only_what_changed(tmp_path):
    data, read = trees.own_poses(tmp_path / "data"), []

    def run():
        memory = Memory(tmp_path / "memory.json")

        def noting(path, fact, work_out):
            return memory(path, fact, lambda: read.append(path) or work_out())

        listing = list_dataset("folder", data, memory=noting)
        memory.save(finished=True)
        return listing

    assert run().duplicates == () and len(read) == 10
    shutil.copy(data / "hug/0.npz", data / "hug/1.npz")
    assert run().duplicates == (("hug/0.npz", "hug/1.npz"),) and read[10:] == [str(data / "hug/1.npz")]
