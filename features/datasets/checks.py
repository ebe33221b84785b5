"""What `hlstcm check` reports: the listing, and what reading each clip's header, boxes and poses shows."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from features.clips import Clip, Listing, Protocol
from features.datasets.table import list_dataset
from features.errors import InputError
from features.formats.supplied import read_as_written
from features.skeletons import Skeleton
from features.video.files import clip_span
from features.video.reading import frame_times


@dataclass(frozen=True)
class Spread:
    least: float
    median: float
    most: float


@dataclass(frozen=True)
class FoldCounts:
    protocol: str
    fold: str
    published: bool
    train: Mapping[str, int]
    test: Mapping[str, int]
    """Clips per class."""


@dataclass(frozen=True)
class Check:
    """`dataclasses.asdict` of it is JSON."""

    dataset: str
    clips: int = 0
    problems: list[str] = field(default_factory=list)
    """Unlike a listing's, these include damaged clips, which a study would go on without."""
    notes: list[str] = field(default_factory=list)
    classes: Mapping[str, int] = field(default_factory=dict)
    groups: int = 0
    folds: list[FoldCounts] = field(default_factory=list)
    actors: int = 2
    teams: bool = False
    synthetic: bool = False
    frames: Spread | None = None
    seconds: Spread | None = None
    people: Spread | None = None
    """The most in any frame of a clip, over the clips that come with boxes or poses."""
    skeletons: Mapping[str, int] = field(default_factory=dict)
    """Clips by skeleton and dimensions, such as "coco17, 2D"."""
    missing_joints: float | None = None
    """The share of the joints of the people present."""
    duplicates: list[list[str]] = field(default_factory=list)
    recordings: int = 0
    """If there are any, the clips are their events."""
    hours: float = 0.0


@dataclass
class _Tally:
    problems: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)
    guessed: list[str] = field(default_factory=list)
    frames: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    people: list[int] = field(default_factory=list)
    skeletons: Counter[str] = field(default_factory=Counter)
    joints: int = 0
    missing_joints: int = 0

    def add(self, clip: Clip, skeletons: Sequence[Skeleton]) -> None:
        source = clip.source
        files = [
            read_as_written(each, source, skeletons, self.guessed) for each in (source.tracks, source.poses) if each
        ]
        if source.video:
            times_s = frame_times(source.video, source.fps)
            times_s = times_s[clip_span(times_s, source)]
        else:
            times_s = files[0].times_s
        self.frames.append(len(times_s))
        self.seconds.append(float(np.ptp(times_s)) * len(times_s) / max(len(times_s) - 1, 1))
        if not files:
            return
        people, poses = files[0], files[-1]
        self.people.append(int(people.present.sum(1).max()))
        if not people.present.any():
            self.empty.append(clip.id)
        elif source.tracks and (absent := ({*clip.actors, clip.actor} - {None}) - set(people.ids.ravel().tolist())):
            self.problems.append(
                f'{source.tracks.path}: id {min(filter(None, absent), default=0)} is not in the clip "{clip.id}"'
            )
        if poses.keypoints is not None and poses.skeleton and poses.present.any():
            self.skeletons[f"{poses.skeleton.name}, {poses.keypoints.shape[-1]}D"] += 1
            missing = np.isnan(poses.keypoints[poses.present][..., 0])
            self.joints += missing.size
            self.missing_joints += int(missing.sum())


def check_dataset(
    name: str,
    data: Path,
    poses: Path | None = None,
    skeletons: Sequence[Skeleton] = (),
    on_progress: Callable[[float], object] | None = None,
    folds: int | None = None,
) -> Check:
    """Bad data never raises: it is all in `problems`. `on_progress` is told the share of the clips read."""
    try:
        listing = list_dataset(name, data, poses, skeletons, folds)
    except InputError as error:
        return Check(name, problems=[str(error)])
    tally = _Tally()
    for recording in (each for each in listing.recordings if not each.events):
        try:
            _Tally().add(recording.chunks[0], skeletons)
        except InputError as error:
            tally.problems.append(str(error))
    for done, clip in enumerate(listing.clips, 1):
        try:
            tally.add(clip, skeletons)
        except InputError as error:
            tally.problems.append(str(error))
        if on_progress:
            on_progress(done / len(listing.clips))
    notes = [*listing.notes, *(f'nobody is in "{each}"' for each in tally.empty)]
    if tally.guessed:
        notes.append(
            f'{len(tally.guessed):,} clip(s), such as "{tally.guessed[0]}", are shares of a picture of unknown size, '
            "which is taken to be 16:9; if it was not, put the videos beside them or give the size"
        )
    if len({kind[-2:] for kind in tally.skeletons}) > 1:
        notes.append("some poses have depth and some have none")
    notes += [
        f'{protocol.name}: the recording "{name}" is shared by training and test clips, which flatters the accuracy'
        for protocol in listing.protocols
        for name in protocol.shared_recordings
    ]
    labels = Counter(clip.label for clip in listing.clips)
    return Check(
        dataset=name,
        clips=len(listing.clips),
        problems=list(dict.fromkeys([*listing.problems, *tally.problems])),
        notes=notes,
        classes={label: labels[label] for label in listing.task.classes},
        groups=len({clip.group for clip in listing.clips}),
        folds=[counts for protocol in listing.protocols for counts in _fold_counts(protocol, listing)],
        actors=listing.task.actors,
        teams=listing.task.teams,
        synthetic=listing.synthetic,
        frames=_spread(tally.frames),
        seconds=_spread(tally.seconds),
        people=_spread(tally.people),
        skeletons=dict(tally.skeletons),
        missing_joints=tally.missing_joints / tally.joints if tally.joints else None,
        duplicates=[list(same) for same in listing.duplicates],
        recordings=len(listing.recordings),
        hours=sum(each.duration_s for each in listing.recordings) / 3600,
    )


def _fold_counts(protocol: Protocol, listing: Listing) -> list[FoldCounts]:
    labels = {clip.id: clip.label for clip in listing.clips}

    def count(ids: Sequence[str]) -> dict[str, int]:
        return dict.fromkeys(listing.task.classes, 0) | Counter(labels[each] for each in ids)

    return [
        FoldCounts(protocol.name, fold.name, protocol.published, count(fold.train), count(fold.test))
        for fold in protocol.folds
    ]


def _spread(values: Sequence[float]) -> Spread | None:
    return Spread(*np.percentile(values, [0, 50, 100]).round(3).tolist()) if values else None
