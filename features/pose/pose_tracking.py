"""BlazePose from frame to frame, with each skeleton kept on its own person.

The network sees one person in a crop, and does best when the crop is framed by that person's last pose. Left alone,
such a chain wanders to a neighbour, so each pose is held against the tracker's box and against the other poses.
"""

from itertools import combinations

import numpy as np

from features.boxes import overlap
from features.people import People
from features.pose.blazepose import SIZE, SKELETON, BlazePose, Pose, window_around
from features.video.change_detection import PersonChanges
from features.video.crops import Picture, body_size

_GOOD_FIT, _WORST_FIT = 0.6, 0.25
"""Below the first, a pose is tried again from the box. Below the second, it is missing."""

_CLOSE = 0.35
"""People whose boxes overlap by more than this can be taken for one."""

# In body sizes:
_RADIUS = 0.56
_FLESH = np.array([-0.04, -0.08, 0.04, 0.01])
"""How far a box reaches beyond the joints inside it."""
_SAME_BODY = 0.08
"""Two skeletons whose trunks are closer than this lie on one person."""
_HALF_DEPTH = 0.1
"""From where two people touch to the middle of each."""

_TRUNK = [SKELETON.joints.index(f"{side}_{part}") for side in ("left", "right") for part in ("ear", "shoulder", "hip")]


class PoseTracker:
    """One clip's last poses."""

    def __init__(self, network: BlazePose) -> None:
        self._network, self._changes = network, PersonChanges()
        self._last: dict[int, Pose] = {}
        self._looks: dict[int, Pose] = {}
        """What the network last made of each person alone."""
        self._clear_x: dict[int, float] = {}
        """Where each person was when their box last stood clear of the others."""

    def step(self, picture: Picture, people: People) -> list[np.ndarray]:
        """(joints, 3) for each person in one frame: x, y and confidence. Those who have not moved keep their joints."""
        network, boxes, still = self._network, people.boxes_by_id(0), self._changes.still(picture, people)
        self._looks = {
            person: self._looks[person] if person in still else _estimate(network, picture, box, self._last.get(person))
            for person, box in boxes.items()
        }
        poses = {person: pose for person, pose in self._looks.items() if _fit(pose, boxes[person]) >= _WORST_FIT}
        close = [(a, b) for a, b in combinations(boxes, 2) if overlap(boxes[a], boxes[b]) > _CLOSE]
        held = {person: x for person, x in self._clear_x.items() if any(person in pair for pair in close)}
        self._clear_x = {person: held.get(person, float(box[::2].mean())) for person, box in boxes.items()}
        for pair in close:
            if not all(person in poses for person in pair) or _same_body(poses[pair[0]], poses[pair[1]]):
                left, right = sorted(pair, key=self._clear_x.__getitem__)
                middle = (min(boxes[left][0], boxes[right][0]) + max(boxes[left][2], boxes[right][2])) / 2
                for person, side in ((left, -1), (right, 1)):
                    pose = _look_on_side(network, picture, boxes[person], middle, side)
                    if _fit(pose, boxes[person]) >= _WORST_FIT:
                        poses[person] = pose
        for a, b in combinations(list(poses), 2):
            if a in poses and b in poses and _same_body(poses[a], poses[b]):
                del poses[min(a, b, key=lambda person: _fit(poses[person], boxes[person]))]
        self._last = poses
        missing = np.full((len(SKELETON.joints), 3), np.nan)
        return [
            np.column_stack([poses[each].joints, poses[each].scores]) if each in poses else missing for each in boxes
        ]


def _look_on_side(network: BlazePose, picture: Picture, box: np.ndarray, middle: float, side: int) -> Pose:
    """One of two people in a hug, who meet at x = `middle`, with the other's side painted out."""
    hips, up = _upright(box)
    hips[0] = middle + side * _HALF_DEPTH * body_size(box)
    window = window_around(hips, up)
    crop = picture.crop(window, SIZE)
    crop[:, side * (window[0, 2] + window[0, 0] * np.arange(SIZE) / SIZE - middle) < 0] = crop.mean((0, 1))
    return network.estimate(crop, window)


def _estimate(network: BlazePose, picture: Picture, box: np.ndarray, last: Pose | None) -> Pose:
    def look(hips: np.ndarray, up: np.ndarray) -> Pose:
        window = window_around(hips, up)
        return network.estimate(picture.crop(window, SIZE), window)

    poses = [look(last.hips, last.up)] if last else []
    if not poses or _fit(poses[0], box) < _GOOD_FIT:
        poses.append(look(*_upright(box)))
    best = max(poses, key=lambda pose: _fit(pose, box))
    if last or _fit(best, box) < _WORST_FIT:
        return best
    refined = look(best.hips, best.up)  # A newcomer has no last pose to frame the crop, so their first does.
    return refined if _fit(refined, box) >= min(_fit(best, box), _GOOD_FIT) else best


def _upright(box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hips and spine of somebody who stands in `box`."""
    return (box[:2] + box[2:]) / 2, np.array([0, -_RADIUS * body_size(box)])


def _fit(pose: Pose, box: np.ndarray) -> float:
    """From 0 to 1: whether there is a person, times how well their joints fill `box`."""
    extent = np.concatenate([pose.joints.min(0), pose.joints.max(0)])
    return pose.presence * overlap(extent + _FLESH * body_size(box), box)


def _same_body(one: Pose, other: Pose) -> bool:
    # Sides are averaged first, since the network often exchanges them in profile.
    apart = (one.joints[_TRUNK] - other.joints[_TRUNK]).reshape(2, -1, 2).mean(0)
    return bool(np.linalg.norm(apart, axis=-1).mean() < _SAME_BODY * np.linalg.norm(one.up) / _RADIUS)
