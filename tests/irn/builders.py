"""Small networks and random clips."""

from dataclasses import replace

import torch

from features.clips import Task
from hlstcm.batch import Batch
from hlstcm.models.irn.recipes import MODELS
from hlstcm.recipe import Context, Shape

TASK = Task(("a", "b", "c"))


def recipe_of(name, preset="default", dataset="sbu", task=TASK):
    (recipe,) = MODELS[name](Context(preset, dataset, task)).members.values()
    return recipe


def small_network(name, preset, dims=2, **changes):
    """In float64 and evaluation mode, with no weight or statistic left at a value that could hide a mistake."""
    settings = recipe_of(name, preset).network
    sizes = {"window": 4, "g": (6, 5), "f": (8, 7), "lstm": 6 if settings.lstm else 0, "initial_std": None}
    torch.manual_seed(0)
    network = replace(settings, **{**sizes, **changes}).build(Shape(3, 2, dims=dims)).double().eval()
    for key, value in network.state_dict().items():
        if key.endswith(("bias", "mean", "variance")):
            value.uniform_(0.1, 0.4)
        elif key == "shortcut.weight":
            value.uniform_(-1, 1)
    return network


def random_clip(steps, people=2, dims=2, missing=0.0, seed=0):
    generator = torch.Generator().manual_seed(seed)
    joints = torch.randn(steps, people, 15, dims, generator=generator, dtype=torch.float64)
    joints += 2 * torch.randn(people, 1, dims, generator=generator)
    joints[torch.rand(steps, people, 15, generator=generator) < missing] = torch.nan
    return 300 + 40 * joints


def batch_of(*clips, padding=0):
    steps = torch.tensor([len(clip) for clip in clips])
    joints = clips[0].new_full((len(clips), int(steps.max()) + padding, *clips[0].shape[1:]), torch.nan)
    for row, clip in zip(joints, clips, strict=True):
        row[: len(clip)] = clip
    present = ~joints.isnan().flatten(3).all(3)
    return Batch(
        steps, present, joints.new_zeros(*present.shape, 4), torch.full_like(present[:, 0], -1, dtype=int), joints
    )
