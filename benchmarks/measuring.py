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

from features.devices import fast_dtype

Step = Callable[[], object]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    """Median wall-clock time of one step."""
    peak_bytes: int
    """The most memory that tensors held at once: weights, optimiser state and activations."""


def measure(make_step: Callable[[], Step], device: torch.device) -> Measurement:
    """Memory over building a step and taking two, after which an optimiser has all its state; then time."""
    steps = []

    def start() -> None:
        steps.append(make_step())
        for _ in range(2):
            steps[0]()

    peak, repeats = peak_bytes(start, device), 20 if device.type == "cuda" else 7
    return Measurement(statistics.median(seconds(steps[0], device) for _ in range(repeats)), peak)


def compare(eager: Callable[[], Step], ours: Callable[[bool], Step], operations: int, device: torch.device) -> None:
    """Prints the baseline beside ours in each precision. `ours` takes whether to use mixed precision."""
    peaks = {dtype: peak_flops(device, dtype) for dtype in dict.fromkeys([torch.float32, fast_dtype(device)])}
    print("matrix-product peak:", ", ".join(f"{peak / 1e9:,.0f} GFLOP/s in {dtype}" for dtype, peak in peaks.items()))
    rows = [("eager", torch.float32), *(("ours", dtype) for dtype in peaks)]
    found = [measure(make, device) for make in (eager, *(partial(ours, each != torch.float32) for each in peaks))]
    print(f"{'':<14} {'ms':>8} {'ratio':>6} {'peak MB':>8} {'of eager':>8} {'of peak':>7}")
    for (name, dtype), own in zip(rows, found, strict=True):
        print(
            f"{name:<5} {str(dtype).removeprefix('torch.'):<8} {1e3 * own.seconds:>8.1f} "
            f"{found[0].seconds / own.seconds:>5.2f}x {own.peak_bytes / 1e6:>8.0f} "
            f"{own.peak_bytes / found[0].peak_bytes:>8.0%} {operations / own.seconds / peaks[dtype]:>7.0%}",
            flush=True,
        )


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
