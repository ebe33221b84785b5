"""The NTU text reader against a plain line-by-line parser, side by side: `python -m benchmarks.ntu_reader [FOLDER]`.

Without a folder of real .skeleton files, it writes files of NTU's shape: 2 bodies, 50 to 110 frames, 7 digits a number.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from features.formats.ntu import read_ntu

FILES, ROUNDS = 40, 9


def plain(path: Path, fields: int) -> np.ndarray:
    """(bodies, 25, 3), converting the first `fields` numbers of each joint."""
    bodies = []
    with path.open() as file:
        for _ in range(int(file.readline())):
            for _ in range(int(file.readline())):
                file.readline()
                joints = int(file.readline())
                bodies.append([[float(each) for each in file.readline().split()[:fields]] for _ in range(joints)])
    return np.array(bodies, np.float32).reshape(-1, 25, fields)[..., :3]


def write_files(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for number in range(FILES):
        lines = [str(frames := rng.integers(50, 111))]
        for _ in range(frames):
            lines.append("2")
            for body in range(2):
                lines += [f"7205759403793110{body} 0 1 1 1 1 0 0.02764709 0.05745083 2", "25"]
                joints = rng.normal([0, 0, 3.5, 256, 212, 960, 540, 0, 0, 0, 0], 0.4, (25, 11))
                lines += [" ".join(f"{value:.7g}" for value in joint) + " 2" for joint in joints]
        (folder / f"{number}.skeleton").write_text("\n".join(lines) + "\n", newline="\r\n")


def compare(files: list[Path]) -> None:
    for file in files:
        np.testing.assert_allclose(np.asarray(read_ntu(file).keypoints) * [1, -1, 1], plain(file, 3), rtol=1e-6)
    readers: dict[str, Callable[[Path], object]] = {
        "read_ntu": read_ntu,
        "plain, all 12 numbers": partial(plain, fields=12),
        "plain, only x, y, z": partial(plain, fields=3),
    }
    seconds: dict[str, list[float]] = {name: [] for name in readers}
    for _ in range(ROUNDS):
        for name, read in readers.items():
            start = time.process_time()
            for file in files:
                read(file)
            seconds[name].append((time.process_time() - start) / len(files))
    for name, taken in seconds.items():
        ratio = np.median(taken) / np.median(seconds["read_ntu"])
        print(f"{name:22} {1000 * np.median(taken):6.2f} CPU ms a file  {ratio:5.1f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if len(sys.argv) < 2:
            write_files(Path(scratch))
        compare(sorted(Path([*sys.argv, scratch][1]).rglob("*.skeleton"))[:FILES])
