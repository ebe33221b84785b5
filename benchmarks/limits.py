"""Inputs at and past the stated limits, each read by `hlstcm predict` under a cap on memory and time. Linux only.

python -m benchmarks.limits POSE_MODEL [--gigabytes 12] [--seconds 300] [--only TEXT]
"""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.scale import crowd
from benchmarks.study import SCRIPTS
from features.formats.sightings import MAX_CELLS, MAX_FRAMES, MAX_PEOPLE
from features.formats.text import MAX_BYTES


def _poses(frames: int, people: int, path: Path) -> None:
    """One second of a crowd, repeated."""
    second = crowd(30, people)[:, :, :15].astype(np.float16)
    np.savez(path, keypoints=np.resize(second, (frames, *second.shape[1:])), skeleton="sbu15")


def _empty(size: int, path: Path) -> None:
    with path.open("wb") as file:
        file.truncate(size)


INPUTS: dict[str, tuple[str, Callable[[Path], None]]] = {
    "the most frames, of two people": (".npz", partial(_poses, MAX_FRAMES, 2)),
    "a tenth of those": (".npz", partial(_poses, MAX_FRAMES // 10, 2)),
    "the most frames times people, of 24": (".npz", partial(_poses, MAX_CELLS // 24, 24)),
    "the most people, for a minute": (".npz", partial(_poses, 1800, MAX_PEOPLE)),
    "a frame too many": (".npz", partial(_poses, MAX_FRAMES + 1, 1)),
    "a person too many": (".npz", partial(_poses, 30, MAX_PEOPLE + 1)),
    "too many frames times people": (".npz", partial(_poses, MAX_CELLS // 24 + 1, 24)),
    "too large a file of poses": (".json", partial(_empty, MAX_BYTES + 1)),
    "too large a .skeleton file": (".skeleton", partial(_empty, MAX_BYTES)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--gigabytes", type=int, default=12)
    parser.add_argument("--seconds", type=int, default=300, help="of CPU time")
    parser.add_argument("--only", default="", help="run the rows whose names hold this text")
    arguments = parser.parse_args()

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (arguments.gigabytes * 10**9,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (arguments.seconds,) * 2)

    for name, (suffix, write) in ((name, how) for name, how in INPUTS.items() if arguments.only in name):
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
            write(path := Path(folder, "clip").with_suffix(suffix))
            command, started = [SCRIPTS / "hlstcm", "predict", arguments.model, path], time.perf_counter()
            child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, preexec_fn=cap)
            _, status, usage = os.wait4(child.pid, 0)
            errors.seek(0)
            outcome = (errors.readlines() or ["stopped by the cap"])[-1].strip() if status else "labelled"
            print(
                f"{name}: {time.perf_counter() - started:.0f} s, {usage.ru_maxrss / 1e6:.1f} GB, {outcome}", flush=True
            )


if __name__ == "__main__":
    main()
