"""UT-Interaction, segmented (Ryoo and Aggarwal, 2010): two sets of videos, each leaving one sequence out."""

import re

from features.clips import Clip, Listing, Protocol, Source, Task
from features.datasets.protocols import holding_out, published_listing
from features.datasets.request import Request
from features.video.files import VIDEO_SUFFIXES

CLASSES = ("handshake", "hug", "kick", "point", "punch", "push")
SEQUENCES = {"set1": range(1, 11), "set2": range(11, 21)}
_CLIPS_PER_SET = 60
_NAME = re.compile(r"\d+_([1-9]|1\d|20)_([0-5])")


def list_ut(request: Request) -> Listing:
    clips = [
        Clip(file.stem, CLASSES[int(match[2])], f"seq{match[1]}", Source(video=str(file)))
        for file in request.files
        if file.suffix.lower() in VIDEO_SUFFIXES and (match := _NAME.fullmatch(file.stem))
    ]
    protocols = []
    for name, sequences in SEQUENCES.items():
        groups = [f"seq{number}" for number in sequences]
        own = [clip for clip in clips if clip.group in groups]
        folds = tuple(holding_out(group, own, [group]) for group in groups)
        protocols.append(Protocol(name, folds, published=len(own) == _CLIPS_PER_SET))
    return published_listing(request, Task(CLASSES), clips, protocols, "videos named like 0_1_4.avi")
