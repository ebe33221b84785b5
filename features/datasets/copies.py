"""Finding the recordings that are copies of each other, by what they show and not by their bytes.

Each recording is summed up once in a short signature, and signatures are compared through a nearest-neighbour search.
"""

import base64
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from features.clips import Source
from features.digests import content_digest
from features.errors import InputError
from features.formats.supplied import READERS, VERSION, read_as_written
from features.skeletons import Skeleton
from features.video.reading import frame_times, read_frames

Memory = Callable[[str, str, Callable[[], str]], str]
"""Given a path, a name for some fact about it and how to work that out, gives the fact, maybe from an earlier run.

The fact without a name is the content digest.
"""

Signature = tuple[str, np.ndarray]
"""A digest that exact copies share, and numbers that are close for near ones."""
Pairs = Iterator[tuple[str, str]]

_VERSION = 1
"""Raise it when signatures change, so that remembered ones are made again."""

_PARTS, _SIDE = 8, 16
"""A video is summed up as eight grey thumbnails of 16 x 16, each the average of a stretch of its frames."""
_STRETCH_S = 2.0
"""The longest such stretch, so that hours of video cost no more than 16 seconds."""
_NOISE, _MOST_NOISE = 3.0, 12.0
"""In grey levels, of 255: what encoding changes in a whole thumbnail or in ordinary pixels, and in any pixel."""

_COORDINATES = 32
"""How many of a pose clip's coordinates its signature holds."""


def recording_of(source: Source) -> str:
    """The file or folder of which a clip is a span, and where it holds many recordings, which of them."""
    member = source.poses.member if source.poses and not source.video else ""
    return f"{source.paths[0]}#{member}" if member else source.paths[0]


def originals(sources: Iterable[Source], skeletons: Sequence[Skeleton], memory: Memory) -> dict[str, str]:
    """For each source's recording, the first one that shows the same. What cannot be read is a copy of nothing."""
    from scipy.cluster.hierarchy import DisjointSet

    recordings = {recording_of(source): source for source in sources}
    videos = {name: source for name, source in recordings.items() if source.video}
    poses = {name: source for name, source in recordings.items() if not source.video}
    same = DisjointSet(recordings)
    for pair in (*_same_videos(videos, memory), *_same_poses(poses, skeletons, memory)):
        same.merge(*pair)
    first: dict[str, str] = {}
    return {name: first.setdefault(same[name], name) for name in recordings}


def pose_digest(source: Source, skeletons: Sequence[Skeleton], memory: Memory) -> str:
    """Shared by recordings without video that hold the same coordinates, in any format. Empty if there are none."""
    return (_remembered(source, _pose_signer(skeletons), memory) or "").partition(" ")[0]


def _remembered(source: Source, sign: Callable[[Source], Signature], memory: Memory) -> str | None:
    """The recording's signature, as text."""

    def as_text() -> str:
        digest, numbers = sign(source)
        return f"{digest} {base64.b64encode(numbers.astype(np.float32).tobytes()).decode()}"

    read_by = source.poses and not source.video and (VERSION, READERS[source.poses.format].version)
    fact = f"{sign.__name__} {_VERSION} {read_by} {source.fps} {recording_of(source).removeprefix(source.paths[0])}"
    try:
        return memory(source.paths[0], fact, as_text)
    except InputError:  # `check` and extraction report it.
        if source.start_s is None and source.end_s is None:
            return None
    with suppress(InputError):  # Its spans may still be readable, and then only its bytes are compared.
        return memory(source.paths[0], "", lambda: content_digest(source.paths[0]))
    return None


