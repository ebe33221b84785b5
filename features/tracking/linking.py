"""Identities for boxes or poses that arrive frame by frame, in any order and any unit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from features.boxes import sizes
from features.people import NOBODY, People
from features.tracking.association import Association, Identity, surprise

VERSION = 1
"""Names the shards of supplied boxes and poses. Raise it when the same people get other ids."""

_LIMIT = 22.0
"""Supplied people are nearly all real, so a poor fit is more likely the same person than a new one."""
_LIMIT_WITH_POSES = 44.0
_JOINT_NOISE = 0.05
"""How far a joint strays from where it is expected, in body lengths."""
_JOINT_WEIGHT = 5.0
"""Joints err together, so a whole pose counts as this many independent measurements."""
_SCENE_GAP_S = 0.5
"""After nobody was in view for this long, an array's people are called by their places again."""
_PLAIN_STEP = 0.1
"""A pose that moves less than this between frames, in body lengths, is the same person's."""


def link_people(people: People, by_place: bool = False) -> People:
    """The same people with ids, from 1, that follow them over time. Nobody is added or dropped; nothing looks ahead.

    Ids go by order of appearance, and from left to right; or with `by_place`, by the slot in which somebody appears.
    """
    if not _plainly_linked(people):
        return Linker(by_place).push(people)
    order = np.tile(np.argsort(people.boxes[0, :, 0], kind="stable"), (people.frames, 1))
    ids = order if by_place else np.tile(np.arange(people.slots), (people.frames, 1))
    return replace(people.rearranged(order), ids=ids + 1)


def _plainly_linked(people: People) -> bool:
    """Whether everybody stays in their slot, beyond doubt. It takes a fraction of the time of linking."""
    if people.keypoints is None or not people.frames or not people.slots or not people.present.all():
        return False
    joints, size = np.ascontiguousarray(np.moveaxis(people.keypoints, -1, 0)), sizes(people.boxes[1:])

    def steps(slots_on: int) -> np.ndarray:
        """In body lengths: to each pose from that in another slot of the frame before."""
        moved = np.sqrt(np.square(joints[:, 1:] - np.roll(joints[:, :-1], slots_on, axis=2)).sum(0))
        known = np.isfinite(moved)
        with np.errstate(invalid="ignore"):
            return moved.sum(-1, where=known) / known.sum(-1) / size

    own = (steps(0) < _PLAIN_STEP).all()
    return bool(own and all((steps(other) > 2 * _PLAIN_STEP).all() for other in range(1, people.slots)))


class Linker:
    """`link_people` for a clip that arrives in pieces."""

    def __init__(self, by_place: bool = False) -> None:
        self._association, self._by_place = Association(), by_place

    def push(self, people: People) -> People:
        """The next frames of the clip, linked. Their own ids and order are ignored."""
        present = people.present
        rows = [self._link(people, frame, np.flatnonzero(present[frame])) for frame in range(people.frames)]
        table = np.full((2, people.frames, max((row.shape[1] for row in rows), default=1)), NOBODY)
        for frame, row in enumerate(rows):
            table[:, frame, : row.shape[1]] = row
        return replace(people.rearranged(table[0]), ids=table[1])

    def _link(self, people: People, frame: int, slots: np.ndarray) -> np.ndarray:
        """(2, new slots): the old slot and the id of whoever takes each."""
        association = self._association
        association.advance(time_s := float(people.times_s[frame]))
        if self._by_place and all(time_s - each.seen_s > _SCENE_GAP_S for each in association.known) and not len(slots):
            association.known = []
        # Left to right, so that the order in the file changes nothing.
        slots = slots[np.argsort(people.boxes[frame, slots, 0], kind="stable")]
        boxes = people.boxes[frame, slots]
        if people.keypoints is None:
            poses, matched = None, association.match(association.known, boxes, lambda _: 0.0, _LIMIT)
        else:
            poses = people.keypoints[frame, slots]
            matched = association.match(association.known, boxes, partial(_pose_costs, poses, boxes), _LIMIT_WITH_POSES)
        found = [matched.get(index) or association.add(box) for index, box in enumerate(boxes)]
        if self._by_place and len(matched) < len(found):
            self._name({int(slots[at]) + 1: each for at, each in enumerate(found) if at not in matched}, found)
        if poses is not None:
            for person, pose in zip(found, poses, strict=True):
                person.look = pose - _origin(person, pose.shape[-1])
        columns = np.array([[*slots, NOBODY], [*(person.id for person in found), NOBODY]])
        return columns[:, association.seat(found)]

    def _name(self, newcomers: dict[int, Identity], found: Sequence[Identity]) -> None:
        """By their places. If somebody in view has that id, the next free one; somebody out of view is forgotten."""
        taken = {each.id for each in found if each not in newcomers.values()}
        for place, person in sorted(newcomers.items(), key=lambda each: (each[0] in taken, each[0])):
            person.id = next(each for each in count(place) if each not in taken)
            taken.add(person.id)
        known = self._association.known
        known[:] = [each for each in known if each in found or each.id not in taken]


def _origin(person: Identity, dimensions: int) -> np.ndarray:
    """Poses are remembered relative to the person's centre, so that they move on with it. Depth stays as it is."""
    return np.array([*person.centre, 0.0][:dimensions])


def _pose_costs(poses: np.ndarray, boxes: np.ndarray, people: Sequence[Identity]) -> np.ndarray:
    """(people, poses), over the joints that both have."""
    expected = np.array([person.look + _origin(person, poses.shape[-1]) for person in people])
    size = np.maximum(np.array([person.extent.max() for person in people])[:, None], sizes(boxes))
    costs = surprise(((expected[:, None] - poses) ** 2).sum(-1) / (size[..., None] * _JOINT_NOISE) ** 2)
    # One more joint of middling cost stands in where the two have none in common.
    return _JOINT_WEIGHT * (np.nansum(costs, -1) + 3) / (np.isfinite(costs).sum(-1) + 1)
