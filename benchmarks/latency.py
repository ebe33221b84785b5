"""How long a loaded model takes over small and large inputs, and the command line over one.

python -m benchmarks.latency UT_STUDY --tud TUD-Campus/img1
"""

import argparse
import statistics
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

import hlstcm
from benchmarks.extracted import extracted
from benchmarks.scale import crowd
from benchmarks.study import SCRIPTS
from features.clips import Source
from features.video.reading import read_frames
from features.video.writing import write_video


def show(name: str, work: Callable[[], object], repeats: int) -> None:
    work()
    print(f"{name:<60}{1000 * statistics.median(timeit.repeat(work, number=1, repeat=repeats)):8.1f} ms", flush=True)


def at_1080p(source: Source, path: Path) -> Path:
    """Its first 50 frames, enlarged, between black bars."""

    def enlarged(pixels: np.ndarray) -> np.ndarray:
        pixels = cv2.resize(pixels, (min(1920, 1080 * pixels.shape[1] // pixels.shape[0]), 1080))
        return np.pad(pixels, ((0, 0), (0, 1920 - pixels.shape[1]), (0, 0)))

    write_video(path, (enlarged(frame.pixels) for frame in islice(read_frames(source), 50)), 25)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", type=Path)
    parser.add_argument("--tud", required=True, help="TUD-Campus's folder of frames")
    arguments = parser.parse_args()
    dataset, listing, actors = extracted(arguments.study)
    folders = {name: arguments.study / "models" / dataset / name for name in ("hlstcm", "irn", "fusion")}
    clip = min(listing.clips, key=lambda clip: abs(actors[clip.id].times_s[-1] - 4))
    with tempfile.TemporaryDirectory() as scratch:
        videos = {
            "a UT clip of 4 s": clip.source.paths[0],
            "2 s of it at 1080p": at_1080p(clip.source, Path(scratch, "pair.mp4")),
            "2 s of TUD-Campus at 1080p": at_1080p(Source(arguments.tud), Path(scratch, "street.mp4")),
        }
        for name, folder in folders.items():
            predict = hlstcm.load(folder).predict
            for title, video in videos.items():
                show(f"{name}: {title}", partial(predict, video), 3)

        predict = partial(hlstcm.load(folders["irn"]).predict, skeleton="ntu25")
        for frames, people in ((60, 2), (300, 2), (300, 12)):
            poses = crowd(frames, people)
            show(f"irn: {frames} frames of {people} people with 25 joints", partial(predict, poses), 20)
            slots = np.random.default_rng(0).permuted(np.tile(np.arange(people), (frames, 1)), axis=1)
            show("  listed in any order", partial(predict, poses[np.arange(frames)[:, None], slots]), 5)

        np.savez(Path(scratch, "poses.npz"), keypoints=crowd(60, 2), skeleton="ntu25")
        commands = {
            "--help": ["--help"],
            "predict, irn, 60 frames of poses": ["predict", folders["irn"], Path(scratch, "poses.npz")],
            "predict, fusion, the UT clip": ["predict", folders["fusion"], clip.source.paths[0]],
        }
        for title, words in commands.items():
            show(
                f"hlstcm {title}",
                partial(subprocess.run, [SCRIPTS / "hlstcm", *words], capture_output=True, check=True),
                3,
            )


if __name__ == "__main__":
    main()
