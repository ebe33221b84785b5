"""A live feed's people, and predictions for its last few seconds."""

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


class Feed:
    """Frames or poses that come one at a time, as people. Without `time_s`, one comes a frame after the last."""

    def __init__(self, reader: Reader, fps: float, skeleton: str | None = None) -> None:
        if not 0 < fps < math.inf:
            raise InputError(f"fps must be above 0, not {fps}")
        require_real_rate(np.arange(5) / fps)
        self.fps, self.correction = fps, Correction()
        self._reader, self._skeleton, self._linker = reader, skeleton, Linker(by_place=True)
        self._session: Callable[[Frame], People | None] | None = None
        self._pushed, self._first_s, self._last_s = 0, 0.0, -1 / fps
        self._sample: People | None = None
        self._last: People | None = None

    def frame(self, pixels: np.ndarray, time_s: float | None = None) -> People | None:
        """None for a frame that the model does not look at."""
        pixels = np.ascontiguousarray(pixels)
        if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8 or not pixels.size:
            raise InputError(f"a frame must be (height, width, 3) uint8, not {pixels.shape} {pixels.dtype}")
        self._session = self._session or self._reader.session()
        # A copy, since cameras reuse their buffers and optical flow needs the frame before.
        people = self._session(Frame(self._pushed, self._clock(time_s), pixels.copy()))
        return people and self._checked(people)

    def poses(
        self, keypoints: np.ndarray, time_s: float | None = None, scores: np.ndarray | None = None
    ) -> People | None:
        """None until there have been any."""
        keypoints = np.asarray(keypoints)
        if keypoints.size:
            skeleton = self._reader.skeleton(self._skeleton, keypoints.shape)
            scores = None if scores is None else np.asarray(scores)[None]
            seen = from_arrays(keypoints[None], scores, skeleton, None, self._reader.saved.skeletons)
            people = seen.people(np.arange(1), np.zeros(1))
        elif self._last:
            people = self._last.rearranged(np.full((1, 1), NOBODY))
        else:
            self._clock(time_s)
            return None
        people = self._checked(replace(people, scores=None))
        if people.present.any() and (self._sample is None or self._sample.frames < SAMPLE_FRAMES):
            self._judge(people)
        return self._linker.push(replace(self.correction.applied(people), times_s=np.array([self._clock(time_s)])))

    def since_start(self, time_s: float | None) -> float:
        return (self._last_s if time_s is None else time_s) - self._first_s

    def _checked(self, people: People) -> People:
        if self._last and _kind(self._last) != _kind(people):
            raise InputError("a stream takes frames, or poses of one skeleton, and this push differs from those before")
        self._last = people
        return people

    def _judge(self, people: People) -> None:
        """The first poses settle how all are read, so that nobody who falls over later stops a live feed."""
        if 4 < self._pushed < SAMPLE_FRAMES:
            require_real_rate(np.linspace(self._first_s, self._last_s, self._pushed))
        sample = People.joined([self._sample, people]) if self._sample else people
        correction = correction_for(sample, Stated())
        if correction.up != self.correction.up:  # The poses so far were read the other way up.
            self._linker = Linker(by_place=True)
        self._sample, self.correction = sample, correction

    def _clock(self, time_s: float | None) -> float:
        time_s = self._last_s + 1 / self.fps if time_s is None else float(time_s)
        if not math.isfinite(time_s) or (self._pushed and time_s <= self._last_s):
            raise InputError(f"times must increase, but {time_s:g} s follows {self._last_s:g} s")
        self._first_s = self._first_s if self._pushed else time_s
        self._pushed, self._last_s = self._pushed + 1, time_s
        return time_s - self._first_s


class Stream:
    """Each push gives what `predict` gives for the trailing window, and forgets what lies before it.
    The scene is described once a second, from the two seconds before, so its part of the answer lags a little.

    A push without `time_s` comes one frame, at `fps`, after the last.
    """

    def __init__(self, reader: Reader, window_s: float, fps: float, skeleton: str | None = None) -> None:
        if not (0 <= window_s < math.inf and 0 < fps < math.inf):
            raise InputError(f"window_s must be at least 0 and fps above 0, not {window_s} and {fps}")
        self.window_s, self.fps = window_s, fps
        self.window: People | None = None
        """Everybody in the trailing window, with times counted from the first push."""
        self._reader, self._feed, self._latest = reader, Feed(reader, fps, skeleton), Prediction(None, {})

    def push_frame(self, pixels: np.ndarray, time_s: float | None = None) -> Prediction:
        """`pixels` is (height, width, 3) uint8, in RGB order. Between the frames that the model looks at, the last
        prediction stands."""
        return self._added(self._feed.frame(pixels, time_s))

    def push_poses(
        self, keypoints: np.ndarray, time_s: float | None = None, scores: np.ndarray | None = None
    ) -> Prediction:
        """`keypoints` is (people, joints, 2 or 3), with the people in any order. It is empty if nobody is there."""
        up = self._feed.correction.up
        people = self._feed.poses(keypoints, time_s, scores)
        self.window = self.window if up == self._feed.correction.up else None
        return self._added(people)

    def _added(self, people: People | None) -> Prediction:
        if people is None:
            return self._latest
        window = People.joined([self.window, people]) if self.window else people
        start = np.searchsorted(window.times_s, window.times_s[-1] - self.window_s - _SAME_TIME_S)
        self.window = window.at(slice(start, None))
        classifier = self._reader.saved.classifier
        (self._latest,) = predictions(classifier, [choose_actors(self.window, classifier.task)])
        return self._latest


def _kind(people: People) -> object:
    return people.skeleton, None if people.keypoints is None else people.keypoints.shape[-1], people.streams.keys()
