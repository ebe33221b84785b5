"""The store of finished work, on a disk or on S3, and the keys that name each piece by what went into it."""

import dataclasses
import gzip
import hashlib
import json
import os
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from features.digests import data_names
from features.storage import Place

_SOURCE = Path(__file__).parents[1]


def plain(value: object) -> object:
    """What json.dumps cannot write by itself."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    raise TypeError(f"{type(value).__name__} has no plain form")


def key_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=plain).encode()).hexdigest()[:24]


@cache
def source_key(*folders: str) -> str:
    """Of our code and templates: all, or those in some folders. Whatever has no version of its own depends on this."""
    files = (
        file for folder in folders or ("features", "hlstcm", "workflows") for file in (_SOURCE / folder).rglob("*")
    )
    kept = sorted(file for file in files if file.suffix in (".py", ".html", ".yaml", ".txt"))
    return key_of([hashlib.sha256(file.read_bytes()).hexdigest() for file in kept])


def state_key(place: Place) -> str:
    """Of the names, sizes and times of a file or of all below a folder, links followed. It reads no content."""
    if place.remote:
        files = place.files() or {"": place.info()}
        return key_of([(name, info.size, info.mtime_ns) for name, info in files.items()])
    return key_of(list(_states(place.location, frozenset())))


def _states(path: str, ancestors: frozenset[tuple[int, int]]) -> Iterator[tuple[object, ...]]:
    # os and plain strings, since this meets hundreds of thousands of files on every `dvc repro`.
    try:
        status = os.stat(path)  # noqa: PTH116
        names = os.listdir(path) if os.path.isdir(path) else None  # noqa: PTH112, PTH208
    except OSError:
        return
    identity = (status.st_dev, status.st_ino)
    if names is None:
        yield path, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    elif identity not in ancestors:
        for name in data_names(names, top=not ancestors):
            yield from _states(f"{path}/{name}", ancestors | {identity})


@dataclass(frozen=True)
class Store:
    root: Place

    @property
    def marker(self) -> Place:
        return self.root / "store-id"

    def identity(self) -> str:
        """Made with the store. Stages depend on it, so that a deleted or replaced store is filled again."""
        if not self.marker.exists():
            self.marker.write(uuid.uuid4().hex.encode())
        return self.marker.read().decode()

    def member(self, key: str) -> Place:
        return self.root / f"networks/{key}.safetensors.gz"

    def write_member(self, key: str, data: bytes) -> None:
        self.member(key).write(gzip.compress(data, 0, mtime=0))  # For its checksum: weights hardly compress.

    def read_member(self, key: str) -> bytes:
        return gzip.decompress(self.member(key).read())

    def holds(self, cached: Place) -> bool:
        """Whether a network or a table of predictions is there, and whole. A damaged one is named and deleted."""
        if not cached.exists():
            return False
        data = cached.read()
        try:
            if cached.name.endswith(".parquet"):
                pq.read_table(pa.BufferReader(data), page_checksum_verification=True)
            elif not gzip.decompress(data):
                raise EOFError
        except (OSError, EOFError, zlib.error, pa.ArrowException):
            print(f"{cached} is damaged, and is made again")
            cached.delete()
            return False
        return True

    def checkpoint(self, key: str) -> Place:
        return self.root / f"checkpoints/{key}.safetensors"

    def predictions(self, key: str) -> Place:
        return self.root / f"predictions/{key}.parquet"

    @contextmanager
    def scratch(self) -> Iterator[Place]:
        """A folder that all workers see, for the length of a block."""
        folder = self.root / f"scratch/{uuid.uuid4().hex}"
        try:
            yield folder
        finally:
            with suppress(OSError):
                folder.delete()
