"""BlazePose (Bazarevsky et al., 2020) through LiteRT: one person's joints from a square around their hips."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from features.inference import loading
from features.skeletons import SKELETONS

SKELETON = SKELETONS["blazepose33"]
SIZE = 256

_LANDMARKS = 39
"""The body's 33, then the centre of the hips and a point above the head, which frame the next crop, and four unused."""
_OUTPUTS = ((1, 5 * _LANDMARKS), (1, 1), (1, 64, 64, _LANDMARKS))
"""Landmarks, presence and heatmaps, known by their shapes."""
_MARGIN = 1.25
"""The network was trained on squares this much wider than the circle around the body."""


@dataclass(frozen=True, eq=False)
class Pose:
    joints: np.ndarray
    """(33, 2) in the frame's pixels."""
    scores: np.ndarray
    """(33,) how likely each joint is to be in view."""
    presence: float
    """How likely the crop is to hold a person."""
    hips: np.ndarray
    up: np.ndarray
    """From the hips along the spine, as long as the radius of the circle around the body."""


def window_around(hips: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The square that the network expects: centred on the hips, and turned so that the spine is upright."""
    down = -2 * _MARGIN * up
    right = np.array([down[1], -down[0]])
    return np.vstack([np.column_stack([right, down, hips - (right + down) / 2]), (0, 0, 1)])


class BlazePose:
    def __init__(self, path: Path) -> None:
        from ai_edge_litert.interpreter import Interpreter

        with loading(path, "a BlazePose landmark model"), _silenced():
            self._interpreter = Interpreter(model_content=_without_segmentation(path), num_threads=1)
            self._interpreter.allocate_tensors()
        self._entry = self._interpreter.get_input_details()[0]["index"]
        self._exits = [each["index"] for each in self._interpreter.get_output_details()]
        self._lock = threading.Lock()

    def estimate(self, crop: np.ndarray, window: np.ndarray) -> Pose:
        with self._lock:
            np.multiply(crop, np.float32(1 / 255), out=self._interpreter.tensor(self._entry)()[0])
            self._interpreter.invoke()
            landmarks, presence, heatmaps = (self._interpreter.get_tensor(each)[0] for each in self._exits)
        landmarks = landmarks.reshape(_LANDMARKS, 5)
        points = _sharpened(landmarks[:, :2] / SIZE, heatmaps) @ window[:2, :2].T + window[:2, 2]
        return Pose(points[:33], _sigmoid(landmarks[:33, 3]), float(presence[0]), points[33], points[34] - points[33])


@contextmanager
def _silenced() -> Iterator[None]:
    """LiteRT announces a process's first interpreter on the file descriptor, and has no setting against that."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _without_segmentation(path: Path) -> bytes:
    """The model with only the steps that lead to `_OUTPUTS`. Its silhouette would take two fifths of the time."""
    from ai_edge_litert.tools import flatbuffer_utils

    model: Any = flatbuffer_utils.convert_bytearray_to_object(path.read_bytes())
    graph = model.subgraphs[0]
    by_shape = {tuple(graph.tensors[output].shape): output for output in graph.outputs}
    graph.outputs = [by_shape[shape] for shape in _OUTPUTS]
    needed, kept = set(graph.outputs), []
    for operator in reversed(graph.operators):
        if needed.intersection(operator.outputs):
            needed.update(operator.inputs)
            kept.append(operator)
    graph.operators = kept[::-1]
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _sharpened(points: np.ndarray, heatmaps: np.ndarray) -> np.ndarray:
    """Each point, in the unit square, moved to the centre of its heatmap's mass nearby, where that is confident."""
    side = len(heatmaps)
    cells = np.floor(points * side).astype(int)[..., None] + np.arange(-3, 4)  # (points, xy, 7)
    inside, (columns, rows) = (cells >= 0) & (cells < side), cells.clip(0, side - 1).transpose(1, 0, 2)
    heat = _sigmoid(heatmaps[rows[:, :, None], columns[:, None, :], np.arange(len(points))[:, None, None]])
    heat *= inside[:, 1, :, None] & inside[:, 0, None, :]
    moments = np.stack([(heat.sum(1) * columns).sum(1), (heat.sum(2) * rows).sum(1)], axis=1)
    centres = moments / np.maximum(heat.sum((1, 2)), 1e-6)[:, None] / side
    return np.where(heat.max((1, 2))[:, None] >= 0.5, centres, points)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2
