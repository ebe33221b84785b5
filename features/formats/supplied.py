"""A clip's own boxes and poses, as People."""

from collections.abc import Sequence
from pathlib import Path

from features.clips import Source
from features.formats.sbu import read_sbu
from features.people import People
from features.skeletons import Skeleton


def read_supplied(source: Source, skeletons: Sequence[Skeleton] = ()) -> People:
    assert source.poses
    seen = read_sbu(Path(source.poses.path))
    assert seen.listed is not None and seen.fps
    return seen.people(seen.listed, seen.listed / seen.fps)
