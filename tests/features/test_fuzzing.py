"""Whatever is done to a file, reading it gives data or a one-line InputError that names it."""

import os
import random
import re

import numpy as np
import pytest

from features.clips import Source, Supplied
from features.datasets.checks import check_dataset
from features.errors import InputError
from features.formats.supplied import READERS, read_supplied
from tests.features import pose_writers, trees
from tests.features.figures import walkers, with_depth

ROUNDS = int(os.environ.get("HLSTCM_FUZZ_ROUNDS", 100))
TOKENS = (
    *(b"", b"0", b"-1", b"1.5", b"nan", b"inf", b"1e38", b"1e308", b"9" * 12, b"9" * 30, b"9" * 5000, b"x", b"null"),
    *(b"[]", b"{}", b"[[", b'"', b'"a"', b"true", b",", b";", b"\n", b"\r", b"\0", b"\xff", b"\xc2\xb2", b"../"),
)


def damaged(data, rng):
    for _ in range(rng.randint(1, 3)):
        at, lines = rng.randrange(len(data) + 1), data.splitlines(keepends=True) or [b""]
        word = rng.choice(list(re.finditer(rb"[\w.-]+|^", data)))
        line = rng.randrange(len(lines))
        data = rng.choice(
            [
                *[data[: word.start()] + rng.choice(TOKENS) + data[word.end() :]] * 4,
                data[:at] + rng.randbytes(1) + data[at + 1 :],
                data[:at] + data[at + rng.randrange(40) :],
                data[:at],
                b"".join(lines[:line] + lines[line + 1 :]),
                b"".join(lines[: line + 1] + lines[line:]),
            ]
        )
    return data


def sample(kind, folder):
    """A source that reads well, and the file in it to damage."""
    joints, path, video, member = trees.pair(skeleton="coco17", frames=3), folder / "sample", None, ""
    if kind in ("cad", "mot", "volleyball_boxes", "volleyball_tracks"):
        for frame in range(1, 12):
            trees.write_crowd(folder / "frames" / f"{frame}.png", trees.crowd_boxes(2, (1, 0), frame), 0, width=224)
        video, member = str(folder / "frames"), "11"
    texts = {
        "cad": "".join(f"{frame}\t{x}\t36\t12\t30\t2\t1\n" for frame in (1, 11) for x in (24, 46)),
        "mot": trees.mot_text(joints - [0, 20], teams=["red", "blue"]),
        "ntu": trees.ntu_text([{0: trees.in_metres(trees.pair(skeleton="ntu25"))[0, 0]}, {}] * 2),
        "sbu": trees.sbu_text(trees.pair(frames=2)),
        "volleyball_boxes": "11.jpg r_set 35 36 12 30 moving 57 45 12 30 moving 5 5 9 9 standing\n",
        "volleyball_tracks": "".join(f"{n % 3} {n} 36 40 66 {9 + n // 3} 0 1 1 moving\n" for n in range(9)),
    }
    if kind in texts:
        file = trees.write(path, texts[kind])
    elif kind == "mmaction":
        file = path = trees.ntu_pickle(folder) / "ntu60_3d.pkl"
        member = "S001C001P001R001A051"
    elif kind == "npz":
        file = trees.write_npz(path, joints[:1, :1], scores=np.ones((1, 1, 17)), skeleton="coco17", fps=9)
    elif kind == "openpose":
        file = min(trees.write_openpose(path, joints).iterdir())
    elif kind == "azure":
        file = pose_writers.azure(path, with_depth(walkers("azure32", 2)).round(3))
    elif kind == "mediapipe":
        file, kind = pose_writers.mediapipe(path, walkers("blazepose33", 3)), "table"
    elif kind == "rows_of_joints":
        rows = [[*at[:2], pose_writers.COCO[at[2]], *joints[at], at[0] / 10] for at in np.ndindex(2, 2, 7)]
        file, kind = pose_writers.write_rows(path, [["frame", "track", "joint", "x", "y", "time"], *rows]), "table"
    elif kind in pose_writers.WRITERS:
        file = pose_writers.WRITERS[kind](path, walkers(frames=3))
        file = min(file.iterdir()) if file.is_dir() else file
    else:
        file = trees.write_alphapose(path, joints)
    supplied = Supplied(str(path), kind, member)
    return Source(video, tracks=supplied) if video else Source(poses=supplied), file


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", [*READERS, "mediapipe", "rows_of_joints"])
def test_a_damaged_file_gives_people_or_an_input_error(kind, tmp_path):
    source, file = sample(kind, tmp_path)
    assert read_supplied(source).present.any()
    clean, rng, refused = file.read_bytes(), random.Random(kind), 0
    for _ in range(ROUNDS):
        file.write_bytes(damaged(clean, rng))
        try:
            people = read_supplied(source)
        except InputError as error:
            assert str(tmp_path) in str(error) and "\n" not in str(error) and len(str(error)) < 500
            refused += 1
        else:
            assert people.frames and (np.diff(people.times_s) > 0).all()
            assert np.isfinite(people.boxes[people.present]).all()
    assert refused


def test_a_damaged_clips_csv_gives_a_report(tmp_path):
    trees.own_poses(tmp_path, 2)
    rows = [
        f"{label}/{n}.npz,{label},0.5,0:01,g{n},{('train', 'test')[n]},{n},30,,,1 2\n"
        for label in ("hug", "kick")
        for n in (0, 1)
    ]
    clean = ("path,label,start_s,end_s,group,split,fold,fps,tracks,poses,people\n" + "".join(rows)).encode()
    (tmp_path / "clips.csv").write_bytes(clean)
    assert check_dataset("folder", tmp_path).problems == []
    rng = random.Random(0)
    for _ in range(2 * ROUNDS):
        (tmp_path / "clips.csv").write_bytes(damaged(clean, rng))
        check = check_dataset("folder", tmp_path)
        assert (check.problems or check.folds) and not any("\n" in problem for problem in check.problems)
