"""Finding clips with the same content, and refusing splits that have it on both sides."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from features.clips import Clip, Protocol, Source
from features.datasets.request import Request
from features.digests import files_below
from features.errors import InputError


def recordings_of(clips: Sequence[Clip], request: Request) -> dict[str, str]:
    """For each clip id, a name for its recording that copies share. Only files of equal size are digested."""
    sources = {clip.source.paths[0]: clip.source for clip in clips}
    sizes = {path: _size(Path(path)) for path in sources}
    counts = Counter(sizes.values())
    first: dict[str, str] = {}
    originals = {}
    for path, size in sizes.items():
        if size and counts[size] > 1:
            try:
                original = first.setdefault(request.digest(Path(path)), path)
            except InputError:
                continue  # extraction lists it
            if original != path and not _is_blank(sources[path], request):
                originals[path] = original
    return {clip.id: originals.get(path := clip.source.paths[0], path) + _member(clip.source) for clip in clips}


def overlapping(clips: Iterable[Clip], recordings: Mapping[str, str]) -> Iterator[list[Clip]]:
    """Runs of clips that share frames, each in order of time. A clip that shares none is a run of its own."""
    by_recording = defaultdict(list)
    for clip in clips:
        by_recording[recordings[clip.id]].append(clip)
    for own in by_recording.values():
        run: list[Clip] = []
        reached = -math.inf
        for clip in sorted(own, key=_start):
            if run and _start(clip) >= reached:
                yield run
                run = []
            run.append(clip)
            reached = max(reached, _end(clip))
        yield run


def duplicates(clips: Iterable[Clip], recordings: Mapping[str, str]) -> list[list[Clip]]:
    """Sets of clips that show the same people in the same frames."""
    same = defaultdict(list)
    for clip in clips:
        same[recordings[clip.id], _start(clip), _end(clip), clip.actors, clip.source.tracks].append(clip)
    return [each for each in same.values() if len(each) > 1]


def leaks(clips: Sequence[Clip], protocols: Iterable[Protocol], recordings: Mapping[str, str]) -> list[str]:
    runs = [run for run in overlapping(clips, recordings) if len(run) > 1]
    found: dict[tuple[str, str], str] = {}
    for protocol in protocols if runs else ():
        for fold in protocol.folds:
            is_test = dict.fromkeys(fold.train, False) | dict.fromkeys(fold.test, True)
            for run in runs:
                longest: dict[bool, Clip] = {}  # on each side, the clip so far that ends last
                for clip in (clip for clip in run if clip.id in is_test):
                    side = is_test[clip.id]
                    if (other := longest.get(not side)) and _start(clip) < _end(other):
                        found.setdefault((other.id, clip.id), protocol.name)
                    longest[side] = max(longest.get(side, clip), clip, key=_end)
    return [
        f'"{one}" and "{other}" have the same content, but lie on both sides of a split ({name})'
        for (one, other), name in found.items()
    ]


def with_shared_recordings(
    protocol: Protocol, clips: Sequence[Clip], recordings: Mapping[str, str], data: Path
) -> Protocol:
    shared: set[str] = set()
    for fold in protocol.folds:
        shared |= {recordings[each] for each in fold.train} & {recordings[each] for each in fold.test}
    folder = data if data.is_dir() else data.parent
    names = (Path(each.removeprefix(f"{folder}{os.sep}")).as_posix() for each in sorted(shared))
    return replace(protocol, shared_recordings=tuple(names))


def _start(clip: Clip) -> float:
    return clip.source.start_s or 0.0


def _end(clip: Clip) -> float:
    return math.inf if clip.source.end_s is None else clip.source.end_s


def _member(source: Source) -> str:
    return f"#{source.poses.member}" if source.video is None and source.poses and source.poses.member else ""


def _size(path: Path) -> int:
    try:
        return sum(file.stat().st_size for file in (files_below(path) if path.is_dir() else [path]))
    except OSError:
        return 0


def _is_blank(source: Source, request: Request) -> bool:
    """Pose files with nobody in them are alike without being copies, and give nothing away."""
    from features.formats.supplied import read_as_written

    if source.video or not source.poses:
        return False
    try:
        return not read_as_written(source.poses, Source(poses=source.poses), request.skeletons).present.any()
    except InputError:
        return True
