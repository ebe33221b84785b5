"""`folds: 0`, in a study inside its data folder, with names that an ASCII locale cannot spell."""

import json

import pytest

from tests.workflows import studies
from tests.workflows.studies import metrics, model_runs, predictions, run

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    data = (
        tmp_path_factory.mktemp("untested") / "data"
    )  # DVC itself fails in such a locale if the path to the study is not ASCII.
    for number in range(6):
        studies.skeleton_clip(
            data / ("café", "握手")[number % 2] / f"é{number}.npz", ("meet", "part")[number % 2], number
        )
    settings = (part for setting in [*studies.QUICK, "folds=0"] for part in ("--set", setting))
    run(
        "hlstcm", "init", data / "study", "--dataset", "folder", "--data", data, "--models", "irn", *settings, env=ASCII
    )
    return data / "study", run("dvc", "repro", cwd=data / "study", env=ASCII)


def test_there_is_a_model_and_a_run_and_nothing_claims_a_test(finished):
    study, output = finished
    assert "nothing was tested" in output and "Warning" not in output
    assert "Nothing was tested" in (study / "results/report.html").read_text()
    assert list(metrics(study, "folder", "irn")) == ["untested"] and not predictions(study, "folder", "irn")
    (parent,) = model_runs(study)
    assert "pose/loss" in parent.data.metrics and parent.outputs.model_outputs


def test_the_study_is_no_part_of_its_data(finished):
    study, _ = finished
    assert studies.stages_run(run("dvc", "repro", cwd=study)) == ["fingerprint"]
    found = json.loads(run("hlstcm", "check", "--dataset", "folder", "--data", "..", "--json", cwd=study, env=ASCII))
    assert found["classes"] == {"café": 3, "握手": 3}


def test_names_are_printed_as_they_are(finished):
    study, _ = finished
    assert "../握手/é1.npz" in run("hlstcm", "predict", "models/folder/irn", "../握手", cwd=study, env=ASCII)
    assert "class 2 is 握手" in (study / "results/report.html").read_text()
