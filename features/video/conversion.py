"""From a decoded frame to the picture that a player shows: upright, in square pixels and ordinary colours."""

from dataclasses import dataclass
from functools import cache

import av
import cv2
import numpy as np
from av.video.reformatter import ColorTrc, VideoReformatter

_HDR = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
_WHITE = 1 << 14
"""White paper, in linear light of 16 bits."""
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


@dataclass(frozen=True)
class Picture:
    """How a frame is to be shown."""

    size: tuple[int, int]
    """Width and height, upright and in square pixels."""
    stretch: tuple[float, float]
    """By how much its upright width and height were multiplied to make the pixels square."""
    transposed: bool
    steps: tuple[int, int]
    """-1 to reverse the rows, and the columns, after transposing."""
    plain: bool
    """Whether it needs no more than turning."""


def picture_of(frame: av.VideoFrame, pixel_aspect: float) -> Picture:
    # The display matrix, since its angle alone takes a mirror image for one that is upside down.
    matrix = frame.side_data.get("DISPLAYMATRIX")
    (a, b), (c, d) = np.eye(2) if matrix is None else np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2] / 1
    transposed = bool(abs(b) > abs(a))
    down, across = (b, c) if transposed else (d, a)
    width, height = _square_width(frame, pixel_aspect), frame.height
    stretch = width / frame.width
    return Picture(
        (height, width) if transposed else (width, height),
        (1, stretch) if transposed else (stretch, 1),
        transposed,
        (-1 if down < 0 else 1, -1 if across < 0 else 1),
        stretch == 1 and bool(a * d > b * c) and not frame.interlaced_frame and frame.color_trc not in _HDR,
    )


def _square_width(frame: av.VideoFrame, pixel_aspect: float) -> int:
    """Scaling to an even width leaves many files with an aspect such as 1280:1281, which is as good as square."""
    return frame.width if abs(pixel_aspect - 1) < 0.02 else max(1, round(frame.width * pixel_aspect))


def shown(frame: av.VideoFrame, pixel_aspect: float, picture: Picture, converter: VideoReformatter) -> np.ndarray:
    """RGB pixels of the picture's size. A frame of another shape is scaled to fit, between black bars."""
    full_width, full_height = picture.size[::-1] if picture.transposed else picture.size
    width = _square_width(frame, pixel_aspect)
    scale = min(full_width / width, full_height / frame.height)
    width, height = max(1, round(width * scale)), max(1, round(frame.height * scale))
    pixels: np.ndarray = converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
    if frame.interlaced_frame:  # Its even and odd rows show two moments, so whatever moves has a comb's edges.
        pixels = pixels[::2]
    if frame.color_trc in _HDR:
        pixels = _ordinary_signal()[cv2.transform(_linear_light(frame.color_trc)[pixels], _BT2020_TO_BT709)]
    if pixels.shape[:2] != (height, width):
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    if (width, height) != (full_width, full_height):
        left, top = (full_width - width) // 2, (full_height - height) // 2
        pixels = np.pad(pixels, ((top, full_height - height - top), (left, full_width - width - left), (0, 0)))
    rows, columns = picture.steps
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if picture.transposed else pixels)[::rows, ::columns])


@cache
def _linear_light(transfer: int) -> np.ndarray:
    """For each 8-bit value of a PQ or HLG signal (ITU-R BT.2100). White paper is 203 cd/m2 (BT.2408)."""
    signal = np.arange(256) / 255
    if transfer == ColorTrc.SMPTE2084:
        root = signal ** (1 / 78.84375)
        light = 10_000 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    else:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        light = 1000 * scene**1.2
    return (light / 203 * _WHITE).round().clip(0, 65535).astype(np.uint16)


@cache
def _ordinary_signal() -> np.ndarray:
    """For each value of linear light. What is brighter than 3/4 of white is squeezed into the last quarter."""
    light = np.arange(65536) / _WHITE
    light = np.where(light < 0.75, light, 0.75 + np.tanh(4 * light - 3) / 4)
    return (255 * light ** (1 / 2.4)).round().astype(np.uint8)
