"""Stored shards are reused for as long as a reader's version stays the same, so its output must too."""

import hashlib
import pickle
from functools import partial

import numpy as np
import pytest

from features.clips import Source, Supplied
from features.formats.supplied import READERS, VERSION, read_supplied
from tests.features import pose_writers, trees
from tests.features.figures import SIZE, walkers, with_depth

GOLDEN = {
    "alphapose": (1, 1, "ba65447e2571"),
    "azure": (1, 1, "b84503f243bb"),
    "cad": (1, 1, "067454a00d6f"),
    "deeplabcut": (1, 1, "ba65447e2571"),
    "deeplabcut_h5": (1, 1, "ba65447e2571"),
    "mmaction": (1, 1, "dc72e45b5b0e"),
    "mmpose": (1, 1, "ba65447e2571"),
    "mot": (1, 1, "3e19c17eafc1"),
    "npz": (1, 2, "82ef4aa6b155"),
    "ntu": (1, 1, "dc72e45b5b0e"),
    "openpose": (1, 1, "ba65447e2571"),
    "poseflow": (1, 1, "ba65447e2571"),
    "sbu": (1, 1, "7e275857bcb8"),
    "sleap": (1, 1, "ba65447e2571"),
    "sleap_analysis": (1, 1, "ba65447e2571"),
    "table": (1, 1, "ba65447e2571"),
    "ultralytics": (1, 1, "ba65447e2571"),
    "volleyball_boxes": (1, 1, "640ea9a507e0"),
    "volleyball_tracks": (1, 1, "c6bf397a85e2"),
}
"""By format: the shared version, the reader's own, and a digest of what they give."""


def source_of(kind, folder):
    """With a missing joint, an empty frame, and people who change places in the file."""
    joints, path = walkers(frames=12), folder / "sample"
    joints[2, 0, 9], joints[5], joints[7] = 0, 0, joints[7, ::-1].copy()
    for frame in range(1, 13):
        trees.write_crowd(folder / "frames" / f"{frame}.png", trees.crowd_boxes(3, (1, 0), frame), 0)
    rows = [(frame, n, *box) for frame in range(1, 13) for n, box in enumerate(trees.crowd_boxes(3, (1, 0), frame))]
    boxes = {
        "cad": "".join(f"{frame} {x} {y} {w} {h} 2 1\n" for frame, _, x, y, w, h in rows if frame % 10 == 1),
        "mot": trees.mot_text(walkers(frames=12) / 3, teams=["red", "blue"]),
        "volleyball_boxes": "11.jpg r_set 35 36 12 30 moving 57 45 12 30 moving 79 36 12 30 standing\n",
        "volleyball_tracks": "".join(f"{n} {x} {y} {x + w} {y + h} {frame} 0\n" for frame, n, x, y, w, h in rows),
    }
    if kind in boxes:
        poses = Supplied(str(trees.write_npz(folder / "a.npz", joints / 3)), "npz") if kind == "mot" else None
        return Source(str(folder / "frames"), Supplied(str(trees.write(path, boxes[kind])), kind, "11"), poses)
    kinect = with_depth(walkers("ntu25", 12)) * [1, -1, 1]
    {
        **{name: partial(write, path, joints) for name, write in pose_writers.WRITERS.items()},
        "azure": lambda: pose_writers.azure(path, with_depth(walkers("azure32", 12))),
        "alphapose": lambda: trees.write_alphapose(path, joints),
        "mmaction": lambda: path.write_bytes(
            pickle.dumps([{"frame_dir": "a", "label": 0, "keypoint": kinect.swapaxes(0, 1)}])
        ),
        "npz": lambda: trees.write_npz(
            path, joints / SIZE, scores=np.full((12, 2, 17), 75), fps=10, width=640, height=360
        ),
        "ntu": lambda: trees.write_ntu(path, [dict(enumerate(bodies)) for bodies in kinect]),
        "openpose": lambda: trees.write_openpose(path, joints * [1, -1]),
        "sbu": lambda: trees.write(path, trees.sbu_text(walkers("sbu15", 12))),
    }[kind]()
    return Source(poses=Supplied(str(path), kind, "a"), start_s=0.1)


def digest(people):
    arrays = (
        people.times_s,
        people.ids,
        people.teams,
        people.boxes,
        people.box_scores,
        people.keypoints,
        people.scores,
    )
    # Off the round numbers, where the last bit would decide how a value is rounded.
    rounded = [None if each is None else np.floor(100 * each.astype(float) + 0.1234).tolist() for each in arrays]
    return hashlib.sha256(repr((rounded, people.skeleton)).encode()).hexdigest()[:12]


@pytest.mark.parametrize("kind", READERS)
def test_a_readers_output_changes_only_with_its_version(kind, tmp_path):
    people = read_supplied(source_of(kind, tmp_path))
    assert people.present.any()
    assert (VERSION, READERS[kind].version, digest(people)) == GOLDEN[kind], (
        "If the output is meant to change, raise the reader's version in features/formats/supplied.py, or VERSION "
        "for what all formats share. Then record the new line in GOLDEN."
    )
