"""The scene stream: a pretrained video encoder's view of the last few seconds, and statistics of their optical flow.

It needs no detector. The encoder sees the whole frame, and squares of several sizes around the place where the flow
changes most: change, and not speed, tells a blow from a passing car.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from features.inference import Networks, forward
from features.people import People
from features.ranges import require_within
from features.streams.stream import Stream, View
from features.video.crops import Picture, grey, window_of
from features.video.reading import SAME_TIME_S, Sampler
from features.weights import find_weights

_PERCENTILES = (50, 75, 90, 97, 99.5)
_LAGS = (1, 2, 4, 8)
_FLOW_SHARES = (None, 0.45, 0.2)
_FLOW_WIDTH = len(_FLOW_SHARES) * (3 * len(_PERCENTILES) + len(_LAGS) + 7)

RATE_HZ = 15
_FLOW_PX = 192
"""Flow is measured on pictures whose width times height is the square of this."""
_PICTURE_PX = 540
"""Frames are kept with a short side of about this or more, which suffices for the smallest crop."""
_SAME_LEVELS = 2
"""A picture that differs from the last by no more than this, or is of one colour within it, is padding."""
_LONGEST_REPEAT_S = 0.5
"""A slow camera's frames are repeated for less than this. Time spent in longer padding does not count."""


@dataclass(frozen=True)
class SceneSettings:
    encoder: str = "microsoft/xclip-base-patch32"
    """A model of video (X-CLIP, VideoMAE) or of pictures and text (CLIP, SigLIP), by hub name or folder."""
    crops: tuple[float, ...] = (0.3, 0.6, 0.95)
    """The sides of the squares around the movement, as shares of the frame's short side."""
    window_s: float = 2.0
    hop_s: float = 1.0
    """The last `window_s` are described this often, and at the clip's end."""

    def __post_init__(self) -> None:
        require_within(self, 0.2, 10, "window_s", "hop_s")
        if not self.crops or not all(0.05 <= share <= 1 for share in self.crops):
            raise ValueError("crops must list at least one share, each from 0.05 to 1")


@dataclass(frozen=True, eq=False)
class _Moment:
    time_s: float
    shown_s: float
    """The same by the clip's own clock, in which padding counts."""
    picture: Picture
    small: np.ndarray
    flow: np.ndarray
    """(rows, columns, xy): since the moment before, in pictures a second, less the median, which is the camera."""


class Scene(Stream):
    version = 1
    section, Settings, weights, subject = "scene", SceneSettings, ("encoder",), "scene"

    def __init__(self, settings: SceneSettings, networks: Networks) -> None:
        from features.streams.video_encoder import VideoEncoder

        super().__init__(settings, networks)
        self._encoder = networks.get(VideoEncoder, networks.get(find_weights, settings.encoder), networks.device)
        self._dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._dis.setFinestScale(1)
        self._sampler, self._window = Sampler(RATE_HZ), deque[_Moment]()
        self._changed_s = 0.0
        self._described_s: float | None = None

    def prepare(self, view: View) -> tuple[np.ndarray, list[np.ndarray]] | None:
        """When a description is due, the flow's statistics and the encoder's clips."""
        if self._sampler.due(time_s := float(view.people.times_s[0])):
            self._remember(view.picture, time_s)
        if not self._window:
            return None
        waited_s, hop_s = self._window[-1].time_s - (self._described_s or 0), self.settings.hop_s
        if waited_s + SAME_TIME_S < hop_s and not (view.last and (self._described_s is None or waited_s > hop_s / 2)):
            return None
        self._described_s, moments = self._window[-1].time_s, list(self._window)
        flows = np.stack([each.flow for each in moments[1:] or moments])
        place = _busiest_place(flows)
        shown = [
            moments[at].picture for at in np.linspace(0, len(moments) - 1, self._encoder.frames).round().astype(int)
        ]
        windows = [window_of(_square(shown[0].pixels.shape, place, share)) for share in (None, *self.settings.crops)]
        clips = [np.stack([picture.crop(window, self._encoder.size) for picture in shown]) for window in windows]
        boxes = [_square(flows.shape[1:], place, share).round().astype(int) for share in _FLOW_SHARES]
        parts = [flows[:, top : bottom + 1, left : right + 1] for left, top, right, bottom in boxes]
        return np.concatenate([_flow_statistics(part) for part in parts]), clips

    def describe(self, frames: Sequence[People], prepared: Sequence[tuple | None]) -> list[np.ndarray]:
        described = [np.full(_FLOW_WIDTH + 2 * self._encoder.width, np.nan)] * len(prepared)
        for at, (flow, clips) in ((at, each) for at, each in enumerate(prepared) if each):
            frame, *crops = forward(self._encoder, clips)
            described[at] = np.concatenate([flow, frame, np.mean(crops, 0)])
        return described

    @property
    def span_s(self) -> tuple[float, float]:
        """The times of the window's first and last frames. Where a long pause lies in it, of its larger part."""
        times_s = np.array([each.shown_s for each in self._window])
        parts = np.split(times_s, 1 + np.flatnonzero(np.diff(times_s) > self.settings.window_s))
        part = max(reversed(parts), key=len)
        return float(part[0]), float(part[-1])

    def _remember(self, picture: Picture, time_s: float) -> None:
        """Adds a frame to the window, unless it is padding."""
        pixels = picture.level(min(picture.pixels.shape[:2]) / _PICTURE_PX)[0]
        scale = _FLOW_PX / pixels[..., 0].size ** 0.5
        size = [max(round(side * scale), 32) for side in pixels.shape[1::-1]]
        small, last = cv2.resize(grey(pixels), size, interpolation=cv2.INTER_AREA), self._window and self._window[-1]
        if np.ptp(small) <= _SAME_LEVELS or (last and cv2.absdiff(small, last.small).max() <= _SAME_LEVELS):
            return
        step_s, self._changed_s = time_s - self._changed_s, time_s
        if not last:
            self._window.append(
                _Moment(0, time_s, Picture(pixels), small, np.zeros((*small[::2, ::2].shape, 2), np.float32))
            )
            return
        step_s = step_s if step_s < _LONGEST_REPEAT_S else 1 / RATE_HZ
        flow = self._dis.calc(last.small, small, None)[::2, ::2]
        flow = (flow - np.median(flow[::2, ::2], (0, 1))) / np.float32(step_s * _FLOW_PX)
        self._window.append(_Moment(last.time_s + step_s, time_s, Picture(pixels), small, flow))
        while self._window[0].time_s < self._window[-1].time_s - self.settings.window_s - SAME_TIME_S:
            self._window.popleft()


