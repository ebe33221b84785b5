"""People from many clips at once, on Ray, with the workers that studies use."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from features.clips import Source
from features.errors import InputError
from features.people import People
from features.shards import read_shard
from features.skeletons import Skeleton
from features.storage import local
from features.streams.settings import ExtractSettings
from features.tracking.settings import TrackSettings
from workflows.cluster.engines import Describing, Tracking
from workflows.cluster.extraction import Order, fill
from workflows.cluster.settings import RaySettings
from workflows.cluster.shard_worker import Job
from workflows.cluster.transfers import relocated
from workflows.study.store import Store
from workflows.study.study import Study


def extract_on_ray(
    sources: Sequence[Source], track: TrackSettings, extract: ExtractSettings, skeletons: Sequence[Skeleton]
) -> Iterator[tuple[int, People | InputError]]:
    """Inside a study this runs on its cluster, through its store; elsewhere, on this machine."""
    study = Study.if_here()
    sources = [relocated(source, lambda path: str(Path(path).absolute())) for source in sources]
    estimates_poses = any(source.video and not source.poses for source in sources)
    describing = Describing(extract, tuple(skeletons), estimates_poses)
    describing.computed.fetch_networks()
    with ExitStack() as stack:
        temporary = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        store = study.store if study else Store(local(temporary))
        store.identity()
        folder = stack.enter_context(store.scratch())
        where = study.params.ray if study else RaySettings(), store, temporary / "ray.log"

        jobs = [Job(str(number), source) for number, source in enumerate(sources)]
        tracking = Order(Tracking(track), [job for job in jobs if job.source.needs_tracking], folder / "tracks")
        causes = fill("Tracking people in", [tracking], *where)
        tracks = {key: (shard, key) for key, shard in tracking.found().items()}
        tracked = [Job(job.key, job.source, tracks.get(job.key)) for job in jobs if job.key not in causes]
        order = Order(describing, tracked, folder / "shards")
        causes |= fill("Extracting", [order], *where)
        shards = order.found()
        for number, job in enumerate(jobs):
            found = job.key in shards
            yield number, next(read_shard(shards[job.key], [job.key]))[1] if found else InputError(causes[job.key])
