"""The docs stay true: their links lead somewhere, their commands and settings exist, and their examples run.

The examples that need a study are in workflows/test_manual.py.
"""

import json
import re
import shlex
import shutil

import numpy as np
import pytest
import typer.main
from ruamel.yaml import YAML

from features.video.writing import write_video
from tests.manual import blocks
from tests.workflows import studies
from tests.workflows.studies import REPOSITORY, run
from workflows.cli import app
from workflows.study.params import checked

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_links_and_named_files_exist(page):
    text = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
    if not page.name.startswith("add-a-"):
        for path in re.findall(r"`((?:features|hlstcm|workflows|tests|benchmarks)/[\w/.]*)`", text):
            assert (REPOSITORY / path).exists(), path


@each_page
def test_commands_parse_and_settings_are_accepted(page):
    commands = typer.main.get_command(app).commands
    for block in blocks(page, "sh", "bash"):
        for line in block.replace("\\\n", " ").splitlines():
            if line.startswith("hlstcm "):
                _, name, *arguments = shlex.split(line, comments=True)
                commands[name].make_context(name, arguments)
    for block in blocks(page, "yaml"):
        checked(YAML(typ="safe").load(block))


@pytest.fixture
def extended(tmp_path, monkeypatch):
    """A copy of the source in which a page's file and line are added, as the page says."""
    for package in ("features", "hlstcm", "workflows"):
        shutil.copytree(REPOSITORY / package, tmp_path / "source" / package)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "source"))

    def add(page, file, table, imports):
        code, line = blocks(REPOSITORY / "docs" / page, "python")
        (tmp_path / "source" / file).write_text(code)
        path = tmp_path / "source" / table
        text = re.sub(r"^((?:DATASETS|MODELS|STREAMS):.* = \{\n)", rf"\1{line}", path.read_text(), flags=re.M)
        path.write_text(f"{imports}\n{text}")

    return add


def test_adding_a_dataset(extended, tmp_path):
    table, imports = "features/datasets/table.py", "from features.datasets import greetings"
    extended("add-a-dataset.md", "features/datasets/greetings.py", table, imports)
    (tmp_path / "data").mkdir()
    for shade, name in enumerate(["park_bow", "park_wave", "hall_bow", "hall_wave"]):
        write_video(tmp_path / "data" / f"{name}.mp4", [np.full((32, 32, 3), 50 * shade, np.uint8)] * 3, 10)
    found = json.loads(run("hlstcm", "check", "--dataset", "greetings", "--data", tmp_path / "data", "--json"))
    assert (found["clips"], found["problems"]) == (4, [])


@pytest.mark.slow
def test_adding_a_model(extended, tmp_path):
    imports = "from hlstcm.models.nearness import nearness"
    extended("add-a-model.md", "hlstcm/models/nearness.py", "hlstcm/models/table.py", imports)
    data = studies.skeleton_folder(tmp_path / "data")
    study = studies.init(tmp_path / "study", "--dataset", "folder", "--data", data, "--models", "nearness")
    run("dvc", "repro", cwd=study)
    assert [summary["accuracy"] for summary in studies.metrics(study, "folder", "nearness").values()] == [1]
    assert "meet" in run("hlstcm", "predict", study / "models/folder/nearness", data / "clip 0.npz")


def test_adding_a_stream_and_what_other_changes_to_the_code_extract(extended, tmp_path):
    """One study, since starting it is most of the time."""
    from features.datasets.demo import generate

    def shards():
        return {path: path.stat().st_mtime_ns for path in (study / "store/shards").rglob("*.parquet")}

    def change(file, old, new):
        path = tmp_path / "source" / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    generate(tmp_path / "data", clips_per_class=2)
    settings = [*studies.QUICK, "recipes.hlstcm.network.description.streams=[motion]"]
    arguments = "--dataset", "folder", "--data", tmp_path / "data", "--models", "hlstcm"
    study = studies.init(tmp_path / "study", *arguments, settings=settings)
    run("dvc", "repro", "extract", cwd=study)
    before = shards()

    change("features/video/reading.py", "has no video", "comes without video")
    change("features/formats/supplied.py", "read_sbu(path), version=", "read_sbu(path), version=100 + ")
    change("features/actors.py", "_PARTNER_SHARE = ", "_PARTNER_SHARE = 0.01 + ")
    output = run("dvc", "repro", "extract", cwd=study)
    assert "extract" in studies.stages_run(output) and "Extracting" not in output and shards() == before

    table, imports = "features/streams/settings.py", "from features.streams import colour"
    extended("add-a-stream.md", "features/streams/colour.py", table, imports)
    studies.edit(study, "[motion]", "[motion, colour]")
    studies.edit(study, "storage:", "colour: {bands: 3}\nstorage:")
    run("dvc", "repro", "train", cwd=study)
    assert {path.parent.name.partition("-")[0] for path, _ in shards().items() - before.items()} == {"colour"}
    member = json.loads((study / "models/folder/hlstcm/model.json").read_text())["members"]["hlstcm"]
    assert member["shape"]["widths"] == {"colour": 9, "motion": 576}
    assert "hug_00" in run("hlstcm", "predict", study / "models/folder/hlstcm", tmp_path / "data/clips/hug_00.mp4")
