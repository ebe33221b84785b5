"""Several clips' actors as padded tensors: what every network takes."""

from collections.abc import Callable, Mapping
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
    """Each (clips, steps, people, width) float32."""

    def mapped(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        """Every tensor changed alike, as in a move to another device."""
        return Batch(
            steps=change(self.steps),
            present=change(self.present),
            boxes=change(self.boxes),
            teams=change(self.teams),
            joints=None if self.joints is None else change(self.joints),
            streams={name: change(stream) for name, stream in self.streams.items()},
        )

    def part(self, clips: slice, steps: int) -> "Batch":
        """A view of some clips, padded only to `steps`."""
        return Batch(
            steps=self.steps[clips],
            present=self.present[clips, :steps],
            boxes=self.boxes[clips, :steps],
            teams=self.teams[clips],
            joints=None if self.joints is None else self.joints[clips, :steps],
            streams={name: stream[clips, :steps] for name, stream in self.streams.items()},
        )
