"""Filming the demo's clips, and writing them with their boxes, joints and clips.csv."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
from numpy.random import Generator

from features.datasets.demo import CLASSES
from features.datasets.demo.figure import joints_of
from features.datasets.demo.interactions import INTERACTIONS
from features.datasets.demo.painting import HEAD_RADIUS, Figure, outfits, paint, scenery
from features.skeletons import BODY
from features.video.writing import write_video

FPS = 15
WIDTH, HEIGHT = 224, 144
_PAN = 12
"""The furthest that the camera moves each way, in pixels."""
_TEST_SHARE = 0.3


def write_demo(folder: Path, clips_per_class: int) -> None:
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
    for posture, facing, colours in zip(postures, facings, outfits(rng), strict=True):
        heights = zoom * rng.uniform(0.93, 1.07)
        joints = joints_of(posture, facing) * heights[:, None, None] + centre[:, None]
        figures.append(Figure(joints, heights, facing, colours))
    backdrop = scenery(WIDTH + 2 * _PAN, HEIGHT, int(ground - rng.uniform(22, 40)), rng)

    def frames() -> Iterator[np.ndarray]:
        for frame, left in enumerate(pan + _PAN):
            pixels = backdrop[:, left : left + WIDTH].copy()
            paint(pixels, figures, frame, ground=tuple(backdrop[-1, 0].tolist()))
            yield pixels

    return figures, frames()


def _track_lines(figures: list[Figure]) -> Iterator[str]:
    for person, figure in enumerate(figures, 1):
        margin = HEAD_RADIUS * figure.heights[:, None]
        corner = figure.joints.min(axis=1) - margin
        size = figure.joints.max(axis=1) + margin - corner
        for frame, ((x, y), (width, height)) in enumerate(zip(corner, size, strict=True), 1):
            yield f"{frame},{person},{x:.1f},{y:.1f},{width:.1f},{height:.1f},1,-1,-1,-1\n"
