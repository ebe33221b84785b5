"""Training the event detector, by the same loop as every other network."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import torch

from features.clips import Task
from features.devices import best_device
from hlstcm.classifier import Member
from hlstcm.events.decoding import OUT_OF_REACH, spans_in
from hlstcm.events.scores import overlaps_in_time
from hlstcm.events.staging import Staged
from hlstcm.events.stretches import Recorded, Stretch, alone_in, prominence_of
from hlstcm.models.detector.network import ACTIVE, DetectorNetwork, pairs_batch
from hlstcm.models.detector.steps import BOX, JOINTS, MOTION, POINTS, distances, last_seen
from hlstcm.profile import Profile
from hlstcm.recipe import Recipe, Shape
from hlstcm.training.checkpoint import Checkpoint
from hlstcm.training.feed import Step, derived_seed
from hlstcm.training.loop import train
from hlstcm.training.update import Schedule, Workers

_DECODINGS = tuple(product((0.0, 0.5, -0.5, -1.0), (1.0, 0.5, 2.0, 3.0)))
"""`Switch`'s bias and cost. The best is kept; of equals, the first."""
_USUAL_COST = 1.0
"""Another is taken only if held-out events show that it is better."""
_BIAS_PENALTY = 0.04
"""The network has learnt how likely events are, so a bias of 1 must gain this much F1."""
_REHEARSAL = 0.25
"""The share of a run's updates that goes to choosing among them."""
_FEWEST = 100
"""Recordings with fewer events are trained on for as long as for this many, since there is their background too."""
_TRIAL_STEPS = 50_000


def fit_detector(
    recipe: Recipe,
    task: Task,
    lessons: Staged | Recorded,
    *,
    seed: int,
    device: torch.device | str | None = None,
    checkpoint: Checkpoint | None = None,
    distributed: bool = False,
    on_epoch: Callable[[int, int], object] | None = None,
) -> Member:
    """The arguments are as for `fit`. An epoch draws as many stretches as there are events."""
    device = torch.device(device) if device else best_device()
    workers = Workers.of_group(device) if distributed else Workers(device)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        member = train(feed := _Feed(lessons, recipe, task, seed, workers), {}, None, checkpoint, on_epoch)
        # A network is surer of its own training data than of any other, so a shorter run on part of it stands in.
        if parts := isinstance(lessons, Recorded) and lessons.split():
            short = replace(recipe.training, epochs=max(1, round(_REHEARSAL * feed.schedule.epochs)))
            rehearsed = train(_Feed(parts[0], replace(recipe, training=short), task, seed, workers), {}, None)
            decoding = _best_decoding(rehearsed, parts[1], _DECODINGS)
        else:
            decoding = _best_decoding(member, lessons, [each for each in _DECODINGS if each[1] == _USUAL_COST])
    network = member.network
    assert isinstance(network, DetectorNetwork)
    network.reach.fill_(lessons.reach)
    network.prominence.fill_(prominence_of(lessons.with_events))
    for each in lessons.with_events:
        network.roles[np.unique(each.targets[np.isfinite(each.targets[:, 1]), 2]).astype(int)] = True
    if isinstance(lessons, Recorded):
        network.lengths.copy_(torch.from_numpy(lessons.lengths(len(task.classes))))
    network.decoding.copy_(torch.tensor(decoding))
    return member


