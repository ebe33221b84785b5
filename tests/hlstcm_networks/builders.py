"""Small networks and random batches."""

from dataclasses import replace

import torch

from features.clips import Task
from hlstcm.batch import Batch
from hlstcm.models.hlstcm.recipes import MODELS
from hlstcm.recipe import Context, Shape

CLASSES = 3
WIDTHS = {"appearance": 8, "motion": 4 * 12 * 12, "group": 8}


def recipe_of(model, preset, dataset="ut", people=2, teams=False):
    task = Task(tuple("abc"), actors=people, teams=teams)
    (recipe,) = MODELS[model](Context(preset, dataset, task)).members.values()
    return recipe


def small_network(model, preset="paper", people=2, teams=False, **changes):
    settings = recipe_of(model, preset, people=people, teams=teams).network
    if preset == "paper":
        settings = replace(settings, person_cells=6, person_outputs=4, group_cells=5)
    torch.manual_seed(0)
    return replace(settings, **changes).build(Shape(CLASSES, people, teams, widths=WIDTHS)).double().eval()


def random_batch(people=2, teams=False, seed=0, clips=3, steps=6):
    """With gaps, a step with nobody, padding, and in the last clip a person who never appears."""
    torch.manual_seed(seed)
    lengths = (steps - torch.arange(clips)).clamp(min=3)
    present = (torch.rand(clips, steps, people) < 0.75) & (torch.arange(steps) < lengths[:, None])[..., None]
    present[:, 1], present[0, 2], present[-1, :, -1] = True, False, False

    def masked(values):
        return values.double().masked_fill(~present[..., None], torch.nan)

    corners = 300 * torch.rand(clips, 1, people, 2) + 20 * torch.rand(clips, steps, people, 2)
    boxes = torch.cat([corners, corners + 50 + 50 * torch.rand_like(corners)], dim=-1)
    streams = {}
    for name, width in WIDTHS.items():
        distinct = (2 if teams else 1) if name == "group" else people
        for twin in (name, name + "_mirrored"):
            streams[twin] = masked(torch.rand(clips, steps, distinct, width).repeat_interleave(people // distinct, 2))
    sides = torch.arange(people) * 2 // people if teams else torch.full((people,), -1)
    return Batch(lengths, present, masked(boxes), sides.expand(clips, -1), streams=streams)


def mapped(batch, change):
    """With `change` applied to every tensor of (clips, steps, people, ...)."""
    streams = {name: change(stream) for name, stream in batch.streams.items()}
    return replace(batch, present=change(batch.present), boxes=change(batch.boxes), streams=streams)


def as_lists(batch, clip, stream):
    steps = zip(batch.streams[stream][clip], batch.present[clip], strict=True)
    return [[x if here else None for x, here in zip(*step, strict=True)] for step in steps][: batch.steps[clip]]
