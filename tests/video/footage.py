"""Videos whose frames show their own number, so that a wrong frame cannot pass for the right one."""

from fractions import Fraction

import av
import numpy as np

BITS = 10


def numbered_frame(number, width=160, height=96):
    """The number in binary as stripes, above a red block at the bottom left and a texture that drifts."""
    pixels = np.empty((height, width, 3), np.uint8)
    pixels[:] = (128 + 60 * np.sin((np.arange(width) + 2 * number) / 7))[:, None]
    pixels[: height // 2] = (30 + 200 * (number >> (np.arange(width) * BITS // width) & 1))[:, None]
    pixels[-height // 4 :, : width // 4] = (220, 20, 20)
    return pixels


def number_in(pixels):
    height, width = pixels.shape[:2]
    stripes = pixels[height // 4, ((np.arange(BITS) + 0.5) * width / BITS).astype(int), 1] > 128
    return int(stripes @ (1 << np.arange(BITS)))


def encode(path, frames=30, codec="libx264", *, ticks=None, rate=30, pix_fmt="yuv420p", size=(160, 96), **extras):
    """`ticks` are the frames' timestamps in units of 1 / rate. Extras: rotation, title, muxer and encoder options."""
    ticks = range(frames) if ticks is None else ticks
    rotation = extras.get("rotation", 0)
    with av.open(str(path), "w", options=extras.get("muxer", {})) as container:
        stream = container.add_stream(codec, rate=rate, options=extras.get("encoder", {}))
        context = stream.codec_context
        context.width, context.height = size[::-1] if rotation % 180 else size
        context.pix_fmt, context.thread_count = pix_fmt, 1
        container.metadata["title"] = stream.metadata["title"] = extras.get("title", "")
        if rotation:
            stream.set_display_rotation(rotation)
        for number, tick in enumerate(ticks):
            stored = np.ascontiguousarray(np.rot90(numbered_frame(number, *size), -rotation // 90))
            frame = av.VideoFrame.from_ndarray(stored, format="rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
