"""People over time to predictions. `hlstcm.load(MODEL).predict(CLIP)` labels a clip."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hlstcm.use.predictor import Predictor


def load(
    folder: str | PathLike[str],
    *,
    device: str | None = None,
    detector: str | PathLike[str] | None = None,
    backbone: str | PathLike[str] | None = None,
    pose_model: str | PathLike[str] | None = None,
) -> "Predictor":
    """A saved model, on a GPU if there is one.

    `detector`, `backbone` and `pose_model` say where the pretrained networks that it names lie on this machine.
    """
    from hlstcm.use.predictor import Predictor

    return Predictor.load(folder, device, detector, backbone, pose_model)
