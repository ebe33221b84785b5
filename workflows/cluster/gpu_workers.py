"""Networks on GPUs, as a service to extraction workers on any node's CPUs."""

import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ray

from features.storage import Place
from workflows.cluster.engines import Engine, Forward
from workflows.cluster.resources import Workers
from workflows.cluster.transfers import Copies

_PATIENCE_S = 10
_RESTARTS = 10


@ray.remote(num_cpus=0, max_restarts=_RESTARTS, max_task_retries=-1)
class _GpuWorker:
    def __init__(self, networks: Mapping[str, Place]) -> None:
        self._copies = Copies(networks)
        self._loaded: tuple[Engine, Forward] | None = None

    def ready(self) -> None:
        """Answers once the worker has its GPU and its networks' files."""

    def forward(self, engine: Engine, batch: Any) -> Any:
        if self._loaded is None or self._loaded[0] != engine:
            self._loaded = engine, engine.forward(self._copies.paths)
        return self._loaded[1](batch)


class GpuWorkers:
    """Each caller waits for its batch, so at most one per caller is queued, however far decoding could run ahead."""

    def __init__(self, workers: Workers, networks: Mapping[str, Place]) -> None:
        kind = _GpuWorker.options(num_gpus=workers.gpus)  # type: ignore[attr-defined]
        self._workers: Sequence[Any] = [kind.remote(networks) for _ in range(workers.count)]
        self._last_asked = [worker.ready.remote() for worker in self._workers]
        # CPUs are taken only once a GPU is had, so two studies cannot each hold what the other waits for.
        ray.get(ray.wait(self._last_asked)[0])

    def forward(self, engine: Engine, on_wait: Callable[[], None], batch: Any) -> Any:
        """A worker that has lost its node, or still waits for one, is passed over until it has answered."""
        asked = []
        while True:
            answered, _ = ray.wait(self._last_asked, num_returns=len(self._workers), timeout=0)
            if answered:
                number = self._last_asked.index(random.choice(answered))
                self._last_asked[number] = self._workers[number].forward.remote(engine, batch)
                asked.append(self._last_asked[number])
            done, _ = ray.wait(asked or self._last_asked, timeout=_PATIENCE_S)
            on_wait()
            if done and asked:
                try:
                    return ray.get(done[0])
                except ray.exceptions.RayActorError as error:  # An OSError stops the stage, and blames no clip.
                    raise OSError(f"a GPU worker has died {_RESTARTS + 1} times") from error
