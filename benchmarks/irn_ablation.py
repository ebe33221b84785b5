"""What each departure of the default IRN buys: python -m benchmarks.irn_ablation sbu PATH

It takes any dataset that supplies poses, and cross-validates on its first protocol.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from features.actors import choose_actors
from features.clips import Fold, Listing, Task
from features.datasets.table import list_dataset
from features.formats.supplied import read_supplied
from features.people import People
from hlstcm.classifier import Classifier
from hlstcm.models.irn.recipes import MODELS
from hlstcm.recipe import Augmentation, Context, Recipe
from hlstcm.training.loop import fit

SHUFFLED = "shuffled labels"
DEPARTURES = (
    *("facing", "following", "velocities", "one_hot", "closeness"),
    *("by_body_part", "batch_norm", "per_person", "max_over_windows"),
)


def ablations(task: Task) -> dict[str, Recipe]:
    """All rows are trained in one stage, which halves their cost. Calibration changes no label."""
    (irn,) = MODELS["irn"](Context("default", "", task)).members.values()
    irn = replace(irn, training=replace(irn.training, calibrate=False))
    base = replace(irn, starts_from={})

    def without(*departures: str) -> Recipe:
        network = replace(base.network, **dict.fromkeys(departures, False))
        swap = "per_person" in departures  # The paper's remedy for a network that sees the order of people.
        return replace(base, network=network, augmentation=replace(base.augmentation, swap=swap))

    return {
        "in one stage": base,
        SHUFFLED: base,
        "without all nine": without(*DEPARTURES),
        **{f"without {departure}": without(departure) for departure in DEPARTURES},
        "mirroring half the clips": replace(base, augmentation=replace(base.augmentation, mirror_chance=0.5)),
        "without augmentation": replace(base, augmentation=Augmentation()),
        "without smoothing and decay": replace(
            base, training=replace(base.training, label_smoothing=0, weight_decay=0)
        ),
    }


def hits(
    listing: Listing, people: dict[str, People], recipe: Recipe, shuffled: bool, seed: int, fold: Fold
) -> np.ndarray:
    """Whether each of the fold's test clips is labelled correctly."""
    torch.set_num_threads(1)
    task, clips = listing.task, {clip.id: clip for clip in listing.clips}
    labels, truth = ([task.classes.index(clips[each].label) for each in ids] for ids in (fold.train, fold.test))
    if shuffled:
        np.random.default_rng(seed).shuffle(labels)
    groups = [clips[each].group for each in fold.train]
    member = fit(recipe, task, [people[each] for each in fold.train], labels, groups, seed=seed)
    found = Classifier(task, {"pose": member}).probabilities([people[each] for each in fold.test])
    return (found.argmax(1) == truth) & np.isfinite(found).all(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="", help="run the rows whose names hold this text")
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    listing = list_dataset(arguments.dataset, arguments.data)
    people = {clip.id: choose_actors(read_supplied(clip.source), listing.task, clip.actors) for clip in listing.clips}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for name, recipe in ablations(listing.task).items():
            if arguments.only not in name:
                continue
            work = partial(hits, listing, people, recipe, name == SHUFFLED)
            runs = [pool.map(partial(work, seed), listing.protocols[0].folds) for seed in range(arguments.seeds)]
            percents = [100 * np.concatenate(list(folds)).mean() for folds in runs]
            print(f"{name:<30} {np.mean(percents):5.1f}  ({', '.join(f'{each:.1f}' for each in percents)})", flush=True)


if __name__ == "__main__":
    main()
