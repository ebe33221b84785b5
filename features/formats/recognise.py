"""Telling what kind of clip a file or folder is, and finding the clips in a tree of folders."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from features.clips import Source, Supplied
from features.digests import files_below, is_litter
from features.errors import InputError
from features.formats.arrays import from_arrays
from features.people import People
from features.plausibility import correction_for, require_real_rate
from features.skeletons import Skeleton
from features.video.files import DEFAULT_FPS, IMAGE_SUFFIXES, VIDEO_SUFFIXES

KINDS = "a video, a folder of frames or of OpenPose JSON, AlphaPose JSON, an NTU .skeleton or an .npz"

_POSE_FORMATS = {".npz": "npz", ".skeleton": "ntu", ".json": "alphapose"}
_SBU_NAME = "skeleton_pos.txt"


def source_for(path: str | Path, fps: float | None = None) -> Source:
    path = Path(path).absolute()
    try:
        if path.is_dir():
            with os.scandir(path) as entries:
                source = folder_source(path, [entry.name for entry in entries if not is_litter(entry.name)])
        elif path.is_file():
            source = with_poses_beside(file_source(path))
        else:
            raise InputError(f"{path}: does not exist")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if source is None:
        raise InputError(f"{path}: not a clip, which is {KINDS}")
    return replace(source, fps=fps)


def clips_at(name: str, fps: float | None) -> list[tuple[str, str | Source]]:
    """Each with the name to show. A folder that is not itself a clip stands for the clips in it, at any depth."""
    folder = Path(name).absolute()
    found = find_clips(files_below(folder), set())[0] if folder.is_dir() else {}
    if not found or folder in found:
        return [(name, name)]
    return [(str(name / path.relative_to(folder)), replace(found[path], fps=fps)) for path in sorted(found)]


def find_clips(files: Iterable[Path], containers: set[Path]) -> tuple[dict[Path, Source], list[Path]]:
    """The clips by their file or folder, and the files that belong to none. `containers` are never clips themselves."""
    folders = defaultdict(list)
    for file in files:
        folders[file.parent].append(file)
    clips: dict[Path, Source] = {}
    others: list[Path] = []
    for folder, own in folders.items():
        sources = {file: source for file in own if (source := with_poses_beside(file_source(file)))}
        holds_clips = folder in containers or any(file.suffix.lower() not in (".json", ".txt") for file in sources)
        if not holds_clips and (whole := folder_source(folder, [file.name for file in own])):
            clips[folder] = whole
            continue
        sources = {file: each for file, each in sources.items() if file.suffix.lower() != ".json" or is_alphapose(file)}
        others += [file for file in own if file not in sources]
        videos = {file.stem for file, source in sources.items() if source.video}
        clips |= {file: source for file, source in sources.items() if source.video or file.stem not in videos}
    return clips, others


def people_from_arrays(
    keypoints: ArrayLike,
    scores: ArrayLike | None = None,
    skeleton: str | Skeleton | None = None,
    fps: float | None = None,
    skeletons: Sequence[Skeleton] = (),
) -> People:
    """What reading an .npz of these arrays gives. `keypoints` is (frames, people, joints, 2 or 3)."""
    from features.tracking.linking import link_people

    seen = from_arrays(keypoints, scores, skeleton, fps, skeletons)
    assert seen.listed is not None
    require_real_rate(times_s := seen.listed / (seen.fps or DEFAULT_FPS))
    return link_people(correction_for(seen.sample, seen.stated).applied(seen.people(seen.listed, times_s)))


def file_source(path: Path) -> Source | None:
    if (suffix := path.suffix.lower()) in VIDEO_SUFFIXES:
        return Source(video=str(path))
    kind = "sbu" if path.name == _SBU_NAME else _POSE_FORMATS.get(suffix)
    return None if kind is None else Source(poses=Supplied(str(path), kind))


def with_poses_beside(source: Source | None) -> Source | None:
    if source and source.video:
        for file in places_for_poses(Path(source.video)):
            kind = _POSE_FORMATS[file.suffix.lower()]
            if file.is_file() and (kind != "alphapose" or is_alphapose(file)):
                return replace(source, poses=Supplied(str(file), kind))
    return source


def places_for_poses(file: Path) -> list[Path]:
    """clip.npz, clip.skeleton or AlphaPose's clip.json beside clip.mp4 is that video's poses."""
    if file.suffix.lower() not in VIDEO_SUFFIXES:
        return []
    return [file.with_suffix(each) for suffix in _POSE_FORMATS for each in (suffix, suffix.upper())]


def folder_source(folder: Path, names: Sequence[str]) -> Source | None:
    """The one clip that a folder with these files is: frames, poses, or frames with their poses."""
    if _SBU_NAME in names:
        return file_source(folder / _SBU_NAME)
    video = str(folder) if any(Path(name).suffix.lower() in IMAGE_SUFFIXES for name in names) else None
    jsons = sorted(name for name in names if name.lower().endswith(".json"))
    poses = None
    if jsons and _is_openpose(folder / jsons[0], strictly=video is not None):
        poses = Supplied(str(folder), "openpose")
    elif len(jsons) == 1 and _head(folder / jsons[0]).startswith("["):
        poses = Supplied(str(folder / jsons[0]), "alphapose")
    return Source(video=video, poses=poses) if video or poses else None


def is_alphapose(path: Path) -> bool:
    """Whether a JSON file could be AlphaPose's, and is not some other tool's notes."""
    return not _head(path).startswith("{")


def _is_openpose(path: Path, strictly: bool) -> bool:
    return '"people"' in _head(path) if strictly else not _head(path).startswith("[")


def _head(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(256).lstrip()
    except OSError:
        return ""  # reading the clip will say why
