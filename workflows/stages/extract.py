"""extract: each clip's people and streams, into shards; and a contact sheet of what the models will see."""

from dataclasses import replace

from features.errors import InputError
from features.shards import PEOPLE, read_clips
from features.spans import read_stored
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
        _report_strangers(plan, manifest)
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


def _report_strangers(plan: ShardPlan, manifest: Manifest) -> None:
    """Events that name somebody who is not in view. A few do, where a timeline's ids differ from `hlstcm track`'s."""
    events = [
        each
        for each in plan.index.listing.clips
        if each.id in manifest.spans and (each.actors or each.actor is not None)
    ]
    spans = [manifest.spans[each.id] for each in events]
    bare = [
        replace(span, chunks=tuple((start_s, {PEOPLE: parts[PEOPLE]}) for start_s, parts in span.chunks))
        for span in spans
    ]
    lines = []
    for index, people in read_stored(plan.study.store.root, bare):
        event, ids = events[index], sorted(set(people.ids[people.present].tolist()))
        if absent := [each for each in (*event.actors, event.actor) if each is not None and each not in ids]:
            lines.append(f'id {absent[0]} is not in view during "{event.id}", which has {ids}')
    if len(lines) > max(plan.study.params.max_failed_share * len(events), 1):
        advice = (
            f"{plan.dataset}: {len(lines)} events name people who are not there; `hlstcm track --overlay` shows the ids"
        )
        raise InputError("\n".join([advice, *lines[:10]]))
    for line in lines[:20]:
        print(f"note: {plan.dataset}: {line}; the likeliest person is taken instead")
