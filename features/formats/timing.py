"""Putting a file's frame numbers on the clock of its recording, and cutting out the clip."""

from pathlib import Path

import numpy as np

from features.clips import Source, Supplied
from features.errors import InputError
from features.formats.sightings import MAX_FRAMES, Sightings
from features.formats.text import naming
from features.people import People
from features.plausibility import require_real_rate
from features.video.files import DEFAULT_FPS, IMAGE_SUFFIXES, clip_span, numbered_files, span
from features.video.reading import frame_times

_SLACK = 2
"""Decoders disagree by this many frames on a video's length."""
_BEFORE, _AFTER = 5, 4
"""The frames that Volleyball and Collective Activity take on each side of an annotated one."""


def timed(seen: Sightings, source: Source, path: str) -> People:
    """The people within the source's span, in seconds from the span's first frame."""
    if source.video is None:
        with naming(path):
            frames, times_s = _own_clock(seen, source)
        clip = clip_span(times_s, source)
        origin_s = times_s[clip][0]
    else:
        video_s = frame_times(source.video, source.fps)
        origin_s = video_s[clip_span(video_s, source)][0]
        with naming(path):
            numbers = _numbers_of_frames(seen, Path(source.video), len(video_s))
            frames, times_s = _video_clock(seen, numbers, video_s)
        clip = span(times_s, origin_s, source.end_s)
        if clip.start >= clip.stop:  # nothing is said about this part of the video
            return seen.people(np.array([np.iinfo(np.int64).min]), np.zeros(1))
    with naming(path):
        return seen.people(frames[clip], (times_s[clip] - origin_s).clip(min=0))


def _own_clock(seen: Sightings, source: Source) -> tuple[np.ndarray, np.ndarray]:
    known = seen.listed if seen.listed is not None else np.unique(seen.frames) if len(seen.frames) else np.zeros(1, int)
    # A file that leaves out empty frames does not show where the recording starts, which matters only to a span.
    first = 0 if seen.listed is None and (source.start_s or source.end_s) else int(known[0])
    if known[-1] - first >= MAX_FRAMES:
        raise InputError(f"frame numbers run from {first:,} to {known[-1]:,}; the limit is {MAX_FRAMES:,} frames")
    frames = known if seen.listed is not None else _in_step(np.arange(first, known[-1] + 1), known)
    fps = seen.fps or source.fps or DEFAULT_FPS
    require_real_rate(known / fps)
    return frames, (frames - first) / fps


def _numbers_of_frames(seen: Sightings, video: Path, count: int) -> np.ndarray:
    """What the file calls each of the video's frames."""
    if seen.named and video.is_dir():
        files = numbered_files(video, IMAGE_SUFFIXES)
        numbers = np.array([number for number, _ in files])
        if seen.example and seen.listed is None:
            name, own = seen.example
            numbers += next((own - number for number, file in files if file.stem == name), 0)
        counts_places = seen.listed is not None and np.array_equal(seen.listed, np.arange(count))
        return np.arange(count) if counts_places else numbers
    if seen.named and seen.fps and seen.listed is None and seen.frames.max(initial=0) < count - 1 - _SLACK:
        raise InputError("names its frames by the clock, which does not say where in the video they lie; number them")
    return np.arange(count)


def _video_clock(seen: Sightings, numbers: np.ndarray, video_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if seen.listed is not None and not seen.named and abs(len(seen.listed) - len(numbers)) > _SLACK:
        if seen.fps is None:
            raise InputError(f"has {len(seen.listed):,} frames and no `fps`, but its video has {len(numbers):,}")
        require_real_rate(seen.listed / seen.fps)
        return seen.listed, seen.listed / seen.fps
    known = np.unique(seen.frames)
    if len(known) and seen.listed is None and known[-1] > numbers[-1] + _SLACK:
        raise InputError(f"goes on for {known[-1] - numbers[-1]:,} frames after its video, which has {len(numbers):,}")
    kept = np.isin(numbers, _in_step(numbers, known) if seen.listed is None else seen.listed)
    if not kept.any():
        raise InputError(f"has none of its video's frames, which are numbered {numbers[0]} to {numbers[-1]}")
    return numbers[kept], video_s[kept]


def _in_step(frames: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A file with only every nth frame says nothing of the others. It does not say that they are empty."""
    return frames if len(known) < 3 else frames[(frames - known[0]) % np.gcd.reduce(np.diff(known)) == 0]


def frames_around(key: int) -> np.ndarray:
    """The frame numbers of the clip around an annotated frame."""
    return np.arange(key - _BEFORE, key + _AFTER + 1)


def source_around(key: int, folder: str, first_frame: int, tracks: Supplied) -> Source:
    start, end = max(key - _BEFORE - first_frame, 0), key + _AFTER + 1 - first_frame
    return Source(folder, tracks, start_s=start / DEFAULT_FPS, end_s=end / DEFAULT_FPS, fps=DEFAULT_FPS)
