"""The JSON files that stages hand to each other."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from features.clips import Listing
from features.shards import PEOPLE, Parts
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
