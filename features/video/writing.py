"""Video that any player or browser opens."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np

from features.errors import InputError

_X264 = {"preset": "veryfast", "crf": "20", "x264-params": "mbtree=0"}
"""With its macroblock tree, x264 writes other bytes for the same frames from run to run."""


def write_video(path: str | Path, frames: Iterable[np.ndarray], fps: float) -> None:
    """Writes RGB frames of one size as H.264 in MP4. The file appears only once it is whole."""
    path, frames = Path(path), iter(frames)
    first = next(frames, None)
    if first is None:
        raise InputError(f"{path}: there are no frames to write")
    height, width = first.shape[:2]
    even = ((0, height % 2), (0, width % 2), (0, 0))  # yuv420p needs even sides.
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(partial.absolute()), "w", format="mp4", options={"movflags": "faststart"}) as container:
            rate = Fraction(fps).limit_denominator(1001)
            stream = container.add_stream("libx264", rate=rate, options=_X264)
            codec = stream.codec_context
            codec.width, codec.height, codec.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
            codec.thread_count = 2  # Fixed, since the bytes that x264 writes depend on it.
            for pixels in chain([first], frames):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.pad(pixels, even, "edge"), format="rgb24")))
            container.mux(stream.encode())
        partial.replace(path)
    except (OSError, av.FFmpegError) as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from error
    finally:
        if partial.exists():
            partial.unlink()
