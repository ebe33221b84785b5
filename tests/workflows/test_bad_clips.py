import json

import pandas as pd

from tests.workflows.studies import REPOSITORY, run


def outcome_of(names, folder, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY))
    run("python", "-m", "tests.workflows.hostile", folder, *names.split())
    return json.loads((folder / "outcome.json").read_text())


def test_clips_that_crash_or_hang_their_worker_are_listed_and_a_failed_device_gets_a_new_one(tmp_path, monkeypatch):
    outcome = outcome_of("first crash device hang last", tmp_path, monkeypatch)
    assert outcome["done"] == ["device", "first", "last"]
    assert outcome["failures"].keys() == {"crash", "hang"}
    assert "hang.npz: crashed its worker, or hung it" in outcome["failures"]["hang"]
    assert not pd.read_parquet(tmp_path / "store/shards").duplicated(["clip_key", "time_s", "slot"]).any()


def test_a_device_that_keeps_failing_stops_the_stage_and_blames_no_clip(tmp_path, monkeypatch):
    outcome = outcome_of("first broken", tmp_path, monkeypatch)
    assert "CUDA error" in outcome["error"] and "broken.npz" not in outcome["error"]
