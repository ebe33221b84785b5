import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from features.clips import Clip, Fold, Listing, Protocol, Source, Task
from workflows.report.charts import confusion_chart, drawn_names
from workflows.report.tables import tables_of
from workflows.stages.report import _print
from workflows.study.outcome import Outcome
from workflows.study.params import Params
from workflows.study.records import Index, Manifest, TrainedFold, write_record
from workflows.study.study import Study

IN_ANOTHER_FONT, IN_NO_FONT = "\u2b52", "\U0010fff0"  # matplotlib's STIX has the first.


def test_class_names_are_drawn_in_a_font_that_has_them_or_else_numbered():
    classes = ["é$", IN_ANOTHER_FONT, IN_NO_FONT]
    assert list(drawn_names(classes).values()) == ["é$", IN_ANOTHER_FONT, "class 3"]
    with warnings.catch_warnings(action="error"):
        confusion_chart({"数据": np.ones((6, 7), int)}, [*classes, "握手", "हाथ", "عناق"])


def printed(tmp_path, capsys, own, baseline):
    """What a study ends with, whose one test clip is a kick and gets these probabilities of a hug."""
    study = Study(tmp_path, tmp_path, Params())
    clips = tuple(Clip(name, label, "1", Source("clip.mp4")) for name, label in zip("ab", ("hug", "kick"), strict=True))
    protocol = Protocol("split", (Fold("test", ("a",), ("b",)),), shared_recordings=("day1.mp4",))
    listing = Listing(Task(("hug", "kick")), clips, (protocol,))
    folds = {}
    for key, hug in {"own": own, "baseline": baseline}.items():
        row = {"clip_id": "b", "observed": 1.0, "partner_swapped": False, "probabilities": [hug, 1 - hug]}
        (file := study.paths.trained_predictions("demo", "irn", key)).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist([row]), file)
        folds[key] = [TrainedFold("split", "test", 0, (key,), {}, "split-test-seed0")]
    outcome = Outcome("demo", "irn", Index(listing, {}), Manifest({}, {}), folds["own"], study.paths, folds["baseline"])
    write_record(study.paths.metrics("demo", "irn"), outcome.summaries)
    _print(tables_of(study, "demo", listing))
    return " ".join(capsys.readouterr().out.split())


def test_shared_recordings_reach_the_metrics_and_the_terminal(tmp_path, capsys):
    note = "1 recording(s) are shared by training and test clips, which flatters the accuracy: day1.mp4"
    assert note in printed(tmp_path, capsys, 0.1, 0.1)


def test_the_user_is_told_when_the_baseline_wins(tmp_path, capsys):
    won, lost = printed(tmp_path, capsys, own=0.9, baseline=0.1), printed(tmp_path, capsys, own=0.1, baseline=0.9)
    assert "baseline 100.0" in won and "largest class 0.0" in won and "beats irn. To use it" in won
    assert "baseline 0.0" in lost and "beats" not in lost
