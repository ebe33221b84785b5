"""Two made-up adults in a 640 x 360 picture, who walk towards each other and reach out."""

import numpy as np

from features.skeletons import SKELETONS

SIZE = np.array([640, 360])
_MIDDLE = {"head_top": 60, "head": 75, "nose": 78, "neck": 105, "spine": 140, "chest": 140, "torso": 180}
_LEFT = {"eye": (4, 74), "ear": (9, 77), "shoulder": (25, 105), "hip": (15, 180), "knee": (16, 240), "ankle": (17, 300)}
_NEAR = {"mouth": "ear", "inner": "eye", "outer": "eye", "toe": "ankle", "heel": "ankle", "foot": "ankle"}


def walkers(skeleton="coco17", frames=30):
    """(frames, 2, joints, 2), facing the camera."""
    progress = np.linspace(0, 1, frames)[:, None]
    body = np.stack([_joint(name, progress) for name in SKELETONS[skeleton].joints], axis=1)
    across = np.stack([140 + 110 * progress, 500 - 120 * progress], axis=1)
    return (body[:, None] + np.stack([across, np.zeros_like(across)], axis=-1)).round(1)


def _joint(name, progress):
    part, still = name.rpartition("_")[2], np.zeros_like(progress)
    part = _NEAR.get(part, part)
    if not name.startswith(("left", "right")):
        return still + np.array([0, _MIDDLE.get(name, 105)])
    angle = 0.1 + 1.4 * progress * name.startswith("left")
    arm = _LEFT["shoulder"] + np.hstack([np.sin(angle), np.cos(angle)]) * (41 if part == "elbow" else 78)
    return (still + _LEFT[part] if part in _LEFT else arm) * [1 if name.startswith("left") else -1, 1]


def with_depth(joints):
    """In metres from a camera, with y down."""
    metres = (joints - SIZE / 2) / 140
    return np.concatenate([metres, 3 + 0.2 * metres[..., :1]], axis=-1)


def extents(joints):
    """Left, top, right, bottom."""
    return np.concatenate([joints.min(2), joints.max(2)], axis=-1)


def mot_rows(boxes, rest="0.9,-1,-1,-1"):
    """`boxes` is (frames, people, 4), written as it is. `rest` ends every row, or is a list with each person's."""
    ends = [rest] * boxes.shape[1] if isinstance(rest, str) else rest
    return "".join(
        f"{frame + 1},{person + 1},{','.join(f'{side:.6g}' for side in boxes[frame, person])},{ends[person]}\n"
        for frame, person in np.ndindex(boxes.shape[:2])
    )
