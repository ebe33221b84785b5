"""The generated demo: videos of two figures, with their boxes and joints, laid out as a `folder` dataset.

The figures are seen from between the side and the front. Their lengths are in body heights.
"""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from features.skeletons import BODY
from features.video.writing import write_video

CLASSES = ("high_five", "hug", "kick", "mirror", "push", "take_turns")
RELATIONAL_CLASSES = ("mirror", "take_turns")
"""Each figure alone moves alike in these two. Only how the two movements relate tells them apart."""

FPS = 15
WIDTH, HEIGHT = 224, 144
_PAN = 12
"""The furthest that the camera moves each way, in pixels."""
_TEST_SHARE = 0.3
HEAD_RADIUS = 0.078
"""In body heights."""

_SHIFT = 4  # OpenCV takes fractions of a pixel as fixed-point numbers
_SCENES = (  # sky, horizon, hills, ground
    ((176, 216, 242), (232, 244, 248), (178, 212, 190), (204, 224, 172)),
    ((250, 214, 186), (254, 240, 216), (226, 190, 184), (238, 216, 182)),
    ((202, 204, 240), (244, 230, 240), (184, 190, 222), (216, 216, 230)),
    ((180, 228, 228), (240, 248, 236), (160, 204, 204), (242, 230, 196)),
)
_SHIRTS = ((226, 76, 66), (240, 146, 36), (30, 150, 136), (52, 116, 206), (142, 84, 190), (220, 80, 144), (74, 156, 66))
_TROUSERS = ((44, 58, 92), (62, 62, 70), (98, 70, 52), (38, 84, 96))
_SKINS = ((236, 184, 148), (212, 152, 110), (168, 112, 74), (118, 78, 54))
_HAIRS = ((40, 32, 30), (96, 58, 34), (176, 108, 44), (88, 88, 96))

Colour = tuple[int, ...]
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


Pair = tuple[Posture, Posture]


@dataclass(frozen=True)
class Figure:
    joints: np.ndarray
    """(frames, 15, 2) in pixels."""
    heights: np.ndarray
    """(frames,) in pixels: the camera zooms."""
    facing: int
    colours: tuple[Colour, ...]
    """Shirt, trousers, skin and hair."""


def generate(folder: Path, clips_per_class: int = 27) -> None:
    """Writes the demo, the same every time. Three in ten of each class's clips are for testing."""
    for kind in ("clips", "tracks"):
        (folder / kind).mkdir(parents=True, exist_ok=True)

    def write_clip(place: int, number: int) -> str:
        name = f"{CLASSES[place]}_{number:02}"
        video, tracks, poses = f"clips/{name}.mp4", f"tracks/{name}.txt", f"clips/{name}.npz"
        figures, frames = film(CLASSES[place], np.random.default_rng([place, number]))
        write_video(folder / video, frames, FPS)
        (folder / tracks).write_text("".join(_track_lines(figures)))
        keypoints = np.stack([figure.joints for figure in figures], axis=1).astype(np.float32)
        np.savez(folder / poses, keypoints=keypoints, skeleton=BODY.name, fps=FPS)
        split = "test" if number < max(1, round(_TEST_SHARE * clips_per_class)) else "train"
        return f"{video},{CLASSES[place]},{split},{tracks},{poses}\n"

    with ThreadPoolExecutor(4) as pool:  # Painting and encoding release Python's lock.
        rows = pool.map(write_clip, *zip(*product(range(len(CLASSES)), range(clips_per_class)), strict=True))
        (folder / "clips.csv").write_text("path,label,split,tracks,poses\n" + "".join(rows))


def film(label: str, rng: Generator) -> tuple[list[Figure], Iterator[np.ndarray]]:
    """One clip's figures, and its frames, which are painted as they are asked for."""
    progress = np.linspace(0, 1, rng.integers(25, 34))
    ground = rng.uniform(0.88, 0.94) * HEIGHT
    zoom = rng.uniform(78, 98) * (1 + rng.uniform(-0.05, 0.05) * progress)
    pan = np.rint(np.linspace(rng.uniform(-_PAN, _PAN), rng.uniform(-_PAN, _PAN), len(progress))).astype(int)
    centre = np.stack([WIDTH / 2 + rng.uniform(-8, 8) - pan, np.full(len(pan), ground)], axis=-1)
    figures = []
    postures, facings = INTERACTIONS[label](progress, rng), rng.permutation([1, -1]).tolist()
    for posture, facing, colours in zip(postures, facings, _outfits(rng), strict=True):
        heights = zoom * rng.uniform(0.93, 1.07)
        joints = _joints_of(posture, facing) * heights[:, None, None] + centre[:, None]
        figures.append(Figure(joints, heights, facing, colours))
    backdrop = _scenery(WIDTH + 2 * _PAN, HEIGHT, int(ground - rng.uniform(22, 40)), rng)

    def frames() -> Iterator[np.ndarray]:
        for frame, left in enumerate(pan + _PAN):
            pixels = backdrop[:, left : left + WIDTH].copy()
            _paint(pixels, figures, frame, ground=tuple(backdrop[-1, 0].tolist()))
            yield pixels

    return figures, frames()


