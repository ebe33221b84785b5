"""Whether a `paper` network learns: one fold, on whatever a study has extracted.

python -m benchmarks.paper_fold STUDY MODEL [--epochs N]
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.extracted import extracted
from hlstcm.classifier import Classifier
from hlstcm.metrics import predicted
from hlstcm.models.table import model_for
from hlstcm.recipe import Context
from hlstcm.training.loop import fit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", type=Path)
    parser.add_argument("model")
    parser.add_argument("--epochs", type=int, help="by default the paper's")
    arguments = parser.parse_args()
    dataset, listing, actors = extracted(arguments.study)
    (recipe,) = model_for(arguments.model, Context("paper", dataset, listing.task)).members.values()
    recipe = replace(recipe, training=replace(recipe.training, epochs=arguments.epochs or recipe.training.epochs))
    labels = {clip.id: listing.task.classes.index(clip.label) for clip in listing.clips}
    fold, started = listing.protocols[0].folds[0], time.perf_counter()
    clips, taught = zip(*((actors[clip], labels[clip]) for clip in fold.train), strict=True)
    member = fit(recipe, listing.task, clips, taught, fold.train, seed=0)
    losses = [f"{row['loss']:.2f}" for row in (member.curve[0], member.curve[len(member.curve) // 2], member.curve[-1])]
    print(f"{len(member.curve)} epochs in {time.perf_counter() - started:.0f} s; first, middle and last loss: {losses}")
    classifier = Classifier(listing.task, {"only": member})
    for side, ids in {"training": fold.train, "test": fold.test}.items():
        guesses = predicted(classifier.probabilities([actors[clip] for clip in ids]))
        print(f"{side} clips: {(guesses == [labels[clip] for clip in ids]).sum()} of {len(ids)}")


if __name__ == "__main__":
    main()
