"""Clips, their labels and their splits: what a dataset lists, before any of it is read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

Media = Literal["video", "poses", "boxes"]
"""The most that every clip of a dataset has. Poses can be found in video, and boxes in both."""


@dataclass(frozen=True)
class Supplied:
    """Boxes or poses that come with a clip."""

    path: str
    """A file, or a folder of per-frame files."""
    format: str
    """Which reader in `features.formats` opens it."""
    member: str = ""
    """Which clip, where one file holds many."""


@dataclass(frozen=True)
class Source:
    """Everything that decides what is extracted for a clip. Labels and splits are not part of it."""

    video: str | None = None
    """A video file or a folder of frames."""
    tracks: Supplied | None = None
    poses: Supplied | None = None
    start_s: float | None = None
    end_s: float | None = None
    """The clip is the frames with start_s <= time < end_s, counted from the recording's first frame."""
    fps: float | None = None
    """For files that carry no frame rate."""
    named_actors: bool = False
    """The clip names its actors by the ids that `hlstcm track` gives for the whole recording."""

    @property
    def paths(self) -> tuple[str, ...]:
        """The files and folders that are read, the main one first."""
        supplied = [each.path for each in (self.poses, self.tracks) if each]
        return (self.video, *supplied) if self.video else tuple(supplied)

    @property
    def needs_tracking(self) -> bool:
        return self.tracks is None and self.poses is None


@dataclass(frozen=True)
class Clip:
    id: str
    """Unique in its dataset, and readable: usually the path below the dataset's folder."""
    label: str
    group: str
    """What must not straddle a split, such as a pair of subjects."""
    source: Source
    actors: tuple[int, ...] = ()
    """The ids of the people who matter, where the dataset names them."""
    actor: int | None = None
    """The id of the one who acts on the others, where the dataset says."""


@dataclass(frozen=True)
class Recording:
    """An untrimmed recording. Whatever is not one of its events is background."""

    id: str
    source: Source
    duration_s: float
    starts_s: tuple[float, ...]
    """The time of each chunk's first frame."""
    events: tuple[str, ...]
    """Clip ids."""

    @property
    def chunks(self) -> tuple[Clip, ...]:
        """What is extracted. The last reaches past the end, so that no rounding loses a frame."""
        spans = zip(self.starts_s, (*self.starts_s[1:], self.duration_s + 1), strict=True)
        return tuple(
            Clip(f"{self.id} [{number}]", "", "", replace(self.source, start_s=start_s, end_s=end_s))
            for number, (start_s, end_s) in enumerate(spans, 1)
        )


def media_of(sources: Iterable[Source]) -> Media:
    kinds = {"video" if source.video else "poses" if source.poses else "boxes" for source in sources}
    return "boxes" if "boxes" in kinds else "poses" if "poses" in kinds else "video"


@dataclass(frozen=True)
class Task:
    """What a model must know about a dataset, apart from its clips."""

    classes: tuple[str, ...]
    actors: int = 2
    """The most people that take part in one clip."""
    teams: bool = False
    """Whether the actors form a left and a right team."""
    mirrored_classes: Mapping[str, str] = field(default_factory=dict)
    """Classes that turn into each other in a mirror, in both directions."""
    candidates: int = 0
    """Networks that learn who matters are given up to this many people: the likeliest `actors`, and then others."""


@dataclass(frozen=True)
class Fold:
    name: str
    train: tuple[str, ...]
    test: tuple[str, ...]
    """Clip ids."""
    task: Task | None = None
    """Where these training clips call for another task than the listing's."""
    searched: tuple[str, ...] = ()
    """The ids of the recordings that are tested. The others are trained on."""


@dataclass(frozen=True)
class Protocol:
    name: str
    folds: tuple[Fold, ...]
    """Several folds are a cross-validation; one is a fixed split."""
    published: bool = False
    """Whether these are exactly the clips and splits of the dataset's published protocol."""
    shared_recordings: tuple[str, ...] = ()
    """Recordings of which one part is trained on and another tested on, which flatters the accuracy."""


@dataclass(frozen=True)
class Listing:
    """A dataset as found on disk."""

    task: Task
    """That of the model for use."""
    clips: tuple[Clip, ...]
    protocols: tuple[Protocol, ...]
    """Empty where a study trains without testing."""
    problems: tuple[str, ...] = ()
    """What stops a study, each a line that names its file."""
    notes: tuple[str, ...] = ()
    """What a study goes on despite, such as a partial copy."""
    synthetic: bool = False
    every_frame: bool = False
    """Clips are a few frames long, so extraction keeps them all."""
    duplicates: tuple[tuple[str, ...], ...] = ()
    """Sets of ids of clips that show the same people in the same frames."""
    recordings: tuple[Recording, ...] = ()
    """If there are any, the clips are their events."""

    @property
    def extracted(self) -> tuple[Clip, ...]:
        """The clips, or else the chunks of the recordings."""
        return tuple(chunk for recording in self.recordings for chunk in recording.chunks) or self.clips

    @property
    def media(self) -> Media:
        return media_of(each.source for each in self.recordings or self.clips)

    def task_for(self, fold: Fold | None) -> Task:
        """The task as judged from a fold's training clips alone. None stands for the model for use."""
        return (fold and fold.task) or self.task

    def training_clips(self, fold: Fold | None) -> tuple[Clip, ...]:
        """Those of a fold. The model for use (None) gets every clip, unless the first protocol is a fixed split."""
        if not (fold := fold or self._fixed_split):
            return self.clips
        ids = set(fold.train)
        return tuple(clip for clip in self.clips if clip.id in ids)

    def training_recordings(self, fold: Fold | None) -> tuple[Recording, ...]:
        tested = set(fold.searched) if (fold := fold or self._fixed_split) else set()
        return tuple(recording for recording in self.recordings if recording.id not in tested)

    @property
    def _fixed_split(self) -> Fold | None:
        return self.protocols[0].folds[0] if self.protocols and len(self.protocols[0].folds) == 1 else None
