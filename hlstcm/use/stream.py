"""Predictions for the last few seconds of a live feed."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from features.actors import choose_actors
from features.errors import InputError
from features.formats.arrays import from_arrays
from features.people import NOBODY, People
from features.plausibility import SAMPLE_FRAMES, Correction, Stated, correction_for, require_real_rate
from features.tracking.linking import Linker
from features.video.reading import Frame
from hlstcm.use.prediction import Prediction, predictions
from hlstcm.use.reader import Reader

_SAME_TIME_S = 1e-6


class Stream:
    """Each push gives what `predict` gives for the trailing window, and forgets what lies before it.
    The scene is described once a second, from the two seconds before, so its part of the answer lags a little.

    A push without `time_s` comes one frame, at `fps`, after the last.
    """

    def __init__(self, reader: Reader, window_s: float, fps: float, skeleton: str | None = None) -> None:
        if not (0 <= window_s < math.inf and 0 < fps < math.inf):
            raise InputError(f"window_s must be at least 0 and fps above 0, not {window_s} and {fps}")
        require_real_rate(np.arange(5) / fps)
        self.window_s, self.fps = window_s, fps
        self.window: People | None = None
        """Everybody in the trailing window, with times counted from the first push."""
        self._reader, self._skeleton, self._linker = reader, skeleton, Linker()
        self._session: Callable[[Frame], People | None] | None = None
        self._latest = Prediction(None, {})
        self._pushed, self._first_s, self._last_s = 0, 0.0, -1 / fps
        self._sample: People | None = None
        self._correction = Correction()

    def push_frame(self, pixels: np.ndarray, time_s: float | None = None) -> Prediction:
        """`pixels` is (height, width, 3) uint8, in RGB order. Between the frames that the model looks at, the last
        prediction stands."""
        pixels = np.ascontiguousarray(pixels)
        if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8 or not pixels.size:
            raise InputError(f"a frame must be (height, width, 3) uint8, not {pixels.shape} {pixels.dtype}")
        self._session = self._session or self._reader.session()
        # A copy, since cameras reuse their buffers and optical flow needs the frame before.
        people = self._session(Frame(self._pushed, self._clock(time_s), pixels.copy()))
        return self._added(people) if people else self._latest

    def push_poses(
        self, keypoints: np.ndarray, time_s: float | None = None, scores: np.ndarray | None = None
    ) -> Prediction:
        """`keypoints` is (people, joints, 2 or 3), with the people in any order. It is empty if nobody is there."""
        keypoints = np.asarray(keypoints)
        if keypoints.size:
            skeleton = self._reader.skeleton(self._skeleton, keypoints.shape)
            scores = None if scores is None else np.asarray(scores)[None]
            seen = from_arrays(keypoints[None], scores, skeleton, None, self._reader.saved.skeletons)
            people = seen.people(np.arange(1), np.zeros(1))
        elif self.window:
            people = self.window.at(slice(1)).rearranged(np.full((1, 1), NOBODY))
        else:
            self._clock(time_s)
            return self._latest
        if self.window and _kind(self.window) != _kind(people):
            raise InputError("a stream takes frames, or poses of one skeleton, and this push differs from those before")
        people = replace(people, scores=None)
        if people.present.any() and (self._sample is None or self._sample.frames < SAMPLE_FRAMES):
            self._judge(people)
        people = replace(self._correction.applied(people), times_s=np.array([self._clock(time_s)]))
        return self._added(self._linker.push(people))

    def _judge(self, people: People) -> None:
        """The first poses settle how all are read, so that nobody who falls over later stops a live feed."""
        if 4 < self._pushed < SAMPLE_FRAMES:
            require_real_rate(np.linspace(self._first_s, self._last_s, self._pushed))
        sample = People.joined([self._sample, people]) if self._sample else people
        correction = correction_for(sample, Stated())
        if correction.up != self._correction.up:  # The poses so far were read the other way up.
            self.window, self._linker = None, Linker()
        self._sample, self._correction = sample, correction

    def _clock(self, time_s: float | None) -> float:
        time_s = self._last_s + 1 / self.fps if time_s is None else float(time_s)
        if not math.isfinite(time_s) or (self._pushed and time_s <= self._last_s):
            raise InputError(f"times must increase, but {time_s:g} s follows {self._last_s:g} s")
        self._first_s = self._first_s if self._pushed else time_s
        self._pushed, self._last_s = self._pushed + 1, time_s
        return time_s - self._first_s

    def _added(self, people: People) -> Prediction:
        window = People.joined([self.window, people]) if self.window else people
        start = np.searchsorted(window.times_s, window.times_s[-1] - self.window_s - _SAME_TIME_S)
        self.window = window.at(slice(start, None))
        classifier = self._reader.saved.classifier
        (self._latest,) = predictions(classifier, [choose_actors(self.window, classifier.task)])
        return self._latest


def _kind(people: People) -> object:
    return people.skeleton, None if people.keypoints is None else people.keypoints.shape[-1], people.streams.keys()
