"""Which shards a dataset needs, and where in the store they lie. Names follow from content, settings and versions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from features.clips import Clip, Source
from features.errors import InputError
from features.formats import supplied
from features.shards import PEOPLE, Parts
from features.storage import Place
from features.streams import propagation
from features.streams.extractor import Extractor, streams_for
from features.streams.settings import STREAMS, ExtractSettings
from features.tracking import linking, tracker
from features.weights import weights_key
from workflows.cluster.extraction import Order, fill
from workflows.cluster.extraction_workers import Engine, Request
from workflows.store import key_of
from workflows.study.records import Index, Manifest
from workflows.study.released import released_shards, released_tracks
from workflows.study.study import Study, inputs_of


@dataclass(frozen=True)
class ShardPlan:
    study: Study
    dataset: str

    @cached_property
    def index(self) -> Index:
        return self.study.index(self.dataset)

    @cached_property
    def clips(self) -> tuple[Clip, ...]:
        return self.index.listing.extracted

    @cached_property
    def settings(self) -> ExtractSettings:
        """With every stream that the study's models read."""
        streams = inputs_of(self.study.models(self.dataset, self.index.listing))
        return self.study.extraction(streams, self.index.listing.every_frame)

    @cached_property
    def computed(self) -> ExtractSettings:
        """With only the streams that some clip does not bring itself."""
        needed = {name for clip in self.clips for name in streams_for(clip.source, self.settings.streams)}
        return replace(self.settings, streams=tuple(sorted(needed)))

    @cached_property
    def tracked(self) -> list[Clip]:
        return [clip for clip in self.clips if clip.source.needs_tracking and self.settings.needs_tracks]

    @cached_property
    def pinned(self) -> ExtractSettings:
        """With the keys of the weights in place of their names. This gets those that are not on this machine yet."""
        return self.computed.with_networks({name: weights_key(name) for name in self.computed.networks()})

    @cached_property
    def track_order(self) -> Order:
        settings, root = self.study.tracking(), self.study.store.root
        pinned = replace(settings, detector=weights_key(settings.detector) if self.tracked else "")
        keys = {**self.index.keys, **self.index.recordings}
        requests = {
            clip.id: Request(tracker.tracked_part(clip.source), {PEOPLE: keys[clip.id]}) for clip in self.tracked
        }
        folders = {PEOPLE: root / f"tracks/{key_of(pinned, tracker.VERSION)}"}
        inherited = released_tracks(root, pinned, requests)
        return Order(Engine(tracker.Tracker, settings), folders, requests, inherited)

    @cached_property
    def extract_order(self) -> Order:
        root, fps, tracks = self.study.store.root, self.settings.fps, self.study.manifest("track", self.dataset)
        folders = {PEOPLE: root / f"shards/{PEOPLE}-{key_of(fps, propagation.VERSION)}"}
        for name in self.computed.streams:
            boxes = propagation.VERSION if STREAMS[name].subject == "person" else None
            folders[name] = root / f"shards/{name}-{key_of(fps, boxes, STREAMS[name].version, self.pinned.of(name))}"
        requests = {clip.id: self._request(clip, tracks) for clip in self.clips if clip.id not in tracks.failed}
        engine = Engine(Extractor, self.settings, (("skeletons", self.study.params.own_skeletons),))
        inherited = released_shards(root, self.pinned, self.study.params.own_skeletons, requests)
        return Order(engine, folders, requests, inherited)

    def _request(self, clip: Clip, tracks: Manifest) -> Request:
        """A person's streams depend on whatever found the people. The scene's depend on the clip alone."""
        content, shard = self.index.keys[clip.id], tracks.shards.get(clip.id)
        people = key_of(content, tracks.contents if shard else self._readers(clip.source))
        streams = streams_for(clip.source, self.settings.streams)
        keys = {PEOPLE: people, **{name: people if STREAMS[name].subject == "person" else content for name in streams}}
        return Request(clip.source, keys, shard and (self.study.store.root / shard[0], shard[1]))

    def _readers(self, source: Source) -> object:
        versions = [supplied.READERS[each.format].version for each in (source.tracks, source.poses) if each]
        return versions and (versions, supplied.VERSION, linking.VERSION, self.study.params.skeletons)

    def manifest(self, order: Order, causes: Mapping[str, str]) -> Manifest:
        """Of a filled order. `causes` says why keys failed."""
        whole, failed = dict[str, Parts](), dict[str, str]()
        for clip, found in order.found().items():
            keys = order.requests[clip].keys
            if lacking := [key for part, key in keys.items() if part not in found]:
                failed |= {clip: causes[lacking[0]]} if lacking[0] in causes else {}
            else:
                whole[clip] = {part: (self._below_store(found[part][0]), found[part][1]) for part in keys}
        streams = {name: {clip: own[name] for clip, own in whole.items() if name in own} for name in order.folders}
        return Manifest(streams.pop(PEOPLE), failed, {part: each.name for part, each in order.folders.items()}, streams)

    def _below_store(self, shard: Place) -> str:
        return shard.location[len(self.study.store.root.location) + 1 :]

    def report_failures(self, failed: Mapping[str, str]) -> None:
        listed, share = self.study.paths.failed_clips(self.dataset), self.study.params.max_failed_share
        for cause in list(failed.values())[:20]:
            print(f"failed: {cause}")
        listed.parent.mkdir(parents=True, exist_ok=True)
        listed.write_text("".join(f"{cause}\n" for cause in failed.values()), "utf-8", "backslashreplace")
        counted = f"{self.dataset}: {len(failed)} of {len(self.clips)} clips failed"
        if len(failed) > share * len(self.clips):
            raise InputError(
                f"{counted}, more than max_failed_share ({share:g}); {listed} lists them, and finished clips are kept"
            )
        if failed:
            print(f"{counted} and will count as wrong; {listed} lists them")


def fill_for(plans: Sequence[ShardPlan], stage: str, title: str, orders: Iterable[Order]) -> dict[str, str]:
    study = plans[0].study
    tolerated = study.params.max_failed_share * sum(len(plan.clips) for plan in plans)
    return fill(title, orders, study.params.ray, study.store, study.paths.log(stage), tolerated)
