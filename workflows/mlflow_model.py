"""A saved model as an MLflow model. It names this module as its loader, so it carries neither code nor pickles."""

import atexit
import shutil
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import hlstcm
from features.errors import InputError

_URI_SCHEMES = ("runs:/", "models:/")


def log_model(folder: Path, run_id: str) -> None:
    import mlflow
    from mlflow.types import ColSpec, Schema
    from mlflow.types.schema import Map

    signature = mlflow.models.ModelSignature(
        inputs=Schema([ColSpec("string", "filename"), ColSpec("binary", "content")]),
        outputs=Schema([ColSpec("string", "label", required=False), ColSpec(Map("double"), "probabilities")]),
    )
    with mlflow.start_run(run_id), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")  # An example would be one of the user's clips.
        mlflow.pyfunc.log_model(
            name="model",
            loader_module=__name__,
            data_path=str(folder),
            signature=signature,
            pip_requirements=[f"torch=={version('torch')}"],  # hlstcm itself is installed from its repository.
        )


def model_folder(model: str) -> Path:
    """The folder of a model that is given by its path, or by an MLflow URI such as `runs:/ID/model`."""
    if not model.startswith(_URI_SCHEMES):
        return Path(model)
    import mlflow

    from workflows.runs.client import tracking_uri
    from workflows.study.study import Study

    if not mlflow.is_tracking_uri_set():
        mlflow.set_tracking_uri(tracking_uri(Study.here()))
    copy = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, copy, ignore_errors=True)  # Not sooner: its pose file is read with the first video.
    try:
        folder = Path(mlflow.artifacts.download_artifacts(model, dst_path=copy))
    except (mlflow.MlflowException, OSError) as error:
        raise InputError(f"{model}: {' '.join(str(error).split())}") from error
    return folder / "data" / "model" if (folder / "MLmodel").exists() else folder


class _Served:
    """Takes each clip as a file's name and bytes, never as a path, so a request cannot read the server's disk."""

    def __init__(self, folder: str) -> None:
        self._model = hlstcm.load(folder)

    def predict(self, model_input: Any, params: Any = None) -> Any:
        import pandas as pd
        from mlflow import MlflowException

        rows = []
        for filename, content in zip(model_input["filename"], model_input["content"], strict=True):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "clip").with_suffix(Path(filename).suffix)
                path.write_bytes(content)
                try:
                    prediction = self._model.predict(path)
                except InputError as error:
                    raise MlflowException.invalid_parameter_value(str(error).replace(str(path), filename)) from None
            rows.append({"label": prediction.label, "probabilities": prediction.probabilities})
        return pd.DataFrame(rows, dtype=object)


def _load_pyfunc(data_path: str) -> _Served:
    """The name by which MLflow calls a loader module."""
    return _Served(data_path)
