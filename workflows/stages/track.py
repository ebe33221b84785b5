"""track: everybody's boxes on key frames, for the videos that come without boxes or poses."""

from features.weights import find_weights
from workflows.study.records import write_record
from workflows.study.shard_plans import ShardPlan, fill_for
from workflows.study.study import Study


def run(study: Study) -> None:
    plans = [ShardPlan(study, dataset) for dataset in study.params.datasets]
    for name in {name for plan in plans for name in plan.computed.networks()}:
        find_weights(name)  # The next stage's networks too, so that nobody tracks for hours in vain.
    causes = fill_for(plans, "track", "Tracking people in", [plan.track_order for plan in plans])
    for plan in plans:
        manifest = plan.manifest(plan.track_order, causes)
        plan.report_failures(manifest.failed)
        write_record(study.paths.manifest("track", plan.dataset), manifest)
