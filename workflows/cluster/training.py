"""One Ray Train run for all the networks and predictions that the store lacks."""

import importlib
import signal
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from features.errors import InputError
from workflows.cluster.session import RaySettings, ray_session, train_worker_environment
from workflows.cluster.tasks import Brief, Fit, Work
from workflows.progress import progress
from workflows.store import Store

_LARGE = 20_000  # Training clips from which a fold gains by being shared between GPUs.
_RESTARTS = 3


def complete(planned: Mapping[str, Work], settings: RaySettings, store: Store, log: Path) -> None:
    work = [each for each in planned.values() if not store.holds(each.result(store))]
    if not work:
        return
    fits = sum(isinstance(each, Fit) for each in work)
    # While this process only waits for Ray to start.
    threading.Thread(target=importlib.import_module, args=("torch",), daemon=True).start()
    with (
        progress(f"Training and testing {fits} networks" if fits else "Testing", fits or 1) as show,
        store.scratch() as scratch,
        ray_session(settings, log),
    ):
        import ray
        from ray.train import FailureConfig, RunConfig, ScalingConfig
        from ray.train.torch import TorchConfig, TorchTrainer

        from workflows.cluster.resources import plan_workers, require_room, require_visible
        from workflows.cluster.train_worker import work_through

        # Sized by the whole study and not by what is left of it, so that a resumed run rounds as the first one did.
        sizes = [len(each.examples) for each in planned.values() if isinstance(each, Fit)]
        everyone = plan_workers(settings, jobs=1 << 20)
        large = max(sizes) >= _LARGE and everyone.gpus == 1
        shared = everyone.count > 1 and (large if settings.share_folds is None else settings.share_folds)
        workers = everyone if shared else plan_workers(settings, len(sizes))
        count = workers.count if shared else min(workers.count, len(work))
        require_room(settings, workers, at_once=count)
        require_visible(settings, [store.marker])

        brief, (filesystem, path) = Brief(work, store, scratch, workers.cpus, shared), scratch.resolve()
        trainer = TorchTrainer(
            work_through,
            train_loop_config={"brief": ray.put(brief)},
            # NCCL needs a whole GPU for each worker, and is of use only where they train together.
            torch_config=TorchConfig("nccl" if shared and workers.gpus == 1 else "gloo"),
            scaling_config=ScalingConfig(
                num_workers=count, use_gpu=bool(workers.gpus), resources_per_worker=workers.bundle
            ),
            # A new name each time: Ray would answer an old one with its old result, and resuming is the store's job.
            run_config=RunConfig(
                name=scratch.name,
                storage_path=path,
                storage_filesystem=filesystem,
                failure_config=FailureConfig(max_failures=_RESTARTS),
                worker_runtime_env={"env_vars": train_worker_environment(settings)},
            ),
        )
        _fit(trainer, lambda: show(brief.networks_done()), log)
        if brief.error.exists():
            raise InputError(brief.error.read().decode())


def _fit(trainer: Any, show: Callable[[], None], log: Path) -> None:
    over = threading.Event()

    def watch() -> None:
        while not over.wait(2):
            with suppress(OSError):
                show()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        trainer.fit()
    except SystemExit:  # Ray Train answers Ctrl-C by stopping its workers, and then exits.
        raise KeyboardInterrupt from None
    except Exception as error:
        cause = str(error).strip().splitlines()[-1]
        raise InputError(f"training stopped ({cause}); finished folds are kept, and {log} has the details") from error
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Until `ray_session` has ended.
        over.set()
        watcher.join()
    show()
