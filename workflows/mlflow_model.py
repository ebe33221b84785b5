"""A saved model as an MLflow model. It names this module as its loader, so it carries neither code nor pickles."""

import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import hlstcm
from features.errors import InputError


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
