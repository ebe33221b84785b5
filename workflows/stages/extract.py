"""extract: each clip's people and streams, into shards; and a contact sheet of what the models will see."""

from dataclasses import replace

from features.shards import PEOPLE, read_clips
from features.storage import local
from workflows.report.sheets import sample_sheet
from workflows.study.records import Manifest, write_record
from workflows.study.shard_plans import ShardPlan, fill_for
from workflows.study.study import Study


def run(study: Study) -> None:
    plans = [ShardPlan(study, dataset) for dataset in study.params.datasets]
    causes = fill_for(plans, "extract", "Extracting", [plan.extract_order for plan in plans])
    for plan in plans:
        manifest = plan.manifest(plan.extract_order, causes)
        failed = {**study.manifest("track", plan.dataset).failed, **manifest.failed, **_unknown_ids(plan, manifest)}
        shards = {clip: shard for clip, shard in manifest.shards.items() if clip not in failed}
        manifest = replace(manifest, shards=shards, failed=failed).with_spans(plan.index.listing)
        plan.report_failures(failed)
        write_record(study.paths.manifest("extract", plan.dataset), manifest)
        task = study.params.with_candidates(plan.index.listing.task)
        local(study.paths.sheet(plan.dataset)).write(sample_sheet(study.store, task, plan.index.listing, manifest))


def _unknown_ids(plan: ShardPlan, manifest: Manifest) -> dict[str, str]:
    """The clips that name an actor who is not in them, with the cause."""
    clips, causes = [clip for clip in plan.tracked if clip.actors and clip.id in manifest.shards], {}
    for index, people in read_clips(plan.study.store.root, [{PEOPLE: manifest.shards[clip.id]} for clip in clips]):
        clip, ids = clips[index], sorted(set(people.ids[people.present].tolist()))
        if absent := set(clip.actors).difference(ids):
            causes[clip.id] = f'{clip.source.video}: id {min(absent)} is not in the clip "{clip.id}", which has {ids}'
    return causes
