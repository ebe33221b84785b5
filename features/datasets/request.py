"""What a dataset's module is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from features.digests import content_digest, files_below
from features.skeletons import Skeleton

Digest = Callable[[Path], str]


@dataclass(frozen=True)
class Request:
    data: Path
    """Absolute, and known to exist."""
    skeletons: tuple[Skeleton, ...] = ()
    """The user's own, beside the built-in ones."""
    digest: Digest = content_digest
    folds: int | None = None
    """How many to make, if the user said."""

    @cached_property
    def files(self) -> list[Path]:
        """Every file at any depth, since archives unpack with more or fewer folders around their content."""
        return list(files_below(self.data)) if self.data.is_dir() else [self.data]