class _Feed:
    def __init__(self, lessons: Staged | Recorded, recipe: Recipe, task: Task, seed: int, workers: Workers) -> None:
        self.lessons, self.recipe, self.task, self.seed, self.workers = lessons, recipe, task, seed, workers
        self.shape, self.profile = Shape(len(task.classes), 2), Profile()
        self.schedule = Schedule.of(recipe.training, max(lessons.events, _FEWEST * isinstance(lessons, Recorded)))
        self.content = b"".join(each.targets.tobytes() for each in lessons.with_events)

    def steps(self, first_epoch: int) -> Generator[Step, None, None]:
        count, device = max(1, self.recipe.training.batch_size // self.workers.count), self.workers.device
        weights = torch.full((count,), 1 / (count * self.workers.count), device=device)
        for update in range(first_epoch * self.schedule.batches, self.schedule.updates):
            random = np.random.default_rng(derived_seed(self.seed, update, self.workers.rank))
            drawn = [self.lessons.drawn(random, self.recipe.sampling.steps) for _ in range(count)]
            values, targets = np.stack([each.values for each in drawn]), np.stack([each.targets for each in drawn])
            _spoil(values, random, 1.0 if isinstance(self.lessons, Staged) else 0.3)
            batch = pairs_batch(values, self.recipe.network.inputs).mapped(lambda tensor: tensor.to(device))
            yield Step(batch, torch.from_numpy(targets).to(device), weights)


def _spoil(values: np.ndarray, random: np.random.Generator, degree: float) -> None:
    """Gives (pairs, steps, 2, COLUMNS) values other cameras and builds, and the faults of trackers and estimators."""
    count, steps = values.shape[:2]
    alone = alone_in(values)
    points, boxes = values[..., POINTS].reshape(count, steps, 2, -1, 2), values[..., BOX]
    length = np.fmax.reduce(boxes[..., 3] - boxes[..., 1], (1, 2), initial=0).reshape(count, 1, 1, 1, 1)

    def some(share: float, *shape: int) -> np.ndarray:
        """For that share of the pairs, a strength from 0 to 1."""
        return ((random.random((count, 1, *shape), np.float32) - 1) / (share * degree) + 1).clip(min=0)

    def runs(share: float, longest: int, *shape: int) -> np.ndarray:
        middle, half = random.random((2, count, 1, *shape)) * np.reshape(
            [steps, longest / 2], (2, 1, 1, *[1] * len(shape))
        )
        return (np.abs(np.arange(steps).reshape(-1, *[1] * len(shape)) - middle) < half) & (some(share, *shape) > 0)

    def wandering(every: int, *shape: int) -> np.ndarray:
        knots = random.standard_normal((count, steps // every + 2, *shape), np.float32)
        at, share = np.arange(steps) // every, (np.arange(steps, dtype=np.float32) % every / every).reshape(-1, 1, 1, 1)
        return knots[:, at] * (1 - share) + knots[:, at + 1] * share

    points += length * 0.015 * some(0.7, 1, 1, 1) * random.standard_normal(points.shape, np.float32)
    points += length * 0.03 * some(0.6, 1, 1, 1) * wandering(6, 2, points.shape[3], 2)
    points += length * 0.04 * some(0.5, 1, 1, 1) * wandering(10, 2, 1, 2) * [1, 0.2]
    points += length * 0.3 * some(0.15, 1, 1, 1) * wandering(15, 1, 1, 2) * [1, 0.3]
    points[..., 1] += length[..., 0] * 0.04 * some(0.6, 1, 1) * random.standard_normal((count, 1, 2, 1), np.float32)
    points[..., 0] *= np.exp(random.uniform(-0.15, 0.15, (count, 1, 1, 1))).astype(np.float32)
    joints = points[:, :, :, 2:]
    outline = np.stack([np.fmin.reduce(joints, 3), np.fmax.reduce(joints, 3)], 3)  # A file of poses has no boxes.
    np.copyto(points[:, :, :, :2], outline, where=(some(0.2, 1, 1, 1) > 0) & np.isfinite(outline))
    joints[runs(0.15, steps, 2, 15) | runs(0.3, 30, 2, 1) | (some(0.05, 2, 1) > 0)] = np.nan
    values[..., POINTS] = points.reshape(count, steps, 2, -1)
    values[some(0.5)[:, 0] > 0, ..., MOTION] = np.nan
    close = (distances(values[:, :, 0, BOX], values[:, :, 1, BOX]) < 0.3)[..., None]
    hidden = runs(0.3, 12, 2) | (runs(0.5, 40, 2) & close) | (random.random((count, steps, 2)) < 0.15 * some(0.2, 2))
    copied = runs(0.3, 40, 2) & close  # An estimator finds the one in front in both boxes.
    values[..., JOINTS] = np.where(copied[..., None], values[:, :, ::-1, JOINTS], values[..., JOINTS])
    values[hidden] = np.nan
    np.copyto(values[:, :, 1], values[:, :, 0], where=alone[..., None])


def _best_decoding(
    member: Member, lessons: Staged | Recorded, choices: Sequence[tuple[float, ...]]
) -> tuple[float, ...]:
    """By the events' F1, as a mean over overlaps from 0.3 to 0.7."""
    trials, total, random, network = [], 0, np.random.default_rng(0), member.network
    assert isinstance(network, DetectorNetwork)
    for stretch in lessons.trials(random, member.recipe.sampling.steps):
        values = Stretch.joined([stretch, Stretch.nobody(network.settings.ahead)]).values[None]
        if isinstance(lessons, Staged):
            _spoil(values, random, 1.0)
        near = distances(*last_seen(stretch.values[..., BOX]).swapaxes(0, 1)) <= lessons.reach
        logits = np.where(near[:, None], network.logits(values)[0, :, ACTIVE], OUT_OF_REACH)
        trials.append((logits.tolist(), stretch.spans))
        if (total := total + len(stretch)) > _TRIAL_STEPS:
            break

    def merit(settings: tuple[float, ...]) -> float:
        right = count = 0
        for logits, true in trials:
            found = np.reshape(spans_in(logits, *settings), (-1, 2))
            right += (overlaps_in_time(found, true).max(0, initial=0)[:, None] >= (0.3, 0.5, 0.7)).sum()
            count += len(found) + len(true)
        return 2 * right / max(3 * count, 1) - _BIAS_PENALTY * abs(settings[0])

    return max(choices, key=merit)
