"""Writes SBU as a `folder` dataset with poor poses: 40% of the joints missing, in runs, and jitter. It keeps the folds.

python -m benchmarks.spoilt_sbu SBU_FOLDER OUT_FOLDER
"""

import sys
from pathlib import Path

import numpy as np

from features.datasets.table import list_dataset
from features.formats.supplied import read_supplied
from features.people import People

_MISSING = 0.4
_RUN_FRAMES = 10
"""The mean length of a run in which a joint is missing. A clip has about 24 frames."""
_JITTER = 0.03
"""A standard deviation, in body heights."""


def spoilt(people: People, random: np.random.Generator) -> np.ndarray:
    joints, height = people.keypoints, np.nanmean(people.boxes[..., 3] - people.boxes[..., 1])
    joints = joints + random.normal(0, _JITTER * height, joints.shape)
    missing = random.random(joints.shape[1:3]) < _MISSING
    for frame in joints:
        frame[missing] = np.nan
        missing ^= random.random(missing.shape) < np.where(missing, 1, _MISSING / (1 - _MISSING)) / _RUN_FRAMES
    return joints.astype(np.float32)


def main(sbu: Path, out: Path) -> None:
    listing, random, rows = list_dataset("sbu", sbu), np.random.default_rng(0), ["path,label,group,fold"]
    folds = {clip: fold.name for fold in listing.protocols[0].folds for clip in fold.test}
    out.mkdir(parents=True)
    for number, clip in enumerate(listing.clips):
        np.savez(out / f"{number}.npz", keypoints=spoilt(read_supplied(clip.source), random), skeleton="sbu15", fps=15)
        rows.append(f"{number}.npz,{clip.label},{clip.group},{folds[clip.id]}")
    (out / "clips.csv").write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
