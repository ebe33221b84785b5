"""The docs' commands and snippets, run as they are written, among files with the names that they use."""

import json
import os
import shutil
import signal
from urllib.request import urlopen

import numpy as np
import onnxruntime
import pytest

import hlstcm
from features.clips import Source
from features.video.reading import read_frames
from features.video.writing import write_video
from tests.features import trees
from tests.manual import blocks, typed
from tests.streams.scenes import save_vitpose
from tests.workflows import studies
from tests.workflows.studies import metrics, run, start


@pytest.fixture
def desk(demo, tmp_path, monkeypatch):
    """The current folder, with some of the demo's clips, each beside its poses."""
    (clips,) = demo.study.glob("store/demo/*/clips")
    names = {"clip": "hug_00", "long": "kick_00", "street": "push_00", "more_clips/a": "push_00"}
    for name, original in (names | {"new_labelled_clips/kick/a": "kick_01"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        for suffix in (".mp4", ".npz"):
            shutil.copy(clips / f"{original}{suffix}", tmp_path / f"{name}{suffix}")
    shutil.copy(clips / "kick_02.npz", tmp_path / "poses.npz")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_using_a_model_on_the_command_line_and_as_onnx(demo, desk):
    shutil.copytree(demo.study / "models/demo/irn", desk / "MODEL")
    (commands,) = blocks("docs/use-a-model.md", "sh")
    assert "hug" in typed(commands, desk)
    assert (desk / "out.mp4").stat().st_size

    names = {"onnxruntime": onnxruntime, "json": json, "np": np, "keypoints": np.load("poses.npz")["keypoints"]}
    exec(blocks("docs/use-a-model.md", "python")[1], names)
    assert names["classes"][names["probabilities"].argmax()] == "kick"


def test_using_a_model_from_python(demo, desk):
    shutil.copytree(demo.study / "models/demo/fusion", desk / "models/ut/fusion")
    description = desk / "models/ut/fusion/model.json"  # A live camera brings no poses, so it needs a pose model.
    save_vitpose(desk / "vitpose")
    saved = json.loads(description.read_text())
    saved["extract"]["pose"]["model"] = str(desk / "vitpose")
    description.write_text(json.dumps(saved))
    camera = [(frame.time_s, frame.pixels) for frame in read_frames(Source("clip.mp4", end_s=0.3))]
    names = {"keypoints": trees.pair(skeleton="coco17"), "paths": ["clip.mp4", "poses.npz"], "camera": camera}
    exec(blocks("docs/use-a-model.md", "python")[0], names)
    assert names["model"].predict("clip.mp4").label == "hug"
    assert names["stream"].window.times_s[-1] == pytest.approx(camera[-1][0])


def test_tracking_and_extracting_by_hand(desk):
    typed("".join(blocks("docs/tracking.md", "sh")), desk)
    assert (desk / "tracks.txt").exists() and (desk / "ids.mp4").stat().st_size
    names = {}
    exec(*blocks("docs/extraction.md", "python"), names)
    assert names["people"].streams["motion"].shape[2] == 576


def test_reading_a_clip_from_the_shards(demo, monkeypatch):
    monkeypatch.chdir(demo.study)
    names = {}
    exec(*blocks("docs/formats.md", "python"), names)
    assert names["rows"].clip_key.nunique() == 1 and names["rows"].slot.max() == 1


def test_looking_at_results(demo):
    *quick, last = blocks("docs/studies.md", "sh")[1].splitlines()
    assert "results/demo/irn/metrics.json" in typed("\n".join(quick), demo.study)
    port = studies.free_port()
    server = start(*last.split(), "--port", port, cwd=demo.study)
    try:
        studies.until(lambda: studies.listening(port))
        with urlopen(f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/search?max_results=9", timeout=60) as answer:
            assert "my study" in [each["name"] for each in json.load(answer)["experiments"]]
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_writing_an_npz_and_a_clips_csv(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hug").mkdir()
    keypoints = trees.pair("hug", skeleton="coco17")
    names = {"numpy": np, "keypoints": keypoints, "scores": np.ones(keypoints.shape[:3])}
    exec(blocks("docs/poses-and-boxes.md", "python")[0], names)
    assert hlstcm.load(demo.study / "models/demo/irn").predict("hug/0001.npz").label == "hug"

    (tmp_path / "clips.csv").write_text(*blocks("docs/your-own-clips.md", "csv"))
    for shade, name in enumerate(["day1.mp4", "day2.mp4"]):
        write_video(tmp_path / name, [np.full((16, 16, 3), 99 * shade, np.uint8)] * 130, 2)
    found = json.loads(run("hlstcm", "check", "--dataset", "folder", "--data", ".", "--json", ok=False))
    assert found["classes"] == {"hug": 2, "wave": 1} and found["seconds"]["least"] == 2.5
    assert len(found["problems"]) == 1 and "wave" in found["problems"][0]  # It has one group, so cannot be tested.


@pytest.fixture
def home(tmp_path):
    """Runs a block with small generated datasets where it expects the real ones, and with short training."""
    trees.sbu(tmp_path / "data/sbu")
    trees.ut(tmp_path / "data/ut")

    def follow(commands):
        quick = " ".join(f"--set {setting}" for setting in studies.QUICK)
        commands = commands.replace("~/data/", "/data/").replace(" /data/", f" {tmp_path}/data/")
        return typed(commands.replace("hlstcm init", f"hlstcm init {quick}"), tmp_path)

    return follow


def test_making_studies_of_the_papers(home):
    output = home(*blocks("docs/reproduce-a-paper.md", "sh"))
    assert "b1, b2, b3, b4, co_lstsm, hlstcm on ut" in output and "irn_inter_central_plain" in output


@pytest.mark.slow
@pytest.mark.parametrize(("page", "study"), [("docs/datasets.md", "study"), ("docs/studies.md", "my-study")])
def test_a_published_dataset(home, tmp_path, page, study):
    home(blocks(page, "sh", "bash")[0])
    assert metrics(tmp_path / study, "sbu", "irn")


@pytest.mark.slow
@pytest.mark.parametrize(("page", "block"), [("README.md", 1), ("docs/your-own-clips.md", 0)])
def test_own_clips_from_a_folder_to_a_model(demo, home, tmp_path, page, block):
    (clips,) = demo.study.glob("store/demo/*/clips")
    for file in (file for label in ("hug", "kick") for file in clips.glob(f"{label}_0[0-4].*")):
        (folder := tmp_path / "clips" / file.stem[:-3]).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder)
    for file in clips.glob("kick_09.*"):
        shutil.copy(file, tmp_path / f"new{file.suffix}")
    (tmp_path / ".venv").symlink_to(studies.SCRIPTS.parent)
    home(blocks(page, "sh", "bash")[block])
    assert metrics(tmp_path / "study", "folder", "fusion")["five_fold"]["clips"] == 10
