"""SBU's skeleton_pos.txt: a row is the frame number, then 2 people x 15 joints x (x, y, z)."""

from pathlib import Path

import numpy as np

from features.errors import InputError
from features.formats.sightings import Sightings
from features.formats.text import numbers, rows_of, whole
from features.skeletons import BODY

FPS = 15.0
_FIELDS = 1 + 2 * 15 * 3
_MILLIMETRES = (2560, 1920, 1280)
"""The owners' scales. Their formulas also turn x and y around; the stored values already run right and down."""


def read_sbu(path: Path) -> Sightings:
    frames: list[int] = []
    joints = []
    for where, fields in rows_of(path):
        if len(fields) != _FIELDS:
            raise InputError(f"{where}: expected {_FIELDS} numbers, found {len(fields)}")
        frame, *values = numbers(fields, where)
        frames.append(whole(frame, "the frame number", where, least=frames[-1] + 1 if frames else 0))
        joints.append(values)
    if not frames:
        raise InputError(f"{path}: no frames")
    listed = np.array(frames) - frames[0]
    return Sightings(
        frames=listed.repeat(2),
        listed=listed,
        ids=np.tile([0, 1], len(listed)),
        keypoints=np.reshape(joints, (-1, 15, 3)) * _MILLIMETRES,
        skeleton=BODY,
        fps=FPS,
    )
