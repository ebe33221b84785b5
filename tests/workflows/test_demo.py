"""The demo, from `hlstcm init` through `dvc repro` to a model in use."""

import base64
import ipaddress
import json
import os
import signal
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score

import hlstcm
from features.clips import Source
from features.datasets.demo import RELATIONAL_CLASSES
from features.errors import InputError
from features.video.reading import read_frames
from tests.workflows import studies
from tests.workflows.studies import REPOSITORY, metrics, predictions, run, start
from workflows.study.records import Index, read_record

MODELS = ["hlstcm", "irn", "scene", "fusion"]


@pytest.fixture(scope="module")
def client(demo):
    from mlflow import MlflowClient

    return MlflowClient(f"sqlite:///{demo.study / 'mlflow.db'}")


def runs_of(client, model):
    experiment = client.get_experiment_by_name("my study").experiment_id
    child, parent = client.search_runs([experiment], f"tags.model = '{model}'")
    return parent, child


@pytest.mark.parametrize("model", ["hlstcm", "irn"])
def test_models_learn_the_demo_and_need_the_true_partner(demo, model):
    (summary,) = metrics(demo.study, "demo", model).values()
    relational = [summary["classes"].index(name) for name in RELATIONAL_CLASSES]
    true, swapped = (np.take(summary[key], relational) for key in ("class_accuracy", "class_accuracy_partners_swapped"))
    assert summary["accuracy"] >= 0.85
    assert true.mean() - swapped.mean() >= 0.2
    assert summary["data"] == "synthetic"


def test_fusion_is_as_good_as_its_members_and_stands_beside_the_baselines(demo):
    summaries = {model: next(iter(metrics(demo.study, "demo", model).values())) for model in MODELS}
    fusion = summaries["fusion"]
    assert fusion["accuracy"] >= max(each["accuracy"] for each in summaries.values()) - 0.05
    assert fusion["largest_class_accuracy"] == pytest.approx(1 / len(fusion["classes"]))
    assert min(fusion["baseline_accuracy"], summaries["scene"]["accuracy"]) > 2 * fusion["largest_class_accuracy"]
    assert "largest class" in demo.output and "baseline" in demo.output
    weights = hlstcm.load(demo.study / "models/demo/fusion").classifier.weights
    assert len(weights) == 6 and len(set(weights.values())) > 3 and sum(weights.values()) == pytest.approx(1)


def test_the_scene_model_needs_no_people_and_says_so_for_a_timeline(demo):
    clip = read_record(demo.study / "work/index/demo.json", Index).listing.clips[0].source
    model = hlstcm.load(demo.study / "models/demo/scene", detector="nowhere/nothing")
    prediction = model.predict(Source(clip.video))
    assert prediction.label and prediction.people == ()
    assert prediction.probabilities == pytest.approx(model.predict(clip).probabilities, abs=1e-3)
    live = model.stream()
    assert [live.push_frame(frame.pixels, frame.time_s) for frame in read_frames(clip)][-1].label
    with pytest.raises(InputError, match="cannot tell who acts"):
        model.timeline(clip)


def test_metrics_follow_from_the_predictions(demo):
    rows = pd.DataFrame(predictions(demo.study, "demo", "irn"))
    (summary,) = metrics(demo.study, "demo", "irn").values()
    assert rows.clip_id.is_unique and len(rows) == summary["clips"]
    assert summary["accuracy"] == pytest.approx(accuracy_score(rows.label, rows.predicted))
    assert summary["mean_class_accuracy"] == pytest.approx(balanced_accuracy_score(rows.label, rows.predicted))
    assert summary["observed"] == pytest.approx(np.arange(1, 11) / 10)
    assert summary["early_accuracy"][0] < summary["early_accuracy"][-1] == summary["accuracy"]


def test_ray_stays_on_loopback(demo):
    addresses = [ipaddress.ip_address(address.removeprefix("::ffff:")) for address in demo.addresses]
    assert addresses and all(address.is_loopback for address in addresses), addresses


def test_the_output_is_quiet_and_ends_with_results(demo):
    assert "INFO" not in demo.output and "Warning" not in demo.output
    assert "demo (synthetic)" in demo.output and "results/report.html" in demo.output


def test_a_second_run_redoes_nothing_and_git_stays_clean(demo):
    assert studies.stages_run(run("dvc", "repro", cwd=demo.study)) == ["fingerprint"]
    assert os.popen(f"git -C '{demo.study}' status --porcelain").read().split() == ["??", "dvc.lock"]


