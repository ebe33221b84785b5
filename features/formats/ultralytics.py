"""Ultralytics' `save_txt` for pose models: a folder with a text file for each frame that has somebody in it.

A row is the class, the box, every joint's x, y and usually confidence, and then perhaps the box's confidence and a
track's id. Coordinates are shares of the picture. One folder holds the frames of all the videos of a run.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from features.errors import InputError
from features.formats.sightings import Sightings, poses_of
from features.formats.text import naming, numbers, read_text, rows_of
from features.people import NOBODY
from features.plausibility import Stated
from features.skeletons import HOW_TO_DESCRIBE, SKELETONS, Skeleton
from features.video.files import per_listing

FOLDER = "labels"
_SIZE_NAME = "size.txt"
_NAME = re.compile(r"(.*?)_?([0-9]{1,15})\.txt", re.IGNORECASE)
_BOX = 5
"""Fields before the joints."""
_FEWEST_JOINTS = 5
_USUAL = [SKELETONS[name] for name in ("coco17", "coco18", "body25", "halpe26", "blazepose33", "coco133", "halpe136")]


@per_listing
def videos_in(folder: Path, names: Sequence[str]) -> Mapping[str, Mapping[int, str]]:
    """By the name of its video, the files of each number. Empty unless they hold poses."""
    videos: dict[str, dict[int, str]] = defaultdict(dict)
    for match in filter(None, map(_NAME.fullmatch, names)):
        videos[match[1]][int(match[2])] = match[0]
    files = [folder / name for own in videos.values() for name in own.values()]
    return dict(videos) if _hold_poses(files[:: max(len(files) // 4, 1)]) else {}


def _hold_poses(files: Sequence[Path]) -> bool:
    """Rows of boxes are shorter, and those of outlines vary in length."""
    lengths = []
    for file in files:
        with suppress(InputError):
            if file.stat().st_size < 1 << 20:
                rows = [numbers(fields, where) for where, fields in rows_of(file)]
                lengths += [len(row) * all(0 <= side <= 1.01 for side in row[1:_BOX]) for row in rows]
    usual = sorted(lengths)[len(lengths) // 2] if lengths else 0
    return usual >= _BOX + 2 * _FEWEST_JOINTS and sum(abs(each - usual) <= 1 for each in lengths) > 0.8 * len(lengths)


def read_labels(folder: Path, video: str = "", skeletons: Sequence[Skeleton] = ()) -> Sightings:
    """`video` is the name, without suffix, of the one that is wanted."""
    if not (videos := videos_in(folder)):
        raise InputError(f"{folder}: has no pose labels of Ultralytics, named like clip_1.txt")
    if video not in videos and len(videos) > 1:
        cause = f'none is "{video}"' if video else "list it under `poses` beside each in clips.csv"
        raise InputError(f"{folder}: holds the labels of {len(videos)} videos, such as {min(videos)!r}; {cause}")
    files = videos.get(video) or videos[min(videos)]
    first = min(1, *files)  # A video's frames count from 1.
    frames, poses, ids, layout = [], [], [], None
    for number, name in sorted(files.items()):
        # Running Ultralytics again appends to the files of the first run.
        for row, where in {tuple(numbers(fields, where)): where for where, fields in rows_of(folder / name)}.items():
            skeleton, fields = layout = layout or _layout(len(row), skeletons, where)
            if not 0 <= (more := len(row) - (end := _BOX + len(skeleton.joints) * fields)) <= 2:
                raise InputError(f"{where}: has {len(row)} numbers; expected {end} to {end + 2}, as in the rows before")
            frames.append(number - first)
            poses.append(np.array(row[_BOX:end]).reshape(-1, fields))
            ids.append(int(row[-1]) if more and row[-1].is_integer() and abs(row[-1]) < 1 << 53 else NOBODY)
    skeleton, fields = layout or (_USUAL[0], 3)
    values = np.reshape(poses, (-1, len(skeleton.joints), fields))
    with naming(folder):
        scores = values[..., 2] if fields == 3 else None
        seen = poses_of(np.array(frames), values[..., :2], scores, skeleton, np.array(ids, np.int64))
    example = Path(files[min(files)]).stem, min(files) - first
    stated = Stated(_size(folder / _SIZE_NAME), conventional=True, may_be_shares=True)
    return replace(seen, named=True, example=example, stated=stated)


def _layout(length: int, own: Sequence[Skeleton], where: str) -> tuple[Skeleton, int]:
    """The skeleton, and how many numbers each joint has."""
    for skeleton in (*own, *_USUAL):
        for fields in (3, 2):
            if 0 <= length - _BOX - len(skeleton.joints) * fields <= 2:
                return skeleton, fields
    raise InputError(f"{where}: no known skeleton gives rows of {length} numbers; {HOW_TO_DESCRIBE}")


def _size(file: Path) -> tuple[float, float] | None:
    if not file.exists():
        return None
    if not (match := re.fullmatch(r"\D*([1-9][0-9]{0,4})[^\d.]+([1-9][0-9]{0,4})\D*", read_text(file, 1 << 20))):
        raise InputError(f"{file}: expected the picture's width and height in pixels, such as 640 480")
    return float(match[1]), float(match[2])
