"""What the models attended to, and which clips they got most wrong."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow.parquet as pq

import hlstcm
from features.actors import actors_of_event
from features.clips import Clip, Listing
from features.people import People
from features.spans import read_stored
from hlstcm.classifier import Classifier
from hlstcm.use.prediction import attended
from workflows.report.charts import drawn_names, line_chart, pairs_chart
from workflows.report.sheets import sheet
from workflows.study.records import Manifest
from workflows.study.study import Study

_MISTAKES = 6
_CROWDS = 6
_CLASSES_EXPLAINED = 8
_CLIPS_EXPLAINED = 32


@dataclass(frozen=True)
class Insights:
    study: Study
    dataset: str
    listing: Listing
    manifest: Manifest

    def _rows(self, model: str) -> list[dict]:
        return list(pq.read_table(self.study.paths.predictions(self.dataset, model)).to_pylist())

    def unpredicted(self, model: str) -> dict[str, str]:
        """Clip id -> why it got no prediction."""
        return {row["clip_id"]: row["problem"] for row in self._rows(model) if row["problem"]}

    def weights(self, model: str) -> Mapping[str, float]:
        """Those of the members of the model for use, where it has earned any."""
        return hlstcm.load(self.study.paths.trained_model(self.dataset, model), device="cpu").classifier.weights

    def mistakes(self, model: str) -> bytes | None:
        """The wrong answers that the model was surest of."""
        wrong = [row for row in self._rows(model) if row["predicted"] not in (None, row["label"])]
        worst: dict[str, str] = {}
        names = drawn_names(self.listing.task.classes, any_font=False)
        for row in sorted(wrong, key=lambda row: -max(row["probabilities"])):
            mistake = f"{names[row['label']]} taken for {names[row['predicted']]}"
            caption = f"{mistake} ({max(row['probabilities']):.0%}): {row['clip_id']}"
            worst.setdefault(row["clip_id"], "synthetic " * self.listing.synthetic + caption)
        clips = {clip.id: clip for clip in self.listing.clips}
        captioned = [(caption, clips[clip]) for clip, caption in worst.items()][:_MISTAKES]
        task = self.study.params.with_candidates(self.listing.task)
        return sheet(self.study.store, task, self.manifest, captioned) if captioned else None

    def _first_fold(self, model: str) -> Classifier:
        folder = self.study.paths.trained_model(self.dataset, model) / "folds"
        return hlstcm.load(folder / self.study.trained(self.dataset, model).folds[0].name, device="cpu").classifier

    def _tested(self, classifier: Classifier) -> Iterator[tuple[Clip, People]]:
        """Some of the first fold's test clips, with their candidates for actor."""
        tested = set(filter(self.manifest.has, self.listing.protocols[0].folds[0].test))
        clips = [clip for clip in self.listing.clips if clip.id in tested]
        for clip in clips[:: 1 + len(clips) // _CLIPS_EXPLAINED]:
            ((_, people),) = read_stored(self.study.store.root, [self.manifest.stored(clip.id)])
            if not classifier.problem(actors := actors_of_event(people, classifier.task, clip.actors, clip.actor)):
                yield clip, actors

    def crowds(self, model: str) -> bytes | None:
        """Whom the first fold's model took for the actors, in test clips that show more people."""
        classifier, captioned = self._first_fold(model), []
        names = drawn_names(classifier.task.classes, any_font=False)
        for clip, candidates in self._tested(classifier):
            if shares := attended(classifier, candidates)[1]:
                listed = ", ".join(f"{person}: {share:.0%}" for person, share in shares.items())
                captioned.append(
                    (f"{'synthetic ' * self.listing.synthetic}{names[clip.label]}: {clip.id} ({listed})", clip)
                )
        if not (captioned := captioned[:: 1 + len(captioned) // (_CROWDS + 1)]):
            return None
        return sheet(
            self.study.store, classifier.task, self.manifest, captioned, lambda each: attended(classifier, each)[0]
        )

    def attention(self, model: str) -> list[bytes]:
        """From the first fold's model, on test clips of that fold."""
        classifier = self._first_fold(model)
        names = drawn_names(classifier.task.classes)
        gates: dict[str, bytes] = {}
        pairs: dict[str, list[np.ndarray]] = {"inter_pairs": [], "intra_pairs": []}
        mark = "synthetic " * self.listing.synthetic
        for clip, actors in self._tested(classifier):
            for found in classifier.explain(actors).values():
                for kind in pairs.keys() & found.keys():
                    pairs[kind].append(found[kind])
                if "cell_gates" in found and clip.label not in gates and len(gates) < _CLASSES_EXPLAINED:
                    gates[clip.label] = _gates_chart(found["cell_gates"], f"{mark}{names[clip.label]}")
        axes = {"inter_pairs": ("one person", "the other"), "intra_pairs": ("a person", "the same person")}
        return [
            *gates.values(),
            *(
                pairs_chart(np.nanmean(found, axis=0), f"{mark}joint pairs, {kind[:5]}-person", *axes[kind])
                for kind, found in pairs.items()
                if found
            ),
        ]


def _gates_chart(gates: np.ndarray, title: str) -> bytes:
    steps = list(range(1, len(gates) + 1))
    shown = [(slot, own) for slot, own in enumerate(gates.T) if np.nan_to_num(own).any()]
    lines = {f"person {slot + 1}": [(steps, np.where(own > 0, own, np.nan).tolist())] for slot, own in shown}
    return line_chart(lines, title, "step", "mean cell gate")
