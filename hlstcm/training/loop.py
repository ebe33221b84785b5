"""The training loop."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np
import torch

from features.clips import Task
from features.devices import best_device
from features.errors import InputError
from features.people import People
from hlstcm.classifier import Member
from hlstcm.models.estimators import Estimator
from hlstcm.models.network import Network
from hlstcm.models.words import Words
from hlstcm.recipe import Recipe
from hlstcm.training import calibration
from hlstcm.training.checkpoint import Checkpoint, Progress
from hlstcm.training.direction import direction_matters
from hlstcm.training.estimating import estimate
from hlstcm.training.examples import Examples
from hlstcm.training.feed import Feed, Feeding, derived_seed
from hlstcm.training.transfer import Start
from hlstcm.training.update import Schedule, Updater, Workers

CHECKPOINT_EVERY_S = 30.0
_REHEARSAL = 0.28
"""The share of a run's updates that its calibration gets."""
_ENOUGH_NATS = 15.0
"""Further folds are rehearsed until their labels hold this much information: 22 clips of two classes, or 9 of six.
On fewer, a good network cannot be told from a lucky one."""
_MOST_HELD_OUT = 2000


def fit(
    recipe: Recipe,
    task: Task,
    clips: Sequence[People],
    labels: Sequence[int],
    groups: Sequence[str],
    *,
    seed: int,
    device: torch.device | str | None = None,
    parents: Mapping[str, Member] = {},
    start: Start | None = None,
    words: Words | None = None,
    checkpoint: Checkpoint | None = None,
    distributed: bool = False,
    on_epoch: Callable[[int, int], object] | None = None,
) -> Member:
    """Train one network on clips of chosen actors, skipping those that show nobody.

    `clips` may be read from disk on demand. Networks that `recipe.starts_from` names and `parents` lacks are trained
    first. With `start`, it and they begin from that network's weights and not from random ones.
    `words` are a prior for a network that `reads_words`.
    With `distributed`, every process of the torch.distributed group makes the same call and gets the same
    member; the first reads and writes the checkpoint. `on_epoch` is told the epochs done and their total.
    Where only direction tells two classes apart, the recipe that is used, and kept in the member, is `directed`.
    """
    device = torch.device(device) if device else best_device()
    workers = Workers.of_group(device) if distributed else Workers(device)
    networks = {}
    for name, own in recipe.starts_from.items():
        own = replace(own, training=replace(own.training, calibrate=False))
        parent = parents.get(name) or fit(
            own, task, clips, labels, groups, seed=seed, device=device, start=start, distributed=distributed
        )
        networks[name] = parent.network
    examples = Examples(clips, labels, recipe.network, task)
    # This depends on no seed, so that parents which were trained apart have come to the same answer.
    directed = recipe.directed()
    if not task.mirrored_classes and recipe != directed and direction_matters(examples, groups, directed.network):
        recipe = directed
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        if isinstance(network := recipe.network.build(examples.shape), Estimator):
            network.words = words if recipe.network.reads_words else None
            return estimate(network, recipe, examples, groups, seed)
        member = train(Feed(examples, examples.usable, recipe, seed, workers), networks, start, checkpoint, on_epoch)
        if recipe.training.calibrate:
            _calibrate(member, examples, groups, seed, workers, None if start and start.knows_clips else start)
    return member


