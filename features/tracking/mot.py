"""Tracks as MOTChallenge text."""

import configparser
from pathlib import Path

import numpy as np

from features.boxes import centres
from features.errors import InputError
from features.people import People
from features.tracking.stitching import Track, tracks_of


def write_mot(people: People, frame_times: np.ndarray, path: str | Path) -> None:
    """A row per person and frame: `frame, id, left, top, width, height, 1, -1, -1, -1`, in order of frame.

    `frame_times` are those of all the frames, on the clock of `people`. A person is in the frames that lie nearest
    to a key frame in which they are present.
    """
    nearest = np.searchsorted((people.times_s[1:] + people.times_s[:-1]) / 2, frame_times)
    rows = np.concatenate([np.empty((0, 6)), *(_rows(track, frame_times, nearest) for track in tracks_of(people))])
    rows[:, 0] += 1
    try:
        with Path(path).open("w") as file:
            np.savetxt(file, rows[np.argsort(rows[:, 0], kind="stable")], fmt="%d,%d,%.1f,%.1f,%.1f,%.1f,1,-1,-1,-1")
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error


def sequence_fps(frames: Path) -> float | None:
    """The frame rate in the seqinfo.ini that MOTChallenge keeps beside a folder of frames, if there is one."""
    if not frames.is_dir():
        return None
    path, about = frames.resolve().parent / "seqinfo.ini", configparser.ConfigParser()
    try:
        about.read(path, "utf-8-sig")
        fps = about.getfloat("Sequence", "frameRate", fallback=None)
    except (configparser.Error, ValueError) as error:
        raise InputError(f"{path}: cannot be read: {' '.join(str(error).split())}") from error
    if fps is not None and not 0 < fps < np.inf:
        raise InputError(f"{path}: frameRate must be above 0, not {fps:g}")
    return fps


def _rows(track: Track, frame_times: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    frames = np.arange(*np.searchsorted(nearest, [track.frames[0], track.frames[-1] + 1]))
    frames = frames[np.isin(nearest[frames], track.frames)]
    times_s = frame_times[frames]
    boxes = np.stack([np.interp(times_s, track.times_s, side) for side in track.boxes.T], axis=1)
    if len(track.frames) > 1:  # Before the first key frame and after the last, people keep walking.
        velocities = np.diff(centres(track.boxes), axis=0) / np.diff(track.times_s)[:, None]
        beyond_s = (times_s - times_s.clip(track.times_s[0], track.times_s[-1]))[:, None]
        boxes += np.tile(beyond_s * np.where(beyond_s < 0, velocities[0], velocities[-1]), 2)
    return np.column_stack([frames, np.full(len(frames), track.id), boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
