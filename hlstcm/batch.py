"""Several clips' actors as padded tensors: what every network takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Actors at evenly spaced steps, in the units of `People`. Networks centre and scale them for themselves.

    What is missing or padded is NaN, and `present` is false in padding.
    """

    steps: Tensor
    """(clips,) int64: how many of the steps are real. The rest, at the end, are padding."""
    present: Tensor
    """(clips, steps, people) bool."""
    boxes: Tensor
    """(clips, steps, people, 4): left, top, right, bottom."""
    teams: Tensor
    """(clips, people) int64: 0, 1 or -1. With teams, the first half of the slots is team 0 and the second team 1."""
    joints: Tensor | None = None
    """(clips, steps, people, 15, 2 or 3), in the order of `features.skeletons.BODY_JOINTS`."""
    streams: Mapping[str, Tensor] = field(default_factory=dict)
    """Each (clips, steps, people, width)."""