def _calibrate(
    member: Member, examples: Examples, groups: Sequence[str], seed: int, workers: Workers, start: Start | None
) -> None:
    """Gives it a temperature, and the held-out logits by which a model weighs it."""
    logits = torch.full((len(examples.labels), examples.shape.classes), torch.nan)
    for fold in calibration.held_out_folds(examples.labels, groups, seed):
        if logits[:, 0].isfinite().sum() * np.log(examples.shape.classes) >= _ENOUGH_NATS:
            break
        held, rest = np.intersect1d(examples.usable, fold[:_MOST_HELD_OUT]), np.setdiff1d(examples.usable, fold)
        if len(held) and len(rest):
            rehearsed = _rehearse(member.recipe, examples, rest, seed, workers, start)
            for part in np.array_split(held, 1 + len(held) // 64):
                logits[part] = rehearsed.logits(examples.read(part), examples.task)
    judged, labels = logits.isfinite().all(1), torch.from_numpy(examples.labels)
    member.temperature = calibration.temperature(logits[judged], labels[judged], member.recipe.training.label_smoothing)
    member.held_out = logits / member.temperature


def _rehearse(
    recipe: Recipe, examples: Examples, indices: np.ndarray, seed: int, workers: Workers, start: Start | None
) -> Member:
    """A short run on some of the clips. Its parents are rehearsed too, since the real ones have seen the others."""
    parents = {
        name: _rehearse(own, examples, indices, seed, workers, start).network
        for name, own in recipe.starts_from.items()
    }
    updates = _REHEARSAL * Schedule.of(recipe.training, len(examples.usable)).updates
    epochs = max(1, round(updates / Schedule.of(recipe.training, len(indices)).batches))
    short = replace(recipe, training=replace(recipe.training, epochs=epochs))
    return train(Feed(examples, indices, short, seed, workers), parents, start)


def train(
    feed: Feeding,
    parents: Mapping[str, Network],
    start: Start | None,
    checkpoint: Checkpoint | None = None,
    on_epoch: Callable[[int, int], object] | None = None,
) -> Member:
    recipe, schedule, workers, shape = feed.recipe, feed.schedule, feed.workers, feed.shape
    training, device = recipe.training, workers.device
    torch.manual_seed(derived_seed(feed.seed))
    network = recipe.network.build(shape)
    if start:
        start.hand_over(network, feed.task.classes)
    if parents:
        network.start_from(parents)
    network.to(device).train()
    updater = Updater(network, training, workers.count)
    weights = {name: value for name, value in network.state_dict().items() if value.is_floating_point()}
    average = {name: value.clone() for name, value in weights.items() if training.weight_averaging}
    progress = Progress(_run_name(feed), network, updater.optimiser, average)
    if data := workers.from_first(checkpoint.read if checkpoint else lambda: None):
        progress.restore(data)
    saved_at = time.monotonic()

    with closing(feed.steps(len(progress.curve))) as steps:
        for epoch in range(len(progress.curve), schedule.epochs):
            torch.manual_seed(derived_seed(feed.seed, epoch, workers.rank, 2))
            losses = []
            for update, step in enumerate(islice(steps, schedule.batches), epoch * schedule.batches):
                for group in updater.optimiser.param_groups:
                    group["lr"] = schedule.learning_rate(update)
                losses.append(updater(step.batch, step.targets, step.weights))
                if count := schedule.averaged(update):
                    for name, value in average.items():
                        value.lerp_(weights[name], 1 / count)

            # The one place where values come back from the device.
            epoch_losses = workers.summed(torch.stack(losses)).cpu().numpy()
            if not np.isfinite(epoch_losses).all():
                raise _diverged(feed, f"the loss is NaN at batch {np.isfinite(epoch_losses).argmin() + 1}", epoch)
            rate = schedule.learning_rate(update)
            progress.curve.append({"epoch": epoch + 1.0, "loss": float(epoch_losses.mean()), "learning_rate": rate})
            if checkpoint and workers.rank == 0 and time.monotonic() - saved_at >= CHECKPOINT_EVERY_S:
                checkpoint.write(progress.to_bytes())
                saved_at = time.monotonic()
            if on_epoch:
                on_epoch(epoch + 1, schedule.epochs)

    if schedule.averaged(schedule.updates - 1):
        network.load_state_dict(average, strict=False)
    workers.follow_first(network.state_dict().values())
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise _diverged(feed, "the weights are NaN at the end", schedule.epochs - 1)
    return Member(recipe, shape, network.eval(), curve=progress.curve, profile=feed.profile)


def _run_name(feed: Feeding) -> str:
    settings = repr((feed.recipe, feed.shape, feed.seed)).encode()
    return hashlib.sha256(settings + feed.content).hexdigest()


def _diverged(feed: Feeding, what: str, epoch: int) -> InputError:
    return InputError(
        f"training {type(feed.recipe.network).__name__} with seed {feed.seed} stopped: {what} of epoch {epoch + 1}. "
        f"Try a learning_rate below {feed.recipe.training.learning_rate:g}, and check the clips for extreme values"
    )
