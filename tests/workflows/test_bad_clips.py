import json

import pandas as pd

from tests.workflows.studies import REPOSITORY, run


def test_clips_that_crash_or_hang_their_worker_are_listed_and_the_others_go_on(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY))
    run("python", "-m", "tests.workflows.hostile", tmp_path)
    outcome = json.loads((tmp_path / "outcome.json").read_text())
    assert outcome["done"] == ["first", "last", "middle"]
    assert outcome["failures"].keys() == {"crash", "hang"}
    assert "hang.npz: crashed its worker, or hung it" in outcome["failures"]["hang"]
    assert not pd.read_parquet(tmp_path / "store/shards").duplicated(["clip_key", "time_s", "slot"]).any()
