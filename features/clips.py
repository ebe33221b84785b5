"""Clips, their labels and their splits: what a dataset lists, before any of it is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field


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

    @property
    def filmed(self) -> bool:
        """Whether every clip has video."""
        return all(clip.source.video for clip in self.clips)

    def task_for(self, fold: Fold | None) -> Task:
        """The task as judged from a fold's training clips alone. None stands for the model for use."""
        return (fold and fold.task) or self.task

    def training_clips(self, fold: Fold | None) -> tuple[Clip, ...]:
        """Those of a fold. The model for use (None) gets every clip, unless the first protocol is a fixed split."""
        if fold is None and self.protocols and len(self.protocols[0].folds) == 1:
            fold = self.protocols[0].folds[0]
        if fold is None:
            return self.clips
        ids = set(fold.train)
        return tuple(clip for clip in self.clips if clip.id in ids)
