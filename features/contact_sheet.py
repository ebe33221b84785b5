"""One picture of what models see: a row of frames per clip, with boxes, ids and skeletons."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from features.clips import Source
from features.drawing import draw_people
from features.errors import InputError
from features.people import People
from features.video.reading import read_frames

_COLUMNS, _WIDTH, _HEIGHT, _CAPTION_HEIGHT = 8, 180, 132, 20
_BACKGROUND = 28


def contact_sheet(rows: Sequence[tuple[str, Source, People]]) -> np.ndarray:
    """An RGB picture with a row for each (caption, source, people), from the clip's first frame to its last."""
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 13)
    row_height = _CAPTION_HEIGHT + _HEIGHT
    sheet = Image.new("RGB", (_COLUMNS * _WIDTH, max(len(rows), 1) * row_height), (_BACKGROUND,) * 3)
    for row, (caption, source, people) in enumerate(rows):
        frames = np.unique(np.linspace(0, people.frames - 1, min(_COLUMNS, people.frames)).round().astype(int))
        shown = people.at(frames)
        try:
            tiles = _on_video(source, shown) if source.video and shown.frames else _on_blank(shown)
        except InputError as error:
            caption, tiles = f"{caption} ({error})", _on_blank(shown)
        if not people.present.any():
            caption += " (no people)"
        ImageDraw.Draw(sheet).text((4, row * row_height + 3), " ".join(caption.split()), "white", font)
        for column, tile in enumerate(tiles):
            sheet.paste(Image.fromarray(tile), (column * _WIDTH, row * row_height + _CAPTION_HEIGHT))
    return np.array(sheet)


def _on_video(source: Source, people: People) -> list[np.ndarray]:
    tiles: list[np.ndarray] = []
    with closing(read_frames(source)) as frames:
        for frame in frames:
            # Supplied people have times of their own, which may fall just after their frames'.
            while len(tiles) < people.frames and frame.time_s >= people.times_s[len(tiles)] - 0.002:
                scale = _fit(np.array(frame.pixels.shape[1::-1]))
                size = tuple(max(round(side * scale), 1) for side in frame.pixels.shape[1::-1])
                small = cv2.resize(frame.pixels, size, interpolation=cv2.INTER_AREA)
                tiles.append(draw_people(small, _moved(people, np.zeros(2), scale), len(tiles)))
            if len(tiles) == people.frames:
                break
    return tiles


def _on_blank(people: People) -> list[np.ndarray]:
    """In any unit: the view is fitted to the people."""
    if people.present.any():
        corners = people.boxes[people.present].reshape(-1, 2)
        scale = 0.9 * _fit(np.ptp(corners, axis=0))
        middle = (corners.min(0) + corners.max(0)) / 2
        people = _moved(people, middle - np.array([_WIDTH, _HEIGHT]) / 2 / scale, scale)
    blank = np.full((_HEIGHT, _WIDTH - 2, 3), 2 * _BACKGROUND, np.uint8)
    return [draw_people(blank, people, frame) for frame in range(people.frames)]


def _fit(extent: np.ndarray) -> float:
    """The scale at which a width and a height fill a tile, less a seam."""
    return float((np.array([_WIDTH - 2, _HEIGHT]) / np.maximum(extent, 1e-9)).min())


def _moved(people: People, origin: np.ndarray, scale: float) -> People:
    keypoints = None if people.keypoints is None else (people.keypoints[..., :2] - origin) * scale
    return replace(people, boxes=(people.boxes - np.tile(origin, 2)) * scale, keypoints=keypoints)
