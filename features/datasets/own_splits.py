"""Groups and protocols for a user's clips: theirs where they give them, otherwise five stratified, grouped folds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from features.clips import Clip, Protocol
from features.datasets.clips_csv import Entries, Entry
from features.datasets.copies import overlapping
from features.datasets.protocols import FOLDS, by_label, fold_of, holding_out

_DRAWS = 10


def grouped(entries: Sequence[Entry], recordings: Mapping[str, str]) -> list[Clip]:
    """The clips, each with a group. By default that is its recording, within the user's own split or fold."""
    clips = [entry.clip for entry in entries]
    if len(set(recordings.values())) == 1 and not any(
        entry.clip.group or entry.split or entry.fold for entry in entries
    ):
        return _in_blocks_of_time(clips, recordings)
    names: dict[tuple[str, str, str], str] = {}
    for entry in entries:
        names.setdefault((recordings[entry.clip.id], entry.split, entry.fold), entry.clip.id)
    return [
        replace(entry.clip, group=entry.clip.group or names[recordings[entry.clip.id], entry.split, entry.fold])
        for entry in entries
    ]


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
                return [protocol]
    remedy = "add recordings, give a `split` or `fold` column, or set `folds: 0` to train without testing"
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
    by_id = {clip.id: clip for clip in clips}
    lines = []
    for fold in protocol.folds:
        name = "the split" if protocol.name == "split" else f'fold "{fold.name}"'
        if not fold.train or not fold.test:
            lines.append(f"{name} has no {'test' if fold.train else 'training'} clips")
            continue
        train, test = ([by_id[each] for each in side] for side in (fold.train, fold.test))
        untaught = {clip.label for clip in test} - {clip.label for clip in train}
        lines += [f'the class "{label}" has no training clips in {name}' for label in sorted(untaught)]
        trained, tested = ({clip.group: clip.id for clip in side} for side in (train, test))
        for group in sorted(trained.keys() & tested.keys()):
            one, other = sorted([trained[group], tested[group]])
            lines.append(f'the group "{group}" lies on both sides of a split, as in "{one}" and "{other}"')
    return lines


def _in_blocks_of_time(clips: Sequence[Clip], recordings: Mapping[str, str]) -> list[Clip]:
    """Neighbouring clips look alike, so blocks are as long as can be while every class is in enough of them."""
    runs = list(overlapping(clips, recordings))
    count = 2 * FOLDS
    while True:
        blocks: dict[str, str] = {}
        for number, places in enumerate(np.array_split(np.arange(len(runs)), min(count, len(runs))), 1):
            blocks.update({clip.id: f"block {number}" for place in places for clip in runs[place]})
        result = [replace(clip, group=blocks[clip.id]) for clip in clips]
        if count >= len(runs) or not _scarce_classes(result, FOLDS):
            return result
        count *= 2
