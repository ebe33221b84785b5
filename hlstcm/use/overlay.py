"""A clip as a video with its boxes, skeletons and labels."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from features.clips import Source
from features.drawing import draw_people
from features.events import Event
from features.people import People
from features.video.files import DEFAULT_FPS
from features.video.reading import frame_times, read_frames
from features.video.writing import write_video

_CANVAS = np.array([640, 480])
_MAX_FPS = 60


def write_overlay(
    path: Path, clip: Source | People, pieces: Iterable[People], captions: Callable[[float], Sequence[str]]
) -> None:
    """`clip` is a video, or people who are drawn on a blank canvas. `pieces` are its people in order, and are asked
    for only as the drawing reaches them; `captions` gives the lines of text for a time."""
    pictures: Iterator[tuple[float, np.ndarray]]
    if isinstance(clip, People):
        times_s, pieces = clip.times_s, map(_fitting(clip), pieces)
        blank = np.full((*_CANVAS[::-1], 3), 32, np.uint8)
        pictures = ((time_s, blank) for time_s in times_s)
    else:
        times_s = frame_times(str(clip.video), clip.fps)
        pictures = ((frame.time_s, frame.pixels) for frame in read_frames(clip))
    # The mean of the usual gaps: the median alone is off where a container rounds times to the millisecond.
    gaps_s = np.sort(np.diff(times_s))[len(times_s) // 10 : len(times_s) - len(times_s) // 10]
    fps = min(1 / gaps_s.mean(), _MAX_FPS) if gaps_s.sum() > 0 else DEFAULT_FPS
    write_video(path, _drawn(pictures, pieces, captions, fps), round(fps, 2))


def captions_of(events: Sequence[Event]) -> Callable[[float], list[str]]:
    starts_s, ends_s = np.reshape([(each.start_s, each.end_s) for each in events], (-1, 2)).T

    def line(event: Event) -> str:
        others = ", ".join(str(each) for each in event.people if each != event.actor)
        return f"{event.label} {event.probability:.0%}: {'' if event.actor is None else f'{event.actor} -> '}{others}"

    return lambda time_s: [
        line(events[at]) for at in np.flatnonzero((starts_s <= time_s) & (time_s <= ends_s)).tolist()
    ]


def _drawn(
    pictures: Iterable[tuple[float, np.ndarray]],
    pieces: Iterable[People],
    captions: Callable[[float], Sequence[str]],
    fps: float,
) -> Iterator[np.ndarray]:
    """At a steady rate, so that the times in a player are those of the timeline."""
    frames = (piece.at(slice(frame, frame + 1)) for piece in pieces for frame in range(piece.frames))
    shown, coming, written, first_s = None, next(frames, None), 0, None
    for time_s, pixels in pictures:
        first_s = time_s if first_s is None else first_s
        while coming and coming.times_s[0] <= time_s + 0.25 / fps:
            shown, coming = coming, next(frames, None)
        if (due := round((time_s - first_s) * fps) + 1) > written:
            picture = _captioned(draw_people(pixels, shown, 0) if shown else pixels.copy(), captions(time_s))
            yield from [picture] * (due - written)
            written = due


def _captioned(pixels: np.ndarray, lines: Sequence[str]) -> np.ndarray:
    height = max(10, pixels.shape[0] // 22)
    font, scale, weight = cv2.FONT_HERSHEY_SIMPLEX, height / 22, 1 + height // 20
    for row, line in enumerate(lines):
        bottom, ((width, _), _) = pixels.shape[0] - 2 * row * height, cv2.getTextSize(line, font, scale, weight)
        cv2.rectangle(pixels, (0, bottom - 2 * height), (width + height, bottom), (0, 0, 0), cv2.FILLED)
        cv2.putText(pixels, line, (height // 2, bottom - height // 2), font, scale, (255,) * 3, weight, cv2.LINE_AA)
    return pixels


def _fitting(whole: People) -> Callable[[People], People]:
    """From the poses' own units to the canvas."""
    corners = whole.boxes[whole.present].reshape(-1, 2) if whole.present.any() else np.zeros((1, 2))
    low, high = corners.min(0), corners.max(0)
    scale = 0.8 * (_CANVAS / np.maximum(high - low, 1e-6)).min()
    shift = _CANVAS / 2 - scale * (low + high) / 2

    def fitted(people: People) -> People:
        keypoints = None if people.keypoints is None else people.keypoints[..., :2] * scale + shift
        return replace(people, boxes=people.boxes * scale + np.tile(shift, 2), keypoints=keypoints)

    return fitted
