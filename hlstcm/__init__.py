"""People over time to predictions. `hlstcm.load(MODEL).predict(CLIP)` labels a clip; `hlstcm.find` needs no model."""

from os import PathLike
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hlstcm.search.moments import find as find
    from hlstcm.use.predictor import Predictor

MLFLOW_SCHEMES = ("runs:/", "models:/")
_MLFLOW_RESOLVER = "workflows.runs.store:model_folder"
"""Named and not imported, so that this package works without MLflow until it is given one of its URIs."""


def load(
    folder: str | PathLike[str],
    *,
    device: str | None = None,
    detector: str | PathLike[str] | None = None,
    backbone: str | PathLike[str] | None = None,
    pose_model: str | PathLike[str] | None = None,
    encoder: str | PathLike[str] | None = None,
) -> "Predictor":
    """A saved model, from its folder or an MLflow URI such as `runs:/ID/model`; on a GPU if there is one.

    `detector`, `backbone`, `pose_model` and `encoder` say where its pretrained networks lie on this machine.
    """
    from hlstcm.use.predictor import Predictor

    if isinstance(folder, str) and folder.startswith(MLFLOW_SCHEMES):
        folder = resolve_name(_MLFLOW_RESOLVER)(folder)
    return Predictor.load(folder, device, detector, backbone, pose_model, encoder)


def __getattr__(name: str) -> Any:
    """`find` is imported at its first use, so that importing the package stays quick."""
    if name != "find":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name("hlstcm.search.moments:find")
