import os
from pathlib import Path

import pytest
from hypothesis import settings

from workflows.process import NO_TELEMETRY

os.environ.update(NO_TELEMETRY)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds `data/` (real datasets) and `models/` (pose weights)."""
    if "HLSTCM_TEST_DATA" not in os.environ:
        pytest.skip("HLSTCM_TEST_DATA does not name a folder of real datasets")
    return Path(os.environ["HLSTCM_TEST_DATA"])


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no GPU")
