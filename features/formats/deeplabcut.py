"""DeepLabCut's table: a row per frame, and columns by scorer, individual (if several), part and coordinate."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from features.errors import InputError
from features.formats.cells import Row, numbers_in, table_rows
from features.formats.hdf5 import array_in, member, opened, texts_in
from features.formats.pickles import unpickled
from features.formats.sightings import Sightings, named_poses
from features.formats.text import naming
from features.skeletons import Skeleton
from features.video.numbering import frame_numbers

if TYPE_CHECKING:
    import h5py

_LEAST_LIKELIHOOD = 0.1
"""DeepLabCut places every part somewhere in the picture, also one that it does not see."""
_OBJECTS = "single"
"""The individual that has the parts which belong to nobody."""

Column = tuple[str, ...]


def is_header(cells: Sequence[str]) -> bool:
    """Whether this is the first row of its CSV."""
    return "scorer" in map(str.lower, cells) and len({*filter(None, cells)}) < len(cells) / 2


def read_csv(path: Path, skeletons: Sequence[Skeleton] = ()) -> Sightings:
    (line, scorers), rows = table_rows(path, is_header, 'DeepLabCut\'s row "scorer"')
    first = [cell.lower() for cell in scorers].index("scorer")
    levels: dict[str, list[str]] = {}
    while "coords" not in levels:
        line, cells = next(rows, (line + 1, []))
        cells = [cell.strip() for cell in cells] + [""] * (len(scorers) - len(cells))
        if (level := cells[first].lower()) not in ("individuals", "bodyparts", "coords"):
            raise InputError(
                f'{path}, line {line}: expected "individuals", "bodyparts" or "coords", not {level[:40]!r}'
            )
        levels[level] = cells
    places = [place for place, name in enumerate(levels["coords"]) if name.lower() in ("x", "y", "z", "likelihood")]
    columns = list(zip(*(_filled(names, places) for names in levels.values()), strict=True))
    last = first + 2 * (levels["coords"][first + 1 : first + 3] == ["", ""])  # A picture's path may take three cells.
    index: list[str] = []

    def indexed() -> Iterator[Row]:
        for line, cells in rows:
            index.append("".join(cells[last : last + 1]))
            yield line, cells

    values = numbers_in(path, indexed(), places)
    with naming(path):
        return _sightings(index, columns, values, skeletons)


def _filled(names: list[str], places: list[int]) -> list[str]:
    """Merged cells export their name once."""
    filled = [""]
    for place in places:
        filled.append(names[place] or filled[-1])
    return filled[1:]


def read_h5(path: Path, skeletons: Sequence[Skeleton] = ()) -> Sightings:
    """pandas wrote it, but would run whatever the pickled names of its columns hold."""
    with opened(path, "DeepLabCut's table") as file:
        group = member(file, next(iter(tables_in(file)), "df_with_missing"))
        index, blocks = _appendable(group) if "table" in group else _fixed(group)
        columns = [tuple(map(str, column[1:])) for names, _ in blocks for column in names]
        return _sightings(index, columns, np.hstack([values for _, values in blocks], dtype=np.float32), skeletons)


def tables_in(file: "h5py.File") -> list[str]:
    """The groups in which pandas has stored a table with DeepLabCut's levels of columns."""
    groups = {name: member(file, name).attrs for name in file}
    return [
        name
        for name, about in groups.items()
        if b"bodyparts" in about.get("info", b"") or about.get("axis0_nlevels") in (3, 4)
    ]


def _appendable(group: "h5py.Group") -> tuple[list[str], list[tuple[list[Column], np.ndarray]]]:
    """pandas' format "table": the index, and each block's columns and values."""
    table, about = array_in(group, "table"), member(group, "table").attrs
    names = [name for name in table.dtype.names or () if name.startswith("values_block")]
    blocks = [(unpickled(io.BytesIO(about[f"{name}_kind"])), table[name].reshape(len(table), -1)) for name in names]
    return table["index"].astype(str).tolist(), blocks


def _fixed(group: "h5py.Group") -> tuple[list[str], list[tuple[list[Column], np.ndarray]]]:
    """The same from pandas' format "fixed"."""

    def levels(axis: str) -> list[list[str]]:
        each = range(group.attrs[f"{axis}_nlevels"])
        named = [(texts_in(group, f"{axis}_level{level}"), array_in(group, f"{axis}_label{level}")) for level in each]
        return [[names[code] for code in codes] for names, codes in named]

    blocks = [
        (list(zip(*levels(f"block{block}_items"), strict=True)), array_in(group, f"block{block}_values"))
        for block in range(min(group.attrs["nblocks"], len(group)))
    ]
    return texts_in(group, "axis1") if "axis1" in group else levels("axis1")[-1], blocks


def _sightings(index: list[str], columns: list[Column], values: np.ndarray, skeletons: Sequence[Skeleton]) -> Sightings:
    """Individuals are only places in the table unless their tracks were stitched, so identities follow position."""
    places = {(*("", *column)[-3:-1], column[-1].lower()): place for place, column in enumerate(columns)}
    if len(places) < len(columns) or any(len(column) < 2 for column in columns):
        raise InputError("expected one column for each individual, body part and coordinate")
    people = list(dict.fromkeys(person for person, _, _ in places if person != _OBJECTS))
    parts = list(dict.fromkeys(part for person, part, _ in places if person != _OBJECTS))
    coordinates = {coordinate for *_, coordinate in places}
    if not {"x", "y"} <= coordinates or len(people) * len(parts) > len(columns) or not index:
        raise InputError("expected a row for each frame, with the x and y of every individual's body parts")
    values = np.pad(values, [(0, 0), (0, 1)], constant_values=np.nan)  # for the columns that are not there

    def taken(*wanted: str) -> np.ndarray:
        chosen = [places.get((person, part, each), -1) for person in people for part in parts for each in wanted]
        return values[:, chosen].reshape(-1, len(parts), len(wanted))

    scores = taken("likelihood")[..., 0]
    scores[scores < _LEAST_LIKELIHOOD] = 0
    frames, pictures = _frames(index)
    keypoints = taken("x", "y", "z") if "z" in coordinates else taken("x", "y")
    seen = named_poses(np.repeat(frames, len(people)), keypoints, scores, parts, skeletons)
    return replace(seen, named=True, example=(Path(index[0]).stem, frames[0])) if pictures else seen


def _frames(index: list[str]) -> tuple[list[int], bool]:
    """The frame numbers, and whether they come from the names of pictures."""
    try:
        numbers = [float(each.replace(",", ".")) for each in index]
    except ValueError:
        frames, pictures = frame_numbers([" ".join(name[-120:].split()) for name in index]), True
    else:
        frames, pictures = [int(each) if each.is_integer() else -1 for each in numbers], False
    if len({*frames}) < len(frames) or not 0 <= min(frames) <= max(frames) < 1 << 62:
        raise InputError("its first column must give each row a frame number of its own")
    return frames, pictures
