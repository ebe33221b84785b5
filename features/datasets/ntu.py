"""The mutual classes of NTU RGB+D 60 (Shahroudy et al., 2016) and 120 (Liu et al., 2019)."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from features.clips import Clip, Listing, Protocol, Source, Supplied, Task
from features.datasets.folder import annotation_path, sources_in
from features.datasets.protocols import fold_of, published_listing
from features.datasets.request import Request
from features.formats.text import read_text

_CLASSES_60 = dict(
    enumerate(
        (
            *("punch", "kick", "push", "pat_on_back", "point_finger", "hug", "give_object", "touch_pocket"),
            *("shake_hands", "walk_towards", "walk_apart"),
        ),
        start=50,
    )
)
_CLASSES_120 = _CLASSES_60 | dict(
    enumerate(
        (
            *("hit_with_object", "wield_knife", "knock_over", "grab_stuff", "shoot_with_gun", "step_on_foot"),
            *("high_five", "cheers_and_drink", "carry_object", "take_photo", "follow", "whisper", "exchange_things"),
            *("support_somebody", "rock_paper_scissors"),
        ),
        start=106,
    )
)
_TRAINING_PERFORMERS = frozenset(
    (
        *(1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38),
        *(45, 46, 47, 49, 50, 52, 53, 54, 55, 56, 57, 58, 59, 70, 74, 78, 80, 81, 82, 83, 84, 85, 86),
        *(89, 91, 92, 93, 94, 95, 97, 98, 100, 103),
    )
)
_NAME = re.compile(r"S\d{3}C\d{3}P\d{3}R\d{3}A\d{3}", re.ASCII)


def _field(name: str, letter: str) -> int:
    """The setup (S), camera (C), performer (P) or action (A) in a clip's name."""
    return int(name.partition(letter)[2][:3])


@dataclass(frozen=True)
class _Split:
    name: str
    is_test: Callable[[Clip], bool]
    sizes: tuple[int, int]
    """Training and test clips, without the owners' bad samples."""


def _new_performer(clip: Clip) -> bool:
    return _field(clip.id, "P") not in _TRAINING_PERFORMERS


def list_ntu60(request: Request) -> Listing:
    cross_view = _Split("cross_view", lambda clip: _field(clip.id, "C") == 1, (6_889, 3_458))
    return _list(request, _CLASSES_60, _Split("cross_subject", _new_performer, (7_319, 3_028)), cross_view)


def list_ntu120(request: Request) -> Listing:
    cross_setup = _Split("cross_setup", lambda clip: _field(clip.id, "S") % 2 == 1, (11_864, 12_868))
    return _list(request, _CLASSES_120, _Split("cross_subject", _new_performer, (13_072, 11_660)), cross_setup)


def _list(request: Request, classes: Mapping[int, str], *splits: _Split) -> Listing:
    sources = [
        (file.stem.upper(), Source(poses=Supplied(str(file), "ntu")))
        for file in request.files
        if file.suffix.lower() == ".skeleton"
    ]
    lists = [file for file in request.files if "missing" in file.name.lower() and file.suffix == ".txt"]
    bad = {name for file in lists for name in _NAME.findall(read_text(file))}
    notes = ["no list of samples with missing skeletons lies in the folder, so none are left out"]
    notes = notes if sources and not lists else []
    if not sources and (path := annotation_path(request)):
        sources = list(sources_in(path).items())
    clips = [
        Clip(name, classes[_field(name, "A")], f"P{_field(name, 'P'):03}", source)
        for name, source in sorted(sources, key=lambda each: each[0])
        if _NAME.fullmatch(name) and _field(name, "A") in classes and name not in bad
    ]
    protocols = []
    for split in splits:
        fold = fold_of("test", clips, split.is_test)
        protocols.append(Protocol(split.name, (fold,), published=(len(fold.train), len(fold.test)) == split.sizes))
    layout = "files named like S001C001P001R001A050.skeleton, or an annotation file of MMAction2 or PYSKL"
    listing = published_listing(request, Task(tuple(classes.values())), clips, protocols, layout)
    return replace(listing, notes=(*listing.notes, *notes))
