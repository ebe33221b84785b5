"""What each Ray Train worker runs."""

import pickle
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow.parquet as pq
import ray
import ray.train
import torch

from features.actors import actors_of_event
from features.clips import Task
from features.devices import best_device
from features.errors import InputError
from features.people import People
from features.spans import read_pieces, read_stored
from features.storage import Place
from hlstcm.classifier import Classifier, Member
from hlstcm.events.staging import Staged
from hlstcm.events.stretches import Recorded
from hlstcm.events.training import fit_detector
from hlstcm.models.detector.recipes import Detection
from hlstcm.saved import member_from_bytes, member_to_bytes
from hlstcm.training.loop import fit
from workflows.cluster.predicting import predict_examples, search_recordings
from workflows.cluster.tasks import Brief, Example, Fit, Predict, Search, Work

_TELL_EVERY_S = 2


def work_through(config: Mapping[str, Any]) -> None:
    brief: Brief = ray.get(config["brief"])
    torch.set_num_threads(brief.threads)
    context = ray.train.get_context()
    worker = Worker(brief, context.get_world_rank())
    if brief.error.exists():  # Ray Train has started the workers again, but that cures no bad input.
        return
    for work in brief.share_of(context.get_world_rank(), context.get_world_size()):
        try:
            worker.do(work)
        except (InputError, OSError) as error:
            with suppress(OSError):  # The disk may be full.
                brief.error.write(f"{work.title}: {error}".encode())
            raise  # Ray Train then stops the other workers.


@dataclass(frozen=True)
class _StoredCheckpoint:
    place: Place

    def read(self) -> bytes | None:
        return self.place.read() if self.place.exists() else None

    def write(self, data: bytes) -> None:
        self.place.write(data)


class Worker:
    def __init__(self, brief: Brief, rank: int) -> None:
        self._brief, self._store, self._rank = brief, brief.store, rank
        self._spool, self._told_at = Spool(brief.store.root), time.monotonic()

    def do(self, work: Work) -> None:
        if not work.result(self._store).exists():
            self._fit(work) if isinstance(work, Fit) else self._test(work)

    def _members(self, work: Work) -> dict[str, Member]:
        while not all(self._store.member(key).exists() for key in work.needs.values()):  # Another worker has one.
            time.sleep(0.2)
        return {
            name: member_from_bytes(self._store.read_member(key), best_device()) for name, key in work.needs.items()
        }

    def _fit(self, work: Fit) -> None:
        shared, checkpoint = self._brief.shared, self._store.checkpoint(work.key)

        def on_epoch(done: int, total: int) -> None:
            if time.monotonic() - self._told_at > _TELL_EVERY_S:
                self._told_at = time.monotonic()
                self._brief.tell(work, done / total)

        run: dict[str, Any] = {"seed": work.seed, "distributed": shared, "on_epoch": on_epoch}
        run["checkpoint"] = _StoredCheckpoint(checkpoint)
        labels = [example.label for example in work.examples]
        if work.recordings:
            recordings = (
                (read_pieces(self._store.root, span), events, group) for span, events, group in work.recordings
            )
            member = fit_detector(work.recipe, work.task, Recorded.of(recordings, work.task), **run)
        elif isinstance(work.recipe.network, Detection):
            clips, actors = self._spool.clips(work.examples, work.task), [each.actor for each in work.examples]
            member = fit_detector(work.recipe, work.task, Staged(clips, labels, actors, work.task), **run)
        else:
            clips, groups = self._spool.clips(work.examples, work.task), [each.group for each in work.examples]
            member = fit(
                work.recipe,
                work.task,
                clips,
                labels,
                groups,
                parents=self._members(work),
                start=work.start,
                words=work.words,
                **run,
            )
        if not shared or self._rank == 0:
            self._store.write_member(work.key, member_to_bytes(member))
            checkpoint.delete()

    def _test(self, work: Predict | Search) -> None:
        classifier = Classifier.of(work.task, self._members(work), work.combine, work.trained_on)
        if isinstance(work, Search):
            table = search_recordings(classifier, self._store.root, work.recordings)
        else:
            table = predict_examples(classifier, _read(self._store.root, work.examples), work.ratios)
        with work.result(self._store).writing() as stream:
            pq.write_table(table, stream, write_page_checksum=True)


def _read(store: Place, examples: Sequence[Example]) -> Iterator[tuple[Example, People]]:
    return ((examples[index], people) for index, people in read_stored(store, [each.stored for each in examples]))


class Spool:
    """Each clip's actors, chosen once per worker and kept in an unnamed temporary file.

    Training reads clips in a new order every epoch, which shards on S3 serve slowly and a local file quickly.
    """

    def __init__(self, store: Place) -> None:
        self._store = store
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        self._spans: dict[tuple[object, ...], tuple[int, int]] = {}

    def clips(self, examples: Sequence[Example], task: Task) -> Sequence[People]:
        def name(example: Example) -> tuple[object, ...]:
            return repr(example.stored), example.actors, example.actor, task.actors, task.teams, task.candidates

        for example, people in _read(self._store, [each for each in examples if name(each) not in self._spans]):
            data = pickle.dumps(
                actors_of_event(people, task, example.actors, example.actor, example.is_event), pickle.HIGHEST_PROTOCOL
            )
            with self._lock:
                start = self._file.seek(0, 2)
                if self._file.write(data) != len(data):
                    raise OSError(f"no space left in {tempfile.gettempdir()}")
            self._spans[name(example)] = start, len(data)
        return _Spooled(self, [self._spans[name(example)] for example in examples])

    def read(self, start: int, size: int) -> People:
        with self._lock:
            self._file.seek(start)
            data = self._file.read(size)
        people: People = pickle.loads(data)  # Written by this process, to a file that no other can open.
        return people


@dataclass(frozen=True)
class _Spooled(Sequence[People]):
    spool: Spool
    spans: list[tuple[int, int]]

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, index: Any) -> Any:
        return self.spool.read(*self.spans[index])
