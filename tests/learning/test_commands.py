import csv
import io
import json
import shutil

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from features.errors import InputError
from features.outputs import vacant
from features.video.writing import write_video
from tests.learning import toys
from tests.learning.test_timeline import episode
from workflows.commands import use
from workflows.commands.data import track

app = typer.Typer()
for command in (use.predict, use.evaluate, use.watch, use.export, track):
    app.command()(command)


def run(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments])


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for label, name in enumerate(toys.TASK.classes):
        (tmp_path / "data" / name).mkdir(parents=True)
        np.savez(f"data/{name}/1.npz", keypoints=toys.clip(label, 90).keypoints, fps=10)
    np.savez("data/jump/empty.npz", keypoints=np.zeros((4, 2, 15, 2)))


def test_predict_prints_json_and_goes_on_after_a_bad_input(pose_model):
    result = run("predict", pose_model, "data/depart/1.npz", "gone.mp4", "data/jump", "--json")
    rows = json.loads(result.stdout)
    assert [(row["input"], row["label"]) for row in rows] == [
        ("data/depart/1.npz", "depart"),
        ("gone.mp4", None),
        ("data/jump/1.npz", "jump"),
        ("data/jump/empty.npz", None),
    ]
    assert list(rows[0]) == ["input", "label", "probabilities", "people", "attention", "actor"]
    assert rows[0]["probabilities"]["depart"] > 0.9 and len(rows[0]["people"]) == 2
    assert isinstance(result.exception, InputError) and str(result.exception) == rows[1]["error"]


def test_the_table_says_no_people(pose_model):
    result = run("predict", pose_model, "data/jump/empty.npz")
    assert result.exit_code == 0 and "data/jump/empty.npz  no people" in result.stdout


def test_csv_cells_are_not_formulas(pose_model):
    shutil.copy("data/jump/1.npz", '=1+1,"x".npz')
    (row,) = csv.DictReader(io.StringIO(run("predict", pose_model, '=1+1,"x".npz', "--csv").stdout))
    assert (row["input"], row["label"], row["p(jump)"]) == ('\'=1+1,"x".npz', "jump", row["probability"])


def test_a_timeline_comes_in_three_forms(pose_model):
    np.savez("long.npz", keypoints=episode(1, 4, 4))
    command = "predict", pose_model, "long.npz", "--timeline", "--fps", 10
    (row,) = json.loads(run(*command, "--json").stdout)
    assert list(row) == ["input", "start_s", "end_s", "people", "label", "probability", "actor"]
    assert (row["label"], row["people"], row["start_s"]) == ("depart", [1, 2], pytest.approx(4, abs=0.6))
    assert [each["people"] for each in csv.DictReader(io.StringIO(run(*command, "--csv").stdout))] == ["1 2"]
    assert "1 2     depart" in run(*command).stdout


def test_evaluate_counts_a_failed_clip_as_wrong(pose_model, tmp_path):
    (tmp_path / "data/approach/cut.npz").write_bytes(b"PK")
    scores = json.loads(run("evaluate", pose_model, "--data", "data", "--json").stdout)
    assert (scores["clips"], scores["unpredicted"], scores["accuracy"]) == (5, 2, 0.6)
    text = run("evaluate", pose_model, "--data", "data").stdout
    assert "accuracy 60.0% on 5 clips" in text and "approach/cut.npz" in text and "no people" in text


@pytest.mark.parametrize(("row", "cause"), [("jump/1.npz,dance", '"dance" of jump/1.npz'), ("gone.npz,jump", "line 2")])
def test_evaluate_refuses_a_wrong_list(pose_model, tmp_path, row, cause):
    (tmp_path / "data/clips.csv").write_text(f"path,label\n{row}\n")
    assert cause in str(run("evaluate", pose_model, "--data", "data").exception)


def test_no_file_is_overwritten_unasked(pose_model, tmp_path):
    (tmp_path / "mine").write_text("mine")
    overlay = "predict", pose_model, "data/jump/1.npz", "--overlay", "mine"
    for command in (overlay, ("export", pose_model, "--onnx", "mine")):
        assert "exists already" in str(run(*command).exception)
    assert (tmp_path / "mine").read_text() == "mine"
    assert run(*overlay, "--overwrite").exit_code == 0 and b"ftyp" in (tmp_path / "mine").read_bytes()


