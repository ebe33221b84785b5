"""SBU Kinect Interaction (Yun et al., 2012): skeletons, in five folds of subject pairs."""

import re

from features.clips import Clip, Listing, Protocol, Source, Supplied, Task
from features.datasets.protocols import holding_out, published_listing
from features.datasets.request import Request
from features.formats.sbu import FPS

CLASSES = ("approach", "depart", "kick", "push", "handshake", "hug", "exchange", "punch")
TEST_PAIRS = (
    ("s01s02", "s03s04", "s05s02", "s06s04"),
    ("s02s03", "s02s07", "s03s05", "s05s03"),
    ("s01s03", "s01s07", "s07s01", "s07s03"),
    ("s02s01", "s02s06", "s03s02", "s03s06"),
    ("s04s02", "s04s03", "s04s06", "s06s02", "s06s03"),
)
_CLIPS = 282
_PATH = re.compile(r"/((s\d\ds\d\d)/0([1-8])/\d+)/skeleton_pos\.txt$")


def list_sbu(request: Request) -> Listing:
    clips = [
        Clip(match[1], CLASSES[int(match[3]) - 1], match[2], Source(poses=Supplied(str(file), "sbu"), fps=FPS))
        for file in request.files
        if (match := _PATH.search(file.as_posix()))
    ]
    folds = tuple(holding_out(str(number), clips, pairs) for number, pairs in enumerate(TEST_PAIRS, 1))
    protocol = Protocol("five_fold", folds, published=len(clips) == _CLIPS)
    return published_listing(request, Task(CLASSES), clips, [protocol], "s01s02/01/001/skeleton_pos.txt")
