"""Time, peak memory and the machine's matrix-product peak. Needs torch alone."""

import gc
import os
import platform
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile

Step = Callable[[], object]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    """Median wall-clock time of one step."""
    peak_bytes: int
    """The most memory that tensors held at once: weights, optimiser state and activations."""


def measure(make_step: Callable[[], Step], device: torch.device, repeats: int = 3, warm_ups: int = 2) -> Measurement:
    """Memory over building a step and warming it up, then time. Optimisers have all their state from step two."""
    steps = []

    def start() -> None:
        steps.append(make_step())
        for _ in range(warm_ups):
            steps[0]()

    peak = peak_bytes(start, device)
    return Measurement(statistics.median(seconds(steps[0], device) for _ in range(repeats)), peak)


def seconds(work: Step, device: torch.device) -> float:
    """Wall-clock time of one call, until the device has finished."""
    _wait_for(device)
    start = time.perf_counter()
    work()
    _wait_for(device)
    return time.perf_counter() - start


def peak_bytes(work: Step, device: torch.device) -> int:
    """The peak of the tensor memory that `work` allocates. Unlike resident size, it ignores what malloc retains."""
    gc.collect()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Or the profiler prints a line as it starts and stops.
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        work()
    events = [event for event in profiler.profiler.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())), default=0)


def peak_flops(device: torch.device, dtype: torch.dtype) -> float:
    """Operations a second in the fastest of several large square matrix products, by any of torch's libraries."""
    size = 8192 if device.type == "cuda" else 2048
    left, right = torch.randn(2, size, size, device=device, dtype=dtype)
    products: list[Step] = [partial(torch.mm, left, right)]
    if device.type == "cpu" and torch.backends.mkldnn.is_available():
        # torch.mm gives fp32 to MKL, which runs at half of oneDNN's speed on AMD processors.
        products.append(partial(torch.nn.functional.linear, left.to_mkldnn(), right.to_mkldnn()))
    return 2 * size**3 / min(seconds(product, device) for product in products for _ in range(5))


def hardware(device: torch.device) -> str:
    """One line that says where figures were measured."""
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}"
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    return f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}"


def _wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
