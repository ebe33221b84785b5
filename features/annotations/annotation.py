"""An event on its way out, and what the formats share."""

import math
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+")
"""What XML cannot hold, or a table's reader takes for the sign of an open quote."""


@dataclass(frozen=True)
class Annotation:
    recording: Path
    start_s: float
    end_s: float
    label: str
    people: tuple[int, ...] = ()
    actor: int | None = None
    probability: float | None = None
    group: str = ""
    score: float | None = None
    """How well it matches a search. Only .csv has a column for it."""

    @property
    def span_ms(self) -> tuple[int, int]:
        """Rounded down, so that the span keeps its frames: one at 66.7 ms would lie before a start at 67."""
        start, end = (math.floor(time_s * 1000 + 1e-3) for time_s in (self.start_s, self.end_s))
        return start, max(end, start + 1)


def lanes(annotations: Sequence[Annotation]) -> list[list[Annotation]]:
    """As few lists as can be, each in order of time and without overlaps."""
    found: list[list[Annotation]] = []
    for each in sorted(annotations, key=lambda each: each.span_ms):
        if free := next((lane for lane in found if lane[-1].span_ms[1] <= each.span_ms[0]), None):
            free.append(each)
        else:
            found.append([each])
    return found


def path_from(folder: Path, recording: Path) -> str:
    """Relative, so that the two can be moved together. Absolute only if they have no folder in common."""
    real = folder.resolve()
    # ".." leaves the folder that a link points to, and not the one that holds the link.
    for start, target in ((folder.absolute(), recording), (real, recording.parent.resolve() / recording.name)):
        if start.parts[:2] == target.parts[:2]:
            relative = Path(os.path.relpath(target, start))
            if (real / relative).resolve() == recording.resolve():
                return relative.as_posix()
    return recording.as_posix()


def plain(text: str) -> str:
    """On one line, and with one spelling of accents."""
    return unicodedata.normalize("NFC", NOT_TEXT.sub(" ", text)).strip()
