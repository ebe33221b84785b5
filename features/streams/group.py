"""The group stream: the appearance of each team as a whole, repeated for each of its members."""

import numpy as np

from features.people import People
from features.streams.appearance import Appearance, Ids
from features.video.crops import body_size

_PROMINENT = 0.5
"""People smaller than this share of their team's tallest are in the background."""
_MARGIN = 0.1
"""In body heights."""


class Group(Appearance):
    version = 1

    def boxes(self, people: People) -> dict[Ids, np.ndarray]:
        """The box around each team's prominent people. Those without a team are one."""
        groups = {}
        for team in np.unique(people.teams[people.present]):
            members = people.present & (people.teams == team)
            sizes = body_size(people.boxes[members])
            prominent, margin = people.boxes[members][sizes >= _PROMINENT * sizes.max()], _MARGIN * sizes.max()
            box = np.concatenate([prominent[:, :2].min(0) - margin, prominent[:, 2:].max(0) + margin])
            groups[tuple(people.ids[members].tolist())] = box
        return groups
