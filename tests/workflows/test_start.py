"""A study that starts from a saved model."""

import json
import shutil

import numpy as np
import pytest

from features.errors import InputError
from features.shards import PEOPLE
from tests.released.unpacking import unpack_studies
from tests.workflows import studies
from tests.workflows.studies import run
from workflows.stages import index
from workflows.stages.start_copy import keep_copy
from workflows.study.params import Params
from workflows.study.records import Manifest
from workflows.study.start import StartModel, start_notes
from workflows.study.study import Study
from workflows.study.training_plans import Planner


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return unpack_studies(tmp_path_factory.mktemp("released")) / "supplied/models/folder"


def study_of(folder, model=None, **settings):
    params = Params(datasets=("folder",), data={"folder": "data"}, start_from=model and str(model), **settings)
    return Study(folder, folder, params)


def planned(study):
    """For each fold, and then for the model for use: whether it starts from the saved model. And the latter's plan."""
    keep_copy(study)
    index.run(study)
    found, work = study.index("folder"), {}
    manifest = Manifest({clip: ("shard", key) for clip, key in found.keys.items()}, {}, {PEOPLE: ""})
    planner = Planner("folder", found, manifest, work, study.params, StartModel.of(study))
    plans = [*planner.folds("irn", [0], False), planner.final("irn", 0)]
    return [bool(work[plan.members["pose"]].start) for plan in plans], plans[-1]


def with_about(model, copy, **about):
    shutil.copytree(model, copy, ignore=shutil.ignore_patterns("folds"), dirs_exist_ok=True)
    description = json.loads((copy / "model.json").read_text())
    description["about"] |= about
    (copy / "model.json").write_text(json.dumps(description))
    return copy


def test_a_fold_does_not_start_from_a_model_that_saw_its_test_clips_under_any_name(released, tmp_path):
    data = studies.skeleton_folder(tmp_path / "data", per_class=2)
    index.run(study_of(tmp_path))
    marks = study_of(tmp_path).index("folder").marks["clip 0.npz"]
    study = study_of(tmp_path, with_about(released / "irn", tmp_path / "old", trained_on=[*marks, "ancestor"]))
    np.savez_compressed(data / "other.npz", **np.load(data / "clip 0.npz"))
    (data / "clips.csv").write_text((data / "clips.csv").read_text().replace("clip 0", "other"))
    started, final = planned(study)
    assert started == [False, True, True] and "ancestor" in final.marks
    assert "1 of 2 fold(s) started from random weights" in " ".join(start_notes(study, "folder"))


def test_a_model_without_a_record_is_taken_to_have_seen_clips_of_its_own_classes(released, tmp_path):
    data, study = studies.skeleton_folder(tmp_path / "data", per_class=2), study_of(tmp_path, released / "fusion")
    assert planned(study)[0] == [True] * 3 and "are flattered" in " ".join(start_notes(study, "folder"))
    rows = ["path,label,fold"]
    for number, label in enumerate(StartModel.of(study).saved.classifier.task.classes):
        for fold in (1, 2):
            studies.skeleton_clip(data / f"{label}{fold}.npz", label, 2 * number + fold)
            rows.append(f"{label}{fold}.npz,{label},{fold}")
    (data / "clips.csv").write_text("\n".join(rows))
    assert planned(study)[0] == [False, False, True]


def test_the_copy_follows_the_original_and_outlives_it(released, tmp_path):
    studies.skeleton_folder(tmp_path / "data", per_class=2)
    study = study_of(tmp_path, model := with_about(released / "irn", tmp_path / "old"))
    first = keep_copy(study), planned(study)[1].members
    with_about(released / "fusion", model)
    second = keep_copy(study), planned(study)[1].members
    assert first[0] != second[0] and first[1] != second[1]
    (model / "weights.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="is damaged"):
        keep_copy(study)
    shutil.rmtree(model)
    assert (keep_copy(study), planned(study)[1].members) == second
    with pytest.raises(InputError, match="does not exist"):
        keep_copy(study_of(tmp_path, tmp_path / "odl"))


def test_models_that_cannot_be_started_from_are_refused(released, tmp_path):
    with pytest.raises(InputError, match="give the study the preset default"):
        keep_copy(study_of(tmp_path, released / "irn", preset="paper"))
    with pytest.raises(InputError, match="copy that folder"):
        keep_copy(study_of(tmp_path, "models/folder/irn"))
    with pytest.raises(InputError, match="is hlstcm, and has no weights"):
        StartModel.at(released / "hlstcm", Params()).reached([("irn", Params().model("irn", "demo"))])


@pytest.mark.slow
def test_a_study_starts_from_a_released_model_that_has_since_moved(released, tmp_path):
    data, model = studies.skeleton_folder(tmp_path / "data"), with_about(released / "irn", tmp_path / "old")
    study = studies.init(
        tmp_path / "new", "--dataset", "folder", "--data", data, "--from", model, settings=studies.QUICK
    )
    model.rename(tmp_path / "moved")
    assert "irn, fusion started from" in run("dvc", "repro", cwd=study)
    assert "started from" in (study / "results/report.html").read_text()
    assert studies.stages_run(run("dvc", "repro", cwd=study)) == ["fingerprint"]
    saved = json.loads((study / "models/folder/irn/model.json").read_text())
    assert saved["members"]["pose"]["recipe"]["network"]["g"] == [8]

    shutil.copytree(study / "models/folder/irn", model)
    assert "2 of 2 fold(s) started from random weights" in run("dvc", "repro", cwd=study)
    assert json.loads((study / "models/folder/irn/model.json").read_text())["weights_sha256"] != saved["weights_sha256"]