def parts_of(width: int) -> dict[str, slice]:
    """The columns of a description: the flow's statistics, and the encoder's features of the frame and of the crops."""
    middle = (_FLOW_WIDTH + width) // 2
    return {"flow": slice(_FLOW_WIDTH), "frame": slice(_FLOW_WIDTH, middle), "crops": slice(middle, width)}


def _busiest_place(flows: np.ndarray) -> np.ndarray:
    """Where the flow changes most, as shares of the width and the height; the middle if it changes nowhere."""
    change = np.linalg.norm(np.diff(flows, axis=0) if len(flows) > 1 else flows, axis=-1).mean(0)
    _, most, _, place = cv2.minMaxLoc(cv2.GaussianBlur(change, (0, 0), _FLOW_PX / 32))
    return (np.array(place) + 0.5) / change.shape[::-1] if most else np.full(2, 0.5)


def _square(shape: Sequence[int], place: np.ndarray, share: float | None) -> np.ndarray:
    """The box of that share of the short side which is nearest to `place` within the picture; for None, all of it."""
    size = np.array(shape[1::-1], float)
    half = size / 2 if share is None else share * size.min() / 2
    centre = np.clip(place * size, half, size - half)
    return np.concatenate([centre - half, centre + half])


def _flow_statistics(flows: np.ndarray) -> np.ndarray:
    """Of (steps, rows, columns, xy): how fast, how changeable, how coherent over space and time, and which way."""
    speeds = np.linalg.norm(flows, axis=-1)
    changes = np.linalg.norm(np.diff(flows, axis=0) if len(flows) > 1 else flows, axis=-1)
    fast, changeable = (np.percentile(each, _PERCENTILES, (1, 2)) for each in (speeds, changes))
    sizes = np.log(0.01 + np.concatenate([fast.mean(1), fast.std(1), changeable.mean(1)]))
    weighted, energy = flows * speeds[..., None], np.square(speeds).sum() + 1e-9
    coherence = [np.linalg.norm(weighted.sum(axes), axis=-1).sum() for axes in ((1, 2), 0, (0, 1, 2))]
    persistence = [(flows[lag:] * flows[:-lag]).sum() * len(flows) / max(len(flows) - lag, 1) for lag in _LAGS]
    direction = [*weighted.sum((0, 1, 2)), np.square(flows[..., 1]).sum()]
    roughness = sum(np.square(np.diff(flows, axis=axis)).sum() for axis in (1, 2))
    return np.concatenate([sizes, np.array([*coherence, *persistence, *direction, roughness]) / energy])
