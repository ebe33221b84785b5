"""`irn` from random weights and from another dataset's: python -m benchmarks.start STUDY OTHER_STUDY

Both studies have run `dvc repro extract`. The network to start from is trained on all of OTHER_STUDY's clips.
Draws of a few clips are those of benchmarks.few_clips. "all" takes the five folds of a protocol that has five, and
otherwise trains on half of the groups and tests on the rest, both ways and twice over.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.extracted import extracted
from benchmarks.few_clips import drawn
from features.clips import Listing
from features.people import People
from hlstcm.classifier import Classifier, Member
from hlstcm.models.table import model_for
from hlstcm.recipe import Context
from hlstcm.training.loop import fit
from hlstcm.training.transfer import Start, adapted
from workflows.study.params import Params

ROWS = ("baseline", "irn", "irn from the other", "irn from the other, without its class names")


class Clips:
    def __init__(self, study: Path) -> None:
        self.listing: Listing
        _, self.listing, by_id = extracted(study, Params.candidates)
        self.task, clips = self.listing.task, self.listing.clips
        self.people: list[People] = [by_id[clip.id] for clip in clips]
        self.labels = np.array([self.task.classes.index(clip.label) for clip in clips])
        self.groups = np.array([clip.group for clip in clips])

    def splits(self, clips: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if clips != "all":
            yield from (drawn(self.labels, self.groups, int(clips), seed) for seed in range(5))
            return
        ids, folds = [clip.id for clip in self.listing.clips], self.listing.protocols[0].folds
        orders = [np.random.default_rng(seed).permutation(np.unique(self.groups)) for seed in range(2)]
        halves = [np.isin(self.groups, order[side::2]) for order in orders for side in range(2)]
        for tested in [np.isin(ids, fold.test) for fold in folds] if len(folds) == 5 else halves:
            yield np.flatnonzero(~tested), np.flatnonzero(tested)

    def trained(self, model: str, rows: np.ndarray, seed: int, start: Start | None = None) -> Member:
        """Without calibration, which changes no label."""
        (recipe,) = model_for(model, Context("default", "folder", self.task)).members.values()
        recipe = replace(recipe, training=replace(recipe.training, calibrate=False))
        data = [self.people[at] for at in rows], self.labels[rows].tolist(), self.groups[rows].tolist()
        recipe = adapted(recipe, start.member, len(rows) / len(self.task.classes)) if start else recipe
        return fit(recipe, self.task, *data, seed=seed, start=start)

    def percent(self, member: Member, rows: np.ndarray) -> float:
        found = Classifier(self.task, {"only": member}).probabilities([self.people[at] for at in rows])
        return float(100 * np.mean((found.argmax(1) == self.labels[rows]) & np.isfinite(found).all(1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--clips", nargs="+", default=["3", "all"], help="of each class")
    arguments = parser.parse_args()
    own, other = Clips(arguments.study), Clips(arguments.other)
    source = other.trained("irn", np.arange(len(other.labels)), seed=0)
    starts = None, None, Start(source, other.task.classes), Start(source, ())
    for clips in arguments.clips:
        for row, start in list(zip(ROWS, starts, strict=True))[: 3 if clips == "all" else 4]:
            splits = list(own.splits(clips))
            percents = [
                own.percent(own.trained(row.split()[0], train, seed, start), test)
                for seed, (train, test) in enumerate(splits)
            ]
            mean = np.average(percents, weights=[len(test) if clips == "all" else 1 for _, test in splits])
            print(f"{clips:>3}  {row:<44} {mean:5.1f}  ({', '.join(f'{each:.1f}' for each in percents)})", flush=True)


if __name__ == "__main__":
    main()
