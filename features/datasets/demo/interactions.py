"""What the two figures do in each class."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from features.datasets.demo.figure import Limb, Posture

Pair = tuple[Posture, Posture]


def _rise(progress: np.ndarray, start: float, end: float) -> np.ndarray:
    """Smoothly from 0 to 1."""
    share = np.clip((progress - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)


def _towards(limb: Limb, target: Limb, share: np.ndarray) -> Limb:
    return limb[0] + share * (target[0] - limb[0]), limb[1] + share * (target[1] - limb[1])


def _walking(forward: np.ndarray, rng: Generator) -> Posture:
    """Limbs that swing with the distance covered, and rest when the figure does."""
    pace = np.clip(np.abs(np.gradient(forward)) * 60, 0, 1)
    phase = forward * 13 + rng.uniform(0, 2 * np.pi)
    swing, lift = 22 * pace * np.sin(phase), 20 * pace * np.cos(phase)
    return Posture(
        forward,
        lean=rng.uniform(-2, 4),
        near_arm=(-4 - swing, 10 - swing),
        far_arm=(6 + swing, 20 + swing),
        near_leg=(swing - 3, swing - 6 - lift.clip(min=0)),
        far_leg=(7 - swing, 2 - swing + lift.clip(max=0)),
    )


def _approaching(progress: np.ndarray, rng: Generator, stop: float, by: float) -> Posture:
    return _walking(-stop - rng.uniform(0.15, 0.35) * (1 - _rise(progress, -0.1, by)), rng)


def _high_five(progress: np.ndarray, rng: Generator) -> Pair:
    moment = rng.uniform(0.48, 0.62)
    reach = _rise(progress, moment - 0.4, moment - 0.05) - _rise(progress, moment + 0.12, moment + 0.42)

    def one() -> Posture:
        walk = _approaching(progress, rng, stop=0.26, by=moment)
        return replace(walk, lean=walk.lean + 5 * reach, near_arm=_towards(walk.near_arm, (118, 148), reach))

    return one(), one()


def _hug(progress: np.ndarray, rng: Generator) -> Pair:
    moment = rng.uniform(0.5, 0.68)
    hold = _rise(progress, moment - 0.4, moment)

    def one() -> Posture:
        walk = _approaching(progress, rng, stop=0.15, by=moment)
        near, far = _towards(walk.near_arm, (38, 92), hold), _towards(walk.far_arm, (92, 48), hold)
        return replace(walk, lean=walk.lean + 7 * hold, near_arm=near, far_arm=far)

    return one(), one()


def _push(progress: np.ndarray, rng: Generator) -> Pair:
    moment = rng.uniform(0.4, 0.55)
    shove = _rise(progress, moment - 0.3, moment) - _rise(progress, moment + 0.2, moment + 0.5)
    walk = _approaching(progress, rng, stop=0.28, by=moment)
    near, far = _towards(walk.near_arm, (84, 94), shove), _towards(walk.far_arm, (94, 102), shove)
    thrown = _rise(progress, moment - 0.04, moment + 0.42)
    stagger, reel = _walking(-0.2 - rng.uniform(0.35, 0.5) * thrown, rng), np.sin(np.pi * thrown)
    return (
        replace(walk, lean=walk.lean + 18 * shove, near_arm=near, far_arm=far),
        replace(stagger, lean=stagger.lean - 22 * reel, near_arm=_towards(stagger.near_arm, (-50, -20), reel)),
    )


def _kick(progress: np.ndarray, rng: Generator) -> Pair:
    moment = rng.uniform(0.42, 0.58)
    kick = _rise(progress, moment - 0.3, moment - 0.03) - _rise(progress, moment + 0.12, moment + 0.4)
    walk = _approaching(progress, rng, stop=0.3, by=moment - 0.15)
    leg, arm = _towards(walk.near_leg, (88, 92), kick), _towards(walk.near_arm, (-45, -15), kick)
    flinch = _rise(progress, moment - 0.1, moment + 0.15)
    dodge = _walking(-0.26 - rng.uniform(0.08, 0.18) * flinch, rng)
    return (
        replace(walk, lean=walk.lean - 20 * kick, near_leg=leg, near_arm=arm),
        replace(dodge, lean=dodge.lean + 32 * flinch, near_arm=_towards(dodge.near_arm, (-25, 60), flinch)),
    )


def _exercise(progress: np.ndarray, rng: Generator, lag: float) -> Pair:
    """Both crouch and stretch, one `lag` of a cycle behind. The start is uniform, so neither alone shows the lag."""
    cycles, start = rng.uniform(1.2, 1.8), rng.uniform()

    def one(behind: float) -> Posture:
        up = 0.5 + 0.5 * np.sin(2 * np.pi * (cycles * progress + start - behind + rng.normal(0, 0.015)))
        depth = rng.uniform(0.85, 1.1) * (1 - up)
        return Posture(
            forward=-rng.uniform(0.46, 0.62) - 0.04 * depth,
            lean=24 * depth - 3,
            near_arm=(10 + 145 * up, 25 + 140 * up),
            far_arm=(22 + 120 * up, 40 + 115 * up),
            near_leg=(62 * depth - 3, -6 - 40 * depth),
            far_leg=(7 + 60 * depth, 2 - 44 * depth),
        )

    return one(0), one(lag)


INTERACTIONS: Mapping[str, Callable[[np.ndarray, Generator], Pair]] = {
    "high_five": _high_five,
    "hug": _hug,
    "kick": _kick,
    "mirror": partial(_exercise, lag=0.0),
    "push": _push,
    "take_turns": partial(_exercise, lag=0.5),
}
"""Each takes the clip's progress in each frame, from 0 to 1."""
