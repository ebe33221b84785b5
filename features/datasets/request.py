"""What a dataset's module is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from features.clips import Clip
from features.datasets.copies import Memory, originals, recording_of
from features.digests import files_below
from features.skeletons import Skeleton


@dataclass(frozen=True)
class Request:
    data: Path
    """Absolute, and known to exist."""
    skeletons: tuple[Skeleton, ...] = ()
    """The user's own, beside the built-in ones."""
    folds: int | None = None
    """How many to make, if the user said."""
    memory: Memory | None = None
    _originals: dict[str, str] = field(default_factory=dict)

    @cached_property
    def files(self) -> list[Path]:
        """Every file at any depth, since archives unpack with more or fewer folders around their content."""
        return list(files_below(self.data)) if self.data.is_dir() else [self.data]

    def recordings(self, clips: Sequence[Clip]) -> dict[str, str]:
        """For each clip id, a name for its recording that copies share. They are searched for once."""
        names = {clip.id: recording_of(clip.source) for clip in clips}
        if not self._originals.keys() >= set(names.values()):
            self._originals.update(originals((clip.source for clip in clips), self.skeletons, self.memory or _anew))
        return {each: self._originals[name] for each, name in names.items()}


def _anew(path: str, fact: str, work_out: Callable[[], str]) -> str:
    return work_out()
