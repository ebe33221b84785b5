"""People in Parquet: a row per frame and slot, in typed columns. docs/formats.md describes the format."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from features.errors import InputError
from features.people import MIRRORED, NOBODY, People
from features.skeletons import Skeleton
from features.storage import Place

FORMAT_VERSION = 2

PEOPLE = "people"
"""The part of a clip that holds times, ids, boxes and supplied joints. Every other part is one stream."""
Parts = Mapping[str, tuple[str, str]]
"""Where a clip is stored: for each part, its shard below the store, and the clip's key in that shard."""

_VALUES_PER_GROUP = 4_000_000  # Bounds the writer's buffers, however long a clip is.
_AXES = ("joint_x", "joint_y", "joint_z")
_FLOATS = pa.list_(pa.float32())
_COLUMNS = pa.schema(
    {
        "clip_key": pa.string(),
        "time_s": pa.float64(),
        "slot": pa.int16(),
        "person_id": pa.int64(),
        "team": pa.int8(),
        "box": _FLOATS,
        "box_score": _FLOATS,
        **dict.fromkeys((*_AXES, "joint_score"), _FLOATS),
    }
)


@dataclass(frozen=True)
class _Entry:
    """Where a clip lies in its shard, and how its rows fold back into arrays."""

    first_group: int
    groups: int
    slots: int
    skeleton: Skeleton | None
    scene: Sequence[str] = ()
    """The columns that describe the whole frame, and so are the same in each of its slots."""


