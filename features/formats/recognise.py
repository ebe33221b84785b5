"""Telling what kind of clip a file or folder is, and finding the clips in a tree of folders."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from features.clips import Source, Supplied
from features.digests import files_below, is_litter
from features.errors import InputError
from features.formats import ultralytics
from features.formats.arrays import from_arrays
from features.formats.mot import is_mot
from features.formats.pose_files import (
    NAMED_BY_USERS,
    SUFFIXES,
    files_beside,
    files_by_video,
    format_of,
    is_drawn,
    video_name,
)
from features.people import People
from features.plausibility import correction_for, require_real_rate
from features.skeletons import Skeleton
from features.video.files import DEFAULT_FPS, IMAGE_SUFFIXES, VIDEO_SUFFIXES
from features.video.probing import is_video

KINDS = (
    "a video, a folder of frames, MOTChallenge tracks, or poses: an .npz, an NTU .skeleton, or the output of "
    "AlphaPose, Azure Kinect, DeepLabCut, MediaPipe, MMPose, OpenPose, PoseFlow, SLEAP or Ultralytics"
)

_SBU_NAME = "skeleton_pos.txt"
_FRAME_FILES = {"openpose": "openpose", "mmpose_frame": "mmpose"}
"""Formats with a JSON file per frame, and the readers of their folders."""
_NEVER_VIDEO = frozenset({*IMAGE_SUFFIXES, *SUFFIXES, ".txt", ".npy", ".pkl", ".pickle", ".mp3", ".wav", ".xml"})
"""Such files come by the thousand, so listing a folder does not look for video in them."""
_FRAMES_PER_CLIP = 3
"""A folder of clips may have this many pictures for each. With more it is a folder of frames."""


def source_for(path: str | Path, fps: float | None = None) -> Source:
    path = Path(path).absolute()
    try:
        if path.is_dir():
            with os.scandir(path) as entries:
                source = folder_source(path, [entry.name for entry in entries if not is_litter(entry.name)])
        elif path.is_file():
            source = file_source(path)
            unsure = source is None or source == Source(poses=Supplied(str(path), "alphapose"))  # as any .json may be
            if unsure and path.suffix.lower() in _NEVER_VIDEO and is_video(path):
                source = Source(video=str(path))
            source = with_poses_beside(source)
        else:
            raise InputError(f"{path}: does not exist")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if source is None and path.is_file() and path.suffix.lower() in (".csv", ".tsv"):
        raise InputError(f"{path}: not a clip; a table of poses has each joint's x and y, headed like nose_x or x0")
    if source is None and format_of(path) in _FRAME_FILES:
        raise InputError(f"{path}: holds the poses of one frame; give its folder")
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
        labelled = ultralytics.videos_in(folder) if any(file.suffix.lower() == ".txt" for file in own) else {}
        labels = {name for files in labelled.values() for name in files.values()}
        rest = [file for file in own if file.name not in labels]
        sources = {file: source for file in rest if (source := file_source(file))}
        is_one = folder not in containers and len(labelled) < 2 and not _holds_clips(own, sources)
        if is_one and (whole := folder_source(folder, [file.name for file in own])):
            clips[folder] = whole
            continue
        clips |= {folder / (name or folder.name): _labels_source(folder, name) for name in labelled}
        chosen, left_out = _one_per_recording(folder, sources)
        clips |= chosen
        others += [file for file in rest if file not in sources or file in left_out]
    # Ultralytics' labels lie in a folder of their own, which was taken for a clip.
    taken = {source.poses for source in clips.values() if source.video}
    return {path: source for path, source in clips.items() if source.video or source.poses not in taken}, others


def _holds_clips(files: Sequence[Path], sources: Mapping[Path, Source]) -> bool:
    """Among frames there may lie their poses, or an animated preview."""
    suffixes = [file.suffix.lower() for file in sources if file.suffix.lower() not in (".json", ".txt")]
    frames = sum(file.suffix.lower() in (*IMAGE_SUFFIXES, ".json") for file in files)
    surely = any(suffix in (*VIDEO_SUFFIXES, ".npz", ".skeleton") for suffix in suffixes)
    return surely or 0 < len(suffixes) * _FRAMES_PER_CLIP >= frames


def _one_per_recording(folder: Path, sources: Mapping[Path, Source]) -> tuple[dict[Path, Source], set[Path]]:
    """Tools leave several files for each video. Gives the clips, and the files with other content that are not read."""
    videos = {file for file, source in sources.items() if source.video}
    usual = {file.stem for file in videos if file.suffix.lower() in VIDEO_SUFFIXES}
    stems = {video_name(file.stem) for file in sources if not is_drawn(file)}
    # Cameras write a small copy under another suffix.
    left_out = {file for file in videos if file.suffix.lower() not in VIDEO_SUFFIXES and file.stem in usual}
    left_out |= {file for file in videos if is_drawn(file) and video_name(file.stem) in stems}
    clips = {file: with_poses_beside(sources[file]) or sources[file] for file in videos - left_out}
    by_name = {unicodedata.normalize("NFC", file.stem): source for file, source in clips.items()}
    if not all(
        source.tracks for source in sources.values()
    ):  # Beside video or poses, tracks are no clips of their own.
        left_out |= {file for file, source in sources.items() if source.tracks}
        sources = {file: source for file, source in sources.items() if not source.tracks}
    spare = {}  # file -> the one that is read in its place
    for name, names in files_by_video(folder).items() if len(videos) < len(sources) else ():
        found = {folder / each: poses for each in names if (poses := sources.get(folder / each, Source()).poses)}
        best = by_name[name].poses if name in by_name else next(iter(found.values()), None)
        for file, poses in found.items():
            is_its_own = poses.format in NAMED_BY_USERS and (
                name not in by_name or unicodedata.normalize("NFC", file.stem) != name
            )
            if not is_its_own and (name in by_name or poses != best):
                spare[file] = best and Path(best.path)
    left_out |= {file for file, read in spare.items() if not read or read.stem != file.stem}
    return clips | {file: each for file, each in sources.items() if file not in videos and file not in spare}, left_out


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
    return link_people(
        correction_for(seen.sample, seen.stated).applied(seen.people(seen.listed, times_s)), by_place=True
    )


def file_source(path: Path) -> Source | None:
    if (suffix := path.suffix.lower()) in VIDEO_SUFFIXES or (suffix not in _NEVER_VIDEO and is_video(path)):
        return Source(video=str(path))
    if suffix in (".txt", ".csv") and path.name != _SBU_NAME and is_mot(path):
        return Source(tracks=Supplied(str(path), "mot"))
    kind = "sbu" if path.name == _SBU_NAME else format_of(path)
    return None if kind is None or kind in _FRAME_FILES else Source(poses=Supplied(str(path), kind))


def with_poses_beside(source: Source | None) -> Source | None:
    if source and source.video and (found := files_beside(Path(source.video))):
        return replace(source, poses=found[0])
    return source


def places_for_poses(file: Path) -> list[Path]:
    """The files and folders that hold poses for this file, if it is a video."""
    return [] if file.suffix.lower() in SUFFIXES else [Path(each.path) for each in files_beside(file)]


def folder_source(folder: Path, names: Sequence[str]) -> Source | None:
    """The one clip that a folder with these files is: frames, poses, or frames with their poses."""
    if _SBU_NAME in names:
        return file_source(folder / _SBU_NAME)
    video = str(folder) if any(Path(name).suffix.lower() in IMAGE_SUFFIXES for name in names) else None
    poses = _poses_in(folder, names, filmed=video is not None)
    return Source(video=video, poses=poses) if video or poses else None


def _poses_in(folder: Path, names: Sequence[str], filmed: bool) -> Supplied | None:
    jsons = sorted(name for name in names if name.lower().endswith(".json"))
    kinds = [format_of(folder / name) for name in jsons[:3]]  # The first may be damaged.
    if kind := next((_FRAME_FILES[kind] for kind in kinds if kind in _FRAME_FILES), None):
        return Supplied(str(folder), kind)
    if len(kinds) == 1 and kinds[0] and not (filmed and kinds[0] == "azure"):
        return Supplied(str(folder / jsons[0]), kinds[0])
    beside = folder.with_name(ultralytics.FOLDER) if filmed and folder.name == "images" else folder
    for labels in {folder: None, beside: None}:
        if labels.is_dir() and (videos := ultralytics.videos_in(labels)):
            return _labels_source(labels, min(videos) if len(videos) == 1 else "").poses
    tables = [folder / name for name in sorted(names) if name.lower().endswith((".slp", ".h5", ".csv", ".tsv"))]
    found = [Supplied(str(file), kind) for file in tables[:8] if filmed and (kind := format_of(file))]
    return found[0] if len({Path(each.path).stem for each in found}) == 1 else None


def _labels_source(folder: Path, video: str) -> Source:
    return Source(poses=Supplied(str(folder), "ultralytics", video))
