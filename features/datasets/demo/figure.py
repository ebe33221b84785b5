"""An articulated figure, seen from between the side and the front. Lengths are in body heights."""

from dataclasses import dataclass

import numpy as np

Curve = np.ndarray | float
"""A value in each frame, or one for all."""
Limb = tuple[Curve, Curve]
"""The angles of a limb's upper and lower part, in degrees: 0 hangs down, 90 points forward and 180 up."""


@dataclass(frozen=True)
class Posture:
    """A figure's movement, in its own terms: it faces forward, and its partner is ahead."""

    forward: np.ndarray
    """(frames,) where the hips are; the two figures meet at 0."""
    lean: Curve = 0.0
    """Degrees, forward."""
    near_arm: Limb = (-4.0, 10.0)
    far_arm: Limb = (6.0, 20.0)
    near_leg: Limb = (-3.0, -6.0)
    far_leg: Limb = (7.0, 2.0)


def joints_of(posture: Posture, facing: int) -> np.ndarray:
    """(frames, 15, 2) in the order of BODY_JOINTS, facing right (1) or left (-1), with the ground at y = 0."""
    frames = len(posture.forward)

    def along(degrees: Curve, length: float) -> np.ndarray:
        angle = np.radians(np.broadcast_to(degrees, frames))
        return length * np.stack([facing * np.sin(angle), np.cos(angle)], axis=-1)

    def limb(root: np.ndarray, across: float, angles: Limb, length: float) -> list[np.ndarray]:
        root = root + np.array([across, 0])
        middle = root + along(angles[0], length)
        return [root, middle, middle + along(angles[1], length)]

    hips = np.stack([facing * posture.forward, np.zeros(frames)], axis=-1)
    torso, shoulders, neck, head = (hips + along(180 - posture.lean, length) for length in (0.13, 0.27, 0.31, 0.42))
    # The left side is the far one for a figure that faces right.
    left_arm, right_arm = (posture.far_arm, posture.near_arm)[::facing]
    left_leg, right_leg = (posture.far_leg, posture.near_leg)[::facing]
    arms = [*limb(shoulders, 0.04, left_arm, 0.17), *limb(shoulders, -0.04, right_arm, 0.17)]
    legs = [*limb(hips, 0.025, left_leg, 0.23), *limb(hips, -0.025, right_leg, 0.23)]
    joints = np.stack([head, neck, torso, *arms, *legs], axis=1)
    joints[..., 1] -= joints[..., 1].max(axis=1, keepdims=True)  # the lower foot stands on the ground
    return joints
