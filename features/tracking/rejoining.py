"""Stitching without hindsight: somebody who turns up where another was just lost gets that id back."""

from dataclasses import replace

import numpy as np

from features.people import People
from features.tracking.stitching import JOIN_S, REACH, Track, misfit


class Rejoiner:
    """For one video's frames, in turn. The ids that it gives are mostly those that `tidy` would."""

    def __init__(self) -> None:
        self._names: dict[int, int] = {}
        """The tracker's ids of the last few seconds, and what they are called."""
        self._seen: dict[int, Track] = {}
        """By the tracker's id, the last sighting."""
        self._frame = 0

    def __call__(self, people: People) -> People:
        ids = [self._renamed(people, frame) for frame in range(people.frames)]
        return replace(people, ids=np.array(ids, np.int64))

    def _renamed(self, people: People, frame: int) -> list[int]:
        time_s, self._frame = float(people.times_s[frame]), self._frame + 1
        here = {
            person: Track(
                person, np.array([self._frame]), np.zeros(1, int), people.times_s[frame : frame + 1], box[None]
            )
            for person, box in people.boxes_by_id(frame).items()
        }
        self._seen = {person: each for person, each in self._seen.items() if time_s - each.times_s[0] <= JOIN_S}
        names = {person: self._names[person] for person in self._seen}
        is_cut = not here.keys() & names.keys() and any(
            each.frames[0] == self._frame - 1 for each in self._seen.values()
        )
        taken: set[int] = set()
        for person in sorted(here, key=lambda person: (person not in names, names.get(person) != person, person)):
            if person not in names and not is_cut:
                lost = [(misfit(each, here[person]), names[old]) for old, each in self._seen.items() if old not in here]
                fit, name = min((each for each in lost if each[1] not in taken), default=(REACH, person))
                names[person] = name if fit < REACH else person
            # Whoever was taken for lost may be back, beside the one who got their id.
            names[person] = person if names.get(person, person) in taken else names.get(person, person)
            taken.add(names[person])
        self._names, self._seen = names, self._seen | here
        return [names.get(person, person) for person in people.ids[frame].tolist()]
