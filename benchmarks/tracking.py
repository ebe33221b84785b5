"""Tracking quality and the detector's speed.

python -m benchmarks.tracking idf1 MOT_SEQUENCE [--starts 5] [--scale 2]
python -m benchmarks.tracking compare DATA_FOLDER CACHE_FOLDER  (needs `pip install trackers`)
python -m benchmarks.tracking sheets UT_FOLDER OUT_FOLDER
python -m benchmarks.tracking speed VIDEO
"""

import argparse
import hashlib
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from scipy.optimize import linear_sum_assignment

from features.actors import choose_actors
from features.boxes import overlaps
from features.clips import Source, Task
from features.contact_sheet import contact_sheet
from features.errors import InputError
from features.inference import forward
from features.people import People
from features.tracking.box_tracking import BoxTracker, Detections
from features.tracking.detector import Detector
from features.tracking.mot import sequence_fps, write_mot
from features.tracking.settings import MOST_PEOPLE, TrackSettings
from features.tracking.stitching import tidy
from features.tracking.tracker import Tracker, write_tracks
from features.video.reading import read_frames
from features.weights import find_weights

_CLIPS_PER_SHEET = 10
_SETTINGS = TrackSettings(max_people=MOST_PEOPLE)
_KEY_EVERY = 5
"""Key frames at 5 Hz, in footage of 25 frames a second."""


def idf1(truth: np.ndarray, found: np.ndarray) -> float:
    """Ristani et al. (2016), at an overlap of 0.5, for rows of MOTChallenge text."""
    true_ids, found_ids = (np.unique(rows[:, 1], return_inverse=True)[1] for rows in (truth, found))
    true_boxes, found_boxes = (np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]) for rows in (truth, found))
    agreed = np.zeros((true_ids.max() + 1, found_ids.max(initial=0) + 1))
    for frame in np.unique(truth[:, 0]):
        ours, theirs = truth[:, 0] == frame, found[:, 0] == frame
        agreed[np.ix_(true_ids[ours], found_ids[theirs])] += overlaps(true_boxes[ours], found_boxes[theirs]) >= 0.5
    return float(2 * agreed[linear_sum_assignment(agreed, maximize=True)].sum() / (len(truth) + len(found)))


