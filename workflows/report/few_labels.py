"""How little a figure from few clips can tell, and whether more labels would help."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from features.actors import actors_of_event
from features.clips import Listing
from features.shards import PEOPLE
from features.spans import read_stored
from hlstcm.label_curve import LabelCurve, label_curve
from hlstcm.models.baseline import BASELINE
from hlstcm.training.examples import Examples
from workflows.report.charts import labels_chart
from workflows.report.tables import Table
from workflows.study.study import Study

_FEW_CLIPS, _FEW_OF_A_CLASS, _FEW_GROUPS = 100, 10, 10
_MOST_CLIPS = 1000
"""A larger dataset gets no curve, since all of its clips would have to be read again."""
_WORTH_HAVING = 0.03
"""The least gain in accuracy for which somebody would label twice as many clips."""


@dataclass(frozen=True)
class FewLabels:
    cautions: dict[str, str]
    """For each protocol that tests few clips."""
    chart: bytes | None = None
    advice: str | None = None


def few_labels(study: Study, dataset: str, tables: Sequence[Table]) -> FewLabels:
    listing = study.index(dataset).listing
    cautions = {table.protocol: text for table in tables if (text := caution(listing, table))}
    drawn = tables and tables[0].has_classes and len(listing.clips) <= _MOST_CLIPS
    if not (drawn and (curve := _curve(study, dataset, listing))):
        return FewLabels(cautions)
    title = f"{dataset}{' (synthetic)' * listing.synthetic}, {tables[0].protocol}"
    models = {row.model: row.summary.accuracy for row in tables[0].rows}
    about = "On naming events, and not on finding them: " * bool(listing.recordings)
    return FewLabels(cautions, labels_chart(curve.clips, curve.accuracy, models, title), about + advice(curve, models))


def caution(listing: Listing, table: Table) -> str | None:
    (protocol,) = (each for each in listing.protocols if each.name == table.protocol)
    ids = {clip for fold in protocol.folds for clip in fold.test}
    tested = [clip for clip in listing.clips if clip.id in ids]
    counts, groups = Counter(clip.label for clip in tested), len({clip.group for clip in tested})
    rarest, best = min(listing.task.classes, key=counts.__getitem__), max(table.rows, key=lambda r: r.summary.accuracy)
    sentences = []
    if len(tested) < _FEW_CLIPS and table.events:
        sentences.append(
            f"Only {len(tested)} events were tested, so these figures tell little: each one that is found or missed "
            f"moves the recall by {1 / len(tested):.2f}."
        )
    elif len(tested) < _FEW_CLIPS:
        accuracy, low, high = (f"{100 * each:.0f}" for each in (best.summary.accuracy, *best.summary.interval))
        sentences.append(
            f"Only {len(tested)} clips were tested, so these figures tell little. One clip is {100 / len(tested):.1f} "
            f"points: {best.model} scored {accuracy}%, and on more clips like these it might score anything from {low} "
            f"to {high}. A gap of a few clips between two models means nothing."
        )
    if groups < min(_FEW_GROUPS, len(tested)):
        sentences.append(f"The test clips come from {groups} group(s), so with other people or places expect less.")
    if counts[rarest] < _FEW_OF_A_CLASS:
        sentences.append(f'"{rarest}" has {counts[rarest]} test clip(s), too few to judge that class by.')
    return " ".join(sentences) or None


def advice(curve: LabelCurve, models: Mapping[str, float]) -> str:
    """`models` gives the accuracy of each of the study's own."""
    (gain, error), (longer_gain, longer_error) = curve.gain(1), curve.gain(2)
    best, (before, after) = max(models, key=models.__getitem__), (f"{each:.0%}" for each in curve.accuracy[-2:])
    if models[best] > 1 - _WORTH_HAVING:
        verdict = f"{best} already scores {models[best]:.0%}, so more labels would mostly make that figure surer."
    elif gain > 2 * error or (gain > error and longer_gain > 2 * longer_error):
        verdict = "It is still rising, so more labels are likely to help."
    elif gain + 2 * error < _WORTH_HAVING:
        verdict = "It has levelled off, so more labels of the same kind may add little."
    else:
        verdict = (
            "Too few clips were tested to tell whether it is still rising, which is itself a reason to label more."
        )
    return (
        f"A quick linear classifier scores {before} with {curve.clips[-2]:.0f} training clips and {after} with "
        f"{curve.clips[-1]:.0f}. {verdict}"
    )


def _curve(study: Study, dataset: str, listing: Listing) -> LabelCurve | None:
    """On the folds of the first protocol, from what the study's baseline reads."""
    manifest, task = study.manifest("extract", dataset), listing.task
    (recipe,) = study.params.model(BASELINE, dataset, task, listing.media).members.values()
    clips, streams = [clip for clip in listing.clips if manifest.has(clip.id)], {PEOPLE, *recipe.network.inputs}
    stored = [
        manifest.spans.get(clip.id) or {name: part for name, part in manifest.parts(clip.id).items() if name in streams}
        for clip in clips
    ]
    actors = {
        at: actors_of_event(people, task, clips[at].actors, None)
        for at, people in read_stored(study.store.root, stored)
    }
    labels = [task.classes.index(clip.label) for clip in clips]
    examples = Examples([actors[at] for at in range(len(clips))], labels, recipe.network, task)
    places = {clip.id: at for at, clip in enumerate(clips)}

    def placed(ids: Sequence[str]) -> np.ndarray:
        return np.array([places.get(clip, -1) for clip in ids])

    splits = [(placed(fold.train), placed(fold.test)) for fold in listing.protocols[0].folds]
    return label_curve(examples, recipe, [clip.group for clip in clips], splits)
