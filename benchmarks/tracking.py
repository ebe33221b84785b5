"""Tracking quality and the detector's speed.

python -m benchmarks.tracking idf1 MOT_SEQUENCE [--bytetrack] [--starts 5] [--scale 2]
python -m benchmarks.tracking sheets UT_FOLDER OUT_FOLDER
python -m benchmarks.tracking speed VIDEO
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from scipy.optimize import linear_sum_assignment

from features.actors import choose_actors, tidy
from features.boxes import overlaps
from features.clips import Source, Task
from features.contact_sheet import contact_sheet
from features.errors import InputError
from features.people import People
from features.tracking.detector import Detector
from features.tracking.mot import sequence_fps, write_mot
from features.tracking.settings import TrackSettings
from features.tracking.tracker import Tracker, write_tracks
from features.video.reading import frame_times, read_frames
from features.weights import find_weights

_CLIPS_PER_SHEET = 10


def idf1(truth: np.ndarray, found: np.ndarray) -> float:
    """Ristani et al. (2016), at an overlap of 0.5, for rows of MOTChallenge text."""
    true_ids, found_ids = (np.unique(rows[:, 1], return_inverse=True)[1] for rows in (truth, found))
    true_boxes, found_boxes = (np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]) for rows in (truth, found))
    agreed = np.zeros((true_ids.max() + 1, found_ids.max(initial=0) + 1))
    for frame in np.unique(truth[:, 0]):
        ours, theirs = truth[:, 0] == frame, found[:, 0] == frame
        agreed[np.ix_(true_ids[ours], found_ids[theirs])] += overlaps(true_boxes[ours], found_boxes[theirs]) >= 0.5
    return float(2 * agreed[linear_sum_assignment(agreed, maximize=True)].sum() / (len(truth) + len(found)))


def _score(sequence: Path, bytetrack: bool, starts: int, scale: float) -> None:
    """The sequence as it is, or from each of its first few frames, forwards and reversed."""
    fps, truth = sequence_fps(sequence / "img1"), np.loadtxt(sequence / "gt" / "gt.txt", delimiter=",")
    truth = truth[truth[:, 6] != 0, :6] * (1, 1, *[scale] * 4)
    resize = partial(cv2.resize, dsize=None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    frames = [resize(frame.pixels[..., ::-1]) for frame in read_frames(Source(str(sequence / "img1")))]
    numbers = np.arange(len(frames))
    orders = [way[start:] for way in (numbers, numbers[::-1]) for start in range(starts)] or [numbers]
    for name, write in {"hlstcm": write_tracks, **({"ByteTrack": _bytetrack} if bytetrack else {})}.items():
        scores = []
        for order in orders:
            with tempfile.TemporaryDirectory() as folder:
                for place, number in enumerate(order):
                    cv2.imwrite(f"{folder}/{place}.bmp", frames[number])
                write(Source(folder, fps=fps), Path(folder, "tracks.txt"), TrackSettings())
                found = np.loadtxt(Path(folder, "tracks.txt"), delimiter=",", ndmin=2).reshape(-1, 10)
            found[:, 0] = order[found[:, 0].astype(int) - 1] + 1
            scores.append(idf1(truth[np.isin(truth[:, 0], order + 1)], found))
        print(f"{sequence.name}, {name}: IDF1 {np.mean(scores):.3f} ({min(scores):.2f} to {max(scores):.2f})")


def _bytetrack(source: Source, path: Path, settings: TrackSettings) -> None:
    """The `trackers` package's ByteTrack, on our detections, with our rule for the background and our tidying."""
    import supervision
    from trackers import ByteTrackTracker

    detector, frames = Detector(settings), []
    tracker = ByteTrackTracker(
        lost_track_buffer=75,
        frame_rate=settings.rate_hz,
        minimum_consecutive_frames=1,
        track_activation_threshold=settings.confidence,
        high_conf_det_threshold=settings.confidence,
    )
    for frame in read_frames(source, settings.rate_hz):
        fractions, scores = detector.detect([detector.resized(frame.pixels)])[0].distinct()
        heights = fractions[:, 3] - fractions[:, 1]
        near = heights >= min(settings.background_share * heights[scores >= settings.confidence].max(initial=0), 1 / 8)
        boxes = fractions * np.tile(frame.pixels.shape[1::-1], 2)
        found = tracker.update(supervision.Detections(boxes[near], confidence=scores[near]))
        found = found[found.tracker_id >= 0]
        frames.append(People.from_boxes(np.array([frame.time_s]), found.xyxy[None], found.tracker_id + 1))
    write_mot(tidy(People.joined(frames)), frame_times(str(source.video), source.fps), path)


def _sheets(data: Path, out: Path) -> None:
    videos = sorted(data.rglob("*.avi"), key=lambda video: video.stem[-1:] + video.name)
    sources, rows, start = [Source(str(video)) for video in videos], [], time.process_time()
    for job, people in Tracker(TrackSettings()).track(sources):
        if isinstance(people, InputError):
            raise people
        rows.append((videos[job].name, sources[job], choose_actors(people, Task(classes=()))))
    print(f"{len(rows)} clips in {time.process_time() - start:.0f} CPU-seconds")
    out.mkdir(parents=True, exist_ok=True)
    for first in range(0, len(rows), _CLIPS_PER_SHEET):
        Image.fromarray(contact_sheet(rows[first : first + _CLIPS_PER_SHEET])).save(out / f"sheet_{first:03}.png")


@torch.inference_mode()
def _speed(video: Path) -> None:
    """CPU time per frame on one thread, against the same network through transformers as it comes."""
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    torch.set_num_threads(1)
    settings = TrackSettings()
    detector, folder = Detector(settings, "cpu"), find_weights(settings.detector)
    network, processor = AutoModelForObjectDetection.from_pretrained(folder), AutoImageProcessor.from_pretrained(folder)
    frames = [frame.pixels for frame in read_frames(Source(str(video)), settings.rate_hz)]
    frames = frames[: detector.batch_size(detector.resized(frames[0]))]
    pictures = [detector.resized(pixels) for pixels in frames]

    def timed(work: Callable[[], object], count: int) -> float:
        runs = []
        for _ in range(3):
            start = time.process_time()
            work()
            runs.append((time.process_time() - start) / count)
        return min(runs)

    ours = timed(lambda: detector.detect([detector.resized(pixels) for pixels in frames]), len(frames))
    same = timed(lambda: network(**processor(pictures, do_resize=False, return_tensors="pt")), len(frames))
    default = timed(lambda: network(**processor(frames[0], return_tensors="pt")), 1)
    print(f"hlstcm, {pictures[0].shape[1]} x {pictures[0].shape[0]}: {1000 * ours:.0f} ms a frame")
    print(f"plain batched fp32 at that size: {1000 * same:.0f} ms ({same / ours:.1f}x)")
    print(f"transformers' defaults: {1000 * default:.0f} ms ({default / ours:.0f}x)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("idf1", "sheets", "speed"))
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path, nargs="?", default=Path("sheets"))
    parser.add_argument("--bytetrack", action="store_true", help="compare with it; needs `pip install trackers`")
    parser.add_argument("--starts", type=int, default=0, help="score from this many first frames, both ways")
    parser.add_argument("--scale", type=float, default=1, help="resize the frames first")
    arguments = parser.parse_args()
    if arguments.what == "idf1":
        _score(arguments.data, arguments.bytetrack, arguments.starts, arguments.scale)
    elif arguments.what == "sheets":
        _sheets(arguments.data, arguments.out)
    else:
        _speed(arguments.data)


if __name__ == "__main__":
    main()
