"""Time whole studies through `dvc repro`, with the peak memory of all their processes together.

python -m benchmarks.study STUDY...   runs studies that `hlstcm init` made
"""

import json
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from pathlib import Path

import psutil

SCRIPTS = Path(sysconfig.get_path("scripts"))


def _resident(process: psutil.Process) -> int:
    """Of a process and its descendants. Pages that several share count once where the system can tell (Linux)."""
    total = 0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                memory = each.memory_full_info()
                total += getattr(memory, "pss", memory.rss)
    return total


def repro(study: Path, *targets: str) -> tuple[float, int]:
    """Seconds and peak bytes."""
    started, peak = time.perf_counter(), 0
    with (study / "repro.log").open("a") as log:
        process = psutil.Popen([SCRIPTS / "dvc", "repro", *targets], cwd=study, stdout=log, stderr=log)
        while True:
            try:
                failed = process.wait(timeout=1.5)
                break
            except psutil.TimeoutExpired:
                peak = max(peak, _resident(process))
    if failed:
        raise SystemExit(f"`dvc repro` failed; see {study / 'repro.log'}")
    return time.perf_counter() - started, peak


def init(study: Path, *arguments: str) -> Path:
    subprocess.run([SCRIPTS / "hlstcm", "init", study, *arguments], check=True, stdout=subprocess.DEVNULL)
    return study


def report(study: Path) -> tuple[float, int]:
    seconds, peak = repro(study)
    stages: dict[str, float] = {}
    for timing in sorted((study / "work/timings").glob("*.json"), key=lambda path: path.stat().st_mtime):
        stage = timing.name.partition(".")[0]
        stages[stage] = stages.get(stage, 0) + json.loads(timing.read_text())
    print(f"{study.name}: {seconds:.0f} s, peak {peak / 1e9:.2f} GB; again with nothing to do, {repro(study)[0]:.1f} s")
    print("  " + ", ".join(f"{stage} {took:.0f} s" for stage, took in stages.items()))
    for path in sorted(study.glob("results/*/*/metrics.json")):
        for protocol, figures in json.loads(path.read_text()).items():
            if isinstance(figures, dict):
                seeds = " ".join(f"{each:.1%}" for each in figures["seed_accuracy"])
                beside = (
                    f"baseline {figures['baseline_accuracy']:.1%}, calibration error {figures['calibration_error']:.3f}"
                )
                print(f"  {path.parts[-3]} {protocol} {path.parts[-2]}: {figures['accuracy']:.1%} ({seeds}); {beside}")
    return seconds, peak


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        report(Path(folder).absolute())
