"""Listing the clips and splits in an annotation file of MMAction2 or PYSKL."""

import re
from pathlib import Path

from features.clips import Clip, Fold, Protocol, Source, Supplied
from features.datasets.clips_csv import Entries, Entry
from features.datasets.request import Request
from features.errors import InputError
from features.formats.mmaction import SUFFIXES, annotation_file


def annotation_path(request: Request) -> Path | None:
    found = [file for file in request.files if file.suffix.lower() in SUFFIXES]
    if len(found) > 1:
        raise InputError(f"{request.data}: holds {found[0].name} and {found[1].name}; give one such file as the data")
    return found[0] if found else None


def sources_in(path: Path) -> dict[str, Source]:
    return {name: Source(poses=Supplied(str(path), "mmaction", name)) for name in annotation_file(path).clips}


def list_annotation_file(path: Path) -> tuple[Entries, list[Protocol]]:
    """Each pair of lists such as xsub_train and xsub_val, or train1 and test1, is a protocol."""
    content = annotation_file(path)
    clips = [Clip(name, content.clips[name].label, "", source) for name, source in sources_in(path).items()]
    found, protocols = Entries([Entry(clip) for clip in clips]), []
    lists = {
        name: tuple(filter(content.clips.__contains__, dict.fromkeys(ids))) for name, ids in content.splits.items()
    }
    for name, train in lists.items():
        test = next(filter(None, (lists.get(name.replace("train", word)) for word in ("test", "val"))), None)
        if "train" in name and train and test:
            title = re.sub(r"_?train_?", "", name)
            protocols.append(Protocol(title if title[:1].isalpha() else f"split{title}", (Fold("test", train, test),)))
            found.problems += [f'{path}: "{each}" lies on both sides of {name}' for each in sorted({*train} & {*test})]
    return found, protocols