@contextmanager
def shard_writer(place: Place, streams: Sequence[str], settings: object) -> Iterator[Callable[[str, People], None]]:
    """Gives a function that adds a clip under its key. `streams` are those that the clips may have."""
    names = [name + twin for name in streams for twin in ("", MIRRORED)]
    schema = pa.schema([*_COLUMNS, *((name, pa.list_(pa.float16())) for name in names)])
    entries, group = dict[str, object](), 0

    def add(key: str, people: People) -> None:
        nonlocal group
        people = people.widened(1)  # A frame with nobody still needs a row for its time.
        width = 128 + sum(values.shape[-1] for values in (*people.streams.values(), *people.scene.values()))
        step = max(1, _VALUES_PER_GROUP // (people.slots * width))
        starts = range(0, people.frames, step)
        for start in starts:
            writer.write_table(_to_table(key, people.at(slice(start, start + step)), schema))
        entries[key] = asdict(_Entry(group, len(starts), people.slots, people.skeleton, list(people.scene)))
        group += len(starts)

    options = {"compression": "zstd", "use_dictionary": ["clip_key"], "write_statistics": ["clip_key"]}
    with place.writing() as stream, pq.ParquetWriter(stream, schema, **options) as writer:
        yield add
        about = {"format_version": FORMAT_VERSION, "settings": settings, "clips": entries}
        writer.add_key_value_metadata({"hlstcm": json.dumps(about)})


def part_of(people: People, name: str, estimated_poses: bool) -> People:
    """What goes into the shard of one part. Each is whole in itself: a person's stream comes with their boxes."""
    if name in people.scene:
        return replace(People.nobody(people.times_s), scene=_named(people.scene, name))
    if name != ("pose" if estimated_poses else PEOPLE):
        people = replace(people, keypoints=None, scores=None, skeleton=None)
    return replace(people, streams=_named(people.streams, name), scene={})


def read_clips(store: Place, clips: Sequence[Parts]) -> Iterator[tuple[int, People]]:
    """Each clip's index and its parts as one. Clips that share shards come together, so few are opened."""
    sharing = defaultdict(list)
    for index, parts in enumerate(clips):
        sharing[tuple((name, shard) for name, (shard, _) in parts.items())].append(index)
    for shards, indices in sharing.items():
        readers = {name: read_shard(store / shard, [clips[at][name][1] for at in indices]) for name, shard in shards}
        for index in indices:
            found = {name: next(reader)[1] for name, reader in readers.items()}
            people, posed = found[PEOPLE], found.get("pose", found[PEOPLE])
            streams = {key: each for name in found for key, each in _named(found[name].streams, name).items()}
            scene = {key: each for name in found for key, each in _named(found[name].scene, name).items()}
            people = replace(people, keypoints=posed.keypoints, scores=posed.scores, skeleton=posed.skeleton)
            yield index, replace(people, streams=streams, scene=scene)


def _named(streams: Mapping[str, np.ndarray], name: str) -> dict[str, np.ndarray]:
    """One stream and its twin."""
    return {key: values for key, values in streams.items() if key.removesuffix(MIRRORED) == name}


def shard_keys(place: Place) -> list[str]:
    """The clips in a shard, from its footer alone."""
    with place.open() as file:
        return list(_open(place, file)[1])


def read_shard(place: Place, keys: Iterable[str]) -> Iterator[tuple[str, People]]:
    try:
        with place.open() as file:
            parquet, entries = _open(place, file)
            for key in keys:
                entry = entries[key]
                groups = range(entry.first_group, entry.first_group + entry.groups)
                yield key, _to_people(parquet.read_row_groups(groups, use_threads=False), entry)
    except FileNotFoundError as error:
        raise InputError(f"{place}: this shard is gone; `dvc repro --force` extracts what is missing") from error


def _open(place: Place, file: pa.NativeFile) -> tuple[pq.ParquetFile, dict[str, _Entry]]:
    try:
        parquet = pq.ParquetFile(file)
        about = json.loads((parquet.metadata.metadata or {})[b"hlstcm"])
    except (pa.ArrowInvalid, KeyError) as error:
        raise InputError(f"{place}: not a whole shard; delete it and run `dvc repro --force`") from error
    if about["format_version"] > FORMAT_VERSION:
        raise InputError(f"{place}: shard format {about['format_version']} needs a newer version of hlstcm")
    entries = {}
    for key, entry in about["clips"].items():
        skeleton = entry["skeleton"] and Skeleton(entry["skeleton"]["name"], tuple(entry["skeleton"]["joints"]))
        entries[key] = _Entry(**{**entry, "skeleton": skeleton})
    return parquet, entries


def _to_table(key: str, people: People, schema: pa.Schema) -> pa.Table:
    rows = people.ids.size
    lists = {"box": people.boxes, "joint_score": people.scores, **people.streams}
    lists |= {name: values[:, None].repeat(people.slots, 1) for name, values in people.scene.items()}
    lists["box_score"] = None if people.box_scores is None else people.box_scores[..., None]
    if people.keypoints is not None:
        lists |= dict(zip(_AXES, np.moveaxis(people.keypoints, -1, 0), strict=False))
    columns = {
        "clip_key": pa.repeat(key, rows),
        "time_s": np.repeat(people.times_s, people.slots),
        "slot": np.tile(np.arange(people.slots), people.frames),
        "person_id": pa.array(people.ids.ravel(), mask=people.ids.ravel() == NOBODY),
        "team": pa.array(people.teams.ravel(), mask=people.teams.ravel() == NOBODY),
    }
    for name, values in lists.items():
        if values is not None:
            offsets = np.arange(rows + 1, dtype=np.int32) * values.shape[2]
            columns[name] = pa.ListArray.from_arrays(offsets, values.ravel())
    unused = {field.name: pa.nulls(rows, field.type) for field in schema if field.name not in columns}
    return pa.table(columns | unused, schema)


def _to_people(table: pa.Table, entry: _Entry) -> People:
    grid = (table.num_rows // entry.slots, entry.slots)
    lists = {
        field.name: column.combine_chunks().flatten().to_numpy().reshape(*grid, -1)
        for field, column in zip(table.schema, table.columns, strict=True)
        if pa.types.is_list(field.type) and not column.null_count
    }
    axes = [lists.pop(name) for name in _AXES if name in lists]
    return People(
        times_s=table["time_s"].to_numpy()[:: entry.slots],
        ids=table["person_id"].fill_null(NOBODY).to_numpy().reshape(grid),
        teams=table["team"].fill_null(NOBODY).to_numpy().reshape(grid),
        boxes=lists.pop("box"),
        keypoints=np.stack(axes, axis=-1) if axes else None,
        scores=lists.pop("joint_score", None),
        skeleton=entry.skeleton,
        box_scores=lists.pop("box_score")[..., 0] if "box_score" in lists else None,
        scene={name: lists.pop(name)[:, 0] for name in entry.scene},
        streams=lists,
    )
