"""Finding the recording that an annotation file names, by its path on another machine or its name on a server."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from features.digests import data_names
from features.errors import InputError
from features.formats.pose_files import SUFFIXES, files_by_video, video_name
from features.formats.recognise import file_source
from features.video.files import VIDEO_SUFFIXES

_DEPTH = 4
"""Levels of folders that are searched: an export may lie in a home folder, above everything."""
_MEDIA_FOLDER = re.compile(r"videos?|media|movies|recordings|clips", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}-(?=.)")


def located(folder: Path, cell: str) -> Path:
    """Windows writes backslashes, and macOS may store accents apart from their letters."""
    text = cell.replace("\\", "/")
    spellings = [folder / each for each in dict.fromkeys([text, cell, unicodedata.normalize("NFD", text)])]
    return next(filter(os.path.exists, spellings), spellings[0]) if len(spellings) > 1 else spellings[0]


def path_in(written: str) -> str:
    """Of a path or URL. Nothing is ever fetched, and a URL's password or signature is left behind."""
    text = written.strip().replace("\\", "/")
    if served := re.search(r"/local-files/?\?d=([^&]*)", text):  # by Label Studio
        return served[1]
    if remote := re.match(r"(?!file:)[a-z][a-z0-9+-]+://[^/]*/?([^?]*)", text):
        return remote[1]
    return re.sub(r"^file:/*(?=\.\.?/|/)", "", text)


@dataclass
class Finder:
    root: Path
    """The folder that was given as the data, or that holds the file given."""
    _listings: dict[Path, dict[str, list[Path]]] = field(default_factory=dict)

    def find(self, folder: Path, spellings: Sequence[str]) -> Path:
        """`spellings` are of one recording, as a file in `folder` has them, the most telling first."""
        paths = [path for each in map(path_in, spellings) for path in dict.fromkeys([each, unquote(each)]) if path]
        for path in paths:
            if Path(path).name and os.path.exists(found := located(folder, path)):  # noqa: PTH110 - for long names
                return found
        names = [Path(path).name for path in paths]
        names += [_UPLOAD_PREFIX.sub("", name, 1) for name in names if _UPLOAD_PREFIX.match(name)]
        parents = [_key(part) for part in Path(paths[-1]).parent.parts] if paths else []
        # Failing its name, a video of the same stem: browsers play few formats, so tools are often given a copy.
        for exact in (True, False):
            for place in self._places(folder):
                for file in map(Path, names):
                    alike = self._listing(place).get(_key(file.stem), [])
                    alike = [each for each in alike if (_key(each.name) == _key(file.name) if exact else _plays(each))]
                    if alike:
                        return _nearest(alike, parents, folder)
        name = names[-1][-100:] if names else ""
        raise InputError(f'the recording "{name}" is not in {folder}; put it there, or in a folder inside')

    def implied(self, file: Path, alone: bool) -> Path:
        """For a file that names none: the video that it is named after or, if it is `alone`, the only one there."""
        for place in self._places(file.parent):
            stems = [file.stem, *(file.stem[: gap.start()] for gap in [*re.finditer(r"[\W_]", file.stem)][::-1])]
            for stem in stems:
                if alike := [each for each in self._listing(place).get(_key(stem), []) if _plays(each)]:
                    return _nearest(alike, [], file.parent)
        if (frames := file.with_suffix("")).is_dir():
            return frames
        near = [path for paths in self._listing(file.parent).values() for path in paths if _plays(path)]
        if alone and len({path.parent / video_name(path.stem) for path in near}) == 1:
            return _nearest(near, [], file.parent)
        raise InputError("does not say which recording it is of; name it after that, as day1.txt beside day1.mp4")

    def _places(self, folder: Path) -> Iterator[Path]:
        yield from dict.fromkeys([folder, self.root])
        for _, folders, _ in os.walk(self.root.parent):  # as in annotations/ and videos/
            yield from (self.root.parent / name for name in sorted(folders) if _MEDIA_FOLDER.fullmatch(name))
            break

    def _listing(self, place: Path) -> dict[str, list[Path]]:
        """The files and folders below, by the key of their stem."""
        if place not in self._listings:
            listing = self._listings[place] = defaultdict(list)
            for folder, folders, files in os.walk(place, followlinks=True):
                depth = len(Path(folder).parts) - len(place.parts)
                names = data_names({*folders, *files}, top=not depth)
                for path in (Path(folder, name) for name in names):
                    poses_of = video_name(path.stem) if path.suffix.lower() in SUFFIXES else path.stem
                    for name in {path.stem, poses_of}:
                        listing[_key(name)].append(path)
                folders[:] = sorted({*names} & {*folders}) if depth < _DEPTH else []
        return self._listings[place]


def _key(name: str) -> str:
    """Label Studio stores "my day (2).mp4" as my_day_2.mp4, and to Windows case does not count."""
    return re.sub(r"[^-\w.]", "", unicodedata.normalize("NFKC", name).replace(" ", "_")).casefold()


def _plays(path: Path) -> bool:
    """Whether it is a video, or poses that can stand in for one. An export of bare numbers can look like tracks."""
    return path.is_file() and (source := file_source(path)) is not None and not source.tracks


def _rank(path: Path) -> int:
    """0 for a video of a usual suffix. Other videos come next, and then poses in the order that they are read in."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return int(path.suffix.lower() not in VIDEO_SUFFIXES)
    return 2 + [*files_by_video(path.parent).get(video_name(path.stem), ()), path.name].index(path.name)


def _nearest(alike: Sequence[Path], parents: Sequence[str], folder: Path) -> Path:
    """The one whose folders are named most like `parents`; then one in `folder`; then a video before its poses."""

    def merit(path: Path) -> tuple[int, bool, int]:
        pairs = zip(map(_key, path.parent.parts[::-1]), parents[::-1], strict=False)
        shared = next((count for count, (own, other) in enumerate(pairs) if own != other), len(parents))
        return shared, path.parent == folder, -_rank(path)

    best, *others = sorted(alike, key=merit, reverse=True)
    if others and merit(others[0]) == merit(best):
        raise InputError(f"the recording could be {best} or {others[0]}; put this file beside the right one alone")
    return best
