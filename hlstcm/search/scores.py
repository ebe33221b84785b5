"""How like some words, or some example clips, each of the scene stream's windows is."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import numpy as np

from features.streams.scene import SceneSettings, parts_of
from features.streams.text_encoder import TextEncoder, unit

Scorer = Callable[[np.ndarray], np.ndarray]
"""(windows, width) rows of the scene stream -> (windows,): about 0 for an ordinary window, and 1 for a clear match."""

_WORDS_SCALE = 10
"""A clear match is nearer to its words than to everyday ones by a cosine of about a tenth."""
_SHARES = (0.5, 0.25, 0.25)
"""In a likeness to examples: of the nearness to actions, of the crops' features, and of the flow's statistics."""


def by_words(encoder: TextEncoder, text: str) -> Scorer:
    """A bare word differs from the everyday phrases in its form too, so it is also tried as they are put."""
    is_bare = len(text.split()) <= 2 and "people" not in text.lower()
    direction = encoder.contrasted([text, f"people {text}"] if is_bare else [text]).mean(0)
    return lambda rows: _WORDS_SCALE * _embedded(encoder, rows) @ direction


def by_examples(encoder: TextEncoder, examples: Sequence[np.ndarray], searched: Iterable[np.ndarray]) -> Scorer:
    """Likeness counts in the ways in which the examples differ from the usual window of all that is `searched`."""
    actions, parts = encoder.actions(), parts_of(examples[0].shape[1])
    splits = np.cumsum([len(actions), encoder.projection.shape[1]])

    def traits(rows: np.ndarray) -> np.ndarray:
        return np.hstack([_embedded(encoder, rows) @ actions.T, rows[:, parts["crops"]], rows[:, parts["flow"]]])

    sums, windows = np.zeros((2, 1)), 0
    for values in map(traits, chain(examples, searched)):
        sums = sums + np.stack([values.sum(0, float), np.square(values, dtype=float).sum(0)])
        windows += len(values)
    spread = np.sqrt((sums[1] / windows - (sums[0] / windows) ** 2).clip(0)) + 1e-3
    spread[: len(actions)] = 1  # These have one unit already.
    usual = sums[0] / (windows + 1)  # As if with one blank window, or a clip searched alone would be like nothing.

    def directions(values: np.ndarray) -> np.ndarray:
        own = np.split((values - usual) / spread, splits, -1)
        return np.hstack([share**0.5 * unit(each) for share, each in zip(_SHARES, own, strict=True)])

    wanted = directions(np.mean([traits(rows).mean(0) for rows in examples], 0))
    return lambda rows: directions(traits(rows)) @ wanted


def _embedded(encoder: TextEncoder, rows: np.ndarray) -> np.ndarray:
    """The whole frame counts as much as each crop."""
    parts, rows = parts_of(rows.shape[1]), rows.astype(np.float32)
    return unit((rows[:, parts["frame"]] + len(SceneSettings.crops) * rows[:, parts["crops"]]) @ encoder.projection.T)
