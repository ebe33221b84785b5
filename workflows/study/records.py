"""The JSON files that stages hand to each other."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from features.clips import Listing
from features.shards import PEOPLE, Parts
from features.spans import Span, Stored
from features.storage import local
from workflows.store import plain

Record = TypeVar("Record")
Curves = Mapping[str, list[dict[str, float]]]
"""For each member of a model, a row of figures per epoch."""


@dataclass(frozen=True)
class Index:
    listing: Listing
    keys: Mapping[str, str]
    """For each clip id, the key of its content and time span."""
    recordings: Mapping[str, str] = field(default_factory=dict)
    """For each clip whose whole recording is tracked, the key of that."""
    marks: Mapping[str, list[str]] = field(default_factory=dict)
    """For each clip id, digests by which a later study knows that a model was trained on its recording."""


@dataclass(frozen=True)
class Manifest:
    """Which shard holds each clip of a dataset. Shards are read only through this."""

    shards: Mapping[str, tuple[str, str]]
    """Clip id -> (the shard of its people, relative to the store; the clip's key in it)."""
    failed: Mapping[str, str]
    """Clip id -> why it has no shard."""
    contents: Mapping[str, str] = field(default_factory=dict)
    """A key of the settings and version behind each stream, and under "people", behind the rest."""
    streams: Mapping[str, Mapping[str, tuple[str, str]]] = field(default_factory=dict)
    """For each stream, what `shards` is for the people."""
    spans: Mapping[str, Span] = field(default_factory=dict)
    """The recordings whose chunks all have shards, and their events."""

    def has(self, clip: str) -> bool:
        return clip in self.shards or clip in self.spans

    def stored(self, clip: str) -> Stored:
        return self.spans.get(clip) or self.parts(clip)

    def with_spans(self, listing: Listing) -> "Manifest":
        """A recording with a chunk that failed fails whole, and so do its events."""
        spans, failed, events = {}, dict(self.failed), {clip.id: clip.source for clip in listing.clips}
        for recording in listing.recordings:
            ids = [chunk.id for chunk in recording.chunks]
            if causes := [failed.pop(chunk) for chunk in ids if chunk in failed]:
                failed |= dict.fromkeys((recording.id, *recording.events), causes[0])
                continue
            chunks = tuple(zip(recording.starts_s, map(self.parts, ids), strict=True))
            same_ids = recording.source.named_actors or not recording.source.needs_tracking
            whole = spans[recording.id] = Span(chunks, same_ids, 0, recording.duration_s)
            for event in recording.events:
                start_s, end_s = events[event].start_s or 0, events[event].end_s or whole.end_s
                first = bisect_right(recording.starts_s, start_s) - 1
                own = chunks[first : max(bisect_left(recording.starts_s, end_s), first + 1)]
                spans[event] = Span(own, whole.same_ids, start_s, end_s)
        return replace(self, spans=spans, failed=failed)

    def parts(self, clip: str) -> Parts:
        return {PEOPLE: self.shards[clip], **{name: own[clip] for name, own in self.streams.items() if clip in own}}


@dataclass(frozen=True)
class TrainedFold:
    protocol: str
    fold: str
    seed: int
    predictions: tuple[str, ...]
    """Keys of the files that together hold each test clip that has a shard, once."""
    curves: Curves
    name: str
    """Of the fold's model, in the model's folds/."""
    events: tuple[str, ...] = ()
    """Keys of the files that hold the events found in its test recordings."""


@dataclass(frozen=True)
class Trained:
    folds: tuple[TrainedFold, ...] = ()
    curves: Curves = field(default_factory=dict)
    """Those of the model for use."""
    skipped: str | None = None
    """Why this model does not apply to this dataset."""
    baseline: tuple[TrainedFold, ...] = ()
    """The predictions of the study's baseline on the same folds."""


def write_record(path: Path, record: object) -> None:
    local(path).write(json.dumps(record, default=plain, indent=1).encode() + b"\n")


def read_record(path: Path, kind: type[Record]) -> Record:
    return TypeAdapter(kind).validate_json(path.read_bytes())
