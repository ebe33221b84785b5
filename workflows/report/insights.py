"""What the models attended to, and which clips they got most wrong."""

from dataclasses import dataclass

import numpy as np
import pyarrow.parquet as pq

import hlstcm
from features.actors import choose_actors
from features.clips import Listing
from features.shards import read_clips
from workflows.report.charts import drawn_names, line_chart, pairs_chart
from workflows.report.sheets import sheet
from workflows.study.records import Manifest
from workflows.study.study import Study

_MISTAKES = 6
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
        return sheet(self.study.store, self.listing.task, self.manifest, captioned) if captioned else None

    def attention(self, model: str) -> list[bytes]:
        """From the first fold's model, on test clips of that fold."""
        fold = self.study.trained(self.dataset, model).folds[0]
        tested = set(self.listing.protocols[0].folds[0].test) & self.manifest.shards.keys()
        clips = [clip for clip in self.listing.clips if clip.id in tested]
        folder = self.study.paths.trained_model(self.dataset, model) / "folds" / fold.name
        classifier = hlstcm.load(folder, device="cpu").classifier
        task, names = classifier.task, drawn_names(classifier.task.classes)
        gates: dict[str, bytes] = {}
        pairs: dict[str, list[np.ndarray]] = {"inter_pairs": [], "intra_pairs": []}
        mark = "synthetic " * self.listing.synthetic
        for clip in clips[:: 1 + len(clips) // _CLIPS_EXPLAINED]:
            ((_, people),) = read_clips(self.study.store.root, [self.manifest.parts(clip.id)])
            actors = choose_actors(people, task, clip.actors)
            for found in {} if classifier.problem(actors) else classifier.explain(actors).values():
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
