"""How many workers, of what size; and an early error for a request that Ray would wait on for ever."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import ray
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from features.errors import InputError
from features.storage import Place
from workflows.cluster.session import RaySettings


@dataclass(frozen=True)
class Workers:
    count: int
    cpus: int
    gpus: float

    @property
    def bundle(self) -> dict[str, float]:
        return {"CPU": self.cpus, **({"GPU": self.gpus} if self.gpus else {})}


def _nodes() -> list[dict]:
    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]


def _room(cpus: int, gpus: float) -> list[tuple[int, int]]:
    """For each node that can hold such a worker: how many, and its CPUs."""
    sizes = [(int(node["Resources"]["CPU"]), int(node["Resources"].get("GPU", 0))) for node in _nodes()]
    room = [(min(cores // cpus, cards * int(1 / gpus) if gpus else math.inf), cores) for cores, cards in sizes]
    return [(int(count), cores) for count, cores in room if count]


def plan_workers(settings: RaySettings, jobs: int, use_gpus: bool = True, most_cpus: int = 8) -> Workers:
    """Workers for `jobs` pieces of work that can run at once. Past `most_cpus` each, more CPUs gain little."""
    gpus = settings.gpus_per_worker if use_gpus else 0
    if gpus is None:
        gpus = 1 if ray.cluster_resources().get("GPU") else 0
    room = _room(settings.cpus_per_worker or 1, gpus)
    capacity = sum(count for count, _ in room)
    count = max(1, min(jobs, settings.workers or capacity))
    spare = min((cores // min(fits, count) for fits, cores in room), default=1)
    return Workers(count, settings.cpus_per_worker or min(spare, most_cpus), gpus)


def require_room(settings: RaySettings, workers: Workers, at_once: int) -> None:
    """Return when the cluster is large enough for `at_once` of these workers, even if it is busy now."""

    def held() -> int:
        return sum(count for count, _ in _room(workers.cpus, workers.gpus))

    if held() < at_once and settings.address:
        request = placement_group([workers.bundle] * at_once)  # This is what an autoscaler reacts to.
        request.wait(settings.wait_s)
        remove_placement_group(request)
    if held() < at_once:
        raise InputError(
            f"params.yaml: ray asks for {at_once} worker(s) of {workers.cpus} CPU(s) and {workers.gpus:g} GPU(s), "
            f"but {'the cluster' if settings.address else 'this machine'} has room for {held()}"
        )


@ray.remote(num_cpus=0)
def _unseen(places: Sequence[Place]) -> str | None:
    for place in places:
        try:
            if not place.exists():
                return str(place)
        except (OSError, InputError) as error:
            return f"{place} ({error})"
    return None


def require_visible(settings: RaySettings, places: Sequence[Place]) -> None:
    if settings.address is None:
        return
    nodes = _nodes()
    strategies = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes]
    answers = ray.get([_unseen.options(scheduling_strategy=strategy).remote(places) for strategy in strategies])
    for node, unseen in zip(nodes, answers, strict=True):
        if unseen:
            raise InputError(
                f"the Ray node {node['NodeManagerAddress']} cannot see {unseen}; "
                "put the data and `storage` on a shared mount or on S3"
            )
