"""Starting Ray, or joining a cluster. Ray is started here and nowhere else."""

import logging
import os
import secrets
import shutil
import signal
import socket
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from features.errors import InputError
from features.ranges import require_positive, require_within
from workflows.process import NO_TELEMETRY, prepare_process

_PACKAGES = [str(Path(__file__).parents[2] / name) for name in ("features", "hlstcm", "workflows")]

_EVERYWHERE = {
    **NO_TELEMETRY,
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",  # Or a worker that was given no GPU would see and use them.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, workers would rebuild the environment.
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",  # Each step of a fit's start and end waits for this poll.
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # A lost node is handled like any other lost worker.
}
_MEETING_FOLDER = "HLSTCM_TORCH_MEETING_FOLDER"


@dataclass(frozen=True)
class RaySettings:
    """Where and how widely work runs. Nothing here changes what is computed, apart from rounding."""

    address: str | None = None
    """A running cluster's head, such as 10.0.0.1:6379. Left out, Ray starts on this machine, on loopback."""
    workers: int | None = None
    """Left out, as many as the cluster holds now. More than that asks an autoscaler for nodes."""
    gpus_per_worker: float | None = None
    """Left out, 1 if the cluster has GPUs. A fraction puts several workers on each."""
    cpus_per_worker: int | None = None
    """Left out, the CPUs are shared out evenly."""
    decoders: int | None = None
    """The most CPUs, on any nodes, that decode for the extraction workers with a GPU. Left out, all that are free.
    With 0, each of those workers decodes for itself."""
    share_folds: bool | None = None
    """Train each fold on all workers under DDP. Left out, it is done for large datasets on several GPUs."""
    wait_s: float = 600
    """How long a joined cluster may take to grow before a request that it cannot hold is an error."""
    stall_s: float = 120
    """A clip on which a worker makes no progress for this long has hung it."""

    def __post_init__(self) -> None:
        require_positive(self, "workers", "cpus_per_worker", "stall_s")
        require_within(self, 0, 1, "gpus_per_worker")
        require_within(self, 0, 100_000, "decoders")
        if (self.address or "").startswith("ray://"):
            raise ValueError("address must be the head's host:port, with `dvc repro` run on a node of the cluster")


def confine_to_loopback() -> None:
    """Set what keeps a Ray started by this process on loopback. Ray reads it on import, so this comes first."""
    if "ray" in sys.modules and os.environ.get("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER") != "0":
        raise InputError("Ray was imported before hlstcm could confine it to loopback; set ray.address to use your own")
    os.environ.update(
        _EVERYWHERE,
        RAY_USAGE_STATS_ENABLED="0",
        RAY_USAGE_STATS_REPORT_URL="disabled",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        RAY_AUTH_MODE="token",
        GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo",
        NCCL_SOCKET_IFNAME="lo",
    )
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))


@contextmanager
def private_home(folder: Path) -> Iterator[None]:
    """Start a head inside this. One that finds no ~/ray_bootstrap_config.yaml asks cloud metadata addresses where it
    runs, even with usage statistics off. The head reads the file late, so `folder` must outlive it."""
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    real = str(Path.home())
    os.environ["HOME"] = str(folder)
    try:
        yield
    finally:
        os.environ["HOME"] = real


@contextmanager
def ray_session(settings: RaySettings, log: Path) -> Iterator[None]:
    """Ray for the length of a block, with its chatter in `log`. Import Ray only inside the block."""
    if settings.address is None:
        confine_to_loopback()
    else:
        os.environ.update(_EVERYWHERE)
    # A short path, because Ray's socket names may not pass about 100 characters.
    folder = Path(tempfile.mkdtemp(prefix="ray", dir="/tmp" if os.name == "posix" else None))
    with _chatter_in(log):
        import ray

        try:
            _start(settings, folder)
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            yield
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # A second Ctrl-C would leave Ray's processes behind.
            ray.shutdown()
            shutil.rmtree(folder, ignore_errors=True)
            signal.signal(signal.SIGINT, signal.default_int_handler)


def train_worker_environment(settings: RaySettings) -> dict[str, str]:
    return {} if settings.address else {_MEETING_FOLDER: os.environ["RAY_TMPDIR"]}


def prepare_worker() -> None:
    import ray

    prepare_process()
    # Without this, Ray Train's clean-up asks whichever Ray on the machine was started last.
    os.environ["RAY_ADDRESS"] = ray.get_runtime_context().gcs_address
    if folder := os.environ.get(_MEETING_FOLDER):
        # Torch's workers meet at a server that listens on every network interface, whatever address it is given.
        # On one machine, a file serves as well.
        from torch.distributed import FileStore

        rendezvous: Any = sys.modules["torch.distributed.rendezvous"]
        rendezvous.TCPStore = lambda *, port, world_size, **_: FileStore(f"{folder}/torch-{port}", world_size)


def _start(settings: RaySettings, folder: Path) -> None:
    import ray

    hook = {"worker_process_setup_hook": f"{__name__}.prepare_worker"}
    if settings.address is None:
        options: dict[str, Any] = {
            "runtime_env": {"env_vars": {"HOME": str(Path.home())}, **hook},
            "include_dashboard": False,
        }
        os.environ["RAY_TMPDIR"] = str(folder)
        with private_home(folder):
            ray.init(address="local", **options)
        return
    code = {"py_modules": _PACKAGES, "excludes": ["__pycache__"], "env_vars": _EVERYWHERE, **hook}
    os.environ.setdefault("RAY_gcs_server_request_timeout_seconds", "20")
    try:
        _knock(settings.address)
        ray.init(address=settings.address, runtime_env=code)
    except (OSError, ValueError) as error:
        raise InputError(f"ray.address: no cluster answers at {settings.address} ({error})") from error


def _knock(address: str) -> None:
    """Ray retries a dead address for many minutes."""
    host, _, port = address.rpartition(":")
    if host:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()


@contextmanager
def _chatter_in(log: Path) -> Iterator[None]:
    """Ray and its children write to the file descriptors, not only to sys.stdout, so those are redirected."""
    log.parent.mkdir(parents=True, exist_ok=True)
    saved = [os.dup(1), os.dup(2)]
    with log.open("w") as file, warnings.catch_warnings():
        try:
            _redirect([file.fileno()] * 2)
            yield
        finally:
            logging.getLogger("ray").setLevel(logging.CRITICAL)  # Its threads go on logging as they stop.
            _redirect(saved)
            for descriptor in saved:
                os.close(descriptor)


def _redirect(targets: list[int]) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    for descriptor, target in enumerate(targets, start=1):
        os.dup2(target, descriptor)
