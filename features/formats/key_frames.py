"""Clips around an annotated key frame, as Volleyball and Collective Activity have them."""

import numpy as np

from features.clips import Source, Supplied
from features.video.files import DEFAULT_FPS

BEFORE, AFTER = 5, 4


def window_of(key: int) -> np.ndarray:
    """The clip's frame numbers."""
    return np.arange(key - BEFORE, key + AFTER + 1)


def source_around(key: int, folder: str, first_frame: int, tracks: Supplied) -> Source:
    start, end = max(key - BEFORE - first_frame, 0), key + AFTER + 1 - first_frame
    return Source(folder, tracks, start_s=start / DEFAULT_FPS, end_s=end / DEFAULT_FPS, fps=DEFAULT_FPS)
