"""Videos to tracked people: key frames through the detector in batches, and one online tracker per clip."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from features.clips import Source
from features.errors import InputError
from features.inference import ClipProcessor, Job, Networks, forward
from features.people import People
from features.tracking.key_frames import KeyFrame, KeyFrames
from features.tracking.mot import sequence_fps, write_mot
from features.tracking.settings import MOST_PEOPLE, TrackSettings
from features.tracking.stitching import tidy
from features.video.files import DEFAULT_FPS, clip_span
from features.video.reading import SAME_TIME_S, Frame, Sampler, frame_times, picture_stretch, read_frames

if TYPE_CHECKING:
    import torch

    from features.tracking.detector import Detector

VERSION = 1
"""Names the shards of tracks. Raise it when the same video and settings give other tracks."""


class Tracker(ClipProcessor[KeyFrame]):
    """Finds and follows everybody. What it reports for a frame depends on no later frame.

    The exception is a source with `named_actors`. Its ids must be those of `hlstcm track`, so its whole recording is
    tracked and tidied as that command does; `span_of` then cuts out the clip.
    """

    def __init__(self, settings: TrackSettings, device: "torch.device | str | None" = None) -> None:
        self._settings, self._networks = settings, Networks(device)

    @property
    def _detector(self) -> "Detector":
        from features.tracking.detector import Detector

        return self._networks.get(Detector, self._settings, self._networks.device)

    def _key_frames(self, everybody: bool = False) -> KeyFrames:
        settings = replace(self._settings, max_people=MOST_PEOPLE) if everybody else self._settings
        return KeyFrames(settings, self._detector.resized, self._detector.any_size)

    def track(
        self, sources: Sequence[Source], on_progress: Callable[[], object] | None = None
    ) -> Iterator[tuple[int, People | InputError]]:
        """Each source's index and its people at the key frames, as each one finishes. A bad clip stops no other."""
        sharing = defaultdict(list)
        for index, source in enumerate(sources):
            sharing[tracked_part(source)].append(index)
        results = self.process([(part, None) for part in sharing], on_progress)
        for indices, (_, result) in zip(sharing.values(), results, strict=True):
            yield from ((index, result) for index in indices)

    def session(self) -> Callable[[Frame], People | None]:
        """Takes one clip's frames in turn, and gives the people in each key frame. They are those of `track`."""
        sampler, keys, detect = Sampler(self._settings.rate_hz), self._key_frames(), partial(forward, self._detector)
        return lambda frame: keys.track([keys.prepare(frame)], detect)[0] if sampler.due(frame.time_s) else None

    def prepare(self, job: Job) -> Iterator[KeyFrame]:
        return map(self._key_frames().prepare, read_frames(job[0], self._settings.rate_hz))

    def finish(self, job: Job, items: Iterable[KeyFrame]) -> People:
        keys, detect = self._key_frames(job[0].named_actors), partial(forward, self._detector)
        people = People.joined([frame for batch in self._batches(items) for frame in keys.track(batch, detect)])
        return tidy(people) if job[0].named_actors else people

    def _batches(self, keys: Iterable[KeyFrame]) -> Iterator[list[KeyFrame]]:
        batch = []
        for key in keys:
            batch.append(key)
            size = self._detector.batch_size(key.picture)
            if sum(not each.still for each in batch) >= size or len(batch) >= 2 * size:
                yield batch
                batch = []
        if batch:
            yield batch


def tracked_part(source: Source) -> Source:
    """What is tracked for a clip: itself, or with named actors its whole recording, at the rate of any seqinfo.ini."""
    if not source.named_actors:
        return source
    return replace(source, start_s=None, end_s=None, fps=source.fps or sequence_fps(Path(str(source.video))))


def span_of(tracked: People, source: Source) -> People:
    """From the tracks of a clip's `tracked_part`, the key frames that bear on the clip, on the clip's own clock."""
    if not source.named_actors:
        return tracked
    frames_s = frame_times(str(source.video), source.fps)
    start_s, end_s = frames_s[clip_span(frames_s, source)][[0, -1]]
    times_s = tracked.times_s * (tracked_part(source).fps or DEFAULT_FPS) / (source.fps or DEFAULT_FPS) - start_s
    first, stop = np.searchsorted(times_s, [SAME_TIME_S, end_s - start_s + SAME_TIME_S])
    people = replace(tracked, times_s=times_s).at(slice(first - 1, stop))
    return people.rearranged(np.tile(np.flatnonzero(people.present.any(0)), (people.frames, 1)))


def write_tracks(
    source: Source,
    path: str | Path | None,
    settings: TrackSettings,
    on_progress: Callable[[float], object] | None = None,
) -> People:
    """Tracks a recording, tidies it and writes every frame as MOTChallenge text. Returns the tidied key frames.

    Without a `path` nothing is written. `on_progress` is told the share that is done.
    """
    source = tracked_part(replace(source, named_actors=True))
    times_s, done = frame_times(str(source.video), source.fps), count(1)
    keys = min(len(times_s), 1 + times_s[-1] * settings.rate_hz)
    ((_, people),) = Tracker(settings).track([source], on_progress and (lambda: on_progress(min(next(done) / keys, 1))))
    if isinstance(people, InputError):
        raise people
    if path:
        write_boxes(people, source, path)
    return people


def write_boxes(people: People, source: Source, path: str | Path) -> None:
    """For every frame of a whole recording. In a video's pixels as they are stored, like any other tool's boxes."""
    times_s = frame_times(source.video, source.fps) if source.video else people.times_s
    stretch = picture_stretch(source.video) if source.video else (1, 1)
    write_mot(replace(people, boxes=people.boxes / np.tile(stretch, 2)), times_s, path)
