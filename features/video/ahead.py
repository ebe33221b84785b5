"""Decoding ahead of the networks, on threads, in bounded memory."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

from features.errors import InputError

Item = TypeVar("Item")


def run_ahead(
    produce: Callable[[int], Iterable[Item]], jobs: int, threads: int, depth: int
) -> Generator[tuple[int, Item | InputError | None], None, None]:
    """Runs `produce(job)` for each job, `threads` at a time and at most `depth` items ahead of the caller.

    Gives (job, item) in order within a job, and ends a job with None or its InputError. Other errors are raised.
    """
    waiting = iter(range(jobs))
    ready: queue.Queue[tuple[int, Item | Exception | None]] = queue.Queue()
    room, abandoned = threading.Semaphore(depth), threading.Event()

    def work() -> None:
        for job in waiting:
            try:
                for item in produce(job):
                    room.acquire()
                    if abandoned.is_set():
                        return
                    ready.put((job, item))
                ready.put((job, None))
            except Exception as error:
                ready.put((job, error))

    # Daemons, so that a decoder that hangs cannot keep the process alive.
    workers = [threading.Thread(target=work, daemon=True) for _ in range(min(threads, jobs))]
    for worker in workers:
        worker.start()
    try:
        while jobs:
            job, item = ready.get()
            if item is None or isinstance(item, InputError):
                jobs -= 1
            elif isinstance(item, Exception):
                raise item
            else:
                room.release()
            yield job, item
    finally:
        abandoned.set()
        room.release(threads)
        for worker in workers:
            worker.join(timeout=1)
