"""Changes of scene, told from people alone, since a file of poses has no pictures."""

import numpy as np

from features.boxes import sizes
from features.people import NOBODY

_LEAP = 0.07
"""In body lengths: how much further than their pace so far explains a whole box may move between two frames."""
_SPURT = 0.5
"""In body lengths a second: more of the same, where frames are far apart."""
_MOST_SAY = 1.8
"""However far one of two people leaps, as when a tracker errs, the other must have moved a little too."""
_EMPTY_S = 0.7


class Cuts:
    def __init__(self) -> None:
        self._time_s, self._emptied = 0.0, False
        self._last: dict[int, tuple[np.ndarray, float]] = {}
        """Each person's box and speed in the last frame that showed anybody."""

    def before(self, time_s: float, ids: np.ndarray, boxes: np.ndarray) -> bool:
        """Whether the next frame follows an empty stretch, or those in it are all new or have mostly leapt."""
        here, gap_s, leaps, seen = ids != NOBODY, time_s - self._time_s, [], {}
        if not here.any():
            self._emptied = True
            return False
        for person, box, size in zip(ids[here].tolist(), boxes[here], sizes(boxes[here]).tolist(), strict=True):
            speed = np.inf
            if person in self._last:
                last, pace = self._last[person]
                # An outstretched arm moves one side of a box, and a leap moves the opposite one too.
                moved = float(np.abs(box - last).reshape(2, 2).min(0).max()) / size
                leaps.append(min(moved / (_LEAP + (_SPURT + 2 * pace) * gap_s), _MOST_SAY))
                speed = moved / gap_s
            seen[person] = box, speed
        cut = not leaps or sum(leaps) > len(leaps) or (self._emptied and gap_s > _EMPTY_S)
        self._time_s, self._last, self._emptied = time_s, seen, False
        return cut
