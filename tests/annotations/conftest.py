import shutil

import pytest

from tests.annotations.exports import video


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    return [video(folder / f"{shade}.mp4", shade) for shade in (0, 100)]


@pytest.fixture
def data(tmp_path, videos):
    """A folder with the recording "day one.mp4"."""
    (folder := tmp_path / "study" / "data").mkdir(parents=True)
    shutil.copy(videos[0], folder / "day one.mp4")
    return folder