def _score(sequence: Path, starts: int, scale: float) -> None:
    """The sequence as it is, or from each of its first few frames, forwards and reversed."""
    fps, truth = sequence_fps(sequence / "img1"), np.loadtxt(sequence / "gt" / "gt.txt", delimiter=",")
    truth = truth[truth[:, 6] != 0, :6] * (1, 1, *[scale] * 4)
    resize = partial(cv2.resize, dsize=None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    frames = [resize(frame.pixels[..., ::-1]) for frame in read_frames(Source(str(sequence / "img1")))]
    scores = []
    for order in _orders(len(frames), starts):
        with tempfile.TemporaryDirectory() as folder:
            for place, number in enumerate(order):
                cv2.imwrite(f"{folder}/{place}.bmp", frames[number])
            write_tracks(Source(folder, fps=fps), Path(folder, "tracks.txt"), TrackSettings())
            scores.append(idf1(*_rows_to_score(truth, Path(folder, "tracks.txt"), order)))
    print(f"{sequence.name}: IDF1 {np.mean(scores):.3f} ({min(scores):.2f} to {max(scores):.2f})")


def _orders(frames: int, starts: int) -> list[np.ndarray]:
    numbers = np.arange(frames)
    return [way[start:] for way in (numbers, numbers[::-1]) for start in range(starts)] or [numbers]


def _rows_to_score(truth: np.ndarray, tracks: Path, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The true and the found rows, for frames that were tracked in this order."""
    found = np.loadtxt(tracks, delimiter=",", ndmin=2).reshape(-1, 10)
    found[:, 0] = order[found[:, 0].astype(int) - 1] + 1
    return truth[np.isin(truth[:, 0], order + 1)], found


@dataclass(frozen=True)
class _Clip:
    truth: np.ndarray
    """Rows of MOTChallenge text."""
    size: tuple[int, int]
    frames: Sequence[tuple[np.ndarray, Detections]]
    fps: float = 25
    key_every: int = _KEY_EVERY


_Step = Callable[[float, np.ndarray, Detections], People]


def _ours(size: tuple[int, int]) -> _Step:
    return BoxTracker(_SETTINGS, *size).step


def _candidates(found: Detections, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Boxes in pixels, and scores that reach `confidence` only where our tracker would let the box start a track."""
    fractions, scores = found.distinct()
    strong, heights = BoxTracker(_SETTINGS, *size)._strong(fractions, scores), fractions[:, 3] - fractions[:, 1]
    may_start = strong & (heights >= _SETTINGS.least_height(heights[strong].max(initial=0)))
    return fractions * np.tile(size, 2), np.where(may_start, scores, scores.clip(max=_SETTINGS.confidence - 0.01))


def _people(time_s: float, boxes: dict[int, np.ndarray]) -> People:
    times_s = np.array([time_s])
    if not boxes:
        return People.nobody(times_s)
    return People.from_boxes(times_s, np.array([list(boxes.values())]), np.array(list(boxes)))


def _overlap(size: tuple[int, int], least: float, memory_s: float) -> _Step:
    """Plain overlap matching: each box goes to the last box that it overlaps most."""
    last: dict[int, tuple[float, np.ndarray]] = {}

    def step(time_s: float, _: np.ndarray, found: Detections) -> People:
        boxes, scores = _candidates(found, size)
        boxes = boxes[scores >= _SETTINGS.confidence]
        known = [id_ for id_, (seen_s, _) in last.items() if time_s - seen_s <= memory_s]
        fit = overlaps(boxes, np.reshape([last[id_][1] for id_ in known], (-1, 4)))
        pairs = zip(*linear_sum_assignment(fit * (fit >= least), maximize=True), strict=True)
        ids, new = {row: known[column] for row, column in pairs if fit[row, column] >= least}, count(len(last) + 1)
        shown = {ids.get(row) or next(new): box for row, box in enumerate(boxes)}
        last.update({id_: (time_s, box) for id_, box in shown.items()})
        return _people(time_s, shown)

    return step


def _library(name: str, size: tuple[int, int], least: float, margin: float, **options: float) -> _Step:
    """A tracker of the `trackers` package. Boxes that are grown by `margin` must overlap by `least`."""
    import supervision
    import trackers
    from trackers.utils.iou import BIoU

    # The buffer counts frames at 30 a second: this is our memory of 2.5 s.
    common = {"lost_track_buffer": 75, "minimum_consecutive_frames": 1, "iou": BIoU(margin), **options}
    if name == "BoT-SORT":  # Its camera compensation is on by default.
        limits = {"minimum_iou_threshold_first_assoc": least, "minimum_iou_threshold_second_assoc": least + 0.2}
        tracker = trackers.BoTSORTTracker(track_activation_threshold=_SETTINGS.confidence, **limits, **common)
    else:
        tracker = trackers.OCSORTTracker(
            high_conf_det_threshold=_SETTINGS.confidence, minimum_iou_threshold=least, **common
        )
    ids: dict[Any, int] = {}

    def step(time_s: float, picture: np.ndarray, found: Detections) -> People:
        boxes, scores = _candidates(found, size)
        frame = cv2.resize(picture, size)[..., ::-1] if name == "BoT-SORT" and picture.any() else None
        result = tracker.update(supervision.Detections(boxes, confidence=scores), frame, time_s)
        named = {id_: box for id_, box in zip(result.tracker_id, result.xyxy, strict=True) if id_ >= 0}
        # The library names a track at its second sighting. Like ours, it is credited with the first as well.
        seen = [track for track in tracker.tracks if track.time_since_update == 0]
        shown = {ids.setdefault(each, len(ids) + 1): named.get(each.tracker_id, each.get_state_bbox()) for each in seen}
        return _people(time_s, shown)

    return step


_LIBRARY_GRID = {"least": (0.1, 0.3), "margin": (0, 0.3, 0.6), "frame_rate": (5, 25)}
"""With timestamps, `frame_rate` sets how far the library's Kalman filter lets a person stray between key frames."""
_RIVALS: dict[str, tuple[Callable[..., _Step], dict[str, tuple[float, ...]]]] = {
    "BoT-SORT": (partial(_library, "BoT-SORT"), _LIBRARY_GRID | {"high_conf_det_threshold": (0.6, 0.9)}),
    "OC-SORT": (partial(_library, "OC-SORT"), _LIBRARY_GRID | {"delta_t": (1, 3)}),
    "Overlap": (_overlap, {"least": (0.05, 0.1, 0.2, 0.3), "memory_s": (0.4, 1.1, 2.5)}),
}


def _runs(clip: _Clip, tracker: Callable[[tuple[int, int]], _Step]) -> list[float]:
    """IDF1 after tidying: from every phase of the key frames, forwards and reversed."""
    scores = []
    for order in _orders(len(clip.frames), clip.key_every if clip.key_every > 1 else 0):
        step, times_s = tracker(clip.size), np.arange(len(order)) / clip.fps
        keys = [step(times_s[place], *clip.frames[order[place]]) for place in range(0, len(order), clip.key_every)]
        with tempfile.TemporaryDirectory() as folder:
            write_mot(tidy(People.joined(keys)), times_s, Path(folder, "tracks.txt"))
            scores.append(idf1(*_rows_to_score(clip.truth, Path(folder, "tracks.txt"), order)))
    return scores


def _detected(truth: np.ndarray, paths: Sequence[Path], detector: Detector, cache: Path) -> _Clip:
    frames = []
    for path in paths:
        pixels = np.asarray(Image.open(path))
        picture = detector.resized(pixels)
        saved = cache / f"{hashlib.sha256(picture).hexdigest()}.npz"
        if not saved.exists():
            np.savez(saved, **vars(forward(detector, [picture])[0]))
        frames.append((picture, Detections(**np.load(saved))))
    return _Clip(truth, (pixels.shape[1], pixels.shape[0]), frames)


def _volleyball(data: Path, detector: Detector, cache: Path) -> Iterator[_Clip]:
    """The 20 frames of each clip that have true tracks."""
    for path in sorted(data.glob("volleyball_tracking_annotation/*/*/*.txt")):
        rows = np.loadtxt(path, usecols=range(7), dtype=int)
        rows = rows[rows[:, 6] == 0]
        numbers, folder = range(rows[:, 5].min(), rows[:, 5].max() + 1), data.joinpath("videos", *path.parts[-3:-1])
        truth = np.column_stack([rows[:, 5] - numbers[0] + 1, rows[:, :3], rows[:, 3:5] - rows[:, 1:3]])
        yield _detected(truth, [folder / f"{number}.jpg" for number in numbers], detector, cache)


def _social_cad(data: Path) -> Iterator[_Clip]:
    """True boxes as detections on a blank picture: shuffled, a tenth dropped, each side off by 5% of the box."""
    random, blank = np.random.default_rng(0), np.zeros((32, 32, 3), np.uint8)
    for path in sorted(data.glob("*_annotations.txt")):
        rows = np.loadtxt(path, usecols=(0, 1, 2, 3, 4, 7), dtype=int)
        boxes, numbers = rows[:, 1:5] - np.tile(rows[:, 1:3].min(0), 2), rows[:, 0] // 10 + 1
        extents, (width, height) = boxes[:, 2:] - boxes[:, :2], boxes[:, 2:].max(0).tolist()
        noisy = (boxes + random.normal(0, 0.05, boxes.shape) * np.tile(extents, 2)) / np.tile((width, height), 2)
        kept, frames = random.random(len(rows)) >= 0.1, []
        for number in range(1, numbers.max() + 1):
            found = random.permutation(noisy[kept & (numbers == number)])
            frames.append((blank, Detections(found, np.full(len(found), 0.99))))
        truth = np.column_stack([numbers, rows[:, 5], boxes[:, :2], extents])
        yield _Clip(truth, (width, height), frames, fps=3, key_every=1)


def _compare(data: Path, cache: Path) -> None:
    """Each rival takes the settings that are best on TUD-Campus, and keeps them for the other data."""
    cache.mkdir(parents=True, exist_ok=True)
    detector, sequence = Detector(_SETTINGS, torch.device("cpu")), data / "mot15" / "TUD-Campus"
    truth = np.loadtxt(sequence / "gt" / "gt.txt", delimiter=",")
    campus = _detected(truth[truth[:, 6] != 0], sorted(sequence.glob("img1/*.jpg")), detector, cache)
    chosen: dict[str, Callable[[tuple[int, int]], _Step]] = {"hlstcm": _ours}
    for name, (rival, grid) in _RIVALS.items():
        tried = [partial(rival, **dict(zip(grid, values, strict=True))) for values in product(*grid.values())]
        chosen[name] = best = max(tried, key=lambda tracker: np.mean(_runs(campus, tracker)))
        print(name, best.keywords)
    for title, clips in {
        "TUD-Campus": [campus],
        "Volleyball": list(_volleyball(data / "volleyball_sample", detector, cache)),
        "Social-CAD": list(_social_cad(data / "social_cad")),
    }.items():
        runs = np.array([[_runs(clip, tracker) for clip in clips] for tracker in chosen.values()])
        scores = runs.mean(2) if len(clips) > 1 else runs[:, 0]  # Pairs are clips, or the runs of a single clip.
        for name, own, gains in zip(chosen, scores, scores - scores[0], strict=True):
            error = gains.std(ddof=1) / len(gains) ** 0.5
            tally = f"better in {(gains > 0).sum()} and worse in {(gains < 0).sum()} of {len(gains)}"
            print(f"{title}, {name}: IDF1 {own.mean():.3f}, {gains.mean():+.3f} +- {error:.3f} on ours, {tally}")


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
    detector, folder = Detector(settings, torch.device("cpu")), find_weights(settings.detector)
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

    ours = timed(lambda: detector([detector.resized(pixels) for pixels in frames]), len(frames))
    same = timed(lambda: network(**processor(pictures, do_resize=False, return_tensors="pt")), len(frames))
    default = timed(lambda: network(**processor(frames[0], return_tensors="pt")), 1)
    print(f"hlstcm, {pictures[0].shape[1]} x {pictures[0].shape[0]}: {1000 * ours:.0f} ms a frame")
    print(f"plain batched fp32 at that size: {1000 * same:.0f} ms ({same / ours:.1f}x)")
    print(f"transformers' defaults: {1000 * default:.0f} ms ({default / ours:.0f}x)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("idf1", "compare", "sheets", "speed"))
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path, nargs="?", default=Path("sheets"))
    parser.add_argument("--starts", type=int, default=0, help="score from this many first frames, both ways")
    parser.add_argument("--scale", type=float, default=1, help="resize the frames first")
    arguments = parser.parse_args()
    if arguments.what == "idf1":
        _score(arguments.data, arguments.starts, arguments.scale)
    elif arguments.what == "compare":
        _compare(arguments.data, arguments.out)
    elif arguments.what == "sheets":
        _sheets(arguments.data, arguments.out)
    else:
        _speed(arguments.data)


if __name__ == "__main__":
    main()
