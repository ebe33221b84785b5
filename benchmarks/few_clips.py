"""`scene` and `fusion` with a few clips a class: python -m benchmarks.few_clips STUDY

STUDY has run `dvc repro extract` for `fusion`. Each draw takes its training clips from a random half of the groups,
and is tested on every clip of the groups that gave none.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.extracted import extracted
from features.clips import Task
from features.people import People
from features.streams.scene import SceneSettings
from hlstcm.classifier import Classifier
from hlstcm.models.scene import SceneProbe
from hlstcm.models.table import model_for
from hlstcm.models.words import words_for
from hlstcm.recipe import Context
from hlstcm.training.loop import fit
from workflows.study.params import Params


def drawn(labels: np.ndarray, groups: np.ndarray, clips: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(seed)
    names = random.permutation(np.unique(groups))
    offered = np.isin(groups, names[: len(names) // 2])
    each_class = (np.flatnonzero(offered & (labels == label)) for label in np.unique(labels))
    train = np.concatenate([random.choice(own, clips, replace=False) for own in each_class])
    return train, np.flatnonzero(~np.isin(groups, groups[train]))


def classifiers(
    task: Task, clips: list[People], labels: list[int], groups: list[str], seed: int, networks: bool
) -> dict[str, Classifier]:
    recipes = model_for("fusion", Context("default", "folder", task)).members
    words = words_for(SceneSettings.encoder, task.classes)
    assert words
    crops = recipes["scene_crops"]
    wanted = {name: (each, words) for name, each in recipes.items() if networks or not each.network.descends}
    fusion = list(wanted)
    wanted["nameless"] = crops, replace(words, names=0 * words.names)
    wanted["plain"] = replace(crops, network=SceneProbe("crops")), None
    members = {
        name: fit(each, task, clips, labels, groups, seed=seed, words=own) for name, (each, own) in wanted.items()
    }
    rows = {
        "fusion" if networks else "fusion without its networks": fusion,
        "scene": ["scene_crops", "scene_frame", "scene_flow"],
        "scene, with codes for names": ["nameless", "scene_frame", "scene_flow"],
        **{name: [name] for name in ("hlstcm", "irn") if networks},
        "a plain regression on the crops": ["plain"],
        "baseline": ["baseline"],
    }
    return {
        row: Classifier.of(task, {name: members[name] for name in own}, "learned", labels) for row, own in rows.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--clips", type=int, default=5)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--no-networks", action="store_true", help="leave out hlstcm and irn, which take the time")
    arguments = parser.parse_args()
    _, listing, by_id = extracted(arguments.study, Params.candidates)
    task, people = listing.task, [by_id[clip.id] for clip in listing.clips]
    labels = np.array([task.classes.index(clip.label) for clip in listing.clips])
    groups, percents = np.array([clip.group for clip in listing.clips]), defaultdict(list)
    for seed in range(arguments.draws):
        train, test = drawn(labels, groups, arguments.clips, seed)
        training = [people[at] for at in train], labels[train].tolist(), groups[train].tolist()
        for row, classifier in classifiers(task, *training, seed, not arguments.no_networks).items():
            found = classifier.probabilities([people[at] for at in test])
            percents[row].append(100 * np.mean((found.argmax(1) == labels[test]) & np.isfinite(found).all(1)))
    for row, own in percents.items():
        print(f"{row:<32} {np.mean(own):5.1f}  ({', '.join(f'{each:.1f}' for each in own)})")


if __name__ == "__main__":
    main()
