"""What each Ray Train worker runs."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow.parquet as pq
import ray
import ray.train
import torch
from ray.train.collective import broadcast_from_rank_zero

from features.devices import best_device
from features.errors import InputError
from features.storage import Place
from hlstcm.classifier import Classifier
from hlstcm.member import Member
from hlstcm.saved import member_from_bytes, member_to_bytes
from hlstcm.training.loop import fit
from workflows.cluster.board import WAIT
from workflows.cluster.predicting import predict_examples
from workflows.cluster.stored_clips import Spool, read_examples
from workflows.cluster.tasks import Fit, Predict, Work
from workflows.study.store import Store


@dataclass(frozen=True)
class Brief:
    work: Mapping[str, Work]
    store: Store
    board: Any
    threads: int
    shared: bool
    """Whether all workers train each network together."""
    meeting: str | None
    """A folder in which the workers of one machine find each other, if Ray Train does not join them."""


@dataclass(frozen=True)
class _StoredCheckpoint:
    place: Place

    def read(self) -> bytes | None:
        return self.place.read() if self.place.exists() else None

    def write(self, data: bytes) -> None:
        self.place.write(data)


def work_through(config: Mapping[str, Any]) -> None:
    brief: Brief = ray.get(config["brief"])
    torch.set_num_threads(brief.threads)
    rank = ray.train.get_context().get_world_rank()
    worker = _Worker(brief, rank)
    if brief.shared:
        _join_others(brief, rank)
        for work in brief.work.values():
            if isinstance(work, Fit) and not worker.do(work):
                return
    while key := ray.get(brief.board.take.remote(rank)):
        if key == WAIT:
            time.sleep(0.1)
        else:
            worker.do(brief.work[key])


def _join_others(brief: Brief, rank: int) -> None:
    if brief.meeting:
        # Through a file, because torch's own meeting point listens on every network interface.
        name = broadcast_from_rank_zero(time.time_ns())
        size = ray.train.get_context().get_world_size()
        torch.distributed.init_process_group(init_method=f"file://{brief.meeting}/{name}", rank=rank, world_size=size)


class _Worker:
    def __init__(self, brief: Brief, rank: int) -> None:
        self._brief, self._store, self._rank = brief, brief.store, rank
        self._spool = Spool(brief.store)

    def do(self, work: Work) -> bool:
        """False after an error that trying again would not cure."""
        board = self._brief.board
        try:
            if not work.result(self._store).exists():
                self._fit(work) if isinstance(work, Fit) else self._predict(work)
        except (InputError, OSError) as error:
            ray.get(board.fail.remote(f"{work.title}: {error}"))
            return False
        if isinstance(work, Predict) or not self._brief.shared or self._rank == 0:
            ray.get(board.finish.remote(work.key))
        return True

    def _members(self, work: Work) -> dict[str, Member]:
        stored = {name: self._store.member(key) for name, key in work.needs.items()}
        return {name: member_from_bytes(place.read(), best_device()) for name, place in stored.items()}

    def _fit(self, work: Fit) -> None:
        shared, checkpoint = self._brief.shared, self._store.checkpoint(work.key)
        told = time.monotonic()

        def on_epoch(done: int, total: int) -> None:
            nonlocal told
            if time.monotonic() - told > 2:
                told = time.monotonic()
                self._brief.board.advance.remote(work.key, done / total)

        member = fit(
            work.recipe,
            work.task,
            self._spool.clips(work.examples, work.task),
            [example.label for example in work.examples],
            [example.group for example in work.examples],
            seed=work.seed,
            parents=self._members(work),
            checkpoint=_StoredCheckpoint(checkpoint),
            distributed=shared,
            on_epoch=on_epoch,
        )
        if not shared or self._rank == 0:
            work.result(self._store).write(member_to_bytes(member))
            checkpoint.delete()
        if shared:
            torch.distributed.barrier()  # The next network may start from this one.

    def _predict(self, work: Predict) -> None:
        classifier = Classifier(work.task, self._members(work), work.combine)
        table = predict_examples(classifier, read_examples(self._store, work.examples), work.ratios)
        with work.result(self._store).writing() as stream:
            pq.write_table(table, stream)
