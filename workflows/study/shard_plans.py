"""Which shards a dataset needs, and where in the store they lie. Names follow from content, settings and code."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from features.digests import content_digest
from features.errors import InputError
from features.hub import fetch_model
from workflows.cluster.engines import Describing, Tracking
from workflows.cluster.extraction import Order, fill
from workflows.cluster.shard_worker import Job
from workflows.study.keys import code_key, key_of
from workflows.study.records import Index, Manifest
from workflows.study.study import Study, inputs_of

TRACK_CODE = ("features.tracking.tracker", "features.shards")
EXTRACT_CODE = ("features.streams.extractor", "features.shards")


def describing(study: Study, dataset: str, index: Index) -> Describing:
    listing = index.listing
    videos = [clip.source for clip in listing.clips if clip.source.video]
    streams = inputs_of(study.models(dataset, listing))
    settings = study.extraction(streams if videos else frozenset(), listing.every_frame)
    return Describing(settings, study.params.own_skeletons, any(source.poses is None for source in videos))


def _weights_key(name: str) -> str:
    """A local network by its content; one from the hub by its commit, which names its folder."""
    return content_digest(Path(name)) if Path(name).is_absolute() else fetch_model(name).name


def track_order(study: Study, index: Index) -> Order:
    clips = [clip for clip in index.listing.clips if clip.source.needs_tracking]
    settings = study.tracking()
    weights = _weights_key(settings.detector) if clips else ""
    folder = study.store.root / f"tracks/{key_of(replace(settings, detector=weights), code_key(*TRACK_CODE))}"
    return Order(Tracking(settings), [Job(index.keys[clip.id], clip.source) for clip in clips], folder)


def stream_keys(engine: Describing) -> dict[str, str]:
    """What goes into `Manifest.contents`."""
    settings = engine.settings.with_networks({name: _weights_key(name) for name in engine.networks()})
    governing = {
        "appearance": settings.appearance,
        "group": settings.appearance,
        "motion": settings.motion,
        "pose": settings.pose,
    }
    keys = {stream: key_of(governing[stream])[:12] for stream in engine.computed.streams}
    return {"people": key_of(settings.fps, engine.skeletons, code_key(*EXTRACT_CODE)), **keys}


def extract_order(study: Study, index: Index, engine: Describing, tracks: Manifest) -> Order:
    jobs = []
    for clip in index.listing.clips:
        if clip.id not in tracks.failed:
            shard = tracks.shards.get(clip.id)
            key = extract_key(index, tracks, clip.id)
            jobs.append(Job(key, clip.source, shard and (study.store.root / shard[0], shard[1])))
    keys = stream_keys(engine)
    parent = study.store.root / f"shards/{keys.pop('people')}"
    wanted = {"people", *(f"{stream}-{key}" for stream, key in keys.items())}
    # Shards that hold more streams than are wanted serve as well, so dropping a model extracts nothing.
    names = sorted({path.partition("/")[0] for path in parent.files()})
    richer = [parent / name for name in names if set(name.split("_")) > wanted]
    return Order(engine, jobs, parent / "_".join(sorted(wanted)), richer)


def extract_key(index: Index, tracks: Manifest, clip_id: str) -> str:
    return key_of(index.keys[clip_id], tracks.contents) if clip_id in tracks.shards else index.keys[clip_id]


def manifest_of(study: Study, order: Order, keys: Mapping[str, str], causes: Mapping[str, str]) -> Manifest:
    """`keys` maps clip ids to job keys, and `causes` job keys to why they failed."""
    found = order.found()
    prefix = len(study.store.root.location) + 1
    shards = {clip: (found[key].location[prefix:], key) for clip, key in keys.items() if key in found}
    return Manifest(shards, {clip: causes[key] for clip, key in keys.items() if key in causes and key not in found})


def fill_for(study: Study, stage: str, title: str, orders: Iterable[Order], indexes: Iterable[Index]) -> dict[str, str]:
    tolerated = study.params.max_failed_share * sum(len(index.listing.clips) for index in indexes)
    return fill(title, orders, study.params.ray, study.store, study.work("logs", f"{stage}.log"), tolerated)


def report_failures(study: Study, dataset: str, index: Index, failed: Mapping[str, str]) -> None:
    clips = len(index.listing.clips)
    causes = list(failed.values())
    for cause in causes[:20]:
        print(f"failed: {cause}")
    listed = study.work("logs", f"{dataset}-failed.txt")
    listed.parent.mkdir(parents=True, exist_ok=True)
    listed.write_text("".join(f"{cause}\n" for cause in causes), errors="backslashreplace")
    if len(failed) > study.params.max_failed_share * clips:
        raise InputError(
            f"{dataset}: {len(failed)} of {clips} clips failed, more than max_failed_share "
            f"({study.params.max_failed_share:g}); {listed} lists them, and finished clips are kept"
        )
    if failed:
        print(f"{dataset}: {len(failed)} of {clips} clips failed and will count as wrong; {listed} lists them")
