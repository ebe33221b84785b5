"""`hlstcm track --overlay` shows the ids that a table's rows get."""

import numpy as np
import pytest
from typer.testing import CliRunner

from features.clips import Source
from features.drawing import colour_of
from features.formats.supplied import read_supplied
from features.video.reading import read_frames
from features.video.writing import write_video
from tests.annotations.exports import read
from tests.features import trees
from workflows.cli import app


def track(*arguments):
    return CliRunner().invoke(app, ["track", *map(str, arguments)])


def crossing():
    """(frames, 2, 17, 2), in a picture of 640 x 480: the first starts on the left and ends on the right."""
    pose = trees.pair(skeleton="coco17")[0, 0]
    pose = (pose - pose.min(0)) * 150 / np.ptp(pose[:, 1])
    return np.array([[pose + np.array([40 + 15 * n, 60]), pose + np.array([500 - 15 * n, 280])] for n in range(30)])


@pytest.mark.parametrize("filmed", [True, False])
def test_a_late_event_has_the_ids_that_the_overlay_shows(filmed, tmp_path):
    recording = trees.write_alphapose(tmp_path / "day.json", crossing())
    if filmed:
        write_video(recording := tmp_path / "day.mp4", [np.zeros((480, 640, 3), np.uint8)] * 30, 30)
    assert "2 track(s) of" in track(recording, "--overlay", tmp_path / "ids.mp4", "--out", tmp_path / "a.txt").output
    last = list(read_frames(Source(str(tmp_path / "ids.mp4"))))[-1]
    columns = [np.nonzero(np.abs(last.pixels - np.array(colour_of(each))).max(-1) < 20)[1] for each in (1, 2)]
    assert last.index == 29 and np.median(columns[0]) > np.median(columns[1])
    table = trees.write(tmp_path / "a.csv", f"path,label,start_s,end_s,actor\n{recording.name},wave,0.8,1,1\n")
    people = read_supplied(read(table).entries[0].clip.source)
    np.testing.assert_allclose(people.times_s, np.arange(6) / 30, atol=1e-3)
    assert people.boxes[-1][people.ids[-1] == 1][0, 0] == pytest.approx(475, abs=0.1)


def test_a_videos_own_tracks_are_shown_and_never_replaced(data):
    tracks = trees.write(data / "a.txt", "".join(f"{frame},7,2,2,5,12\n" for frame in range(1, 41)))
    given = data / "day one.mp4", "--tracks", tracks
    assert "1 track(s)" in track(*given, "--overlay", data / "ids.mp4").output
    refusals = {(): "give --out", ("--overlay", data / "a.gif"): "ends in .mp4", ("--out", tracks): "is an input"}
    for more, cause in refusals.items():
        assert cause in str(track(*given, *more, "--overwrite").exception)
