"""Volleyball (Ibrahim et al., 2016), with the tracks of Sendo and Ukita (2019) where they lie beside it."""

from dataclasses import replace

from features.clips import Clip, Listing, Protocol, Supplied, Task
from features.datasets.protocols import holding_out, published_listing
from features.datasets.request import Request
from features.formats.text import parsed_rows
from features.formats.timing import source_around
from features.formats.volleyball import ACTIVITIES, key_frame
from features.video.files import IMAGE_SUFFIXES, numbered_files

TEST_VIDEOS = ("4", "5", "9", "11", "14", "20", "21", "25", "29", "34", "35", "37", "43", "44", "45", "47")
"""The other 39, which the owners divide into training and validation, are all trained on."""
_VIDEOS = 55
_MIRRORED = {name: {"l": "r", "r": "l"}[name[0]] + name[1:] for name in ACTIVITIES}
_TASK = Task(ACTIVITIES, actors=12, teams=True, mirrored_classes=_MIRRORED)


def list_volleyball(request: Request) -> Listing:
    texts = [file for file in request.files if file.suffix == ".txt"]
    tracks = {(file.parent.parent.name, file.stem): file for file in texts if file.stem == file.parent.name}
    problems: list[str] = []
    clips, absent, untracked = [], 0, 0
    for file in (file for file in texts if file.name == "annotations.txt" and file.parent.name.isdecimal()):
        video = file.parent.name
        for key in sorted(parsed_rows(file, key_frame, problems), key=lambda key: key.number):
            folder = file.parent / (name := str(key.number))
            frames = [number for number, _ in numbered_files(folder, IMAGE_SUFFIXES)] if folder.is_dir() else []
            if key.number not in frames:
                absent += 1
                continue
            own = tracks.get((video, name))
            untracked += own is None
            boxes = (
                Supplied(str(own), "volleyball_tracks", name) if own else Supplied(str(file), "volleyball_boxes", name)
            )
            source = source_around(key.number, str(folder), frames[0], boxes)
            clips.append(Clip(f"{video}/{name}", key.activity, video, source))
    whole = not absent and len({clip.group for clip in clips}) == _VIDEOS
    protocol = Protocol("standard", (holding_out("test", clips, TEST_VIDEOS),), whole)
    listing = published_listing(request, _TASK, clips, [protocol], "videos/0/annotations.txt beside frames", problems)
    notes = [
        f"partial copy: {absent:,} annotated clips have no frames" if absent else "",
        f"{untracked:,} clips have no tracks, so their key frame's boxes are followed" if untracked else "",
    ]
    return replace(listing, every_frame=True, notes=(*listing.notes, *filter(None, notes)))
