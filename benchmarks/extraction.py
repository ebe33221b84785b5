"""Tracking and extraction beside plain loops, and memory against a video's length.

HLSTCM_TEST_DATA=FOLDER python -m benchmarks.extraction [--clips 12] [--seconds 4 40]

FOLDER holds data/ut_interaction and models/pose_landmark_full.tflite; without it only memory is measured. Each way
runs in a process of its own on one thread, as a worker does, and is timed in CPU-seconds once its networks are loaded.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import torch

from benchmarks.measuring import hardware
from benchmarks.plain_extraction import PlainLoops
from features.clips import Source
from features.errors import InputError
from features.people import People
from features.streams.extractor import Extractor
from features.streams.pose import PoseSettings
from features.streams.settings import STREAMS, ExtractSettings
from features.tracking.settings import TrackSettings
from features.tracking.tracker import Tracker
from features.video.reading import frame_times
from features.video.writing import write_video
from features.weights import BLAZEPOSE_FILE

_LOOP_S, _FPS = 2, 30


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    result: Any


def _alone(prepare: Callable[..., Callable[[], object]], *arguments: object) -> Run:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measured, prepare, *arguments).result()


def _measured(prepare: Callable[..., Callable[[], object]], *arguments: object) -> Run:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    work = prepare(*arguments)
    start = time.process_time()
    result = work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(time.process_time() - start, peak, result)


def _in_order(results: Any) -> list[People]:
    found = dict(results)
    for result in found.values():
        if isinstance(result, InputError):
            raise result
    return [found[job] for job in sorted(found)]


def _ours(sources: Sequence[Source], settings: ExtractSettings) -> Callable[[], object]:
    tracker, extractor = Tracker(TrackSettings(), "cpu"), Extractor(settings, "cpu")

    def work(sources: Sequence[Source] = sources) -> tuple[float, list[People]]:
        start = time.process_time()
        tracks = _in_order(tracker.track(sources))
        return time.process_time() - start, _in_order(extractor.extract(list(zip(sources, tracks, strict=True))))

    work([replace(sources[0], end_s=0.1)])
    return work


def _batched(sources: Sequence[Source], clips: Sequence[People], settings: ExtractSettings) -> Callable[[], object]:
    loops = PlainLoops(settings)
    loops.batched(replace(sources[0], end_s=0.1), clips[0].until(0.09))
    return lambda: [loops.batched(source, people) for source, people in zip(sources, clips, strict=True)]


def _every_frame(sources: Sequence[Source], clips: Sequence[People], settings: ExtractSettings) -> Callable[[], object]:
    """Two frames of each clip stand for all."""
    loops = PlainLoops(settings)
    loops.every_frame(sources[0], clips[0], frames=1)
    return lambda: [loops.every_frame(source, people, frames=2) for source, people in zip(sources, clips, strict=True)]


def _speed(data: Path, clips: int) -> None:
    videos = sorted((data / "data" / "ut_interaction").rglob("*.avi"))
    sources = [Source(str(videos[place * len(videos) // clips])) for place in range(clips)]
    frames = sum(len(frame_times(str(source.video))) for source in sources)
    settings = ExtractSettings(streams=STREAMS, pose=PoseSettings(str(data / "models" / BLAZEPOSE_FILE)))
    ours = _alone(_ours, sources, settings)
    tracking_s, people = ours.result
    every = _alone(_every_frame, sources, people, settings)
    rows = {
        f"hlstcm ({tracking_s / ours.seconds:.0%} of it tracking)": ours,
        "batched fp32 loop, our frames and sizes": _alone(_batched, sources, people, settings),
        "every frame, the networks' defaults": replace(every, seconds=every.seconds * frames / (2 * clips)),
    }
    print(f"Tracking and all streams, {clips} UT clips, {frames} frames")
    for name, run in rows.items():
        figures = f"{1000 * run.seconds / frames:8.1f} ms a frame {run.seconds / ours.seconds:7.1f}x"
        print(f"  {name:42}{figures} {run.peak_bytes / 1e9:6.2f} GB")


def _write_1080p(path: Path, seconds: int) -> None:
    """A drifting texture. Two seconds are encoded, and their packets repeated."""
    texture = cv2.resize(np.random.default_rng(0).integers(0, 256, (27, 48, 3), np.uint8), (1920, 1080))
    loop = path.with_name("loop.mp4")
    if not loop.exists():
        write_video(loop, (np.roll(texture, frame, axis=1) for frame in range(_LOOP_S * _FPS)), _FPS)
    with av.open(str(path), "w") as output:
        for repeat in range(seconds // _LOOP_S):
            with av.open(str(loop)) as source:
                video = source.streams.video[0]
                stream = output.streams[0] if repeat else output.add_stream_from_template(video)
                for packet in source.demux(video):
                    if packet.dts is not None:
                        shift = round(repeat * _LOOP_S / packet.time_base)
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        output.mux(packet)


def _long_clip(path: Path) -> Callable[[], object]:
    times_s = frame_times(path)[::6]
    boxes = np.tile([[400, 200, 700, 1000], [1100, 200, 1400, 1000]], (len(times_s), 1, 1))
    extractor = Extractor(ExtractSettings(), "cpu")
    _in_order(extractor.extract([(Source(str(path), end_s=0.1), People.from_boxes(times_s, boxes))]))
    return lambda: _in_order(extractor.extract([(Source(str(path)), People.from_boxes(times_s, boxes))]))[0].frames


def _memory(lengths_s: Sequence[int]) -> None:
    print("Appearance and motion of two given boxes in 1080p H.264")
    with tempfile.TemporaryDirectory() as folder:
        runs = []
        for seconds in lengths_s:
            _write_1080p(Path(folder, "long.mp4"), seconds)
            runs.append(_alone(_long_clip, Path(folder, "long.mp4")))
            memory = f"{runs[-1].peak_bytes / 1e9:.2f} GB, {runs[-1].peak_bytes / runs[0].peak_bytes:.2f}x the first"
            print(f"  {seconds:4} s of video: {runs[-1].seconds:6.1f} CPU-s, {memory}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clips", type=int, default=12, help="how many UT clips to time; 0 for none")
    parser.add_argument("--seconds", type=int, nargs="*", default=[4, 40], help="lengths of 1080p video")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print(hardware(torch.device("cpu")))
    if "HLSTCM_TEST_DATA" not in os.environ:
        print("Speed is not measured: HLSTCM_TEST_DATA does not name a folder with UT and BlazePose.")
    elif arguments.clips:
        _speed(Path(os.environ["HLSTCM_TEST_DATA"]), arguments.clips)
    if arguments.seconds:
        _memory(arguments.seconds)


if __name__ == "__main__":
    main()