def _signatures(
    recordings: Mapping[str, Source], sign: Callable[[Source], Signature], memory: Memory, threads: int = 1
) -> tuple[list[tuple[str, str]], list[str], np.ndarray]:
    """The pairs of exact copies; and one recording for each digest, with a row of its numbers."""

    if len(recordings) < 2:
        return [], [], np.empty(0)
    pairs, rows = [], {}
    first: dict[str, str] = {}
    with ThreadPoolExecutor(threads) as pool:
        for name, text in zip(
            recordings, pool.map(lambda each: _remembered(each, sign, memory), recordings.values()), strict=True
        ):
            digest, _, numbers = (text or "").partition(" ")
            if digest and first.setdefault(digest, name) != name:
                pairs.append((first[digest], name))
            elif numbers:
                rows[name] = np.frombuffer(base64.b64decode(numbers), np.float32)
    return pairs, list(rows), np.array(list(rows.values()))


def _same_videos(videos: Mapping[str, Source], memory: Memory) -> Pairs:
    """Copies agree in what moves. Clips from one fixed camera agree only in what stays still."""
    from scipy.spatial import KDTree
    from sklearn.neighbors import NearestNeighbors

    # Only videos that open alike are decoded any further.
    exact, names, openings = _signatures(videos, _opening, memory, threads=4)
    yield from exact
    if len(names) < 2:
        return
    distances = KDTree(openings).query(openings, k=2, p=np.inf, distance_upper_bound=2 * _MOST_NOISE)[0]
    alike = {name: videos[name] for name, distance in zip(names, distances[:, 1], strict=True) if distance < np.inf}
    exact, names, rows = _signatures(alike, _thumbnails, memory, threads=4)
    yield from exact
    if len(names) < 2:
        return
    pictures = rows[:, 2:].reshape(len(rows), _PARTS, -1)
    movement = (pictures - pictures.mean(1, keepdims=True)).reshape(len(rows), -1)
    if len(moving := np.flatnonzero(np.abs(movement).max(1) > 2 * _NOISE)) < 2:
        return
    search = NearestNeighbors(n_neighbors=min(5, len(moving) - 1), metric="cosine").fit(movement[moving])
    for one, others in zip(moving, moving[search.kneighbors(return_distance=False)], strict=True):
        yield from ((names[one], names[other]) for other in others if _show_the_same(rows[one], rows[other]))


def _show_the_same(one: np.ndarray, other: np.ndarray) -> bool:
    """Of two results of `_thumbnails`."""
    (frames, length_s), (other_frames, other_length_s) = one[:2], other[:2]
    frame_s = max(length_s / frames, other_length_s / other_frames)
    if abs(frames - other_frames) > 2 and abs(length_s - other_length_s) > 2.5 * frame_s:
        return False
    pictures, difference = one[2:].reshape(_PARTS, -1), (one - other)[2:].reshape(_PARTS, -1)
    movement, still_difference = np.abs(pictures - pictures.mean(0)).max(), difference.mean(0)
    # Where a frame was lost or the rate changed, the stretches are a little out of step.
    allowed = _NOISE + movement * (0.15 if frames == other_frames else 0.25)
    return bool(
        np.abs(difference.mean(1)).max() < _NOISE
        and np.abs(still_difference).max() < _MOST_NOISE
        and np.abs(difference - still_difference).max() < allowed
    )


def _opening(source: Source) -> Signature:
    """The colours of the first frame."""
    import cv2

    if not (Path(source.paths[0]).is_file() or Path(source.paths[0]).is_dir()):  # Reading a pipe would never end.
        return "", np.empty(0)
    frames = read_frames(replace(source, start_s=None, end_s=1e-4))
    return "", np.array([cv2.resize(frame.pixels, (3, 3), interpolation=cv2.INTER_AREA) for frame in frames][:1])


