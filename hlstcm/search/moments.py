"""The moments of some recordings that are most like some words, or like example clips."""

import heapq
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from features.clips import Source
from features.errors import InputError, NetworkError
from features.formats.recognise import clips_at, source_for
from features.streams.scene import SceneSettings
from features.streams.text_encoder import TextEncoder
from hlstcm.search.descriptions import Descriptions, Piece
from hlstcm.search.scores import Scorer, by_examples, by_words

Place = str | os.PathLike[str]

_NOISE = 0.1
"""Scores of neighbouring windows of one event differ by about this."""
_TOUCHING_S = 0.2


@dataclass(frozen=True)
class Moment:
    input: str
    start_s: float
    end_s: float
    label: str
    """The words, or else the example's name."""
    score: float
    """Of its best two seconds. It ranks the moments of one search, and is no probability."""


def find(
    text: str | None,
    inputs: Place | Iterable[Place],
    *,
    like: Place | Iterable[Place] = (),
    top: int | None = 20,
    encoder: Place | None = None,
    fps: float | None = None,
    device: str | None = None,
    on_progress: Callable[[float], object] | None = None,
    on_error: Callable[[InputError], object] | None = None,
) -> list[Moment]:
    """The `top` moments, best first. `inputs` and `like` are videos, folders of frames, or folders of those.

    An input that cannot be read goes to `on_error`, or else into a warning, and the rest are searched. `on_progress`
    is told the share that is done.
    """
    text, like = (text or "").strip(), _listed(like)
    if not text and not like:
        raise InputError("say what to find: some words, or an example clip with --like (in Python, like=)")
    if top is not None and top < 1:
        raise InputError(f"top must be 1 or more, not {top}")
    examples = recordings_in(like, fps, _stop)
    errors: list[InputError] = []
    report = on_error or errors.append
    recordings = recordings_in(inputs, fps, report)
    found: list[Moment] = []
    if recordings:
        name = os.fspath(encoder or SceneSettings.encoder)
        words, descriptions = TextEncoder(name), Descriptions(name, device)
        scorers = [by_words(words, text)] if text else []
        shown = [_example(descriptions, *each) for each in examples.items()]
        counts = _described(descriptions, recordings, on_progress or float, report)

        def pieces(name: str) -> Iterator[Piece]:
            return (each for each in islice(descriptions.pieces(recordings[name]), counts[name]) if len(each.rows))

        if shown:
            scorers.append(by_examples(words, shown, (each.rows for name in counts for each in pieces(name))))
        label = text or Path(like[0]).absolute().stem
        moments = (each for name in counts for each in _moments(name, label, pieces(name), scorers))
        found = sorted(moments, key=_best_first) if top is None else heapq.nsmallest(top, moments, _best_first)
    if errors and not found:
        raise InputError("\n".join(map(str, errors)))
    for error in errors:
        warnings.warn(str(error), stacklevel=2)
    return found


def recordings_in(
    inputs: Place | Iterable[Place], fps: float | None, on_error: Callable[[InputError], object]
) -> dict[str, Source]:
    """The videos that these files and folders stand for, each once, by the name to show."""
    found: dict[Path, tuple[str, Source]] = {}
    for given in _listed(inputs):
        try:
            clips = [(name, source_for(each) if isinstance(each, str) else each) for name, each in clips_at(given, fps)]
            if not (videos := [(name, source.video) for name, source in clips if source.video]):
                raise InputError(f"{given}: has no video, and only video can be searched")
            for name, video in videos:
                found.setdefault(Path(video).resolve(), (name, Source(video, fps=fps)))
        except InputError as error:
            on_error(error)
        except OSError as error:
            on_error(InputError(f"{error.filename or given}: {error.strerror}"))
    return dict(found.values())


def merged(spans_s: np.ndarray, after_cut: np.ndarray, scores: np.ndarray) -> Iterator[tuple[float, float, float]]:
    """One recording's overlapping windows as moments that do not overlap: start, end and score, best first.

    A moment is a peak of the scores, and lasts while they stay nearer to it than to the recording's low ones.
    """
    joined = np.append(False, ~after_cut[1:] & (spans_s[1:, 0] < spans_s[:-1, 1] + _TOUCHING_S))
    joined = np.append(joined, False)  # joined[n] says whether window n carries on from the one before.
    is_peak = ~(joined[:-1] & (np.roll(scores, 1) > scores)) & ~(joined[1:] & (np.roll(scores, -1) > scores))
    low, free = np.percentile(scores, 25), np.ones(len(scores), bool)
    for peak in np.argsort(-scores, kind="stable"):
        if not (is_peak[peak] and free[peak]):
            continue
        level, first, last = scores[peak] - max((scores[peak] - low) / 2, _NOISE), peak, peak
        while joined[first] and free[first - 1] and scores[first - 1] >= level:
            first -= 1
        while joined[last + 1] and free[last + 1] and scores[last + 1] >= level:
            last += 1
        start_s, end_s = spans_s[first, 0], spans_s[last, 1]
        yield float(start_s), float(end_s), float(scores[peak])
        # The windows that overlap or touch it would only repeat it.
        while joined[first] and spans_s[first - 1, 1] > start_s - _TOUCHING_S:
            first -= 1
        while joined[last + 1] and spans_s[last + 1, 0] < end_s + _TOUCHING_S:
            last += 1
        free[first : last + 1] = False


def _moments(name: str, label: str, pieces: Iterable[Piece], scorers: Sequence[Scorer]) -> Iterator[Moment]:
    windows = [(each.spans_s, each.after_cut, np.mean([score(each.rows) for score in scorers], 0)) for each in pieces]
    if windows:
        for start_s, end_s, score in merged(*map(np.concatenate, zip(*windows, strict=True))):
            yield Moment(name, _milliseconds(start_s), _milliseconds(end_s), label, round(score, 4))


def _described(
    descriptions: Descriptions,
    recordings: dict[str, Source],
    on_progress: Callable[[float], object],
    on_error: Callable[[InputError], object],
) -> dict[str, int]:
    """Has every recording described, and says how many pieces each has. One that is damaged keeps those before."""
    counts = dict.fromkeys(recordings, 0)
    for done, (name, source) in enumerate(recordings.items()):

        def tell(share: float, done: int = done) -> None:
            on_progress((done + share) / len(recordings))

        try:
            for _ in descriptions.pieces(source, tell):
                counts[name] += 1
        except NetworkError:
            raise
        except InputError as error:
            on_error(error)
    return counts


def _example(descriptions: Descriptions, name: str, source: Source) -> np.ndarray:
    if not (rows := [each.rows for each in descriptions.pieces(source) if len(each.rows)]):
        raise InputError(f"{name}: is blank, and cannot serve as an example")
    return np.concatenate(rows)


def _listed(places: Place | Iterable[Place]) -> list[str]:
    return [os.fspath(each) for each in ([places] if isinstance(places, str | os.PathLike) else places)]


def _milliseconds(time_s: float) -> float:
    """Rounded down, so that a moment keeps its first frame and gains none of the next scene's."""
    return int(time_s * 1000 + 1e-3) / 1000


def _best_first(moment: Moment) -> float:
    return -moment.score


def _stop(error: InputError) -> None:
    raise error
