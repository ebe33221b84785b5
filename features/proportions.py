"""Measures of how human a set of poses is, in any unit. What cannot be measured is NaN."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from features.people import People

_HEAD, _NECK, _SHOULDERS, _ELBOWS, _HIPS = 0, 1, [3, 6], [4, 7], [9, 12]
_BONES = np.array(
    [(3, 9), (6, 12), (3, 4), (6, 7), (4, 5), (7, 8), (9, 10), (12, 13), (10, 11), (13, 14), (3, 6), (9, 12)]
)
"""Places in BODY_JOINTS: the trunk's sides, upper arms, forearms, thighs and shins; then across shoulders and hips."""
_LENGTHS = np.array([1, 1, 0.55, 0.55, 0.5, 0.5, 0.8, 0.8, 0.8, 0.8, 0.7, 0.42])
"""Of those bones in an adult, in trunks."""
_LONG = slice(10)
"""The bones that keep their length in a picture when someone turns round."""


@dataclass(frozen=True, eq=False)
class Bodies:
    joints: np.ndarray
    """(poses, 15, 2 or 3), in the order of BODY_JOINTS."""

    @classmethod
    def of(cls, people: People) -> "Bodies":
        """Everybody in every frame."""
        assert people.keypoints is not None and people.skeleton is not None
        return cls(people.skeleton.to_body(people.keypoints[people.present]).astype(np.float64))

    @cached_property
    def _bones(self) -> np.ndarray:
        """(poses, bones, dims)."""
        return self.joints[:, _BONES[:, 0]] - self.joints[:, _BONES[:, 1]]

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.linalg.norm(self._bones, axis=-1)

    @cached_property
    def _trunks(self) -> np.ndarray:
        """(poses,): the length of each trunk, as all the long bones in view suggest it."""
        return _mean(self._lengths[:, _LONG] / _LENGTHS[_LONG], 1)

    @cached_property
    def misfit(self) -> float:
        """How far a typical pose's bones are from an adult's proportions: the mean of |log ratio|."""
        errors = np.log((self._lengths / _LENGTHS / self._trunks[:, None]).clip(0.05, 20))
        errors[:, _LONG.stop :] = errors[:, _LONG.stop :].clip(min=0)  # shoulders and hips are narrow from the side
        return _quantile(_mean(np.abs(errors), 1)[np.isfinite(errors).sum(1) >= 4], 0.5)

    @cached_property
    def look_human(self) -> bool:
        """Of human proportions, and jointed: among random points, a bone is as long as any other distance."""
        spread = np.sqrt(2 * _mean(np.square(self.joints - _mean(self.joints, 1)[:, None]).sum(-1), 1))
        return self.misfit < 0.3 and _quantile(_mean(self._lengths, 1) / spread, 0.5) < 0.7

    @cached_property
    def breadth(self) -> float:
        """The furthest that a bone reaches sideways, as a share of its length. About 1, unless all stay side-on."""
        bones = np.abs(self._bones) / _mean(self._lengths[:, :2], 1)[:, None, None]
        sideways, upright = np.linalg.norm(bones[..., ::2], axis=-1), bones[..., 1]
        return float(
            np.fmax.reduce(
                [
                    _quantile(sideways[:, bone], 0.9) / np.fmax(_quantile(upright[:, bone], 0.9), length)
                    for bone, length in enumerate(_LENGTHS)
                ]
            )
        )

    @property
    def unsteadiness(self) -> float:
        """How much the limbs vary in length from pose to pose, relative to the trunk. Rounding counts for nothing."""
        lengths = np.log(self._lengths[:, 2 : _LONG.stop] / _mean(self._lengths[:, :2], 1)[:, None])
        return float(np.maximum(_mean(np.sqrt(_mean(np.square(lengths - _mean(lengths, 0)), 0)), 0), 1e-3))

    @property
    def are_at_origin(self) -> bool:
        """Whether nearly every pose has its hips, its shoulders or its middle at x = y = 0."""
        hips, shoulders = (self.joints[:, pair, :2].mean(1) for pair in (_HIPS, _SHOULDERS))
        away = np.linalg.norm([hips, shoulders, (hips + shoulders) / 2], axis=-1) / self._trunks
        return any(_quantile(each, 0.9) < 0.15 for each in away)

    def heading(self, axis: int) -> np.ndarray:
        """(poses,): the cosine between an axis and the way from hips to shoulders; for y, within the picture."""
        ways = _mean(self._bones[:, :2], 1)
        if np.isnan(ways).all():  # upper bodies: from the elbows to the head, where the neck lies between them
            head, neck, elbows = self.joints[:, _HEAD], self.joints[:, _NECK], _mean(self.joints[:, _ELBOWS], 1)
            ways = np.where(((head - neck) * (neck - elbows)).sum(1, keepdims=True) > 0, head - elbows, np.nan)
        # From above, a trunk is short in the picture and can point anywhere. That is no heading.
        lengths = np.linalg.norm(ways, axis=1)
        squatness = _quantile(self._lengths[:, _LONG.stop] / _LENGTHS[_LONG.stop] / lengths, 0.5)
        least = lengths * np.fmax(0.6, 0.9 * squatness)
        return ways[:, axis] / np.maximum(np.linalg.norm(ways[:, : axis + 1], axis=1), least)


def _mean(values: np.ndarray, axis: int) -> np.ndarray:
    """Of the finite values. This and `_quantile` are several times faster than NumPy's, and do not warn."""
    known = np.isfinite(values)
    return np.where(known, values, 0).sum(axis) / known.sum(axis)


def _quantile(values: np.ndarray, share: float) -> float:
    known = np.sort(values[np.isfinite(values)])
    return float(known[int(share * len(known))]) if len(known) else np.nan
