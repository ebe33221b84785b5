"""What the scene encoder's text side knows about a task, before any clip is labelled. Imports no torch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from features.streams.text_encoder import TextEncoder, reads_words

_NEGATION = re.compile(r"\b(non|(no|not|without)\b)")
"""The encoder is blind to these: it takes "no fight" for a fight."""
_ORDINARY = frozenset(
    {"background", "baseline", "control", "negative", "neutral", "normal", "nothing", "other", "others", "unknown"}
)


@dataclass(frozen=True, eq=False)
class Words:
    """Directions among the encoder's features, each (count, features)."""

    actions: np.ndarray
    """Those in which common actions differ, whatever the classes are called."""
    names: np.ndarray
    """Towards each class's name, from everyday footage; zero for a name that tells nothing."""


def words_for(encoder: str, classes: Sequence[str]) -> Words | None:
    """None for an encoder that has no text side."""
    if not reads_words(encoder):
        return None
    text = TextEncoder(encoder)
    phrases = [phrase_of(name, text) for name in classes]
    names = text.contrasted([f"people {each}" for each in phrases]) * np.array([[bool(each)] for each in phrases])
    return Words(text.actions() @ text.projection, names @ text.projection)


def phrase_of(name: str, text: TextEncoder) -> str:
    """ "highFive_2" -> "high five". It is empty for a code, for a word that the encoder does not know, as in most
    other languages, and for a name that only says what its clips are not."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if _NEGATION.search(" ".join(words)) or _ORDINARY & set(words):
        return ""
    long = [word for word in words if len(word) > 2]
    return " ".join(word for word in words if len(word) > 1) if long and all(map(text.knows, long)) else ""
