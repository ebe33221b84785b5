"""The store: finished work, named by what went into it, on a disk or on S3."""

import gzip
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from features.storage import Place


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
