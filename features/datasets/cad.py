"""Collective Activity (Choi et al., 2009): ten frames around each annotated one, labelled by its people's majority."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from features.clips import Clip, Listing, Protocol, Supplied, Task
from features.datasets.protocols import holding_out, published_listing, with_tasks
from features.datasets.request import Request
from features.formats.cad import ACTIVITIES, person
from features.formats.text import parsed_rows
from features.formats.timing import source_around
from features.video.files import IMAGE_SUFFIXES, numbered_files

CLASSES = ACTIVITIES[1:]
TEST_SEQUENCES = tuple(f"seq{number:02}" for number in (5, 6, 7, 8, 9, 10, 11, 15, 16, 25, 28, 29))
_SEQUENCES = 44
_DRAWS = 2000


def list_cad(request: Request) -> Listing:
    problems: list[str] = []
    rows = [
        row
        for file in request.files
        if file.name == "annotations.txt" and re.fullmatch(r"seq\d\d", file.parent.name)
        for row in _sequence(file, problems)
    ]
    clips = [clip for clip, _ in rows if clip]
    whole = len(clips) == len(rows) and len({clip.group for clip in clips}) == _SEQUENCES
    protocols = [
        Protocol("standard", (holding_out("test", clips, TEST_SEQUENCES),), whole),
        Protocol("thirds", (holding_out("test", clips, _a_third(clips)),), whole),
    ]
    layout, heads = "seq01/annotations.txt beside its frames", dict(rows)
    listing = published_listing(request, Task(CLASSES), clips, protocols, layout, problems)
    listing = with_tasks(listing, lambda taught: Task(CLASSES, actors=max(2, *(heads[clip] for clip in taught))))
    note = "the paper's draw of a third of each class is unknown; thirds is another, by whole sequences"
    return replace(listing, every_frame=True, notes=(*listing.notes, note))


def _sequence(file: Path, problems: list[str]) -> Iterator[tuple[Clip | None, int]]:
    """Each labelled frame's clip (None if the frame is missing) and its head count."""
    frames = {number for number, _ in numbered_files(file.parent, IMAGE_SUFFIXES)}
    first, name = min(frames, default=0), file.parent.name
    activities = defaultdict(list)
    for each in parsed_rows(file, person, problems):
        if each.frame % 10 == 1:  # Some sequences annotate every frame, but the protocol takes 1, 11, 21 and so on.
            activities[each.frame].append(each.activity)
    for key, own in sorted(activities.items()):
        votes = Counter(own)
        if votes[label := max(CLASSES, key=votes.__getitem__)]:
            source = source_around(key, str(file.parent), first, Supplied(str(file), "cad", str(key)))
            yield Clip(f"{name}/{key:04}", label, name, source) if key in frames else None, len(own)


def _a_third(clips: Sequence[Clip]) -> set[str]:
    """Of many seeded draws of a third of the sequences, the one nearest to a third of every class."""
    if not clips:
        return set()
    sequences, sequence = np.unique([clip.group for clip in clips], return_inverse=True)
    classes, label = np.unique([clip.label for clip in clips], return_inverse=True)
    shares = np.zeros((len(sequences), len(classes)))
    np.add.at(shares, (sequence, label), 1 / np.bincount(label)[label])
    # RandomState's numbers are the same in every version of numpy.
    draws = np.random.RandomState(0).rand(_DRAWS, len(sequences)).argsort()[:, : round(len(sequences) / 3)]
    return set(sequences[draws[((shares[draws].sum(1) - 1 / 3) ** 2).sum(-1).round(9).argmin()]].tolist())
