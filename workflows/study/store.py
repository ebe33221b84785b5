"""The store: finished work, named by what went into it, on a disk or on S3."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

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
        return self.root / f"networks/{key}.safetensors"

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
