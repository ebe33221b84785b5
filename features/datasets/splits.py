"""Keeping training and test apart: groups, the folds of a user's clips, and what a split shares.

Throughout, `recordings` gives each clip id a name for its recording that copies share.
"""

import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from features.clips import Clip, Protocol
from features.datasets.clips_csv import Entries, Entry
from features.datasets.protocols import FOLDS, by_label, fold_of, holding_out

_DRAWS = 10


def grouped(entries: Sequence[Entry], recordings: Mapping[str, str], folds: int | None) -> list[Clip]:
    """Clips are of one group if they share a recording or a named group, directly or through other clips.

    Only the user's own split or folds divide a recording, unless there is just one.
    """
    if len(set(recordings.values())) > 1 or any(entry.split or entry.fold for entry in entries):
        return joined(entries, {each.clip.id: (recordings[each.clip.id], each.split, each.fold) for each in entries})
    # Neighbouring clips look alike, so blocks of time are as long as can be while every class is in enough of them.
    runs = list(_overlapping([entry.clip for entry in entries], recordings))
    count = len(runs) if all(entry.groups for entry in entries) else 2 * (folds or FOLDS)
    while True:
        blocks: dict[str, str] = {}
        for number, places in enumerate(np.array_split(np.arange(len(runs)), min(count, len(runs))), 1):
            blocks |= {clip.id: f"block {number}" for place in places for clip in runs[place]}
        clips = joined(entries, blocks, blocks)
        if count >= len(runs) or not _scarce_classes(clips, folds or FOLDS):
            return clips
        count *= 2


def joined(entries: Sequence[Entry], parts: Mapping[str, Hashable], names: Mapping[str, str] = {}) -> list[Clip]:
    """A group is called as its first clip's is; failing that by `names`, or after that clip."""
    from scipy.cluster.hierarchy import DisjointSet

    together = DisjointSet(parts.values())
    for entry in entries:
        for group in map(_spelling, entry.groups):
            together.add(group)
            together.merge(group, parts[entry.clip.id])
    called: dict[Hashable, str] = {}
    for entry in sorted(entries, key=lambda entry: not entry.groups):
        name = entry.groups[0] if entry.groups else names.get(entry.clip.id, entry.clip.id)
        called.setdefault(together[parts[entry.clip.id]], name)
    return [replace(entry.clip, group=called[together[parts[entry.clip.id]]]) for entry in entries]


def _spelling(group: str) -> tuple[str, ...]:
    """The same for "Pair 01", "pair_1" and "PAIR1", and for the "1.0" that a spreadsheet makes of 1."""
    text = re.sub(r"^(\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", group).casefold())
    return tuple(part.lstrip("0") for part in re.findall(r"\d+|[^\s\d_\u200b-]", text))


def protocols_for(clips: Sequence[Clip], found: Entries, where: str, count: int | None) -> list[Protocol]:
    """Adds what is wrong with them to `found`, as lines that start with `where`."""
    splits = {entry.clip.id: entry.split for entry in found.entries if entry.split}
    folds = {entry.clip.id: entry.fold for entry in found.entries if entry.fold}
    if not splits and not folds:
        return [] if count == 0 else _cross_validation(clips, count, found, where)
    protocols = []
    if splits:
        tested = "test" if "test" in splits.values() else "validation"
        if tested == "test" and "validation" in splits.values():
            found.notes.append(f"{where}: the validation clips are trained on, with the training clips")
        protocols.append(Protocol("split", (fold_of("test", clips, lambda clip: splits[clip.id] == tested),)))
    if folds:
        names = sorted(set(folds.values()), key=lambda name: (len(name), name))
        held_out = [replace(clip, group=folds[clip.id]) for clip in clips]
        protocols.append(Protocol("folds", tuple(holding_out(name, held_out, [name]) for name in names)))
        found.notes += [f"{where}: {line}" for line in _scarce_classes(clips, len(names))]
    for protocol in protocols:
        found.problems += [f"{where}: {line}" for line in dict.fromkeys(_faults(protocol, clips))]
        shared = [f"{where}: {line}" for line in dict.fromkeys(_shared_groups(protocol, found.entries))]
        # Only `group` is the user's word that something must stay together; a split may share subjects on purpose.
        (found.notes if found.groups_from else found.problems).extend(shared)
    return protocols