@pytest.mark.parametrize(
    "target", ["M/weights.safetensors", "M/model.json", "M/folds/a/model.json", "link", "clip.mp4", "clip.npz"]
)
def test_no_output_replaces_the_model_or_an_input(pose_model, tmp_path, target):
    shutil.copytree(pose_model, "M")
    shutil.copytree(pose_model, "M/folds/a")
    (tmp_path / "link").symlink_to("M/weights.safetensors")
    write_video(tmp_path / "clip.mp4", [np.zeros((32, 32, 3), np.uint8)] * 3, 10)
    shutil.copy("data/jump/1.npz", "clip.npz")
    before = (tmp_path / target).read_bytes()
    overlay = "predict", "M", "clip.mp4", "--overlay", target
    other = ("track", "clip.mp4", "--out", target) if "clip" in target else ("export", "M", "--onnx", target)
    for command in (overlay, (*overlay, "--timeline"), other):
        assert "is an input" in str(run(*command, "--overwrite").exception)
    assert (tmp_path / target).read_bytes() == before


def test_a_frame_is_an_input_and_an_earlier_output_beside_it_is_not(tmp_path):
    (tmp_path / "frames").mkdir()
    for name in ("1.png", "tracks.txt"):
        (tmp_path / "frames" / name).write_text("mine")
    assert "is an input" in str(run("track", "frames", "--out", "frames/1.png", "--overwrite").exception)
    assert vacant("frames/tracks.txt", True, ["frames"]).exists()


def test_events_are_written_summed_up_and_scored(pose_model, tmp_path):
    gap = episode(0, 1, 1) * np.nan
    np.savez("long.npz", keypoints=np.concatenate([episode(1, 4, 4), gap, episode(1, 4, 4)]), fps=10)
    np.savez("idle.npz", keypoints=gap, fps=10)
    command = "predict", pose_model, "long.npz", "idle.npz"
    assert run(*command, "--summary", "--out", "sum.csv").exit_code == 0
    rows = list(csv.DictReader(io.StringIO((tmp_path / "sum.csv").read_text("utf-8-sig"))))
    assert [(row["input"], row["people"], row["label"], row["count"]) for row in rows] == [
        ("long.npz", "1 2", "depart", "2"),
        ("idle.npz", "", "", "0"),
    ]
    assert float(rows[0]["total_s"]) == pytest.approx(4, abs=1)

    for name in ("found.csv", "found.tsv"):
        assert run(*command, "--timeline", "--out", name).exit_code == 0
        scores = json.loads(run("evaluate", pose_model, "--data", name, "--timeline", "--json").stdout)
        assert (scores["true"], len(scores["recordings"]), scores["with_label"]["0.7"]["f1"]) == (2, 2, 1)
    assert "exists already" in str(run(*command, "--timeline", "--out", "found.csv").exception)

    (tmp_path / "cut.npz").write_bytes(b"PK")
    (tmp_path / "true.csv").write_text("path,label,start_s,end_s\nlong.npz,jump,4,6\ncut.npz,jump,1,2\n")
    scores = json.loads(run("evaluate", pose_model, "--data", "true.csv", "--timeline", "--json").stdout)
    assert [scores[kind]["0.5"]["recall"] for kind in ("any_label", "with_label")] == [0.5, 0]
    assert scores["false_alarms_per_hour"] == pytest.approx(3600 / 26) and list(scores["failed"]) == ["cut.npz"]
    assert "counted as missed" in run("evaluate", pose_model, "--data", "true.csv", "--timeline").stdout


def test_watch_prints_a_line_as_each_event_starts_and_ends(pose_model):
    np.savez("long.npz", keypoints=episode(1, 4, 4), fps=10)
    start, end = map(json.loads, run("watch", pose_model, "long.npz").stdout.splitlines())
    (event,) = json.loads(run("predict", pose_model, "long.npz", "--timeline", "--json").stdout)
    assert (start["status"], start["start_s"], start["end_s"]) == ("start", event["start_s"], None)
    assert end["status"] == "end" and all(end[name] == event[name] for name in event.keys() - {"input"})
    assert "secret" not in str(run("watch", "rtsp://me:secret@127.0.0.1/a", pose_model).exception)
