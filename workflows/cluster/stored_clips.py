"""Clips from shards, in any order, without holding a large dataset in memory."""

import pickle
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from features.actors import choose_actors
from features.clips import Task
from features.people import People
from features.shards import read_shard
from workflows.cluster.tasks import Example
from workflows.study.store import Store


def read_examples(store: Store, examples: Iterable[Example]) -> Iterator[tuple[Example, People]]:
    """Shard by shard, so that each is opened once."""
    by_shard = defaultdict(list)
    for example in examples:
        by_shard[example.shard].append(example)
    for shard, own in by_shard.items():
        for example, (_, people) in zip(own, read_shard(store.root / shard, [each.key for each in own]), strict=True):
            yield example, people


class Spool:
    """Each clip's actors, chosen once per worker and kept in an unnamed temporary file.

    Training reads clips in a new order every epoch, which shards on S3 serve slowly and a local file quickly.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        self._spans: dict[tuple[object, ...], tuple[int, int]] = {}

    def clips(self, examples: Sequence[Example], task: Task) -> Sequence[People]:
        def name(example: Example) -> tuple[object, ...]:
            return example.shard, example.key, example.actors, task.actors, task.teams

        for example, people in read_examples(self._store, [each for each in examples if name(each) not in self._spans]):
            data = pickle.dumps(choose_actors(people, task, example.actors), pickle.HIGHEST_PROTOCOL)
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


class _Spooled(Sequence[People]):
    def __init__(self, spool: Spool, spans: list[tuple[int, int]]) -> None:
        self._spool, self._spans = spool, spans

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, index: Any) -> Any:
        return self._spool.read(*self._spans[index])
