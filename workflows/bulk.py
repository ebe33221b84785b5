"""People from many clips at once, on Ray, with the workers that studies use."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from features.clips import Source
from features.errors import InputError
from features.people import People
from features.shards import PEOPLE, read_clips
from features.skeletons import Skeleton
from features.storage import local
from features.streams.extractor import Extractor, streams_for
from features.streams.settings import ExtractSettings
from features.tracking.settings import TrackSettings
from features.tracking.tracker import Tracker, tracked_part
from workflows.cluster.extraction import Order, fill
from workflows.cluster.extraction_workers import Engine, Request
from workflows.cluster.session import RaySettings
from workflows.cluster.transfers import relocated
from workflows.store import Store, key_of
from workflows.study.study import Study


def extract_on_ray(
    sources: Sequence[Source], track: TrackSettings, extract: ExtractSettings, skeletons: Sequence[Skeleton]
) -> Iterator[tuple[int, People | InputError]]:
    """Inside a study this runs on its cluster, through its store; elsewhere, on this machine."""
    study = Study.if_here()
    clips = {str(at): relocated(source, lambda path: str(Path(path).absolute())) for at, source in enumerate(sources)}
    with ExitStack() as stack:
        temporary = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        store = study.store if study else Store(local(temporary))
        store.identity()
        folder = stack.enter_context(store.scratch())
        where = study.params.ray if study else RaySettings(), store, temporary / "ray.log"

        videos = {at: tracked_part(each) for at, each in clips.items() if each.needs_tracking and extract.needs_tracks}
        requests = {at: Request(video, {PEOPLE: key_of(video)}) for at, video in videos.items()}
        tracking = Order(Engine(Tracker, track), {PEOPLE: folder / "tracks"}, requests)
        causes = fill("Tracking people in", [tracking], *where)
        causes = {at: causes[key_of(video)] for at, video in videos.items() if key_of(video) in causes}
        tracks = {at: found.get(PEOPLE) for at, found in tracking.found().items()}

        requests = {
            at: Request(source, dict.fromkeys((PEOPLE, *streams_for(source, extract.streams)), at), tracks.get(at))
            for at, source in clips.items()
            if at not in causes
        }
        folders = {part: folder / part for part in (PEOPLE, *extract.streams)}
        order = Order(Engine(Extractor, extract, (("skeletons", tuple(skeletons)),)), folders, requests)
        causes |= fill("Extracting", [order], *where)
        yield from ((int(at), InputError(cause)) for at, cause in causes.items())
        found = {at: parts for at, parts in order.found().items() if at not in causes}
        stored = [{part: (f"{part}/{shard.name}", at) for part, (shard, _) in found[at].items()} for at in found]
        numbers = list(map(int, found))
        yield from ((numbers[index], people) for index, people in read_clips(folder, stored))
