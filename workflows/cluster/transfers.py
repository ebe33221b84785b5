"""Bringing clips and network weights to the machine that needs them."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from features.clips import Source
from features.digests import content_digest
from features.storage import Place, local
from features.weights import find_weights
from workflows.store import Store


def relocated(source: Source, move: Callable[[str], str]) -> Source:
    tracks, poses = (each and replace(each, path=move(each.path)) for each in (source.tracks, source.poses))
    return replace(source, video=source.video and move(source.video), tracks=tracks, poses=poses)


def fetched(place: Place, folder: Path) -> str:
    """A path for `place` on this machine: its own, or that of a copy in `folder`."""
    if not place.remote:
        return place.location
    copy = Path(tempfile.mkdtemp(dir=folder)) / place.name
    if place.exists():  # If not, the reader says so, for that clip alone.
        place.copy_to(local(copy))
    return str(copy)


@contextmanager
def on_this_machine(sources: Sequence[Source]) -> Iterator[list[Source]]:
    """The same clips with local paths, for the length of a block."""
    with tempfile.TemporaryDirectory() as folder:
        paths = {path for source in sources for path in source.paths}
        copies = {path: fetched(Place.parse(path), Path(folder)) for path in paths}
        yield [relocated(source, copies.__getitem__) for source in sources]


@cache
def network_copy(published: Place) -> str:
    """Its path on this machine, for as long as this process lives."""
    return fetched(published, Path(_copies_folder().name))


_copies_folder = cache(tempfile.TemporaryDirectory)


def publish_networks(names: Iterable[str], store: Store) -> dict[str, Place]:
    """Put networks in the store, so that workers need neither the driver's disk nor the hub."""
    published = {}
    for name in names:
        path = find_weights(name)
        folder = store.root / f"weights/{content_digest(path)}"
        published[name] = folder / (path.name if path.is_file() else "model")
        if not (folder / "whole").exists():
            files = [file for file in path.iterdir() if file.is_file()] if path.is_dir() else []
            for file in files:
                local(file).copy_to(published[name] / file.name)
            if path.is_file():
                local(path).copy_to(published[name])
            (folder / "whole").write(b"")
    return published
