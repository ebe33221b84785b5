"""What `dvc repro` redoes after each kind of change, and what it leaves alone. The tests share one study, in order."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

import hlstcm
from tests.workflows import studies
from tests.workflows.studies import edit, git, metrics, model_runs, predictions, run, stages_run


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("reruns")
    data = studies.skeleton_folder(root / "data")
    (data / "clip 3.npz").write_bytes((data / "clip 3.npz").read_bytes()[:300])
    study = studies.init(
        root / "study", "--dataset", "folder", "--data", data, "--models", "irn", settings=studies.QUICK
    )
    assert "clip 3.npz" in run("dvc", "repro", cwd=study)
    return study


@pytest.fixture(scope="module")
def own_files(study):
    return studies.save_own_files(study, "irn")


@pytest.fixture(autouse=True)
def none_of_the_users_files_is_lost(own_files):
    yield
    assert not studies.lost(own_files)


def folds(study):
    return sorted(path.parent.name for path in study.glob("models/folder/irn/folds/*/weights.safetensors"))


def stored(study, kind):
    return {path: path.stat().st_mtime_ns for path in (study / "store" / kind).rglob("*.*")}


def test_a_bad_clip_is_listed_and_counts_as_wrong(study):
    rows = predictions(study, "folder", "irn")
    (failed,) = [row for row in rows if row["predicted"] is None]
    (summary,) = metrics(study, "folder", "irn").values()
    assert "clip 3.npz" in failed["problem"]
    assert summary["clips"] == 16
    assert summary["accuracy"] == sum(row["label"] == row["predicted"] for row in rows) / 16
    assert "clip 3.npz" in (study / "results/report.html").read_text()


def test_labels_stay_text(study):
    assert {row["label"] for row in predictions(study, "folder", "irn")} == {"meet", "=<b>01</b>"}
    page = (study / "results/report.html").read_text()
    assert "=&lt;b&gt;01&lt;/b&gt;" in page and "<b>01</b>" not in page
    logged = [json.loads(path.read_text()) for path in (study / "mlruns").rglob("model.json")]
    assert logged and all(each["task"]["classes"] == ["=<b>01</b>", "meet"] for each in logged)


def test_a_fresh_clone_pulls_models_and_results(study, tmp_path):
    run("dvc", "remote", "add", "--default", "shared", tmp_path / "remote", cwd=study)
    run("dvc", "push", cwd=study)
    git(study, "add", "dvc.lock", ".dvc/config")
    git(study, "commit", "--quiet", "--message", "Record the results")
    git(study, "clone", "--quiet", ".", str(tmp_path / "clone"))
    run("dvc", "pull", cwd=tmp_path / "clone")
    for name in ("models/folder/irn/weights.safetensors", "results/folder/irn/metrics.json", "results/report.html"):
        assert (tmp_path / "clone" / name).read_bytes() == (study / name).read_bytes()
    run("hlstcm", "stage", "fingerprint", cwd=tmp_path / "clone")
    assert ["best-seed0", *folds(tmp_path / "clone")] == folds(study)


def test_a_copy_reads_its_own_runs_by_uri(study, tmp_path, monkeypatch):
    from mlflow import MlflowClient

    (parent,) = model_runs(study)
    client = MlflowClient(f"sqlite:///{study / 'mlflow.db'}")
    client.create_registered_model("meeting")
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
        client.create_model_version("meeting", f"models:/{parent.outputs.model_outputs[0].model_id}")
    clip = study.parent / "data/clip 0.npz"
    expected = hlstcm.load(study / "models/folder/irn").predict(clip).probabilities
    monkeypatch.chdir(shutil.copytree(study, tmp_path / "a copy", symlinks=True))
    hidden = (study / "mlruns").rename(tmp_path / "hidden")
    try:
        for uri in (f"runs:/{parent.info.run_id}/model", "models:/meeting/1"):
            assert hlstcm.load(uri).predict(clip).probabilities == expected
    finally:
        hidden.rename(study / "mlruns")
    assert model_runs(study)[0].info.artifact_uri == parent.info.artifact_uri


def test_deleted_runs_are_logged_again_without_the_caches(study):
    for cache in ("work", "store/predictions"):
        shutil.rmtree(study / cache)
    (study / "mlflow.db").rename(study.parent / "deleted.db")
    assert stages_run(run("dvc", "repro", cwd=study)) == ["fingerprint", "evaluate@folder-irn", "report"]
    (run_id,) = {json.loads(path.read_text()) for path in study.glob("work/evaluate/*")}
    assert run_id.encode() in (study / "mlflow.db").read_bytes()
    assert not list((study / "mlruns").rglob("note.txt"))

    before = (study / "work/fingerprints/evaluate.json").read_text()
    shutil.rmtree(study / "mlruns")
    run("hlstcm", "stage", "fingerprint", cwd=study)
    assert (study / "work/fingerprints/evaluate.json").read_text() != before


def test_a_damaged_network_is_named_and_trained_again_to_the_same_weights(study):
    network = min((study / "store/networks").iterdir())
    whole = network.read_bytes()
    network.write_bytes(whole[:9000] + bytes(8) + whole[9008:])
    output = run("dvc", "repro", "--force", "--single-item", "train", cwd=study)
    assert f"{network} is damaged" in output and "testing 1 networks" in output
    assert network.read_bytes() == whole


def test_moving_the_data_extracts_and_trains_nothing(study):
    before = stored(study, "shards"), stored(study, "networks")
    data = study.parent / "data"
    shutil.move(data, study.parent / "moved")
    edit(study, str(data), str(study.parent / "moved"))
    assert "Training" not in run("dvc", "repro", "train", cwd=study)
    assert (stored(study, "shards"), stored(study, "networks")) == before


def test_only_a_repaired_clip_is_extracted_and_test_clips_change_no_weight(study):
    untouched = study / "models/folder/irn/folds"
    before = {path.name: (path / "weights.safetensors").read_bytes() for path in untouched.glob("[!b]*")}
    studies.skeleton_clip(study.parent / "moved" / "clip 3.npz", "meet", 3)  # A test clip of fold 2.
    shutil.rmtree(study / "store" / "networks")  # So that equal weights are trained again, and not merely kept.
    assert "Extracting 1 clips" in run("dvc", "repro", "train", cwd=study)
    same = {name: (untouched / name / "weights.safetensors").read_bytes() == old for name, old in before.items()}
    assert [same[name] for name in sorted(same)] == [False, True]


def test_a_training_setting_reruns_no_extraction(study):
    before = stored(study, "shards")
    output = run("dvc", "exp", "run", "-S", "training.epochs=3", "-S", "seeds=[1]", cwd=study)
    assert stages_run(output) == ["fingerprint", "train", "evaluate@folder-irn", "report"]
    assert stored(study, "shards") == before
    assert [name[-5:] for name in folds(study)] == ["seed0", "seed1", "seed1"]  # The first is the user's copy.
    assert "accuracy" in run("dvc", "exp", "show", "--csv", cwd=study)


def test_a_loss_that_turns_nan_fails_the_run_and_leaves_the_last_model(study):
    last = {file: file.read_bytes() for file in (study / "models").rglob("*.*")}
    edit(study, "learning_rate: auto", "learning_rate: 1.0e+30")
    output = run("dvc", "repro", cwd=study, ok=False)
    assert "error: folder, irn" in output and "NaN" in output
    assert not studies.lost(last)
    with closing(sqlite3.connect(study / "mlflow.db")) as database:  # MLflow's client would hold the deleted one open.
        statuses = [status for (status,) in database.execute("SELECT status FROM runs ORDER BY start_time DESC")]
    assert statuses[0] == "FAILED" and "RUNNING" not in statuses
