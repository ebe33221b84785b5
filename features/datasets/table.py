"""The datasets by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from features.clips import Listing
from features.datasets.request import Digest, Request
from features.datasets.sbu import list_sbu
from features.datasets.ut import list_ut
from features.digests import content_digest
from features.skeletons import Skeleton


@dataclass(frozen=True)
class Dataset:
    list_clips: Callable[[Request], Listing]
    video: bool = False
    poses: bool = False


DATASETS: Mapping[str, Dataset] = {
    "sbu": Dataset(list_sbu, poses=True),
    "ut": Dataset(list_ut, video=True),
}


def list_dataset(
    name: str,
    data: Path,
    poses: Path | None = None,
    skeletons: Sequence[Skeleton] = (),
    digest: Digest = content_digest,
) -> Listing:
    return DATASETS[name].list_clips(Request(Path(data).absolute(), tuple(skeletons), digest))


def contents(name: str, data: Path, poses: Path | None = None) -> tuple[bool, bool]:
    return DATASETS[name].video, DATASETS[name].poses or poses is not None


def watched_paths(name: str, data: Path, poses: Path | None = None) -> tuple[Path, ...]:
    return (data,) if poses is None else (data, poses)