def _track_lines(figures: list[Figure]) -> Iterator[str]:
    for person, figure in enumerate(figures, 1):
        margin = HEAD_RADIUS * figure.heights[:, None]
        corner = figure.joints.min(axis=1) - margin
        size = figure.joints.max(axis=1) + margin - corner
        for frame, ((x, y), (width, height)) in enumerate(zip(corner, size, strict=True), 1):
            yield f"{frame},{person},{x:.1f},{y:.1f},{width:.1f},{height:.1f},1,-1,-1,-1\n"


def _joints_of(posture: Posture, facing: int) -> np.ndarray:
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


def _outfits(rng: Generator) -> list[tuple[Colour, ...]]:
    """Colours for two figures, with none in common."""
    parts = (_SHIRTS, _TROUSERS, _SKINS, _HAIRS)
    return list(zip(*([part[each] for each in rng.permutation(len(part))[:2]] for part in parts), strict=True))


def _scenery(width: int, height: int, horizon: int, rng: Generator) -> np.ndarray:
    sky, haze, hills, ground = _SCENES[rng.integers(len(_SCENES))]
    rows = np.concatenate([np.linspace(sky, haze, horizon), np.tile(ground, (height - horizon, 1))])
    pixels = np.repeat(rows.astype(np.uint8)[:, None], width, axis=1)
    above = pixels[:horizon]
    for x, y, size in rng.uniform((0, 8, 10), (width, horizon / 2, 20), (3, 3)):
        _ellipse(above, (x, y), (size * 1.5, size * 0.3), (252, 252, 252))
        _ellipse(above, (x - size * 0.2, y - size * 0.25), (size * 0.7, size * 0.4), (252, 252, 252))
    for shade in (1.06, 1.0):
        for x, across, up in rng.uniform((0, 50, 10), (width, 110, 32), (3, 3)):
            _ellipse(above, (x, horizon), (across, up * shade**6), _shaded(hills, shade))
    return pixels


def _paint(pixels: np.ndarray, figures: list[Figure], frame: int, ground: Colour) -> None:
    for figure in figures:
        joints, height = figure.joints[frame], figure.heights[frame]
        below = (joints[2, 0], joints[:, 1].max() + 0.025 * height)
        _ellipse(pixels, below, (0.2 * height, 0.03 * height), _shaded(ground, 0.86))
    for figure in figures:
        _paint_figure(pixels, figure, frame)


def _paint_figure(pixels: np.ndarray, figure: Figure, frame: int) -> None:
    joints, height = figure.joints[frame], float(figure.heights[frame])
    shirt, trousers, skin, hair = figure.colours
    points = np.rint(joints * (1 << _SHIFT)).astype(int).tolist()

    def stroke(path: list[list[int]], colours: tuple[Colour, ...], width: float, shade: float = 1.0) -> None:
        for (start, end), colour in reversed(list(zip(pairwise(path), colours, strict=True))):
            cv2.line(pixels, start, end, _shaded(colour, shade), round(width * height), cv2.LINE_AA, _SHIFT)

    def between(one: int, other: int) -> list[int]:
        return [(a + b) // 2 for a, b in zip(points[one], points[other], strict=True)]

    far, near = (0, 3)[:: figure.facing]
    stroke(points[3 + far : 6 + far], (shirt, skin), 0.05, shade=0.8)
    stroke(points[9 + far : 12 + far], (trousers, trousers), 0.065, shade=0.75)
    stroke(points[9 + near : 12 + near], (trousers, trousers), 0.065)
    stroke([between(3, 6), between(9, 12)], (shirt,), 0.13)
    (x, y), radius = joints[0], HEAD_RADIUS * height
    _ellipse(pixels, (x, y), (radius, radius), hair)
    _ellipse(pixels, (x + 0.22 * radius * figure.facing, y + 0.2 * radius), (0.78 * radius, 0.78 * radius), skin)
    _ellipse(pixels, (x + 0.55 * radius * figure.facing, y + 0.05 * radius), (0.6, 0.6), (40, 32, 30))
    stroke(points[3 + near : 6 + near], (_shaded(shirt, 1.12), skin), 0.05)


def _ellipse(pixels: np.ndarray, centre: tuple[float, float], radii: tuple[float, float], colour: Colour) -> None:
    x, y, across, up = (round(value * (1 << _SHIFT)) for value in (*centre, *radii))
    cv2.ellipse(pixels, (x, y), (across, up), 0, 0, 360, colour, cv2.FILLED, cv2.LINE_AA, _SHIFT)


def _shaded(colour: Colour, shade: float) -> Colour:
    return colour if shade == 1 else tuple(min(255, int(value * shade)) for value in colour)
