"""Videos to tracked people: decoding ahead, detection in batches, and one online tracker per clip."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np
import torch

from features.actors import tidy
from features.clips import Source
from features.errors import InputError
from features.people import People
from features.tracking.detector import Detector
from features.tracking.following import Detections
from features.tracking.key_frames import Detect, KeyFrame, KeyFrames, followed
from features.tracking.mot import sequence_fps, write_mot
from features.tracking.settings import MOST_PEOPLE, TrackSettings
from features.video.ahead import run_ahead
from features.video.files import clip_span
from features.video.reading import Frame, Sampler, frame_times, read_frames

_FRAMES_AHEAD = 16


class Session:
    """One clip, a frame at a time. It gives the same people as `Tracker.track`."""

    def __init__(self, rate_hz: float, keys: KeyFrames, detect: Detect) -> None:
        self._sampler, self._keys, self._detect = Sampler(rate_hz), keys, detect

    def push(self, frame: Frame) -> People | None:
        """This frame's people if it is a key frame, and otherwise None."""
        return followed([self._keys.add(frame)], self._detect)[0] if self._sampler.due(frame.time_s) else None


class Tracker:
    """Finds and follows everybody. What it reports for a frame depends on no later frame.

    `relay` runs another tracker's `forward` in place of this one's, such as on another machine's GPU.
    """

    def __init__(
        self,
        settings: TrackSettings,
        device: torch.device | str | None = None,
        decoders: int = 1,
        relay: Detect | None = None,
    ) -> None:
        self._settings, self._device, self._decoders, self._relay = settings, device, decoders, relay

    @cached_property
    def _detector(self) -> Detector:
        return Detector(self._settings, self._device)

    def forward(self, pictures: Sequence[np.ndarray]) -> list[Detections]:
        """All the work that suits a GPU."""
        return self._detector.detect(pictures)

    def session(self) -> Session:
        return Session(self._settings.rate_hz, self._key_frames(), self._relay or self.forward)

    def _key_frames(self) -> KeyFrames:
        return KeyFrames(self._settings, self._detector.resized, self._detector.any_size)

    def track(
        self, sources: Sequence[Source], on_progress: Callable[[], object] | None = None
    ) -> Iterator[tuple[int, People | InputError]]:
        """Each source's index and its people at the key frames, as each one finishes. A bad clip stops no other."""
        if not sources:
            return
        detector = self._detector

        def key_frames(job: int) -> Iterator[KeyFrame]:
            return map(self._key_frames().add, read_frames(sources[job], self._settings.rate_hz))

        # Clips of one shape share batches.
        batches: dict[tuple[int, ...], list[tuple[int, KeyFrame]]] = defaultdict(list)
        shapes: dict[int, tuple[int, ...]] = {}
        tracked: dict[int, list[People]] = defaultdict(list)

        def detect(shape: tuple[int, ...] | None) -> None:
            if shape in batches:
                jobs, keys = zip(*batches.pop(shape), strict=True)
                for job, people in zip(jobs, followed(keys, self._relay or self.forward), strict=True):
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
    source: Source, path: str | Path, settings: TrackSettings, on_progress: Callable[[float], object] | None = None
) -> People:
    """Tracks one clip, tidies it and writes every frame as MOTChallenge text. Returns the tidied key frames.

    `on_progress` is told the share that is done. `settings.max_people` is lifted: it bounds the cost of streams, and
    none are made here.
    """
    if source.video and source.fps is None and Path(source.video).is_dir():
        source = replace(source, fps=sequence_fps(Path(source.video)))
    times_s = frame_times(str(source.video), source.fps)
    clip = range(len(times_s))[clip_span(times_s, source)]
    keys, done = min(len(clip), 1 + np.ptp(times_s[clip]) * settings.rate_hz), count(1)
    beat = (lambda: on_progress(min(next(done) / keys, 1))) if on_progress else None
    ((_, result),) = Tracker(replace(settings, max_people=MOST_PEOPLE)).track([source], beat)
    if isinstance(result, InputError):
        raise result
    people = tidy(result)
    write_mot(people, times_s[clip] - times_s[clip[0]], path, first_frame=clip[0] + 1)
    return people
