"""From one pair's logits, step by step, to where its events start and end."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hlstcm.models.detector.settings import RATE_HZ

OUT_OF_REACH = -12.0
"""The logit of a pair that is not considered."""


@dataclass
class Switch:
    """The likeliest path through background and event, at a `cost` for each change (Page's CUSUM, 1954).

    It changes once the evidence against the present state outweighs the cost, and dates the change to where that
    evidence began. So it never takes anything back, and remembers nothing else.
    """

    bias: float
    """Is added to the logit that an event begins."""
    cost: float
    """In logits times seconds."""
    on: bool = False
    doubt: float = 0.0
    doubted: int = 0
    """For how many steps there has been doubt."""

    def step(self, begins: float, goes_on: float) -> int:
        """If the state changes: how many steps, this one included, belong to the new state. Otherwise 0."""
        evidence = (goes_on if self.on else begins + self.bias) / RATE_HZ
        self.doubt = max(self.doubt + (-evidence if self.on else evidence), 0.0)
        self.doubted = self.doubted + 1 if self.doubt else 0
        if self.doubt <= self.cost:
            return 0
        steps, self.on, self.doubt, self.doubted = self.doubted, not self.on, 0.0, 0
        return steps


def spans_in(logits: Iterable[Sequence[float]], bias: float, cost: float) -> list[tuple[int, int]]:
    """Each event's first step, and the step after its last."""
    switch, changes, count = Switch(bias, cost), [], 0
    for count, both in enumerate(logits, 1):
        if steps := switch.step(*both):
            changes.append(count - steps)
    return list(zip(changes[::2], [*changes[1::2], count - switch.doubted], strict=False))
