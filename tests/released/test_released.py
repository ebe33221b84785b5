"""What earlier releases stored still opens, and means the same. The files were written by those releases."""

import json
from pathlib import Path

import pytest

import hlstcm
from features.shards import read_shard, shard_keys
from features.storage import local

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_its_model_gives_its_probabilities_for_the_clips_in_its_shard(release):
    expected, shard = json.loads((release / "probabilities.json").read_text()), local(release / "shard.parquet")
    model = hlstcm.load(release / "model", device="cpu")
    assert shard_keys(shard) == list(expected)
    for key, people in read_shard(shard, expected):
        assert model.predict(people).probabilities == pytest.approx(expected[key], abs=1e-4)
