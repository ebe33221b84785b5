"""track: everybody's boxes on key frames, for the videos that come without boxes or poses."""

from dataclasses import replace

from workflows.study.records import write_record
from workflows.study.shard_plans import describing, fill_for, manifest_of, report_failures, track_order
from workflows.study.study import Study


def run(study: Study) -> None:
    indexes = {dataset: study.index(dataset) for dataset in study.params.datasets}
    for dataset, index in indexes.items():  # The next stage's networks too, so that nobody tracks for hours in vain.
        describing(study, dataset, index).computed.fetch_networks()
    orders = {dataset: track_order(study, index) for dataset, index in indexes.items()}
    causes = fill_for(study, "track", "Tracking people in", orders.values(), indexes.values())
    for dataset, order in orders.items():
        index = indexes[dataset]
        keys = {clip.id: index.keys[clip.id] for clip in index.listing.clips if clip.source.needs_tracking}
        manifest = manifest_of(study, order, keys, causes)
        report_failures(study, dataset, index, manifest.failed)
        contents = {"people": order.folder.name} if keys else {}
        write_record(study.work("track", f"{dataset}.json"), replace(manifest, contents=contents))
