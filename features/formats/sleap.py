"""SLEAP's own file (.slp) and its analysis HDF5. Its CSV is one of the tables that `pose_table` reads."""

import json
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

import numpy as np

from features.errors import InputError
from features.formats.hdf5 import array_in, member, opened, texts_in
from features.formats.sightings import MAX_FRAMES, Sightings, ids_of_tracks, named_poses
from features.formats.text import MAX_BYTES
from features.skeletons import Skeleton

if TYPE_CHECKING:
    import h5py

_PREDICTED = 1
"""An instance's type. The other is a person's own labelling."""
_AXES = ("frame", "track", "node", "xy")
_MAX_VALUES = 1 << 32
"""In the analysis file, which has room for every track in every frame."""
_VALUES_AT_ONCE = 1 << 24


def read_slp(path: Path, video: str = "", skeletons: Sequence[Skeleton] = ()) -> Sightings:
    """`video` is the name, without suffix, of the one that is wanted from a project of several."""
    with opened(path, "a SLEAP file") as file:
        frames, instances = array_in(file, "frames"), array_in(file, "instances")
        order = np.argsort(frames["frame_id"])
        frames = frames[order[np.searchsorted(frames["frame_id"], instances["frame_id"], sorter=order)]]
        kept = _of_video(file, frames["video"], video) & ~_corrected(instances)
        frames, instances = frames[kept], instances[kept]
        if len(used := np.unique(instances["skeleton"])) > 1:
            raise InputError(f"has {len(used)} skeletons; keep only the people's")
        described = json.loads(member(file, "metadata").attrs["json"])
        skeleton = described["skeletons"][int(used.max(initial=0))]
        names = [described["nodes"][node["id"]]["name"] for node in skeleton.get("nx_graph", skeleton)["nodes"]]
        if 12 * len(instances) * len(names) > MAX_BYTES:
            raise InputError(f"its poses are over the limit of {MAX_BYTES >> 20:,} MB")
        values = np.ones((len(instances), len(names), 3), np.float32)
        predicted = instances["instance_type"] == _PREDICTED
        for table, rows in (("pred_points", predicted), ("points", ~predicted)):
            if rows.any():
                starts = instances["point_id_start"][rows].astype(np.int64)
                points = array_in(file, table)[starts[:, None] + np.arange(len(names))]
                values[rows, :, 0], values[rows, :, 1] = points["x"], points["y"]
                values[rows, :, 2] = np.where(points["visible"], points["score"] if table == "pred_points" else 1, 0)
        tracks = [str(json.loads(each)[1]) for each in texts_in(file, "tracks_json")]
        ids = ids_of_tracks([*tracks, ""])[instances["track"].astype(np.int64)]  # -1 is no track
        return named_poses(frames["frame_idx"], values[..., :2], values[..., 2], names, skeletons, ids)


def _of_video(file: "h5py.File", videos: np.ndarray, wanted: str) -> np.ndarray:
    described = [json.loads(each) for each in texts_in(file, "videos_json")]
    if len(described) < 2:
        return np.ones(len(videos), bool)
    names = [PureWindowsPath(str(each["backend"].get("filename"))).stem for each in described]
    if names.count(wanted) == 1:
        return videos == names.index(wanted)
    if not wanted and len(np.unique(videos)) < 2:
        return np.ones(len(videos), bool)
    raise InputError(
        f"holds the poses of {len(names)} videos ({' '.join(', '.join(names).split())[:80]}); list it under `poses` "
        "beside each in clips.csv, or export an analysis file for each"
    )


def _corrected(instances: np.ndarray) -> np.ndarray:
    """The predictions for which somebody has drawn a better pose."""
    drawn = instances["instance_type"] != _PREDICTED
    place = instances["frame_id"].astype(np.int64) << 24 | instances["track"].astype(np.int64) + 1
    on_same_track = (instances["track"] >= 0) & np.isin(place, place[drawn])
    return ~drawn & (on_same_track | np.isin(instances["instance_id"], instances["from_predicted"][drawn]))


def read_analysis(path: Path, skeletons: Sequence[Skeleton] = ()) -> Sightings:
    """It ends at the last frame with somebody in it, so it lists only such frames."""
    with opened(path, "SLEAP's analysis file") as file:
        places = member(file, "tracks")
        axes = json.loads(places.attrs["dims"]) if "dims" in places.attrs else ("track", "xy", "node", "frame")
        count = places.shape[axes.index("frame")]
        if count > MAX_FRAMES or places.size > _MAX_VALUES:
            raise InputError(
                f"`tracks` has shape {places.shape}; the limit is {_MAX_VALUES:,} numbers; join its tracks"
            )
        step = max(_VALUES_AT_ONCE * count // max(places.size, 1), 1)
        found = []
        for start in range(0, max(count, 1), step):
            joints = _frames_of(places, axes, slice(start, start + step))
            frames, tracks = np.nonzero(np.isfinite(joints).any((2, 3)))
            scores = np.ones(joints.shape[:3], np.float32)
            if "point_scores" in file:
                scored = [axis for axis in axes if axis != "xy"]
                scores = _frames_of(member(file, "point_scores"), scored, slice(start, start + step))
            found.append((frames + start, tracks, joints[frames, tracks], scores[frames, tracks]))
        frames, tracks, joints, scores = map(np.concatenate, zip(*found, strict=True))
        ids = ids_of_tracks(texts_in(file, "track_names"))
        return named_poses(
            frames, joints, scores, texts_in(file, "node_names"), skeletons, ids[tracks] if len(ids) else None
        )


def _frames_of(stored: "h5py.Dataset", axes: Sequence[str], frames: slice) -> np.ndarray:
    """With its axes in the order of _AXES."""
    part = stored.astype(np.float32)[tuple(frames if axis == "frame" else slice(None) for axis in axes)]
    return part.transpose([axes.index(axis) for axis in _AXES if axis in axes])
