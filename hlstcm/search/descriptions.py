"""The scene stream of whole recordings, kept on disk by content. Reading what is kept imports no torch."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, count, pairwise
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from features.clips import Source
from features.digests import content_digest, files_below
from features.errors import InputError, NetworkError
from features.inference import Networks
from features.people import People
from features.storage import local
from features.streams.scene import RATE_HZ, Scene, SceneSettings
from features.streams.stream import View
from features.video.camera_motion import Camera
from features.video.crops import Picture
from features.video.reading import frame_times, read_frames
from features.weights import cache_folder, weights_key

_VERSION = 1
"""Raise it when the same recording and scene stream give other pieces."""
PIECE_S = 60.0
"""A recording is described and kept this much at a time, so a search that is stopped loses no more."""
_SHORTEST_SHOT_S = 0.5
"""Cuts that follow each other sooner are flicker."""


@dataclass(frozen=True, eq=False)
class Piece:
    """The windows that were described in one stretch of a recording."""

    spans_s: np.ndarray
    """(windows, start and end), since the recording's first frame."""
    after_cut: np.ndarray
    """(windows,) bool: whether the picture cut to another scene since the window before."""
    rows: np.ndarray
    """(windows, width) float16: the scene stream."""
    until_s: float
    length_s: float
    """Where the stretch ends, and where the recording does."""


class Descriptions:
    def __init__(self, encoder: str, device: str | None = None) -> None:
        self._settings, self._networks = SceneSettings(encoder), Networks(device)
        self._folder = cache_folder() / "hlstcm" / "find"
        self._recipe = _VERSION, Scene.version, SceneSettings(weights_key(encoder, self._digest))

    def pieces(self, source: Source, on_progress: Callable[[float], object] = float) -> Iterator[Piece]:
        """Those that are missing or damaged are made. `on_progress` is told the share of the recording that is done."""
        assert source.video
        folder, start_s = self._folder / _key(self._digest(source.video), source.fps, self._recipe), 0.0
        for number in count():
            if not (piece := _read(file := folder / f"{number}.npz")):
                piece = self._describe(replace(source, start_s=start_s), on_progress)
                np.savez(content := io.BytesIO(), **vars(piece))
                self._keep(file, content.getvalue())
            yield piece
            on_progress((start_s := piece.until_s) / piece.length_s)
            if start_s >= piece.length_s:
                return

    def _describe(self, source: Source, on_progress: Callable[[float], object]) -> Piece:
        """No window reaches across a cut, whose jump in the picture would pass for the busiest movement."""
        assert source.video and source.start_s is not None
        times_s = frame_times(source.video, source.fps)
        length_s = float(times_s[-1] + (np.median(np.diff(times_s)) if len(times_s) > 1 else 1 / RATE_HZ))
        later_s = times_s[(times_s >= source.start_s + PIECE_S) & (times_s < length_s - self._settings.window_s)]
        until_s = float(later_s[0]) if len(later_s) else length_s
        spans_s, after_cut, rows = [], [], []
        scene, camera, shot_s, was_cut = None, None, 0.0, False
        frames = read_frames(replace(source, end_s=until_s), RATE_HZ)
        for frame, following in pairwise(chain(frames, [None])):
            assert frame
            time_s, next_s = float(times_s[frame.index]), float(times_s[following.index]) if following else until_s
            if not scene:
                scene, shot_s = Scene(self._settings, self._networks), time_s
            if not camera:
                camera = Camera(*frame.pixels.shape[1::-1])
                _is_cut(camera, frame.pixels)
            cut = bool(following and _is_cut(camera, following.pixels) and next_s - shot_s >= _SHORTEST_SHOT_S)
            people = People.nobody(np.array([time_s - shot_s]))
            if prepared := scene.prepare(View(Picture(frame.pixels), people, lambda _: None, cut or not following)):
                first_s, last_s = scene.span_s
                spans_s.append((shot_s + first_s, min(shot_s + last_s + 1 / RATE_HZ, next_s)))
                rows += scene.describe([people], [prepared])
                after_cut.append(was_cut)
                was_cut = False
            if cut:
                scene, was_cut = None, True
            on_progress(time_s / length_s)
        spans, cuts = np.reshape(spans_s, (-1, 2)), np.array(after_cut, bool)
        return Piece(spans, cuts, np.array(rows, np.float16), until_s, length_s)

    def _digest(self, path: str | os.PathLike[str]) -> str:
        """Hours of video take long to hash, so the digest is kept while the files' sizes and times stay the same."""
        path = Path(path).absolute()
        try:
            states = [(file, file.stat()) for file in (files_below(path) if path.is_dir() else [path])]
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        key = _key(
            [(str(file), each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for file, each in states]
        )
        with suppress(OSError, ValueError):
            if len(known := (self._folder / "digests" / key).read_text()) == 2 * hashlib.sha256().digest_size:
                return known
        self._keep(self._folder / "digests" / key, (digest := content_digest(path)).encode())
        return digest

    def _keep(self, file: Path, content: bytes) -> None:
        try:
            local(file).write(content)
        except OSError as error:  # No recording is to blame, so this stops the search.
            cause = os.strerror(error.errno or 0)
            raise NetworkError(
                f"{self._folder}: cannot be written ({cause}); set XDG_CACHE_HOME to a folder that can"
            ) from error


def _is_cut(camera: Camera, pixels: np.ndarray) -> bool:
    return camera.motion(pixels, np.empty((0, 4))) is None


def _read(file: Path) -> Piece | None:
    """An .npz has checksums, so damage is noticed."""
    with suppress(OSError, ValueError, EOFError, KeyError, BadZipFile), np.load(file) as arrays:
        until_s, length_s = float(arrays["until_s"]), float(arrays["length_s"])
        return Piece(arrays["spans_s"], arrays["after_cut"], arrays["rows"], until_s, length_s)
    return None


def _key(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]