def test_dvc_shows_metrics_and_plots(demo):
    shown = json.loads(run("dvc", "metrics", "show", "--json", cwd=demo.study))[""]["data"]
    assert shown.keys() == {f"results/demo/{model}/metrics.json" for model in MODELS}
    run("dvc", "plots", "show", cwd=demo.study)
    assert "early-prediction" in (demo.study / "dvc_plots" / "index.html").read_text()


def test_the_report_needs_nothing_outside_itself(demo):
    page = (demo.study / "results" / "report.html").read_text()
    assert page.count("<img") == page.count('src="data:image/') > 10
    assert "<script" not in page and "href=" not in page and "synthetic" in page


def test_mlflow_holds_a_run_per_model_and_a_child_per_fold(demo, client):
    parent, child = runs_of(client, "hlstcm")
    ((protocol, summary),) = metrics(demo.study, "demo", "hlstcm").items()
    assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert parent.info.status == child.info.status == "FINISHED"
    assert parent.data.metrics[f"{protocol}/accuracy"] == child.data.metrics["accuracy"] == summary["accuracy"]
    assert len(parent.data.tags["mlflow.source.git.commit"]) == 40 and parent.data.tags["data_hash"]
    assert "hlstcm.training.learning_rate" in child.data.params
    assert len(client.get_metric_history(child.info.run_id, "hlstcm/loss")) > 5
    assert {each.path for each in client.list_artifacts(child.info.run_id)} == {"confusion.png", "model"}
    assert {"report.html", "plots", "contact_sheet"} <= {
        each.path for each in client.list_artifacts(parent.info.run_id)
    }


def test_pandas_reads_the_shards(demo):
    (folder,) = (demo.study / "store" / "shards").glob("motion-*")
    rows = pd.read_parquet(folder, columns=["clip_key", "time_s", "slot", "box"])
    assert not rows.duplicated(["clip_key", "time_s", "slot"]).any()
    assert rows.clip_key.nunique() == len(read_record(demo.study / "work/index/demo.json", Index).keys)


def test_predicting_a_raw_clip_gives_what_evaluation_gave(demo):
    sources = {clip.id: clip.source for clip in read_record(demo.study / "work/index/demo.json", Index).listing.clips}
    (folder,) = (demo.study / "models/demo/fusion/folds").iterdir()
    model = hlstcm.load(folder)
    for row in predictions(demo.study, "demo", "fusion")[::12]:
        prediction = model.predict(sources[row["clip_id"]])
        assert list(prediction.probabilities.values()) == pytest.approx(row["probabilities"], abs=0.01)


def test_the_mlflow_model_registers_and_serves(demo, client, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    parent, _ = runs_of(client, "irn")
    client.create_registered_model("gestures")
    client.create_model_version("gestures", f"models:/{parent.outputs.model_outputs[0].model_id}")
    clip = tmp_path / "clip.npz"
    studies.skeleton_clip(clip, "meet", 0)
    expected = hlstcm.load(demo.study / "models/demo/irn").predict(clip)
    by_uri = run("hlstcm", "predict", f"runs:/{parent.info.run_id}/model", clip, "--json", cwd=demo.study)
    assert json.loads(by_uri)[0]["probabilities"] == pytest.approx(expected.probabilities, abs=1e-4)

    monkeypatch.setenv("PATH", f"{studies.SCRIPTS}{os.pathsep}{os.environ['PATH']}")
    port = studies.free_port()
    server = start("mlflow", "models", "serve", "-m", "models:/gestures/1", "--env-manager", "local", "--port", port)

    def ask(content):
        record = {"filename": "mine.npz", "content": base64.b64encode(content).decode()}
        body = json.dumps({"dataframe_records": [record]}).encode()
        request = Request(f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"})
        return json.load(urlopen(request, timeout=60))["predictions"][0]

    try:
        studies.until(lambda: studies.listening(port))
        assert ask(clip.read_bytes())["probabilities"] == pytest.approx(expected.probabilities, abs=1e-4)
        with pytest.raises(HTTPError) as refusal:
            ask(b"not a clip")
        assert refusal.value.code == 400 and b"mine.npz" in refusal.value.read()
    finally:
        os.killpg(server.pid, signal.SIGKILL)


def test_the_checkout_is_the_study_that_init_makes(tmp_path):
    study = studies.init(tmp_path / "study", "--dataset", "demo")
    for name in ("dvc.yaml", "params.yaml", ".dvc/config"):
        assert (study / name).read_text() == (REPOSITORY / name).read_text()
