"""A recording's stored chunks as one, and spans of it. A span is only a view, and is never extracted itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from features.boxes import centres, sizes
from features.people import NOBODY, People
from features.shards import Parts, read_clips
from features.storage import Place
from features.tracking.rejoining import Rejoiner
from features.tracking.stitching import JOIN_S
from features.video.files import span

_MOST_FRAMES = 2000
"""Of a longer event, every nth frame is kept: far more than any network looks at."""
_REACH = 0.7
"""In body lengths: how far apart somebody may be on the two sides of a join."""


@dataclass(frozen=True)
class Span:
    chunks: tuple[tuple[float, Parts], ...]
    """Those that it touches, each with the time of its first frame."""
    same_ids: bool
    """Whether the chunks have the ids of the whole recording. If not, each was tracked apart, without hindsight."""
    start_s: float
    end_s: float


Stored = Parts | Span


def read_stored(store: Place, clips: Sequence[Stored]) -> Iterator[tuple[int, People]]:
    """As `read_clips`. Spans come in their recordings' order, so that each chunk is read about once."""
    whole = [(index, each) for index, each in enumerate(clips) if not isinstance(each, Span)]
    for at, people in read_clips(store, [parts for _, parts in whole]):
        yield whole[at][0], people
    spans = [(index, each) for index, each in enumerate(clips) if isinstance(each, Span)]
    for index, each in sorted(spans, key=lambda each: (sorted(each[1].chunks[0][1].items()), each[1].start_s)):
        pieces = []
        for piece in read_pieces(store, each):
            # An event between two frames gets the next, or the last.
            frames = span(piece.times_s, each.start_s, each.end_s)
            first = min(frames.start, piece.frames - 1)
            step = 1 + (frames.stop - first) * len(each.chunks) // _MOST_FRAMES
            pieces.append(piece.at(np.arange(first, max(frames.stop, first + 1), step)))
        people = People.joined(pieces)
        taken = np.flatnonzero(people.present.any(0)) if people.present.any() else [0]
        people = people.rearranged(np.tile(taken, (people.frames, 1)))
        yield index, replace(people, times_s=people.times_s - people.times_s[0])
    _chunk.cache_clear()


def read_pieces(store: Place, stored: Span) -> Iterator[People]:
    """Each of its chunks whole, on the recording's clock and with ids that go on from the chunk before."""
    last, highest, rejoined = None, 0, Rejoiner()
    for start_s, parts in stored.chunks:
        people = _chunk(store, tuple(parts.items()))
        people = replace(people, times_s=people.times_s + start_s)
        if last and not stored.same_ids:
            people = _following(last, people, highest)
        last, highest = people.at(np.array([people.frames - 1])), max(highest, int(people.ids.max()))
        yield people if stored.same_ids else rejoined(people)  # As a timeline does.


@lru_cache(maxsize=2)
def _chunk(store: Place, parts: tuple[tuple[str, tuple[str, str]], ...]) -> People:
    return next(read_clips(store, [dict(parts)]))[1]


def _following(last: People, people: People, highest: int) -> People:
    """Those of the frame before keep their ids, and the others get new ones. A new tracker takes a moment to tell
    two who overlap apart, so all who turn up in its first seconds are considered."""
    from scipy.optimize import linear_sum_assignment

    before, first = last.boxes_by_id(0), dict[int, np.ndarray]()
    for frame in range(int(np.searchsorted(people.times_s, people.times_s[0] + JOIN_S))):
        first = people.boxes_by_id(frame) | first
    old, new = (np.reshape(list(each.values()), (-1, 4)) for each in (before, first))
    apart = np.linalg.norm(centres(old)[:, None] - centres(new), axis=-1) / sizes(old)[:, None]
    ids = np.where(people.present, people.ids + highest, NOBODY)
    for row, column in zip(*linear_sum_assignment(apart.clip(max=_REACH)), strict=True):
        if apart[row, column] < _REACH:
            ids[people.ids == list(first)[column]] = list(before)[row]
    return replace(people, ids=ids)
