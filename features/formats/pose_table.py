"""Poses in CSV under one header row, as SLEAP exports them and scripts save MediaPipe's: a row per person or joint."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from features.errors import InputError
from features.formats.cells import Row, number_in, numbers_in, table_rows
from features.formats.pose_columns import SCORE, Columns, columns_of
from features.formats.sightings import MAX_FRAMES, Sightings, ids_of_tracks, named_poses, poses_of
from features.formats.text import MAX_BYTES, naming, whole
from features.joint_names import joint_named
from features.people import NOBODY
from features.plausibility import Stated, in_shares
from features.skeletons import SKELETONS, Skeleton, skeleton_for

_USUAL = [
    SKELETONS[name]
    for name in ("coco17", "coco18", "body25", "halpe26", "azure32", "blazepose33", "coco133", "halpe136")
]
_HOLISTIC = (33 + 42, 33 + 468, 33 + 468 + 42, 33 + 478 + 42)
"""MediaPipe's body, followed by its face, its hands, or both."""
_UNITS_S = {"s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1e-3, "us": 1e-6, "usec": 1e-6}
_FIELDS = ("x", "y", "z", SCORE)


def is_header(cells: Sequence[str]) -> bool:
    return columns_of(cells) is not None


def read_table(path: Path, skeletons: Sequence[Skeleton] = ()) -> Sightings:
    first, rows = table_rows(path, is_header, "a header with each joint's x and y, such as nose_x or x0")
    columns = columns_of(first[1])
    assert columns
    names = list(columns.people[0])
    names = names[:33] if len(names) in _HOLISTIC and names[0].isdigit() else names
    fields = [field for field in _FIELDS if field in columns.people[0][names[0]]]
    beyond = len(first[1])  # a column that no row has
    places = [person[name].get(field, beyond) for person in columns.people for name in names for field in fields]
    texts: dict[str, list] = defaultdict(list)
    values = numbers_in(path, _noting(path, first, rows, columns, texts), places).reshape(-1, len(names), len(fields))
    with naming(path):
        if not len(values):
            raise InputError("has no rows below its header")
        if len(videos := {*texts["video"]} - {""}) > 1:
            raise InputError(f"holds the poses of {len(videos)} videos; save a file for each")
        frames, listed, fps = _clock(texts, len(values) // len(columns.people), first[1], columns.roles)
        tracks = texts["track"] if len(columns.people) == 1 else []
        if texts["joint"]:
            rows_taken, names, values = _pivoted(frames, texts, values[:, 0])
            frames, tracks = frames[rows_taken], tracks and [tracks[row] for row in rows_taken]
        frames, ids = np.repeat(frames, len(columns.people)), ids_of_tracks(tracks) if tracks else None
        keypoints, scores = (values[..., :-1], values[..., -1]) if SCORE in fields else (values, None)
        if ids is not None and scores is not None:
            keypoints[_corrected(frames, ids, keypoints, scores)] = np.nan
        if all(name.isdigit() for name in names):
            seen = poses_of(frames, keypoints, scores, skeleton_for(len(names), skeletons, _USUAL), ids)
        else:
            seen = named_poses(frames, keypoints, scores, names, skeletons, ids)
        size = _size(texts)
    assert seen.keypoints is not None
    # MediaPipe measures depth from each person's own hips, so it says nothing of where people are.
    if seen.skeleton == SKELETONS["blazepose33"] or in_shares(seen.keypoints[..., :2]):
        seen = replace(seen, keypoints=seen.keypoints[..., :2])
    return replace(seen, listed=listed, fps=fps, stated=Stated(size, conventional=True, may_be_shares=True))


def _noting(path: Path, first: Row, rows: Iterator[Row], columns: Columns, texts: dict[str, list]) -> Iterator[Row]:
    """The rows of data. Their cells that are no coordinates go into `texts`, by role."""
    for line, cells in rows if columns.headed else chain([first], rows):
        if columns.headed and cells == first[1]:  # Joined tables repeat the header.
            continue
        where = f"{path}, line {line}"
        for role, place in columns.roles.items():
            if role == "frame":
                texts[role].append(whole(number_in(cells, place, where), "the frame", where))
            else:
                texts[role].append(cells[place].strip() if place < len(cells) else "")
        yield line, cells


def _clock(
    texts: Mapping[str, list], count: int, header: Sequence[str], roles: Mapping[str, int]
) -> tuple[np.ndarray, np.ndarray | None, float | None]:
    """Each row's frame; all the frames, where rows are merely counted; and the rate, where there are times."""
    times_s = _seconds(texts["time"], header[roles["time"]]) if "time" in roles else None
    if "frame" in roles:
        frames = np.array(texts["frame"], np.int64)
        if not re.search("idx|index", header[roles["frame"]].lower()):
            frames -= frames.min(initial=1)  # counted from 1, unless there is a frame 0
    elif times_s is not None:
        steps = np.diff(instants := np.unique(times_s))
        ticks = np.r_[0, np.maximum((steps / np.median(steps)).round(), 1).cumsum()]
        if ticks[-1] > MAX_FRAMES:
            raise InputError(f"its times span more than {MAX_FRAMES:,} frames")
        frames = ticks[np.searchsorted(instants, times_s)].astype(np.int64)
    elif len({*texts["person"], *texts["track"]}) > 1 or texts["joint"]:
        raise InputError("has several rows to a frame, and no column `frame` that says which")
    else:
        return np.arange(count), np.arange(count), None
    return frames, None, None if times_s is None else float(np.ptp(frames) / np.ptp(times_s)) or None


def _seconds(cells: Sequence[str], heading: str) -> np.ndarray | None:
    """None unless these are times. Without a unit, it is the one in which frames are less than a second apart."""
    unit_s = _UNITS_S.get(re.findall("[a-z]+", heading.lower())[-1])
    try:
        times = np.array([float(cell.replace(",", ".")) for cell in cells])
    except ValueError as error:
        if unit_s:
            raise InputError(
                f'the column "{heading}" must hold numbers, not {str(error).partition(": ")[2][:40]}'
            ) from error
        return None
    if not np.isfinite(times).all() or not np.ptp(times):
        return None
    step = float(np.median(np.diff(np.unique(times))))
    unit_s = unit_s or next((each for each in (1, 1e-3, 1e-6, 1e-9) if step * each < 1 and step != 1), None)
    return times * unit_s if unit_s else None


def _pivoted(
    frames: np.ndarray, texts: Mapping[str, list], values: np.ndarray
) -> tuple[list[int], list[str], np.ndarray]:
    """From a row per joint to one per person: the first row of each, the joints' names, and (poses, joints, fields)."""
    spelt = {name: joint_named(name) or name for name in dict.fromkeys(texts["joint"])}
    joints, names = [spelt[name] for name in texts["joint"]], list(dict.fromkeys(filter(None, spelt.values())))
    names = sorted(names, key=float) if all(re.fullmatch("[0-9]{1,4}", name) for name in names) else names
    places = {name: place for place, name in enumerate(names)}
    who = [texts[role] or [""] * len(frames) for role in ("track", "person")]
    repeats: dict[tuple[object, ...], int] = defaultdict(int)  # A joint that comes again is the next person's.
    poses: dict[tuple[object, ...], int] = {}
    firsts, owners = list[int](), list[int]()
    for row, (joint, *key) in enumerate(zip(joints, frames.tolist(), *who, strict=True)):
        repeats[(joint, *key)] += 1
        owners.append(poses.setdefault((repeats[(joint, *key)], *key), len(poses)))
        firsts += [row] * (len(poses) - len(firsts))
    if not names or 4 * len(poses) * len(names) * values.shape[1] > MAX_BYTES:
        raise InputError("its column of joints must name the same few in every frame")
    pivoted = np.full((len(poses), len(names) + 1, values.shape[1]), np.nan, np.float32)
    pivoted[owners, [places.get(joint, -1) for joint in joints]] = values
    return firsts, names, pivoted[:, :-1]


def _corrected(frames: np.ndarray, ids: np.ndarray, keypoints: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """SLEAP's predictions for which a pose without scores, drawn by hand, is on the same track."""
    drawn = np.isnan(scores).all(1) & np.isfinite(keypoints).any((1, 2))
    place = frames + 1j * ids
    return ~drawn & (ids != NOBODY) & np.isin(place, place[drawn])


def _size(texts: Mapping[str, list]) -> tuple[float, float] | None:
    """The picture's, from columns that never change. Others are a box's."""
    sides = [{*texts[role]} - {""} for role in ("width", "height")]
    if any(len(side) != 1 or not re.fullmatch(r"[1-9][0-9]{1,4}([.,]0+)?", min(side)) for side in sides):
        return None
    width, height = (float(min(side).replace(",", ".")) for side in sides)
    return width, height
