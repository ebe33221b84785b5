"""A study whose dvc.yaml gives DVC the whole of models/ and plots/, as the first release's did.

The first stage upgrades the file. DVC has read it by then, and for the rest of that run still deletes those folders
just before the stages that write to them. So between stages they have a copy, from which they are put back.
"""

import io
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from features.storage import local
from workflows.study.layout import TEMPLATE
from workflows.study.model_copies import note_written
from workflows.study.study import Study

_FOLDER_OUTPUTS = ("models", "results/${item.dataset}/${item.model}/plots")


@contextmanager
def keeping_users_files(study: Study, first_stage: bool) -> Iterator[None]:
    """Around each stage. `paths.set_aside` exists from the upgrade until the next run's first stage."""
    paths = study.paths
    for copy in [*paths.set_aside.glob("models"), *paths.set_aside.glob("results/*/*/plots")]:
        folder = paths.root / copy.relative_to(paths.set_aside)
        if not folder.exists():
            _copy(copy, folder)
        # `dvc checkout` deletes an output that dvc.yaml no longer lists, unless a file in it has changed since.
        for ours in (folder / paths.written.name, folder / "learning.png"):
            with suppress(FileNotFoundError):
                os.utime(ours)
    if first_stage:
        shutil.rmtree(paths.set_aside, ignore_errors=True)
        if upgraded := _upgraded(paths.pipeline):
            _claim_older_files(study)
            local(paths.set_aside / ".gitignore").write(b"*\n")
            local(paths.pipeline).write(upgraded)
            print("Updated dvc.yaml, so that DVC leaves your own files in models/ and results/ alone")
    try:
        yield
    finally:
        if paths.set_aside.exists():  # Afresh, since the user may have saved something while the stage ran.
            for folder in [*paths.root.glob("models"), *paths.results.glob("*/*/plots")]:
                copy = paths.set_aside / folder.relative_to(paths.root)
                shutil.rmtree(copy, ignore_errors=True)
                _copy(folder, copy)


def _upgraded(pipeline: Path) -> bytes | None:
    """With the template's files in place of the folders, and all else as the user has it. None if it has no folders."""

    def path(entry: Any) -> str:
        return str(entry if isinstance(entry, str) else next(iter(entry)))

    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 4096, True
    yaml.indent(sequence=4, offset=2)
    whole = yaml.load(pipeline)
    train, evaluate = (whole["stages"].get(name, {}) for name in ("train", "evaluate"))
    lists = [stage.get(kind, []) for stage in (train, evaluate) for kind in ("outs", "plots")]
    folders = [(entries, entry) for entries in lists for entry in entries if path(entry) in _FOLDER_OUTPUTS]
    if not folders:
        return None
    for entries, entry in folders:
        entries.remove(entry)
    template = yaml.load(TEMPLATE / "pipeline.yaml")["stages"]["evaluate"]
    for kind in ("deps", "outs", "plots"):
        listed = {path(entry) for entry in evaluate.setdefault(kind, [])}
        evaluate[kind].extend([entry for entry in template[kind] if path(entry) not in listed])
    text = io.BytesIO()
    yaml.dump(whole, text)
    return text.getvalue()


def _claim_older_files(study: Study) -> None:
    """That release's records tell which files it wrote. Its models stay until they are replaced."""
    paths, models = study.paths, []
    for dataset, model in product(study.params.datasets, study.params.models):
        with suppress(OSError, ValueError):
            for protocol in json.loads(paths.metrics(dataset, model).read_bytes()):
                paths.plot(dataset, model, f"confusion-{protocol}").unlink(missing_ok=True)
    for record in paths.work.glob("train/*/*.json"):
        models.append(paths.model(record.parent.name, record.stem))
        models += [paths.root / fold["folder"] for fold in json.loads(record.read_bytes())["folds"] if "folder" in fold]
    files = [each / name for each in models for name in ("model.json", "weights.safetensors")]
    posed = [file for file in files[::2] if file.exists() and b'"pose.tflite"' in file.read_bytes()]
    if not paths.written.exists():
        note_written(paths, [*files, *(file.with_name("pose.tflite") for file in posed)])


def _copy(folder: Path, copy: Path) -> None:
    def link(file: str, to: str) -> None:
        try:
            os.link(file, to)  # Which takes no space.
        except OSError:
            shutil.copy2(file, to)

    shutil.copytree(folder, copy, symlinks=True, copy_function=link)
