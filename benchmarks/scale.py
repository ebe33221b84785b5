"""A generated dataset of NTU 120's size through `dvc repro`, beside a tenth of it: one epoch of the default `irn`.

python -m benchmarks.scale [CLIPS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.study import init, report

CLASSES = 26


def _body(random: np.random.Generator) -> np.ndarray:
    return np.stack([random.normal(0, 0.15, 25), np.linspace(-0.85, 0.85, 25), random.normal(0, 0.05, 25)], axis=-1)


def crowd(frames: int, people: int) -> np.ndarray:
    """(frames, people, 25, 3): people who stand in a row and tremble, in metres."""
    random = np.random.default_rng(0)
    places = np.array([[[1.2 * place, 0, 3]] for place in range(people)])
    return _body(random) + places + random.normal(0, 0.01, (frames, people, 25, 3))


def generate(folder: Path, clips: int) -> Path:
    """Two bodies of 25 joints for 60 to 120 frames, each class with its own sway. Half are for testing."""
    random = np.random.default_rng(0)
    pair = _body(random) + np.array([[[-0.6, 0, 3]], [[0.6, 0, 3]]])
    sways = random.normal(0, 0.1, (CLASSES, 2, 25, 3))
    folder.mkdir(parents=True)
    rows = ["path,label,split"]
    for number in range(clips):
        label, frames = number % CLASSES, random.integers(60, 121)
        joints = pair + np.sin(np.linspace(0, np.pi, frames))[:, None, None, None] * sways[label]
        joints = joints.astype(np.float32) + 0.01 * random.standard_normal(joints.shape, np.float32)
        np.savez(folder / f"{number}.npz", keypoints=joints, skeleton="ntu25", fps=30)
        rows.append(f"{number}.npz,class{label},{('train', 'test')[number // CLASSES % 2]}")
    (folder / "clips.csv").write_text("\n".join(rows))
    return folder


def main(clips: int) -> None:
    results = []
    for size in (clips // 10, clips):
        with tempfile.TemporaryDirectory() as folder:
            data = generate(Path(folder, "data"), size)
            options = "--dataset", "folder", "--data", str(data), "--set", "training.epochs=1"
            results.append(report(init(Path(folder, f"{size} clips"), *options)))
    (small_s, small_peak), (large_s, large_peak) = results
    print(
        f"Ten times the clips took {large_s / small_s:.1f} times as long, in {large_peak / small_peak:.2f} the memory"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 25_000)
