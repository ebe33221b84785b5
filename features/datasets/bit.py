"""BIT-Interaction (Kong et al., 2012): a folder of 50 videos for each of eight classes, of which 34 train."""

import hashlib
from dataclasses import replace

from features.clips import Clip, Listing, Protocol, Source, Task
from features.datasets.protocols import by_label, holding_out, published_listing, with_copies_grouped
from features.datasets.request import Request
from features.video.files import VIDEO_SUFFIXES

_CLASSES, _PER_CLASS, _TEST_PER_CLASS = 8, 50, 16


def list_bit(request: Request) -> Listing:
    clips = [
        Clip(name := f"{file.parent.name}/{file.stem}", file.parent.name, name, Source(video=str(file)))
        for file in request.files
        if file.suffix.lower() in VIDEO_SUFFIXES and request.data in file.parent.parents
    ]
    clips = with_copies_grouped(clips, request)
    classes = by_label(clips)
    test: set[str] = set()
    for own in classes.values():
        # Ordering by a hash is a seeded draw that no library's version can change.
        drawn = sorted(own, key=lambda clip: hashlib.sha256(clip.id.encode(errors="replace")).digest())
        test.update(clip.group for clip in drawn[: round(len(own) * _TEST_PER_CLASS / _PER_CLASS)])
    whole = [len(own) for own in classes.values()] == [_PER_CLASS] * _CLASSES
    protocol = Protocol("random_split", (holding_out("test", clips, test),), published=whole)
    listing = published_listing(request, Task(tuple(classes)), clips, [protocol], "a folder of videos for each class")
    return replace(listing, notes=(*listing.notes, "the paper's random draw of test clips is unknown; this is another"))
