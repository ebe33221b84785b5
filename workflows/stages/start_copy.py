"""The study's own copy of the model that it starts from. It follows the original, and stands in once that is gone."""

from pathlib import Path

from features.errors import InputError
from features.storage import local
from hlstcm import MLFLOW_SCHEMES
from workflows.runs.store import model_folder
from workflows.store import key_of
from workflows.study.layout import Layout
from workflows.study.start import StartModel
from workflows.study.study import Study

_FILES = ("weights.safetensors", "model.json")
"""As in `hlstcm.saved`, which takes too long to import. The description comes last: a copy that has it is whole."""


def original_of(study: Study, name: str) -> Path:
    return model_folder(name) if name.startswith(MLFLOW_SCHEMES) else (study.home / Path(name).expanduser()).resolve()


def files_to_copy(study: Study, name: str, original: Path) -> dict[Path, bytes]:
    return {study.paths.start_copy(key_of(name)) / file: (original / file).read_bytes() for file in _FILES}


def keep_copy(study: Study) -> str | None:
    """Returns a key of the model, if the study starts from one."""
    if not (name := study.params.start_from):
        return None
    copy = study.paths.start_copy(key_of(name))
    kept = all((copy / file).is_file() for file in _FILES)
    if not (kept and name.startswith(MLFLOW_SCHEMES)):
        original = original_of(study, name)
        _refuse_own(study, original)
        if kept and not (original / _FILES[-1]).exists():
            print(f"note: {name} is gone, so the study starts from its own copy of that model")
        elif not (kept and all(_same(original / file, copy / file) for file in _FILES)):
            StartModel.at(original, study.params)  # A damaged model must not replace a whole copy.
            for path, data in files_to_copy(study, name, original).items():
                local(path).write(data)
    return key_of((copy / _FILES[-1]).read_text(encoding="utf-8"))


def _same(original: Path, copy: Path) -> bool:
    return original.is_file() and original.read_bytes() == copy.read_bytes()


def _refuse_own(study: Study, original: Path) -> None:
    paths, params = Layout(study.home, study.home), study.params
    written = [paths.work, *(paths.model(dataset, model) for dataset in params.datasets for model in params.models)]
    if any(original.is_relative_to(folder.resolve()) for folder in written):
        raise InputError(
            f"params.yaml: start_from is {params.start_from}, which this study replaces each time that it trains; "
            "copy that folder, and name the copy"
        )
