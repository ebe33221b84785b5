"""One Ray Train fit for all the networks and predictions that the store lacks."""

import importlib
import signal
import tempfile
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from features.errors import InputError
from workflows.cluster.board import Board
from workflows.cluster.session import ray_session
from workflows.cluster.settings import RaySettings
from workflows.cluster.tasks import Fit, Work
from workflows.progress import progress
from workflows.study.store import Store

_LARGE = 20_000  # Training clips from which a fold gains by being shared between GPUs.
_RESTARTS = 3


def complete(planned: Mapping[str, Work], settings: RaySettings, store: Store, log: Path) -> None:
    work = {key: each for key, each in planned.items() if not each.result(store).exists()}
    if not work:
        return
    weights = {key: 1.0 if isinstance(each, Fit) else 0.1 for key, each in work.items()}
    count = sum(isinstance(each, Fit) for each in work.values())
    title = f"Training and testing {count} networks" if count else "Testing"
    # While this process only waits for Ray to start.
    threading.Thread(target=importlib.import_module, args=("torch",), daemon=True).start()
    with (
        progress(title, sum(weights.values())) as show,
        store.scratch() as scratch,
        tempfile.TemporaryDirectory() as meeting,
        ray_session(settings, log),
    ):
        import ray
        from ray.train import FailureConfig, RunConfig, ScalingConfig
        from ray.train.torch import TorchConfig, TorchTrainer

        from workflows.cluster.resources import plan_workers, require_room, require_visible
        from workflows.cluster.train_worker import Brief, work_through
        from workflows.cluster.unjoined import Unjoined

        # Sized by the whole study and not by what is left of it, so that a resumed run rounds as the first one did.
        fits = [each for each in planned.values() if isinstance(each, Fit)]
        everyone = plan_workers(settings, jobs=1 << 20)
        large = max(len(each.examples) for each in fits) >= _LARGE and everyone.gpus == 1
        shared = everyone.count > 1 and (large if settings.share_folds is None else settings.share_folds)
        workers = everyone if shared else plan_workers(settings, len(fits))
        count = workers.count if shared else min(workers.count, len(work))
        require_room(settings, workers, at_once=count)
        require_visible(settings, [store.marker])

        needs = {key: list(each.needs.values()) for key, each in work.items()}
        here = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(
            ray.get_runtime_context().get_node_id(), soft=False
        )
        board = ray.remote(num_cpus=0, scheduling_strategy=here)(Board).remote(needs, weights)
        across_nodes = shared and settings.address is not None
        brief = Brief(work, store, board, workers.cpus, shared, None if across_nodes else meeting)
        filesystem, path = scratch.resolve()
        trainer = TorchTrainer(
            work_through,
            train_loop_config={"brief": ray.put(brief)},
            torch_config=TorchConfig() if across_nodes else Unjoined(),
            scaling_config=ScalingConfig(
                num_workers=count, use_gpu=bool(workers.gpus), resources_per_worker=workers.bundle
            ),
            # A new name each time: Ray would answer an old one with its old result, and resuming is the store's job.
            run_config=RunConfig(
                name=scratch.name,
                storage_path=path,
                storage_filesystem=filesystem,
                failure_config=FailureConfig(max_failures=_RESTARTS),
            ),
        )
        _fit(trainer, lambda: ray.get(board.state.remote()), show, log)


def _fit(trainer: Any, state: Callable[[], tuple[float, str | None]], show: Callable[[float], None], log: Path) -> None:
    """Returns or raises with no other thread still using Ray: one that meets its shutdown ends the process at once."""
    over = threading.Event()

    def watch() -> None:
        while not over.wait(0.5):
            done, error = state()
            show(done)
            if error:  # The other workers may be hours from asking the board, or wait for the one that failed.
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    stopped: BaseException | None = None
    try:
        trainer.fit()
    except (SystemExit, KeyboardInterrupt):  # Ray Train answers Ctrl-C by stopping its workers, and then exits.
        stopped = KeyboardInterrupt()
    except Exception as error:
        cause = str(error).strip().splitlines()[-1]
        stopped = InputError(f"training stopped ({cause}); finished folds are kept, and {log} has the details")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Until `ray_session` has ended.
    over.set()
    watcher.join()
    done, message = state()
    show(done)
    if message:
        raise InputError(message)
    if stopped:
        raise stopped
