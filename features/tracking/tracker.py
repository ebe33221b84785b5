"""Videos to tracked people: decoding ahead, detection in batches, and one online tracker per clip."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from features.actors import tidy
from features.clips import Source
from features.errors import InputError
from features.people import People
from features.tracking.detector import Detector
from features.tracking.following import Follower
from features.tracking.mot import sequence_fps, write_mot
from features.tracking.settings import MOST_PEOPLE, TrackSettings
from features.tracking.stillness import Stillness
from features.video.ahead import run_ahead
from features.video.files import span
from features.video.reading import Frame, Sampler, frame_times, read_frames

_FRAMES_AHEAD = 16


@dataclass(frozen=True, eq=False)
class KeyFrame:
    """A frame that waits for the detector, and the tracker that it belongs to."""

    follower: Follower
    time_s: float
    picture: np.ndarray
    still: bool
    """Whether the detections of the key frame before it serve for this one too."""


def _followed(keys: Sequence[KeyFrame], detector: Detector) -> list[People]:
    """Each key frame's people, by one pass through the detector. Those of one clip come in order."""
    changed = [key.picture for key in keys if not key.still]
    found = iter(detector.detect(changed) if changed else ())
    return [key.follower.step(key.time_s, key.picture, None if key.still else next(found)) for key in keys]


class Session:
    """One clip, a frame at a time. It gives the same people as `Tracker.track`."""

    def __init__(self, settings: TrackSettings, detector: Detector) -> None:
        self._settings, self._detector = settings, detector
        self._sampler, self._stillness = Sampler(settings.rate_hz), Stillness()
        self._follower: Follower | None = None

    def push(self, frame: Frame) -> People | None:
        """This frame's people if it is a key frame, and otherwise None."""
        return _followed([self.key_frame(frame)], self._detector)[0] if self._sampler.due(frame.time_s) else None

    def key_frame(self, frame: Frame) -> KeyFrame:
        height, width = frame.pixels.shape[:2]
        self._follower = self._follower or Follower(self._settings, width, height)
        if self._follower.size != (width, height):
            before = "{} x {}".format(*self._follower.size)
            raise InputError(f"frame {frame.index} is {width} x {height}, but the frames before it are {before}")
        picture = self._detector.resized(frame.pixels)
        return KeyFrame(self._follower, frame.time_s, picture, self._stillness.holds(picture, frame.time_s))


class Tracker:
    """Finds and follows everybody. What it reports for a frame depends on no later frame."""

    def __init__(self, settings: TrackSettings, device: torch.device | str | None = None, decoders: int = 1) -> None:
        self._settings, self._device, self._decoders = settings, device, decoders

    @cached_property
    def _detector(self) -> Detector:
        return Detector(self._settings, self._device)

    def session(self) -> Session:
        return Session(self._settings, self._detector)

    def track(
        self, sources: Sequence[Source], on_progress: Callable[[], object] | None = None
    ) -> Iterator[tuple[int, People | InputError]]:
        """Each source's index and its people at the key frames, as each one finishes. A bad clip stops no other."""
        if not sources:
            return
        detector = self._detector

        def key_frames(job: int) -> Iterator[KeyFrame]:
            return map(self.session().key_frame, read_frames(sources[job], self._settings.rate_hz))

        # Clips of one shape share batches.
        batches: dict[tuple[int, ...], list[tuple[int, KeyFrame]]] = defaultdict(list)
        shapes: dict[int, tuple[int, ...]] = {}
        tracked: dict[int, list[People]] = defaultdict(list)

        def detect(shape: tuple[int, ...] | None) -> None:
            if shape in batches:
                jobs, keys = zip(*batches.pop(shape), strict=True)
                for job, people in zip(jobs, _followed(keys, detector), strict=True):
                    tracked[job].append(people)

        with closing(run_ahead(key_frames, len(sources), self._decoders, _FRAMES_AHEAD)) as items:
            for job, item in items:
                if isinstance(item, KeyFrame):
                    shapes[job] = item.picture.shape
                    batches[shapes[job]].append((job, item))
                    waiting, size = batches[shapes[job]], detector.batch_size(item.picture)
                    if sum(not key.still for _, key in waiting) >= size or len(waiting) >= 2 * size:
                        detect(shapes[job])
                else:
                    detect(shapes.pop(job, None))
                    frames = tracked.pop(job, [])
                    yield job, item or People.joined(frames)
                if on_progress:
                    on_progress()


def write_tracks(
    source: Source, path: str | Path, settings: TrackSettings, on_progress: Callable[[], object] | None = None
) -> People:
    """Tracks one clip, tidies it and writes every frame as MOTChallenge text. Returns the tidied key frames.

    `settings.max_people` is lifted: it bounds the cost of streams, and none are made here.
    """
    if not Path(path).parent.is_dir() or Path(path).is_dir():  # Known before the work, and not after it.
        raise InputError(f"{path}: cannot be written: it must be a file in a folder that exists")
    if source.video and Path(path).resolve() == Path(source.video).resolve():
        raise InputError(f"{path}: is the video itself")
    if source.video and source.fps is None and Path(source.video).is_dir():
        source = replace(source, fps=sequence_fps(Path(source.video)))
    ((_, result),) = Tracker(replace(settings, max_people=MOST_PEOPLE)).track([source], on_progress)
    if isinstance(result, InputError):
        raise result
    times_s = frame_times(str(source.video), source.fps)
    clip = range(len(times_s))[span(times_s, source.start_s, source.end_s)]
    people = tidy(result)
    write_mot(people, times_s[clip] - times_s[clip[0]], path, first_frame=clip[0] + 1)
    return people
