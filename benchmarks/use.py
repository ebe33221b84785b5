"""Whether a study's UT models keep their labels when clips are rescaled, slowed or mirrored.

    python -m benchmarks.use STUDY --ut UT_FOLDER [--model fusion] [--limit 6]

Every clip is labelled by the fold model that never saw its sequence.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

import hlstcm
from features.clips import Clip
from features.datasets.table import list_dataset
from features.video.reading import read_frames
from features.video.writing import write_video

FPS = 30
ALTERATIONS: dict[str, Callable[[list[np.ndarray]], tuple[list[np.ndarray], int]]] = {
    "rescaled 2 times": lambda frames: ([cv2.resize(frame, None, fx=2, fy=2) for frame in frames], FPS),
    "15 frames a second": lambda frames: (frames[::2], FPS // 2),
    "mirrored": lambda frames: ([frame[:, ::-1] for frame in frames], FPS),
}


@dataclass(frozen=True)
class Unseen:
    """One sequence, and the model that was trained without it."""

    model: Path
    clips: list[Clip]


def unseen_sequences(study: Path, data: Path, model: str, seed: int) -> list[Unseen]:
    """Even sequences first, the two sets in turn."""
    listing = list_dataset("ut", data)
    clips, models = {clip.id: clip for clip in listing.clips}, study / "models" / "ut" / model / "folds"
    found = [
        ((number % 2, number), Unseen(folder, [clips[each] for each in fold.test]))
        for protocol in listing.protocols
        for number, fold in enumerate(protocol.folds, 1)
        if (folder := models / f"{protocol.name}-{fold.name}-seed{seed}").is_dir()
    ]
    if not found:
        sys.exit(f"{models}: has no fold models of seed {seed}")
    return [sequence for _, sequence in sorted(found, key=lambda each: each[0])]


def pixels_of(clip: Clip) -> list[np.ndarray]:
    return [frame.pixels for frame in read_frames(clip.source)]


def altered(sequences: Sequence[Unseen], limit: int, scratch: Path) -> None:
    # One clip from each sequence in turn, of each class in turn.
    turns = [
        (turn, number, sorted(each.clips, key=lambda clip: clip.label)[(turn + number) % len(each.clips)])
        for number, each in enumerate(sequences)
        for turn in range(len(each.clips))
    ]
    chosen = sorted(turns, key=lambda each: each[:2])[:limit]
    kept = dict.fromkeys(ALTERATIONS, 0)
    for number in sorted({number for _, number, _ in chosen}):
        model = hlstcm.load(sequences[number].model)
        for clip in (clip for _, own, clip in chosen if own == number):
            label, frames = model.predict(clip.source).label, pixels_of(clip)
            for name, alter in ALTERATIONS.items():
                write_video(scratch / "altered.mp4", *alter(frames))
                if (other := model.predict(scratch / "altered.mp4").label) == label:
                    kept[name] += 1
                else:
                    print(f"  {clip.id}, {name}: {label} became {other}", flush=True)
    for name, count in kept.items():
        print(f"{name}: {count} of {len(chosen)} clips keep their label", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", type=Path)
    parser.add_argument("--ut", type=Path, required=True)
    parser.add_argument("--model", default="fusion")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=int, default=120, help="clips to alter")
    options = parser.parse_args()
    sequences = unseen_sequences(options.study, options.ut, options.model, options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        altered(sequences, options.limit, Path(scratch))


if __name__ == "__main__":
    main()
