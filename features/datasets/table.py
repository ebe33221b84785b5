"""The datasets by name, and the checks that every listing passes through."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from features.clips import Clip, Listing, Media, media_of
from features.datasets import bit, cad, folder, ntu, recordings, sbu, ut, volleyball
from features.datasets.clips_csv import paths_in, read_table, table_in
from features.datasets.copies import Memory
from features.datasets.precomputed import with_poses
from features.datasets.request import Request
from features.datasets.splits import duplicates, leaks, with_shared_recordings
from features.errors import InputError, unknown
from features.skeletons import Skeleton


@dataclass(frozen=True)
class Dataset:
    list_clips: Callable[[Request], Listing]
    video: bool = False
    poses: bool = False
    """What its clips come with. With neither, that depends on the user's data."""


DATASETS: Mapping[str, Dataset] = {
    "demo": Dataset(folder.list_demo, video=True, poses=True),
    "folder": Dataset(folder.list_folder),
    "recordings": Dataset(recordings.list_recordings),
    "sbu": Dataset(sbu.list_sbu, poses=True),
    "ut": Dataset(ut.list_ut, video=True),
    "bit": Dataset(bit.list_bit, video=True),
    "cad": Dataset(cad.list_cad, video=True),
    "volleyball": Dataset(volleyball.list_volleyball, video=True),
    "ntu60": Dataset(ntu.list_ntu60, poses=True),
    "ntu120": Dataset(ntu.list_ntu120, poses=True),
}


def list_dataset(
    name: str,
    data: Path,
    poses: Path | None = None,
    skeletons: Sequence[Skeleton] = (),
    folds: int | None = None,
    memory: Memory | None = None,
) -> Listing:
    """Raises InputError if there is nothing to list. Whatever else is wrong is in the listing's `problems`.

    `folds` is by default five, or as many as the data allows. With 0 there are no protocols.
    """
    dataset = dataset_named(name)
    if folds is not None and (folds < 0 or folds == 1):
        raise InputError(f"folds is {folds}; give 2 or more, or 0 to train without testing")
    with _existing(data) as absolute:
        request = Request(absolute, tuple(skeletons), folds, memory)
        listing = _with_folds(dataset.list_clips(request), folds, data)
        if poses and listing.recordings:
            raise InputError(f"{poses}: name each recording's poses in a column `poses`, or put them beside its video")
        listing = listing if poses is None else with_poses(listing, Path(poses).absolute())
        if repeated := _repeated_ids(listing.clips):
            return replace(listing, problems=(*listing.problems, *repeated))
        clips, names = listing.clips, request.recordings(listing.clips)
    return replace(
        listing,
        protocols=tuple(with_shared_recordings(each, names, absolute) for each in listing.protocols),
        problems=(*listing.problems, *leaks(clips, listing.protocols, names)),
        duplicates=tuple(tuple(clip.id for clip in same) for same in duplicates(clips, names)),
    )


def _with_folds(listing: Listing, folds: int | None, data: Path) -> Listing:
    """What the setting means for protocols that come with the data."""
    if folds == 0:
        clips = listing.training_clips(None)
        unused = len(listing.clips) - len(clips)
        notes = [f"with `folds: 0` the split's {unused:,} test clips are not used"] if unused else []
        listing = replace(listing, clips=clips, recordings=listing.training_recordings(None))
        return replace(listing, protocols=(), notes=(*listing.notes, *notes))
    problems = [
        f'{data}: `folds: {folds}` cannot apply, since the data sets its own protocol "{protocol.name}", of '
        f"{len(protocol.folds)} fold(s); leave `folds` out"
        for protocol in listing.protocols
        if folds and len(protocol.folds) != folds
    ]
    return replace(listing, problems=(*listing.problems, *problems[:1]))


def media_in(name: str, data: Path) -> Media:
    """As the listing's, and quicker."""
    dataset = dataset_named(name)
    if dataset.video or dataset.poses:
        return "video" if dataset.video else "poses"
    with _existing(data) as absolute:
        table = table_in(absolute) if name == "recordings" else None
        found = read_table(table, events=True) if table else folder.find_entries(Request(absolute))[0]
        return media_of(entry.clip.source for entry in found.entries)


def watched_paths(name: str, data: Path, poses: Path | None = None) -> tuple[Path, ...]:
    """The files and folders on which the listing depends. Some may not exist."""
    data = Path(data).absolute()
    named: set[Path] = set()
    if dataset_named(name).list_clips in (folder.list_folder, recordings.list_recordings):
        with suppress(InputError, OSError):  # listing will say what is wrong
            named = paths_in(table) if (table := table_in(data)) else named
    outside = sorted(path for path in named if not path.is_relative_to(data) or _is_hidden(path.relative_to(data)))
    return (data, *outside) if poses is None else (data, *outside, Path(poses).absolute())


def _is_hidden(below: Path) -> bool:
    """Whether a walk down from the dataset's folder would miss it: behind `..`, or in a hidden folder."""
    return any(part.startswith(".") for part in below.parts)


def dataset_named(name: str) -> Dataset:
    if name not in DATASETS:
        raise InputError(unknown("dataset", name, DATASETS))
    return DATASETS[name]


@contextmanager
def _existing(data: Path) -> Iterator[Path]:
    try:
        if not Path(data).exists():
            raise InputError(f"{data}: does not exist")
        yield Path(data).absolute()
    except OSError as error:
        raise InputError(f"{error.filename or data}: {error.strerror}") from error


def _repeated_ids(clips: Sequence[Clip]) -> list[str]:
    first: dict[str, Clip] = {}
    return [
        f'{clip.source.paths[0]}: the clip "{clip.id}" is there twice; the other is {other.source.paths[0]}'
        for clip in clips
        if (other := first.setdefault(clip.id, clip)) is not clip
    ]
