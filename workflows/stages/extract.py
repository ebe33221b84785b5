"""extract: each person's streams and joints, into shards; and a contact sheet of what the models will see."""

from dataclasses import replace

from workflows.report.sheets import sample_sheet
from workflows.study.records import write_record
from workflows.study.shard_plans import (
    describing,
    extract_key,
    extract_order,
    fill_for,
    manifest_of,
    report_failures,
    stream_keys,
)
from workflows.study.study import Study


def run(study: Study) -> None:
    plans = []
    for dataset in study.params.datasets:
        index, tracks = study.index(dataset), study.manifest("track", dataset)
        engine = describing(study, dataset, index)
        engine.computed.fetch_networks()
        plans.append((dataset, index, tracks, engine, extract_order(study, index, engine, tracks)))
    orders = [order for *_, order in plans]
    causes = fill_for(study, "extract", "Extracting", orders, [index for _, index, *_ in plans])
    for dataset, index, tracks, engine, order in plans:
        tracked = [clip.id for clip in index.listing.clips if clip.id not in tracks.failed]
        manifest = manifest_of(study, order, {clip: extract_key(index, tracks, clip) for clip in tracked}, causes)
        manifest = replace(manifest, failed={**tracks.failed, **manifest.failed}, contents=stream_keys(engine))
        report_failures(study, dataset, index, manifest.failed)
        write_record(study.work("extract", f"{dataset}.json"), manifest)
        study.work("sheets").mkdir(exist_ok=True)
        study.work("sheets", f"{dataset}.jpg").write_bytes(sample_sheet(study.store, index.listing, manifest))