def _thumbnails(source: Source) -> Signature:
    """The length in frames and in seconds, and then the thumbnails."""
    import cv2

    times_s = frame_times(source.paths[0], source.fps)
    length_s = times_s[-1] * len(times_s) / max(len(times_s) - 1, 1)
    stretch_s = min(length_s / _PARTS, _STRETCH_S)
    centres_s = (np.arange(_PARTS) + 0.5) * length_s / _PARTS
    instants_s = centres_s[:, None] + np.linspace(-0.49, 0.49, 50) * stretch_s
    shown = np.searchsorted(times_s, instants_s, side="right") - 1  # (parts, instants): the frame on screen
    whole = stretch_s < _STRETCH_S
    small, digest = {}, hashlib.sha256(str(len(times_s)).encode())
    for first, last in times_s[[[0, -1]] if whole else shown[:, [0, -1]]]:
        for frame in read_frames(replace(source, start_s=first, end_s=last + 1e-4)):
            grey = cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
            small[frame.index] = cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
            digest.update(small[frame.index].tobytes() + frame.pixels[::16, ::16].tobytes())
    decoded = np.array(list(small))
    nearest = np.searchsorted(decoded, shown).clip(max=len(decoded) - 1)  # A damaged frame may be missing.
    pictures = np.array(list(small.values()))[nearest].mean(1)
    # Where nothing changes in the stretches that were read, they say nothing about the rest.
    telling = whole or np.ptp(pictures, axis=0).any()
    numbers = np.r_[len(times_s), length_s, pictures.flat]
    return digest.hexdigest() if telling else content_digest(source.paths[0]), numbers


def _coordinates(source: Source, skeletons: Sequence[Skeleton]) -> np.ndarray:
    """All that are known, in a row. Neither padding nor the order of people changes it."""
    whole = replace(source, start_s=None, end_s=None)
    supplied = source.poses or source.tracks
    assert supplied
    people = read_as_written(supplied, whole, skeletons)
    frames = np.sort(people.boxes if people.keypoints is None else people.keypoints, axis=1)
    frames = frames[people.present.any(1)]
    changes = np.flatnonzero(np.diff(np.nan_to_num(frames), axis=0).any(tuple(range(1, frames.ndim))))
    frames = frames[: changes.max(initial=-1) + 2]  # Some pad by repeating the last frame.
    return frames[np.isfinite(frames)] + 0.0  # Adding 0 turns -0 into 0.


def _pose_signer(skeletons: Sequence[Skeleton]) -> Callable[[Source], Signature]:
    def pose_sample(source: Source) -> Signature:
        """The coarseness of the numbers, how many they are, and some of them."""
        values = _coordinates(source, skeletons)
        if not values.size:  # Files with nobody in them are alike without being copies.
            return "", values
        sample = values[np.linspace(0, len(values) - 1, _COORDINATES).astype(int)]
        return hashlib.sha256(values.tobytes()).hexdigest(), np.r_[*_rounding(values), len(values), sample]

    return pose_sample


def _same_poses(poses: Mapping[str, Source], skeletons: Sequence[Skeleton], memory: Memory) -> Pairs:
    """Copies hold the same numbers, or one holds the other's rounded to a coarser type."""
    from scipy.spatial import KDTree

    exact, names, rows = _signatures(poses, _pose_signer(skeletons), memory)
    yield from exact
    for coarseness in (1, 2) if names else ():
        coarse, finer = np.flatnonzero(rows[:, 0] == coarseness), np.flatnonzero(rows[:, 0] < coarseness)
        if len(coarse) and len(finer):
            steps, tree = rows[coarse, 1], KDTree(rows[finer, 2:])
            distances, nearest = tree.query(rows[coarse, 2:], p=np.inf, distance_upper_bound=steps.max())
            for place in np.flatnonzero(distances < steps):
                pair = names[coarse[place]], names[finer[nearest[place]]]
                with suppress(InputError):
                    one, other = (_coordinates(poses[name], skeletons) for name in pair)
                    if one.shape == other.shape and np.abs(one - other).max() < steps[place]:
                        yield pair


def _rounding(values: np.ndarray) -> tuple[int, float]:
    """Whether numbers are float32 or finer (0), float16 (1) or whole (2); and the step between neighbouring ones."""
    if (values == np.rint(values)).all():
        return 2, 1.0
    largest = np.abs(values).max()
    if largest < np.finfo(np.float16).max and (values == values.astype(np.float16)).all():
        return 1, float(np.spacing(np.float16(largest)))
    return 0, 0.0
