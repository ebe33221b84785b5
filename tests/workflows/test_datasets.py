"""Every dataset through `dvc repro`, with the models of its paper, on small trees in the owners' layouts."""

import json

import pytest

from tests.features import trees
from tests.streams.scenes import save_encoder
from tests.workflows import studies
from tests.workflows.studies import metrics, predictions, run

pytestmark = pytest.mark.slow


def study_of(folder, data, *arguments, settings=()):
    named = [part for name, path in data.items() for part in ("--dataset", name, "--data", path)]
    study = studies.init(folder, *named, *arguments, settings=[*studies.QUICK, *settings])
    run("dvc", "repro", cwd=study)
    return study


def assert_scored(study, dataset, model):
    summaries = metrics(study, dataset, model)
    rows = predictions(study, dataset, model)
    assert len(rows) == sum(summary["clips"] for summary in summaries.values()) > 0
    assert all(row["predicted"] for row in rows)
    assert {summary["data"] for summary in summaries.values()} == {"not a published protocol"}


def test_the_hlstcm_paper_on_its_four_datasets(tmp_path):
    data = {
        "bit": trees.bit(tmp_path / "bit", tmp_path / "bit poses"),
        "ut": trees.ut(tmp_path / "ut", tmp_path / "ut poses"),
        "cad": trees.cad(tmp_path / "cad"),
        "volleyball": trees.volleyball(tmp_path / "volleyball"),
    }
    poses = [f"poses.{name}={tmp_path / name} poses" for name in ("bit", "ut")]
    study = study_of(tmp_path / "study", data, "--paper", "hlstcm", settings=poses)
    for dataset in data:
        for model in ("b1", "b2", "b3", "b4", "co_lstsm", "hlstcm"):
            assert_scored(study, dataset, model)


def test_irn_on_its_four_datasets_and_a_video_model_only_where_there_is_video(tmp_path):
    ntu = trees.ntu(tmp_path / "ntu")
    data = {
        "sbu": trees.sbu(tmp_path / "sbu"),
        "ut": trees.ut(tmp_path / "ut", tmp_path / "poses"),
        "ntu60": ntu,
        "ntu120": ntu,
    }
    study = study_of(
        tmp_path / "study", data, "--models", "irn,scene,fusion", settings=[f"poses.ut={tmp_path / 'poses'}"]
    )
    for dataset in data:
        assert_scored(study, dataset, "irn")
        assert_scored(study, dataset, "fusion")
    assert_scored(study, "ut", "scene")
    assert metrics(study, "sbu", "scene") == {"skipped": "needs video in every clip, and sbu has clips without"}

    clips = sorted((tmp_path / "ntu").rglob("*.skeleton"))
    here, on_ray = (
        json.loads(output[output.index("[") :])
        for output in (
            run("hlstcm", "predict", study / "models/ntu60/irn", *clips, "--json", *more) for more in ([], ["--ray"])
        )
    )
    assert [each["label"] for each in here] == [each["label"] for each in on_ray] and len(here) == len(clips)


def test_the_real_volleyball_sample_trains(real_data, tmp_path):
    data = {"volleyball": real_data / "data/volleyball_sample"}
    assert_scored(study_of(tmp_path / "study", data, "--models", "hlstcm"), "volleyball", "hlstcm")


def test_the_paper_preset_runs_with_alexnet_from_torchs_cache(tmp_path):
    import torch
    from torchvision.models import alexnet

    from features.datasets.demo import generate

    (tmp_path / "torch/hub/checkpoints").mkdir(parents=True)
    torch.save(alexnet().half().state_dict(), tmp_path / "torch/hub/checkpoints/alexnet-owt-7be5be79.pth")
    generate(tmp_path / "data", clips_per_class=2)
    small = "recipes.hlstcm.network={person_cells: 16, person_outputs: 8, group_cells: 8}"
    arguments = "--dataset", "folder", "--data", tmp_path / "data", "--models", "hlstcm", "--preset", "paper"
    study = studies.init(tmp_path / "study", *arguments, settings=[*studies.QUICK, "extract.fps=2", small])
    studies.run("dvc", "repro", cwd=study, env={"TORCH_HOME": str(tmp_path / "torch")})
    member = json.loads((study / "models/folder/hlstcm/model.json").read_text())["members"]["hlstcm"]
    assert member["shape"]["widths"] == {"appearance": 4096}
    assert all(row["predicted"] for row in studies.predictions(study, "folder", "hlstcm"))


def test_the_scene_alone_needs_no_detector_and_a_baseline_can_be_a_model(tmp_path):
    for number in range(12):
        trees.write_clip(tmp_path / "data" / "ab"[number % 2] / f"{number}.mp4", seed=number, frames=20)
    encoder = save_encoder(tmp_path / "encoder", words=("people", "hug", "kick"))
    settings = [f"scene.encoder={encoder}", "track.detector=nobody/nothing", "folds=2"]
    arguments = "--dataset", "folder", "--data", tmp_path / "data", "--models", "scene,baseline"
    study = studies.init(tmp_path / "study", *arguments, settings=settings)
    assert "Tracking" not in run("dvc", "repro", cwd=study)
    (scene,), (baseline,) = (metrics(study, "folder", name).values() for name in ("scene", "baseline"))
    assert scene["baseline_accuracy"] == baseline["accuracy"]
    assert all(row["predicted"] for row in predictions(study, "folder", "scene"))
