"""Pictures of clips as the models see them: the chosen people's boxes, identities and skeletons."""

from collections.abc import Callable, Sequence
from itertools import chain, zip_longest

import cv2

from features.actors import actors_of_event
from features.clips import Clip, Listing, Task
from features.contact_sheet import contact_sheet
from features.people import People
from features.spans import read_stored
from workflows.cluster.transfers import on_this_machine
from workflows.report.charts import drawable, drawn_names
from workflows.store import Store
from workflows.study.records import Manifest

_SAMPLES = 12


def sheet(
    store: Store,
    task: Task,
    manifest: Manifest,
    captioned: Sequence[tuple[str, Clip]],
    drawn: Callable[[People], People] = lambda candidates: candidates,
) -> bytes:
    """A JPEG with a row for each clip. `drawn` picks whom to draw among the candidates for actor."""
    rows = []
    with on_this_machine([clip.source for _, clip in captioned]) as sources:
        for (caption, clip), source in zip(captioned, sources, strict=True):
            ((_, people),) = read_stored(store.root, [manifest.stored(clip.id)])
            rows.append(
                (
                    drawable(caption, any_font=False),
                    source,
                    drawn(actors_of_event(people, task, clip.actors, clip.actor)),
                )
            )
        pixels = cv2.cvtColor(contact_sheet(rows), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def sample_sheet(store: Store, task: Task, listing: Listing, manifest: Manifest) -> bytes:
    """A few clips, taken from each class in turn."""
    clips = [clip for clip in listing.clips if manifest.has(clip.id)]
    by_class = [[clip for clip in clips if clip.label == label] for label in listing.task.classes]
    spread = [of_class[:: max(1, len(of_class) // 2)] for of_class in by_class]
    samples = [clip for clip in chain.from_iterable(zip_longest(*spread)) if clip][:_SAMPLES]
    mark, names = "synthetic " * listing.synthetic, drawn_names(listing.task.classes, any_font=False)
    return sheet(store, task, manifest, [(f"{mark}{names[clip.label]}: {clip.id}", clip) for clip in samples])
