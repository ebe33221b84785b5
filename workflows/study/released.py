"""Finding the tracks and streams that release 388050a left in a store, so that nobody extracts them again.

It named its folders by a hash of its code, and kept all of a clip's streams in one shard. What it made is version 1 of
the tracker and of each stream. Only raw video is taken over: supplied boxes and poses are now read more carefully.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from features.errors import InputError
from features.shards import PEOPLE
from features.skeletons import Skeleton
from features.storage import Place
from features.streams import propagation
from features.streams.settings import STREAMS, ExtractSettings
from features.tracking import tracker
from features.tracking.settings import TrackSettings
from features.video.timeline import open_video
from workflows.cluster.extraction import Found, shards_in
from workflows.cluster.extraction_workers import Request
from workflows.store import key_of

_TRACK_CODE, _EXTRACT_CODE = "b2df3a0b9f84985c5cb395b8", "3780a0c529a19441148c940f"


def released_tracks(store: Place, pinned: TrackSettings, requests: Mapping[str, Request]) -> Found:
    stored = shards_in(store / f"tracks/{key_of(pinned, _TRACK_CODE)}") if tracker.VERSION == 1 else {}
    return {
        clip: {PEOPLE: (stored[key], key)}
        for clip, request in requests.items()
        if (key := request.keys[PEOPLE]) in stored and _decodes_as_before(Path(str(request.source.video)))
    }


def released_shards(
    store: Place, pinned: ExtractSettings, skeletons: Sequence[Skeleton], requests: Mapping[str, Request]
) -> Found:
    parent = store / f"shards/{key_of(pinned.fps, skeletons, _EXTRACT_CODE)}"
    names = {name: f"{name}-{key_of(pinned.of(name))[:12]}" for name in pinned.streams if STREAMS[name].version == 1}
    found: Found = {}
    for folder in {path.partition("/")[0] for path in parent.files()} if propagation.VERSION == 1 else ():
        stored = shards_in(parent / folder)
        parts = [PEOPLE, *(part for part, name in names.items() if name in folder.split("_"))]
        for clip, request in requests.items():
            # The key names the folder of tracks, so only a clip whose tracks were taken over is found.
            if request.tracks:
                shard, content = request.tracks
                if (key := key_of(content, {PEOPLE: shard.location.split("/")[-2]})) in stored:
                    found[clip] = dict.fromkeys(parts, (stored[key], key)) | found.get(clip, {})
    return found


def _decodes_as_before(video: Path) -> bool:
    """It misread pixels that are not square, and the clocks and changes of size of containers that are streamed."""
    try:
        with open_video(video) as (container, stream):
            return container.format.name.startswith(("avi", "mov")) and stream.sample_aspect_ratio in (None, 0, 1)
    except InputError:
        return False
