"""Where and how widely work runs. Nothing here changes what is computed, apart from rounding."""

from dataclasses import dataclass

from features.ranges import require_positive, require_within


@dataclass(frozen=True)
class RaySettings:
    address: str | None = None
    """A running cluster's head, such as 10.0.0.1:6379. Left out, Ray starts on this machine, on loopback."""
    workers: int | None = None
    """Left out, as many as the cluster holds now. More than that asks an autoscaler for nodes."""
    gpus_per_worker: float | None = None
    """Left out, 1 if the cluster has GPUs. A fraction puts several workers on each."""
    cpus_per_worker: int | None = None
    """In extraction on a GPU these decode video for it. Left out, the CPUs are shared out evenly."""
    decoders: int | None = None
    """Extraction workers of one CPU, on any node, that decode for those with a GPU. With 0, each of those decodes for
    itself. Left out, there is one per CPU if some nodes have no GPU, and otherwise none."""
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
