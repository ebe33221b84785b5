"""A mistake in a command or in params.yaml is one line, before any heavy work."""

from importlib.metadata import version

import pytest

from features.errors import InputError
from tests.features import trees
from tests.workflows import studies
from tests.workflows.studies import run
from workflows.study.params import checked, read_params


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"seed": [1]}, 'did you mean "seeds"'),
        ({"training": {"learning_rat": 1}}, 'did you mean "training.learning_rate"'),
        ({"pose": {"modle": "x"}}, 'did you mean "pose.model"'),
        ({"recipes": {"irn": {"trainin": {}}}}, 'did you mean "recipes.irn.training"'),
        ({"models": ["hlstm"]}, 'did you mean "hlstcm"'),
        ({"datasets": ["sbu"]}, "data.sbu must say where"),
        ({"folds": 1}, "folds must be 2 or more, or 0"),
        ({"seeds": [1, 1]}, "none twice"),
        ({"training": {"epochs": "many"}}, "training.epochs: .*integer"),
        ({"training": {"epochs": 0}}, "epochs"),
        ({"training": {"learning_rate": float("nan")}}, "finite"),
        ({"ray": {"gpus_per_worker": 3}}, "from 0 to 1"),
        ({"ray": "auto", "track": 5}, "track must hold"),
        ({"skeletons": {"mine": ["a", "b"]}}, "none of the joints"),
    ],
)
def test_settings_are_refused_by_name(values, message):
    with pytest.raises(InputError, match=message):
        checked(values)


@pytest.mark.parametrize(
    "values", [{"storage": "s3://me:hunter2@b/x"}, {"mlflow": {"tracking_uri": "http://me:hunter2@h"}}]
)
def test_credentials_are_refused_and_not_repeated(values):
    with pytest.raises(InputError, match="credentials") as refusal:
        checked(values)
    assert "hunter2" not in str(refusal.value)


def test_settings_reach_every_network_and_a_model_of_several_reuses_them():
    params = checked({"training": {"epochs": 7}, "recipes": {"irn": {"training": {"epochs": 9}}}, "preset": "paper"})
    fusion, irn = params.model("fusion", "sbu").members, params.model("irn", "sbu").members["pose"]
    assert fusion["irn"] == irn and fusion["hlstcm"].training.epochs == 7
    assert {each.training.epochs for each in (irn, *irn.starts_from.values())} == {9}


def test_params_as_an_editor_on_windows_saves_them(tmp_path):
    (tmp_path / "params.yaml").write_bytes("\ufeffseeds: 3\r\ntraining:\r\n  learning_rate: 1e-3\r\ndata:\r\n".encode())
    params = read_params(tmp_path / "params.yaml")
    assert params.seeds == (3,) and params.model("irn", "demo").members["pose"].training.learning_rate == 0.001


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--dataset", "sbu", "--data", "nowhere"], "nowhere does not exist"),
        (["--dataset", "sbuu", "--data", "."], 'did you mean "sbu"'),
        (["--dataset", "sbu"], "one --data for each"),
        (["--dataset", "demo", "--set", "ray.adress=x"], 'did you mean "ray.address"'),
    ],
)
def test_init_refuses_in_one_line_and_leaves_nothing(tmp_path, arguments, message):
    (line,) = run("hlstcm", "init", "study", *arguments, cwd=tmp_path, ok=False).splitlines()
    assert line.startswith("error: ") and message in line
    assert not (tmp_path / "study").exists()


def test_init_refuses_data_that_would_stop_the_study(tmp_path):
    data = studies.skeleton_folder(tmp_path / "data")
    command = "hlstcm", "init", tmp_path / "new/study", "--dataset", "folder", "--data", data
    for name in ("clip 1.npz", "clip 2.npz"):
        (data / name).write_text(name)
    output = run(*command, ok=False)
    assert "2 of 16 clips cannot be used" in output and "clip 2.npz" in output
    (data / "clip 3.npz").unlink()
    assert "clip 3.npz" in run(*command, "--set", "max_failed_share=0.5", ok=False)
    assert not (tmp_path / "new").exists()


def test_init_leaves_nothing_if_it_cannot_finish(tmp_path):
    run("hlstcm", "init", tmp_path / "new/study", "--dataset", "demo", env={"PATH": "no git here"}, ok=False)
    assert not list(tmp_path.iterdir())


def test_the_version():
    assert run("hlstcm", "--version") == f"hlstcm {version('hlstcm')}\n"


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    assert "exists already" in run("hlstcm", "init", tmp_path, "--dataset", "demo", ok=False)
    assert (tmp_path / "params.yaml").read_text() == "mine"


def test_missing_data_and_a_model_without_video_stop_the_first_stage(tmp_path):
    data = studies.skeleton_folder(tmp_path / "data")
    study = studies.init(tmp_path / "study", "--dataset", "folder", "--data", data, "--models", "hlstcm")
    assert "hlstcm needs video in every clip" in run("hlstcm", "stage", "fingerprint", cwd=study, ok=False)
    data.rename(tmp_path / "gone")
    (line,) = run("hlstcm", "stage", "fingerprint", cwd=study, ok=False).splitlines()
    assert f"{data} does not exist" in line


def test_a_folder_of_videos_and_skeletons_gets_the_pose_models_alone(tmp_path):
    data = trees.own_poses(tmp_path / "data")
    trees.write_clip(data / "hug" / "filmed.mp4")
    assert "Made a study of irn, fusion on" in run(
        "hlstcm", "init", tmp_path / "a", "--dataset", "folder", "--data", data
    )
    study = studies.init(tmp_path / "b", "--dataset", "folder", "--data", data, "--models", "irn,scene")
    assert "scene needs video in every clip" in run("hlstcm", "stage", "fingerprint", cwd=study, ok=False)


def test_a_pose_model_that_cannot_be_had_stops_the_study_before_tracking(tmp_path):
    import numpy as np

    from features.video.writing import write_video

    for number in range(10):
        (tmp_path / "data" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        frames = [np.full((32, 32, 3), 20 * number, np.uint8)] * 2
        write_video(tmp_path / "data" / "ab"[number % 2] / f"{number}.mp4", frames, 10)
    arguments = "--dataset", "folder", "--data", tmp_path / "data", "--models", "irn"
    output = run(
        "dvc", "repro", cwd=studies.init(tmp_path / "s", *arguments, settings=["pose.model=no.tflite"]), ok=False
    )
    assert "no.tflite" in output and "Tracking people" not in output


def test_a_request_that_this_machine_cannot_meet_fails_and_does_not_hang(tmp_path):
    data = studies.skeleton_folder(tmp_path / "data")
    study = studies.init(tmp_path / "s", "--dataset", "folder", "--data", data, settings=["ray.cpus_per_worker=9999"])
    assert "this machine has room for 0" in run("dvc", "repro", cwd=study, ok=False)
