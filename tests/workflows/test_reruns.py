"""What `dvc repro` redoes after each kind of change, and what it leaves alone. The tests share one study, in order."""

import json
import shutil

import pytest

from tests.workflows import studies
from tests.workflows.studies import edit, metrics, predictions, run, stages_run


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("reruns")
    data = studies.skeleton_folder(root / "data")
    (data / "clip 3.npz").write_bytes((data / "clip 3.npz").read_bytes()[:300])
    study = studies.init(root / "study", "--dataset", "folder", "--data", data, settings=studies.QUICK)
    assert "clip 3.npz" in run("dvc", "repro", cwd=study)
    return study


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
    import subprocess

    def git(*arguments):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@localhost", *arguments], cwd=study, check=True)

    run("dvc", "remote", "add", "--default", "shared", tmp_path / "remote", cwd=study)
    run("dvc", "push", cwd=study)
    git("add", "dvc.lock", ".dvc/config")
    git("commit", "--quiet", "--message", "Record the results")
    git("clone", "--quiet", ".", str(tmp_path / "clone"))
    run("dvc", "pull", cwd=tmp_path / "clone")
    for name in ("models/folder/irn/weights.safetensors", "results/folder/irn/metrics.json", "results/report.html"):
        assert (tmp_path / "clone" / name).read_bytes() == (study / name).read_bytes()


def test_moving_the_data_extracts_and_trains_nothing(study):
    before = stored(study, "shards"), stored(study, "networks")
    data = study.parent / "data"
    shutil.move(data, study.parent / "moved")
    edit(study, str(data), str(study.parent / "moved"))
    assert "Training" not in run("dvc", "repro", "train", cwd=study)
    assert (stored(study, "shards"), stored(study, "networks")) == before


def test_only_a_mended_clip_is_extracted_and_test_clips_change_no_weight(study):
    untouched = study / "models/folder/irn/folds"
    before = {path.name: (path / "weights.safetensors").read_bytes() for path in untouched.iterdir()}
    studies.skeleton_clip(study.parent / "moved" / "clip 3.npz", "meet", 3)  # A test clip of fold 2.
    shutil.rmtree(study / "store" / "networks")  # So that equal weights are trained again, and not merely kept.
    assert "Extracting 1 clips" in run("dvc", "repro", "train", cwd=study)
    same = {name: (untouched / name / "weights.safetensors").read_bytes() == old for name, old in before.items()}
    assert [same[name] for name in sorted(same)] == [False, True]


def test_a_training_setting_reruns_no_extraction(study):
    before = stored(study, "shards")
    output = run("dvc", "exp", "run", "-S", "training.epochs=3", cwd=study)
    assert stages_run(output) == ["fingerprint", "train", "evaluate@folder-irn", "report"]
    assert stored(study, "shards") == before
    assert "accuracy" in run("dvc", "exp", "show", "--csv", cwd=study)


def test_a_loss_that_turns_nan_stops_training_and_fails_the_run(study):
    from mlflow import MlflowClient

    edit(study, "learning_rate: auto", "learning_rate: 1.0e+30")
    output = run("dvc", "repro", cwd=study, ok=False)
    assert "error: folder, irn" in output and "NaN" in output
    assert not (study / "models").exists()
    client = MlflowClient(f"sqlite:///{study / 'mlflow.db'}")
    statuses = [each.info.status for each in client.search_runs([client.get_experiment_by_name("study").experiment_id])]
    assert statuses[0] == "FAILED" and "RUNNING" not in statuses
