import os
from pathlib import Path

import pytest
from hypothesis import settings

from workflows.process import NO_TELEMETRY

os.environ.update(NO_TELEMETRY)
if "PYTEST_XDIST_WORKER" in os.environ:  # Each has a core, and threads that wait for a busy one crawl.
    os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds `data/` (real datasets) and `models/` (pose weights)."""
    if "HLSTCM_TEST_DATA" not in os.environ:
        pytest.skip("HLSTCM_TEST_DATA does not name a folder of real datasets")
    return Path(os.environ["HLSTCM_TEST_DATA"])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture run in one process. Whole studies take longest, and so start first."""
    for item in items:
        shared = next((name for name in ("demo", "pose_model") if name in item.fixturenames), None)
        item.add_marker(pytest.mark.xdist_group(shared or f"{item.path.parent.name}-{item.path.stem}"))
    items.sort(key=lambda item: item.path.parent.name != "workflows")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no GPU")
