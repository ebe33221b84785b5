"""Matching a folder of precomputed poses to a dataset's clips, by name."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from features.clips import Listing, Supplied
from features.digests import files_below
from features.errors import InputError
from features.formats.pose_files import video_name
from features.formats.recognise import find_clips

_TAG = re.compile(r"^alphapose_|([._](json|keypoints|poses?|rgb))+$")


def with_poses(listing: Listing, folder: Path) -> Listing:
    """Poses are named as their video is, or else as their clip. Where names repeat, the folders above decide."""
    if not folder.is_dir():
        raise InputError(f"{folder}: the folder of poses does not exist")
    files = list(files_below(folder))
    # A folder with one AlphaPose file is named after its clip, or after a class with one clip: both are tried.
    found = find_clips(files, {folder})[0]
    candidates: dict[str, list[tuple[list[str], Supplied]]] = defaultdict(list)
    for path, source in found.items():
        if source.poses:
            file = Path(source.poses.path)
            untagged = file.parent / f"{source.poses.member or video_name(file.stem)}.video"
            for names in map(_names_upwards, {path, file, untagged}):
                candidates[names[0]].append((names, source.poses))
    clips, missing, problems = [], [], []
    for clip in listing.clips:
        names = _names_upwards(Path(clip.source.video or clip.id))
        fits = {poses: _shared(names, theirs) for theirs, poses in candidates.get(names[0], ())}
        best = sorted((poses for poses, fit in fits.items() if fit == max(fits.values())), key=lambda each: each.path)
        if len(best) > 1:
            problems.append(f'{folder}: both "{best[0].path}" and "{best[1].path}" could be the poses of "{clip.id}"')
        elif not best:
            missing.append(f'{folder}: has no poses for "{clip.id}"')
        clips.append(replace(clip, source=replace(clip.source, poses=best[0])) if best else clip)
    if clips and len(missing) == len(clips):
        missing = [f"{missing[0]}, or for any other clip; name each file or folder of poses as its video is named"]
    return replace(listing, clips=tuple(clips), problems=(*listing.problems, *problems, *missing))


def _names_upwards(path: Path) -> list[str]:
    name = path.stem if re.fullmatch(r"\.\d?[a-zA-Z]\w*", path.suffix) and not path.is_dir() else path.name
    return [_TAG.sub("", name.lower()), *(part.lower() for part in reversed(path.parent.parts))]


def _shared(names: list[str], others: list[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(names, others, strict=False))))
