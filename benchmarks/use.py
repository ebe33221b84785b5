"""How a study's UT models do in use: on altered clips, on long video and on passers-by.

    python -m benchmarks.use STUDY --ut UT_FOLDER --tud TUD-Campus/img1 [--model fusion] [--limit 6] [--only timeline]

Every clip is labelled by the fold model that never saw its sequence.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import psutil

import hlstcm
from features.clips import Clip
from features.datasets.table import list_dataset
from features.video.reading import read_frames
from features.video.writing import write_video
from hlstcm.use.timeline import Segment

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
    """Even sequences first, the two sets in turn: the timeline's thresholds were fixed on the odd ones."""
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


def joined(clips: Sequence[Clip], path: Path) -> list[Segment]:
    """Writes the clips in random order, and returns where they lie. Between them are 3 seconds with a cut in the
    middle, each half of which is an empty picture or people who stand still, under sensor noise."""
    random = np.random.default_rng(0)
    clips = [clips[index] for index in random.permutation(len(clips))]
    videos = [pixels_of(clip) for clip in clips]
    size = np.max([video[0].shape for video in videos], 0)
    truth: list[Segment] = []

    def framed(pixels: np.ndarray) -> np.ndarray:
        return np.pad(pixels, [(spare // 2, spare - spare // 2) for spare in size - pixels.shape], constant_values=110)

    def pause() -> Iterator[np.ndarray]:
        for _ in range(2):
            still = videos[random.integers(len(videos))][-random.integers(2)]
            picture = framed(still if random.random() < 0.6 else np.full_like(still, random.integers(200)))
            yield from (
                (picture + random.integers(-2, 3, size)).clip(0, 255).astype(np.uint8) for _ in range(FPS * 3 // 2)
            )

    def frames() -> Iterator[np.ndarray]:
        for clip, video in zip(clips, videos, strict=True):
            start_s = (truth[-1].end_s if truth else 0) + 3
            truth.append(Segment(start_s, start_s + len(video) / FPS, (), clip.label, 1))
            yield from pause()
            yield from map(framed, video)

    write_video(path, frames(), FPS)
    return truth


def matches(found: Sequence[Segment], truth: Sequence[Segment]) -> int:
    """True segments for which one of the same label was found, with an intersection over union of at least 0.5."""

    def fits(one: Segment, other: Segment) -> bool:
        shared_s = min(one.end_s, other.end_s) - max(one.start_s, other.start_s)
        return one.label == other.label and 2 * shared_s >= max(one.end_s, other.end_s) - min(
            one.start_s, other.start_s
        )

    return sum(any(fits(each, true) for each in found) for true in truth)


def timelines(sequences: Sequence[Unseen], scratch: Path) -> None:
    right = reported = true = 0
    for sequence in sequences:
        truth, memory = joined(sequence.clips, scratch / "joined.mp4"), []
        note = partial(lambda sizes, _: sizes.append(psutil.Process().memory_info().rss >> 20), memory)
        found = hlstcm.load(sequence.model).timeline(scratch / "joined.mp4", on_progress=note)
        right, reported, true = right + matches(found, truth), reported + len(found), true + len(truth)
        quarters = [max(memory[start:end]) for start, end in pairwise(len(memory) * np.arange(5) // 4)]
        counts = f"{matches(found, truth)} right of {len(found)} found and {len(truth)} true"
        print(f"  {sequence.model.name}: {counts}; peak MB in each quarter of the video {quarters}", flush=True)
    print(f"segment F1 at overlap 0.5: {2 * right / (reported + true):.2f} on {true} segments", flush=True)


def main() -> None:
    measures = ["altered", "timeline", "passers"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", type=Path)
    parser.add_argument("--ut", type=Path, required=True)
    parser.add_argument("--tud", type=Path, help="TUD-Campus's folder of frames")
    parser.add_argument("--model", default="fusion")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=int, default=120, help="clips to alter; a sixth as many sequences are joined")
    parser.add_argument("--only", nargs="+", choices=measures, default=measures)
    options = parser.parse_args()
    sequences = unseen_sequences(options.study, options.ut, options.model, options.seed)
    model = hlstcm.load(sequences[0].model)
    with tempfile.TemporaryDirectory() as scratch:
        if "passers" in options.only and options.tud:
            print(f"TUD-Campus: {len(model.timeline(options.tud, fps=25))} interactions", flush=True)
        if "timeline" in options.only:
            timelines(sequences[: min(max(1, options.limit // 6), 10)], Path(scratch))
        if "altered" in options.only:
            altered(sequences, options.limit, Path(scratch))


if __name__ == "__main__":
    main()
