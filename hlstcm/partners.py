"""Swapping partners between clips: a test of whether a model reads the relation, or only each person alone."""

from dataclasses import replace

import numpy as np

from features.actors import trimmed
from features.people import People


def with_partner_from(pair: People, donor: People) -> People | None:
    """`pair`'s first actor with the donor's second, who is stretched to its length and stood in the old one's place.

    None unless both clips show exactly two actors in the same way.
    """
    pair, donor = trimmed(pair.narrowed(2)), trimmed(donor.narrowed(2))
    if not all(clip.slots == 2 and clip.present.any(0).all() for clip in (pair, donor)):
        return None
    if _layout(pair) != _layout(donor):
        return None
    donor = donor.at(np.linspace(0, donor.frames - 1, pair.frames).round().astype(int))
    if not donor.present[:, 1].any():
        return None
    old, new = (np.nanmean(clip.boxes[:, 1], axis=0).reshape(2, 2) for clip in (pair, donor))
    scale = (old[1, 1] - old[0, 1]) / max(new[1, 1] - new[0, 1], 1e-9)
    shift = old.mean(0) - scale * new.mean(0)

    def spliced(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.stack([own[:, 0], other[:, 1].astype(own.dtype)], axis=1)

    keypoints = None
    if pair.keypoints is not None and donor.keypoints is not None:
        moved = donor.keypoints * scale
        moved[..., :2] += shift
        depths = [joints[:, 1, :, 2:][np.isfinite(joints[:, 1, :, 2:])] for joints in (pair.keypoints, moved)]
        if all(depth.size for depth in depths):
            moved[..., 2] += depths[0].mean() - depths[1].mean()
        keypoints = spliced(pair.keypoints, moved)
    return replace(
        pair,
        ids=spliced(pair.ids, donor.ids),
        boxes=spliced(pair.boxes, donor.boxes * scale + np.tile(shift, 2)),
        keypoints=keypoints,
        scores=None,
        box_scores=None,
        streams={name: spliced(values, donor.streams[name]) for name, values in pair.streams.items()},
    )


def _layout(people: People) -> tuple[object, ...]:
    return people.skeleton, None if people.keypoints is None else people.keypoints.shape[3], set(people.streams)
