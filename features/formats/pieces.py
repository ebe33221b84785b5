"""A recording's own boxes and poses, a piece at a time. An .npz is never in memory whole."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from features.clips import Source
from features.formats.arrays import npz_pieces
from features.formats.supplied import read_supplied, whole_of
from features.formats.text import naming
from features.people import People
from features.plausibility import correction_for, require_real_rate, sampled
from features.skeletons import Skeleton
from features.tracking.linking import Linker
from features.video.files import DEFAULT_FPS

_FRAMES = 2048


def pieces_of(people: People) -> Iterator[People]:
    return (people.at(slice(start, start + _FRAMES)) for start in range(0, people.frames, _FRAMES))


def supplied_pieces(source: Source, skeletons: Sequence[Skeleton] = ()) -> Iterator[People]:
    """For a source without video. Times count from the recording's first frame, as those of a table do."""
    is_whole = source.start_s is None and source.end_s is None
    if not (is_whole and source.poses and source.poses.format == "npz" and not source.tracks):
        yield from pieces_of(read_supplied(whole_of(source) if is_whole else source, skeletons))
        return
    path, sample, every = Path(source.poses.path), list[People](), 1
    for number, seen in enumerate(npz_pieces(path, skeletons, _FRAMES)):
        if number % every == 0 or not any(each.frames for each in sample):
            sample.append(seen.sample)
        if len(sample) > 16:
            sample, every = [People.joined(sample[:2]).at(slice(None, None, 2)), *sample[2::2]], 2 * every
    fps, whole, first = seen.fps or source.fps or DEFAULT_FPS, People.joined(sample), 0
    with naming(path):
        require_real_rate(np.arange(5) / fps)
        whole = whole.at(sampled(np.arange(whole.frames)))
        correction = correction_for(replace(whole, times_s=np.arange(whole.frames, dtype=float)), seen.stated)
    linker = Linker(by_place=True)
    for seen in npz_pieces(path, skeletons, _FRAMES):
        assert seen.listed is not None
        yield linker.push(correction.applied(seen.people(seen.listed, (first + seen.listed) / fps)))
        first += len(seen.listed)
