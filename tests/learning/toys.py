"""A small network and small clips, for testing what lies around the real networks."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn

from features.clips import Task
from features.people import MIRRORED, People
from features.skeletons import BODY
from hlstcm.models.network import Network
from hlstcm.recipe import Architecture, Recipe, Sampling, Training

TASK = Task(("approach", "depart", "jump"))
REAL_WIDTHS = {"appearance": 1024, "motion": 576, "group": 1024}

STANDING = np.array(
    [
        *((0, -0.9), (0, -0.75), (0, -0.4)),
        *((0.1, -0.75), (0.15, -0.6), (0.2, -0.45), (-0.1, -0.75), (-0.15, -0.6), (-0.2, -0.45)),
        *((0.06, -0.35), (0.07, -0.15), (0.08, 0.1), (-0.06, -0.35), (-0.07, -0.15), (-0.08, 0.1)),
    ]
)


@dataclass(frozen=True)
class Toy(Architecture):
    stream: str = "pose"
    dropout: float = 0.0
    norm: bool = False

    @property
    def inputs(self):
        return frozenset({self.stream})

    def build(self, shape):
        return ToyNetwork(self, shape)


class ToyNetwork(Network):
    def __init__(self, settings, shape):
        super().__init__()
        self.stream = settings.stream
        width = shape.people * shape.widths.get(self.stream, 15 * shape.dims)
        norm = nn.BatchNorm1d(24) if settings.norm else nn.Identity()
        self.layers = nn.Sequential(
            nn.Linear(2 * width, 24), norm, nn.ReLU(), nn.Dropout(settings.dropout), nn.Linear(24, shape.classes)
        )

    def forward(self, batch):
        if self.stream == "pose":
            values = (batch.joints - batch.joints[:, :1]) / (batch.boxes[:, :1, :1, 3:] - batch.boxes[:, :1, :1, 1:2])[
                ..., None
            ]
        else:
            values = batch.streams[self.stream]
        values = torch.where(values.isnan(), 0, values).flatten(2)
        return self.layers(3 * torch.cat([values.sum(1), values.abs().sum(1)], 1) / batch.steps[:, None])

    def start_from(self, parents):
        self.load_state_dict(parents["first"].state_dict())

    def explain(self, batch):
        return {"present": batch.present.float()}


def recipe(network=None, **training):
    training = {"epochs": 12, "learning_rate": 1e-2, "batch_size": 8, "mixed_precision": False, **training}
    return Recipe(network or Toy(), Sampling(8), training=Training(**training))


def shortened(real):
    parents = {name: shortened(parent) for name, parent in real.starts_from.items()}
    return replace(real, training=replace(real.training, epochs=1, calibrate=False), starts_from=parents)


def keypoints(label, times_s, seed=0, dims=2):
    """(frames, 2, 15, dims) in pixels: two people who come together, part, or jump side by side."""
    random = np.random.default_rng(seed)
    share = (times_s - times_s[0]) / max(times_s[-1] - times_s[0], 1e-9)
    half_gap = (0.7 - 0.45 * share, 0.25 + 0.45 * share, 0.4 + 0 * share)[label] * random.uniform(0.9, 1.1)
    points = np.zeros((len(times_s), 2, 15, dims))
    points[..., :2] = STANDING + random.normal(0, 0.01, (2, 15, 2))
    points[..., 0] += half_gap[:, None, None] * np.array([-1, 1])[:, None]
    points[..., 1] -= (label == 2) * 0.4 * np.sin(np.pi * share)[:, None, None]
    return (points + 3) * 100


def clip(label, seed=0, frames=21, fps=10.0, dims=2, widths=None):
    times_s = np.arange(frames) / fps
    people = People.from_keypoints(times_s, keypoints(label, times_s, seed, dims), BODY)
    random, streams = np.random.default_rng(seed), {}
    for name, width in (widths or {"motion": 4}).items():
        values = (np.arange(width) % 4 == label) + random.uniform(0, 0.4, (2, frames, 2, width))
        streams[name], streams[name + MIRRORED] = values.astype(np.float16)
    return replace(people, streams=streams)


def dataset(count=30, first_seed=0, **settings):
    """Clips, labels and groups."""
    labels = [index % 3 for index in range(count)]
    clips = [clip(label, first_seed + index, **settings) for index, label in enumerate(labels)]
    return clips, labels, [f"group {index // 3}" for index in range(count)]


def nobody(frames=5):
    return People.from_boxes(np.arange(frames) / 10, np.full((frames, 0, 4), np.nan))
