"""Which piece of work each training worker takes next, and how far they all are."""

from collections.abc import Mapping, Sequence

WAIT = "wait"


class Board:
    """A Ray actor. Workers ask it, and never each other, so none waits for a slower one."""

    def __init__(self, needs: Mapping[str, Sequence[str]], weights: Mapping[str, float]) -> None:
        self._needs, self._weights = dict(needs), weights
        self._taken: dict[int, str] = {}
        self._shares: dict[str, float] = {}
        self._error: str | None = None

    def take(self, rank: int) -> str | None:
        """A key, WAIT, or None when all is done. What a lost worker held goes back when its successor asks."""
        self._taken.pop(rank, None)
        if self._error or not self._needs:
            return None
        taken = set(self._taken.values())
        for key, needs in self._needs.items():
            if key not in taken and not any(need in self._needs for need in needs):
                self._taken[rank] = key
                return key
        return WAIT

    def advance(self, key: str, share: float) -> None:
        self._shares[key] = share

    def finish(self, key: str) -> None:
        self._needs.pop(key, None)
        self._shares[key] = 1

    def fail(self, message: str) -> None:
        self._error = self._error or message

    def state(self) -> tuple[float, str | None]:
        """The weight of what is done, and the first error."""
        return sum(self._weights[key] * share for key, share in self._shares.items()), self._error
