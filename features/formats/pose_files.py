"""Which tool wrote a file of poses, and for which video."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from features.clips import Supplied
from features.errors import InputError
from features.formats import deeplabcut, hdf5, pose_table, ultralytics
from features.formats.cells import HEADER_WITHIN, first_row
from features.video.files import VIDEO_SUFFIXES, per_listing

SUFFIXES = (".npz", ".skeleton", ".json", ".slp", ".h5", ".hdf5", ".csv", ".tsv")
"""Of a video's several files of poses, the one with the earliest of these is read."""
NAMED_BY_USERS = frozenset({"alphapose", "npz", "ntu"})
"""Formats in which a file belongs to a video only if it has the same name."""

_BY_SUFFIX = {".npz": "npz", ".skeleton": "ntu", ".slp": "sleap"}
_JSON_MARKS = {
    "openpose": r'^\{.{0,250}"people"\s*:\s*\[\s*[]{]',
    "azure": r'^\{.*"(bone_list|joint_positions|k4abt_sdk_version)"\s*:',
    "mmpose": r'^\{\s*"(meta_info|instance_info)"|^\[\s*\{[^{]*"instances"\s*:\s*\[',
    "mmpose_frame": r'^\[(?!.*"image_id").*"keypoints"\s*:\s*\[\s*\[',
    "poseflow": r'^\{\s*"[^"]*\d[^"]*"\s*:\s*\[.*"keypoints"\s*:\s*\[\s*[-"\dN]',
    # What is cut short or no JSON at all stays a clip, so that reading it says what is wrong.
    "alphapose": r'^\[.*("image_id"\s*:|"keypoints"\s*:\s*\[\s*[-\dN])|^\[\s*(\]|\{?[^{}]*$)|^(?![\[{])',
}
_TAGGED_NAMES = (
    r"(?P<video>.+)(DLC|DeepCut)_.*",
    r"(?P<video>.+?)_superanimal_.*",
    r".*?\.(?P<place>\d{3})_(?P<video>.+)\.analysis",
    r"results_(?P<video>.+)",
    r"(?P<video>.+?)(?i:[._-](predictions|analysis|tracked|proofread|\d{6}_\d{6}(?=\.)|keypoints|landmarks|poses?|mediapipe))+",
)
_DRAWN = re.compile(r".+(DLC_|DeepCut_|_superanimal_).*_(labeled|full)(_\w+)?")
_HEAD_BYTES, _LINE_BYTES = 4096, 1 << 20


def format_of(path: Path) -> str | None:
    """By its suffix and the start of its content. Tables of clips and exports of annotation tools have none."""
    suffix = path.suffix.lower()
    if suffix == ".json":
        head = "".join(_first_lines(path, whole=False)).lstrip()
        return next((kind for kind, mark in _JSON_MARKS.items() if re.search(mark, head, re.DOTALL)), None)
    if re.search(r"DLC_.*_skeleton$", path.stem):  # the lengths and angles of bones
        return None
    if suffix in (".csv", ".tsv"):
        lines = _first_lines(path, whole=True)
        if first_row(lines, deeplabcut.is_header):
            return "deeplabcut"
        return "table" if first_row(lines, pose_table.is_header) else None
    return _hdf5_format(path) if suffix in (".h5", ".hdf5") else _BY_SUFFIX.get(suffix)


def _first_lines(path: Path, whole: bool) -> list[str]:
    """Enough to tell the format, even of a file that is not UTF-8: reading it will say so."""
    try:
        with path.open(encoding="utf-8-sig", errors="ignore") as file:
            lines = [file.readline(_LINE_BYTES) for _ in range(HEADER_WITHIN)] if whole else [file.read(_HEAD_BYTES)]
    except OSError:
        return []
    return [line.replace("\0", "") for line in lines]


def _hdf5_format(path: Path) -> str | None:
    try:
        with hdf5.opened(path, "HDF5") as file:
            if "node_names" in file and "tracks" in file:
                return "sleap_analysis"
            return "sleap" if "pred_points" in file else "deeplabcut_h5" if deeplabcut.tables_in(file) else None
    except InputError:  # If its name shows it to hold poses, reading it will say what is wrong.
        return "sleap_analysis" if ".analysis." in path.name else "deeplabcut_h5" if "DLC_" in path.name else None


def video_name(stem: str) -> str:
    """That of the video, from the name that a tool gave its output. Both are without their suffix."""
    match = _tagged(stem)
    name = unicodedata.normalize("NFC", match["video"] if match else stem)
    return Path(name).stem if Path(name).suffix.lower() in VIDEO_SUFFIXES else name


def _tagged(stem: str) -> re.Match[str] | None:
    return next(filter(None, (re.fullmatch(form, stem) for form in _TAGGED_NAMES)), None)


def is_drawn(video: Path) -> bool:
    """Whether it is DeepLabCut's copy of a video, with the poses drawn on it."""
    return _DRAWN.fullmatch(video.stem) is not None


@per_listing
def files_by_video(folder: Path, names: Sequence[str]) -> Mapping[str, Sequence[str]]:
    """For each name of a video, the files that may be its poses, the best first: filtered, and of the latest model."""
    videos = {name.rpartition(".")[0] for name in names if name.lower().endswith(tuple(VIDEO_SUFFIXES))}
    files = [Path(name) for name in names if name.lower().endswith(SUFFIXES)]
    files.sort(key=lambda file: re.sub("[0-9]+", lambda number: number[0].zfill(20), file.stem), reverse=True)
    files.sort(key=lambda file: (not file.stem.endswith("filtered"), SUFFIXES.index(file.suffix.lower())))
    # A SLEAP project numbers its videos, of which two may have one name.
    places: dict[str, set[str | None]] = defaultdict(set)
    for match in filter(None, (_tagged(file.stem) for file in files)):
        places[video_name(match.string)] |= {match.groupdict().get("place")} - {None}
    found = defaultdict(list)
    for file in files:
        own = unicodedata.normalize("NFC", file.stem)
        found[own].append(file.name)
        if (name := video_name(file.stem)) != own and file.stem not in videos and len(places[name]) < 2:
            found[name].append(file.name)
    return dict(found)


def files_beside(video: Path) -> list[Supplied]:
    """All the poses that lie beside a video, the best first."""
    stem, found = unicodedata.normalize("NFC", video.stem), []
    with suppress(InputError):  # A folder may let its files be read, and not be listed.
        for file in (video.parent / name for name in files_by_video(video.parent).get(stem, ())):
            named = unicodedata.normalize("NFC", file.stem) == stem
            if file.is_file() and (kind := format_of(file)) and (named or kind not in NAMED_BY_USERS):
                found.append(Supplied(str(file), kind))
        for folder in (video.parent, video.parent / ultralytics.FOLDER):
            if folder.is_dir() and video.stem in ultralytics.videos_in(folder):
                found.append(Supplied(str(folder), "ultralytics", video.stem))
    # A Kinect measures in the room, and not in the picture. The other two are a file per frame.
    return [each for each in found if each.format not in ("azure", "openpose", "mmpose_frame")]


def for_video(poses: Supplied | None, video: str | None) -> Supplied | None:
    """The part that belongs to this video, of what may hold the poses of several."""
    if poses and video and poses.format in ("sleap", "ultralytics"):
        return replace(poses, member=Path(video).stem)
    return poses