def _cross_validation(clips: Sequence[Clip], count: int | None, found: Entries, where: str) -> list[Protocol]:
    """Stratified, grouped and seeded. Without a count, five folds, or as many as the scarcest class has groups."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    labels, groups = [clip.label for clip in clips], [clip.group for clip in clips]
    fewest = min(len({clip.group for clip in own}) for own in by_label(clips).values())
    faults = _scarce_classes(clips, count or 2)
    # A draw can put all of a class into one fold. More folds make that rarer, though they cannot be stratified.
    for splitter, most in () if faults else ((StratifiedGroupKFold, fewest), (GroupKFold, len(set(groups)))):
        for seed in range(_DRAWS):
            parts = splitter(wanted := count or min(FOLDS, most), shuffle=True, random_state=seed)
            tests = [{groups[index] for index in test} for _, test in parts.split(labels, labels, groups)]
            folds = tuple(holding_out(str(number), clips, test) for number, test in enumerate(tests, 1))
            protocol = Protocol("five_fold" if wanted == FOLDS else f"{wanted}_fold", folds)
            if not (faults := _faults(protocol, clips)):
                if not count and wanted < FOLDS:
                    found.notes += [f"{where}: {line}, so there are {wanted}" for line in _scarce_classes(clips, FOLDS)]
                return [protocol]
    remedy = "add other recordings, give a `split` or `fold` column, or set `folds: 0` to train without testing"
    remedy += f' (the column "{found.groups_from}" is taken as `group`)' if found.groups_from else ""
    found.problems += [f"{where}: {line}; {'ask for fewer, ' * bool(count)}{remedy}" for line in faults]
    return []


def _scarce_classes(clips: Sequence[Clip], folds: int) -> list[str]:
    lines = []
    for label, own in by_label(clips).items():
        if (groups := len({clip.group for clip in own})) < folds:
            count = f"{len(own)} clip(s)" + ("" if groups == len(own) else f" in {groups} group(s)")
            lines.append(f'the class "{label}" has {count}, too few for {folds} folds')
    return lines


def _faults(protocol: Protocol, clips: Sequence[Clip]) -> list[str]:
    labels = {clip.id: clip.label for clip in clips}
    lines = []
    for fold in protocol.folds:
        name = "the split" if protocol.name == "split" else f'fold "{fold.name}"'
        if not fold.train or not fold.test:
            lines.append(f"{name} has no {'test' if fold.train else 'training'} clips")
            continue
        untaught = {labels[each] for each in fold.test} - {labels[each] for each in fold.train}
        lines += [f'the class "{label}" has no training clips in {name}' for label in sorted(untaught)]
    return lines


def _shared_groups(protocol: Protocol, entries: Sequence[Entry]) -> Iterator[str]:
    named = {entry.clip.id: entry.groups for entry in entries}
    for fold in protocol.folds:
        sides = fold.train, fold.test
        trained, tested = ({_spelling(name): (name, each) for each in side for name in named[each]} for side in sides)
        for key in sorted(trained.keys() & tested.keys()):
            (group, one), (_, other) = sorted([trained[key], tested[key]])
            yield f'the group "{group}" lies on both sides of a split, as in "{one}" and "{other}"'


def duplicates(clips: Iterable[Clip], recordings: Mapping[str, str]) -> list[list[Clip]]:
    """Sets of clips that show the same people in the same frames."""
    same = defaultdict(list)
    for clip in clips:
        same[recordings[clip.id], _start(clip), _end(clip), clip.actors, clip.source.tracks].append(clip)
    return [each for each in same.values() if len(each) > 1]


def leaks(clips: Sequence[Clip], protocols: Iterable[Protocol], recordings: Mapping[str, str]) -> list[str]:
    runs = [run for run in _overlapping(clips, recordings) if len(run) > 1]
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
        f'"{one}" and "{other}" have the same content, but lie on both sides of a split ({name}); remove one'
        for (one, other), name in found.items()
    ]


def with_shared_recordings(protocol: Protocol, recordings: Mapping[str, str], data: Path) -> Protocol:
    shared: set[str] = set()
    for fold in protocol.folds:
        shared |= {recordings[each] for each in fold.train} & {recordings[each] for each in fold.test}
    folder = data if data.is_dir() else data.parent
    names = (Path(each.removeprefix(f"{folder}{os.sep}")).as_posix() for each in sorted(shared))
    return replace(protocol, shared_recordings=tuple(names))


def _overlapping(clips: Iterable[Clip], recordings: Mapping[str, str]) -> Iterator[list[Clip]]:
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


def _start(clip: Clip) -> float:
    return clip.source.start_s or 0.0


def _end(clip: Clip) -> float:
    return math.inf if clip.source.end_s is None else clip.source.end_s
