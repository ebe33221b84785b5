"""What each departure of the default H-LSTCM buys: python -m benchmarks.hlstcm_ablation UT_STUDY

Each variant is trained on one of UT-Interaction's sets and tested on the other, both ways round. That tests all 120
clips, in scenes that training never showed, with a tenth of the fits that the published protocols take.
"""

import argparse
import multiprocessing
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.extracted import extracted
from features.clips import Task
from features.people import People
from hlstcm.classifier import Classifier
from hlstcm.models.hlstcm.recipes import default_recipe, paper_recipe
from hlstcm.recipe import Augmentation, Context, Recipe
from hlstcm.training.loop import fit


@dataclass(frozen=True)
class Clips:
    people: Sequence[People]
    labels: Sequence[int]


def variants(task: Task) -> Mapping[str, Recipe]:
    default, paper = default_recipe(Context("default", "ut", task)), paper_recipe(Context("paper", "ut", task))
    default = replace(default, training=replace(default.training, calibrate=False))  # It changes no label.
    hierarchy: Any = default.network

    def network(**changes: Any) -> Recipe:
        return replace(default, network=replace(hierarchy, **changes))

    def description(**changes: Any) -> Recipe:
        return network(description=replace(hierarchy.description, **changes))

    return {
        "default": default,
        "appearance without motion": description(streams=("appearance",)),
        "motion without appearance": description(streams=("motion",)),
        "appearance never hidden": description(appearance_dropout=0.0),
        "appearance not centred": description(centre_appearance=False),
        "motion not compressed": description(compress_motion=False),
        "no facing": description(face_partner=False),
        "no geometry": description(geometry=False),
        "no motion jitter": description(motion_jitter=0.0),
        "no motion noise": description(motion_noise=0.0),
        "no dropout": description(dropout=0.0),
        "no residual path": network(residual=False),
        "own weights per person": network(shared_weights=False),
        "last state classified": network(readout="last"),
        "tanh before the softmax": network(tanh_scores=True),
        "no time crop or mirror": replace(default, augmentation=Augmentation(), test_mirror=False),
        "no label smoothing": replace(default, training=replace(default.training, label_smoothing=0.0)),
        "the paper's SGD": replace(
            default, training=replace(paper.training, epochs=None, updates=default.training.updates)
        ),
    }


_study: tuple[Task, Sequence[Clips]]


def _start_worker(task: Task, sets: Sequence[Clips]) -> None:
    global _study
    _study = task, sets
    torch.set_num_threads(1)


def _correct(recipe: Recipe, seed: int, trained_on: int) -> int:
    task, sets = _study
    train, test = sets[trained_on], sets[1 - trained_on]
    groups = [str(index) for index in range(len(train.labels))]  # Only calibration reads them.
    member = fit(recipe, task, train.people, train.labels, groups, seed=seed, device="cpu")
    probabilities = Classifier(task, {"hlstcm": member}).probabilities(test.people)
    return int(((probabilities.argmax(1) == test.labels) & np.isfinite(probabilities).all(1)).sum())


def ablate(task: Task, sets: Sequence[Clips], seeds: int, processes: int) -> None:
    """Prints each variant's accuracy: the mean over seeds, and their standard deviation."""
    with multiprocessing.get_context("spawn").Pool(processes, _start_worker, (task, sets)) as pool:
        pending = {
            name: pool.starmap_async(_correct, [(recipe, seed, side) for seed in range(seeds) for side in (0, 1)], 1)
            for name, recipe in variants(task).items()
        }
        for name, counts in pending.items():
            percent = 100 * np.reshape(counts.get(), (seeds, 2)).sum(1) / sum(len(each.labels) for each in sets)
            print(f"{name:<28} {percent.mean():5.1f} +- {percent.std():.1f}", flush=True)


def sets_of(study: Path) -> tuple[Task, list[Clips]]:
    _, listing, actors = extracted(study)
    sets = []
    for protocol in listing.protocols:
        clips = [clip for clip in listing.clips if any(clip.id in fold.test for fold in protocol.folds)]
        sets.append(
            Clips([actors[clip.id] for clip in clips], [listing.task.classes.index(clip.label) for clip in clips])
        )
    return listing.task, sets


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path, help="a study of UT-Interaction that has been extracted for `hlstcm`")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    ablate(*sets_of(arguments.study), arguments.seeds, arguments.processes)
