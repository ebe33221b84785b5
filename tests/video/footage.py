"""Videos whose frames show their own number, so that a wrong frame cannot pass for the right one."""

from fractions import Fraction

import av
import numpy as np

from features.clips import Source
from features.video.reading import read_frames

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
    """`ticks` are the frames' timestamps in units of 1 / rate. Extras: draw (a frame's pixels from its number), first
    (number), rotation, mirrored, colorspace, title, and settings of the muxer, the encoder and its context."""
    ticks = range(frames) if ticks is None else ticks
    rotation, mirrored, draw = extras.get("rotation", 0), extras.get("mirrored"), extras.get("draw", numbered_frame)
    with av.open(str(path), "w", options=extras.get("muxer", {})) as container:
        stream = container.add_stream(codec, rate=rate, options=extras.get("encoder", {}))
        context = stream.codec_context
        context.width, context.height = size[::-1] if rotation % 180 else size
        context.pix_fmt, context.thread_count = pix_fmt, 1
        for name, value in extras.get("context", {}).items():
            setattr(context, name, value)
        container.metadata["title"] = stream.metadata["title"] = extras.get("title", "")
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=bool(mirrored))
        for number, tick in enumerate(ticks, extras.get("first", 0)):
            stored = np.rot90(draw(number, *size)[:, :: -1 if mirrored else 1], -rotation // 90)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(stored), format="rgb24")
            frame = frame.reformat(format=pix_fmt, dst_colorspace=extras.get("colorspace"))
            frame.pts, frame.time_base = tick, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def remux(path, *sources, restamp=None, pixel_aspect=None):
    """Copies the packets of the sources into one stream. `restamp` gives a packet's new time from its old one."""
    with av.open(str(path), "w") as container:
        stream = None
        for source in sources:
            with av.open(str(source)) as old:
                stream = stream or container.add_stream_from_template(old.streams.video[0])
                if pixel_aspect:
                    stream.codec_context.sample_aspect_ratio = pixel_aspect
                for packet in (packet for packet in old.demux(video=0) if packet.size):
                    if restamp:
                        packet.pts = packet.dts = round(restamp(packet.pts * packet.time_base) / packet.time_base)
                    packet.stream = stream
                    container.mux(packet)
    return path


def join(path, *parts):
    """Byte for byte, as cameras' split recordings are."""
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


def read(path, rate_hz=None, **span):
    return list(read_frames(Source(str(path), **span), rate_hz))


def numbers(frames):
    return [number_in(frame.pixels) for frame in frames]
