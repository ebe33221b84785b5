"""A study that release 388050a made runs on, in another place, and none of the user's files is lost."""

import json
import shutil

import pytest
from ruamel.yaml import YAML

import hlstcm
from tests.released.unpacking import unpack_studies
from tests.workflows import studies
from tests.workflows.studies import REPOSITORY, edit, git, lost, model_runs, run, stages_run


@pytest.fixture
def study(tmp_path):
    return unpack_studies(tmp_path) / "supplied"


def test_one_repro_brings_it_up_to_date(study, monkeypatch):
    own = studies.save_own_files(study, "irn")
    older = [each.info.run_id for each in model_runs(study)]
    edit(study, "[hlstcm, irn, fusion]", "[irn]")  # Which is quicker, and drops two models.
    run("dvc", "repro", cwd=study)

    assert not lost(own)
    assert YAML().load(study / "dvc.yaml") == YAML().load(REPOSITORY / "dvc.yaml")
    assert {each.name for each in (study / "models/folder").iterdir()} == {"best", "irn"}
    plots = {each.stem for each in (study / "results/folder/irn/plots").iterdir()}
    assert plots == {"confusion", "confusion-mine", "learning", "early-prediction"}
    runs = model_runs(study)
    assert len(runs) == 4 and all(each.info.artifact_uri.startswith(study.as_uri()) for each in runs)
    monkeypatch.chdir(study)
    assert {hlstcm.load(f"runs:/{each}/model").about["model"] for each in older} == {"hlstcm", "irn", "fusion"}

    run("dvc", "checkout", "--force", "--allow-missing", cwd=study)  # As `dvc exp run` begins.
    assert not lost(own)


def test_its_tracks_and_streams_are_not_extracted_again(study):
    study = study.with_name("tracked")
    before = json.loads((study / "work/extract/folder.json").read_text())["shards"]
    output = run("dvc", "repro", "extract", cwd=study)
    assert "extract" in stages_run(output) and "Tracking people" not in output and "Extracting" not in output
    after = json.loads((study / "work/extract/folder.json").read_text())
    assert after["shards"] == after["streams"]["appearance"] == after["streams"]["motion"] == before


def test_the_users_edits_stay_and_so_does_the_model_until_there_is_another(study):
    mine = "  notes:  # Mine.\n    cmd: ls models > notes.txt\n    deps: [models]\n"
    (study / "dvc.yaml").write_text((study / "dvc.yaml").read_text() + mine)
    before = {file: file.read_bytes() for file in (study / "models").rglob("*.*")}
    run("hlstcm", "stage", "fingerprint", cwd=study)
    assert (study / "dvc.yaml").read_text().endswith(mine)
    assert YAML().load(study / "dvc.yaml")["stages"]["train"]["outs"] == ["work/train"]

    shutil.rmtree(study / "models")  # As DVC does before a training, which here fails.
    shutil.rmtree(study / "work/index")
    run("hlstcm", "stage", "train", cwd=study, ok=False)
    assert not lost(before)


@pytest.mark.slow
def test_all_its_models_run_on_through_forced_runs_and_experiments(study):
    own = studies.save_own_files(study, "hlstcm")
    run("dvc", "repro", cwd=study)
    git(study, "add", "--all")
    git(study, "commit", "--quiet", "--message", "Record the results")
    run("dvc", "repro", "--force", cwd=study)
    assert stages_run(run("dvc", "repro", cwd=study)) == ["fingerprint"]
    for models in ("[irn]", "[fusion]"):
        run("dvc", "exp", "run", "-S", f"models={models}", cwd=study)
        assert not lost(own)
    assert not (study / "models/folder/irn").exists() and not (study / "models/folder/hlstcm/model.json").exists()
