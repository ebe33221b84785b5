from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from features import shards
from features.errors import InputError
from features.people import People
from features.shards import PEOPLE, part_of, read_clips, read_shard, shard_keys, shard_writer
from features.skeletons import SKELETONS
from features.storage import local


def write_shard(place, clips, streams, settings):
    with shard_writer(place, streams, settings) as add:
        for key, people in clips:
            add(key, people)


def random_people(seed, frames, slots, skeleton, dims, width):
    random = np.random.default_rng(seed)
    times = np.cumsum(random.uniform(0.01, 0.1, frames))
    absent = random.random((frames, slots, 1)) < 0.3
    if skeleton:
        shape = (frames, slots, len(SKELETONS[skeleton].joints))
        joints = np.where(absent[..., None], np.nan, random.normal(size=(*shape, dims)))
        people = People.from_keypoints(
            times, joints, SKELETONS[skeleton], random.random(shape), np.int64(7 * 10**16 + 1)
        )
    else:
        people = People.from_boxes(times, np.where(absent, np.nan, random.random((frames, slots, 4))), teams=np.int8(1))
    values = np.where(absent, np.nan, random.normal(size=(frames, slots, width))).astype(np.float16)
    confidences = np.where(absent, np.nan, random.random(absent.shape))[..., 0].astype(np.float32)
    streams = {"motion": values, "motion_mirrored": -values} if width else {}
    return replace(people, streams=streams, box_scores=confidences if width else None)


CLIPS = st.builds(
    random_people,
    seed=st.integers(0, 99),
    frames=st.integers(1, 9),
    slots=st.integers(1, 3),
    skeleton=st.sampled_from([None, "coco17", "ntu25"]),
    dims=st.integers(2, 3),
    width=st.sampled_from([0, 5]),
)


def assert_same(read, written):
    for name in ("times_s", "ids", "boxes", "teams", "keypoints", "scores", "skeleton", "box_scores"):
        np.testing.assert_array_equal(getattr(read, name), getattr(written, name), strict=True)
    np.testing.assert_equal(read.streams, written.streams)
    np.testing.assert_equal(read.scene, written.scene)


@given(st.lists(CLIPS, min_size=1, max_size=3))
def test_any_mix_of_clips_comes_back_as_it_went_in(tmp_path_factory, clips):
    shard = local(tmp_path_factory.mktemp("shards") / "a.parquet")
    keys = [str(number) for number in range(len(clips))]
    write_shard(shard, zip(keys, clips, strict=True), ["motion"], {"fps": 15})
    assert shard_keys(shard) == keys
    for (_, read), written in zip(read_shard(shard, keys[::-1]), clips[::-1], strict=True):
        assert_same(read, written)


@given(CLIPS, st.booleans())
def test_parts_in_shards_of_their_own_come_back_as_one(tmp_path_factory, people, estimated):
    store, light = local(tmp_path_factory.mktemp("store")), np.arange(people.frames, dtype=np.float16)[:, None]
    people = replace(people, scene={"light": light, "light_mirrored": light + 1})
    parts = [PEOPLE, "light", *["motion"] * bool(people.streams), *["pose"] * estimated]
    for part in parts:
        write_shard(store / part, [("a", part_of(people, part, estimated))], {part} - {PEOPLE, "pose"}, {})
    ((_, read),) = read_clips(store, [{part: (part, "a") for part in parts}])
    assert_same(read, people)
    assert not dict(read_shard(store / PEOPLE, ["a"]))["a"].streams


def test_a_long_clip_spans_row_groups(tmp_path):
    people, shard = random_people(0, 1200, 2, None, 2, 2000), local(tmp_path / "a.parquet")
    write_shard(shard, [("long", people)], ["motion"], {})
    assert pq.ParquetFile(tmp_path / "a.parquet").num_row_groups > 1
    assert_same(dict(read_shard(shard, ["long"]))["long"], people)


def test_frames_with_nobody_keep_their_times(tmp_path):
    shard = local(tmp_path / "a.parquet")
    write_shard(shard, [("empty", People.from_boxes(np.array([0, 0.5]), np.zeros((2, 0, 4))))], [], {})
    read = dict(read_shard(shard, ["empty"]))["empty"]
    assert read.times_s.tolist() == [0, 0.5] and not read.present.any()


def test_a_write_that_fails_leaves_no_file(tmp_path):
    def clips():
        yield "a", random_people(0, 3, 2, None, 2, 0)
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        write_shard(local(tmp_path / "a.parquet"), clips(), [], {})
    assert not list(tmp_path.iterdir())


def test_damaged_missing_and_newer_shards_are_named(tmp_path, monkeypatch):
    shard = local(tmp_path / "a.parquet")
    with pytest.raises(InputError, match=r"a\.parquet: this shard is gone"):
        list(read_shard(shard, ["a"]))
    with monkeypatch.context() as future:
        future.setattr(shards, "FORMAT_VERSION", 99)
        write_shard(shard, [], [], {})
    with pytest.raises(InputError, match="format 99 needs a newer version"):
        shard_keys(shard)
    shard.write(shard.read()[:-9])
    with pytest.raises(InputError, match="not a whole shard"):
        shard_keys(shard)
