"""`make bench`: the product beside its baselines, one benchmark after another.

Those on real data need HLSTCM_TEST_DATA: a folder with data/sbu, data/ut_interaction and
models/pose_landmark_full.tflite.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.study import init, report


def _run(module: str, *arguments: object) -> None:
    print(f"\n== {module}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *map(str, arguments)], check=True)


def main() -> None:
    for module in ("irn_step", "hlstcm_step", "ntu_reader"):
        _run(module)
    with tempfile.TemporaryDirectory() as folder:
        demo = init(Path(folder, "demo"), "--dataset", "demo")
        report(demo)
        _run("plumbing", demo)
        if "HLSTCM_TEST_DATA" not in os.environ:
            print("\nSet HLSTCM_TEST_DATA for the benchmarks on SBU and UT.")
            return
        _run("extraction")
        report(init(Path(folder, "sbu"), "--dataset", "sbu", "--data", f"{os.environ['HLSTCM_TEST_DATA']}/data/sbu"))


if __name__ == "__main__":
    main()
