"""The tracker and each stream give the same output for as long as they keep their version, which names their shards.

After a change that is meant to alter an output, raise its version and run `python -m tests.streams.test_versions`.
That records the outputs of new versions in golden.json, and never rewrites an old one.
"""

import json
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from features.clips import Source
from features.datasets.demo import film
from features.people import People
from features.streams import motion, propagation
from features.streams.extractor import Extractor
from features.streams.settings import STREAMS, ExtractSettings
from features.tracking import linking, tracker
from features.tracking.settings import TrackSettings
from features.video.writing import write_video

GOLDEN = Path(__file__).with_name("golden.json")
NAMES = ["tracker", "linking", "propagation", *STREAMS]
ROUNDING = {"appearance": 0.05, "group": 0.05, "scene": 0.05}
"""Of an output's spread, where it is more than a hundredth. Networks run in bf16 or in fp32, as the machine can."""


def version_of(name):
    modules = {"tracker": tracker, "linking": linking, "propagation": propagation}
    return modules[name].VERSION if name in modules else STREAMS[name].version


@cache
def clip():
    """A kick between the demo's figures, and their true joints."""
    folder, (figures, frames) = tempfile.TemporaryDirectory(), film("kick", np.random.default_rng(3))
    write_video(Path(folder.name, "kick.mp4"), list(frames)[:16], 15)
    return Source(f"{folder.name}/kick.mp4"), np.stack([figure.joints[:16] for figure in figures], 1), folder


def output_of(name):
    source, joints, _ = clip()
    boxes = np.concatenate([joints.min(2) - 7, joints.max(2) + 7], -1)
    if name == "tracker":
        ((_, people),) = tracker.Tracker(TrackSettings(confidence=0.5), "cpu").track([source])
        return np.dstack([people.boxes, 20 * people.ids])
    if name == "linking":
        boxes[::3] = boxes[::3, ::-1]
        people = linking.link_people(People.from_boxes(np.arange(16) / 15, boxes))
        return np.dstack([people.boxes, 20 * people.ids])
    keys = People.from_boxes(np.arange(0, 16, 3) / 15, boxes[::3])
    ((_, people),) = Extractor(ExtractSettings(streams=(name,) * (name in STREAMS)), "cpu").extract([(source, keys)])
    if name in ("propagation", "pose"):
        return people.boxes if name == "propagation" else people.keypoints
    values = people.streams | people.scene
    if name == "scene":  # Described only now and then.
        return values[name][np.isfinite(values[name][:, 0])]
    return np.stack([values[name], values[f"{name}_mirrored"]])


def sketch(values):
    """The shape, and some random sums, whose distance from another output's follows that of the outputs."""
    flat = np.nan_to_num(values.astype(np.float64)).ravel()
    sums = np.random.RandomState(0).choice([-1, 1], (16, len(flat))) @ flat / len(flat) ** 0.5
    return {"shape": list(values.shape), "spread": round(flat.std(), 5), "sums": sums.round(5).tolist()}


def assert_as_recorded(name):
    recorded = json.loads(GOLDEN.read_text()).get(f"{name} {version_of(name)}")
    assert recorded, f"record this version of {name}: python -m {__name__}"
    found, advice = sketch(output_of(name)), f"{name} gives another output, so raise its version"
    assert found["shape"] == recorded["shape"], advice
    distance = np.abs(np.subtract(found["sums"], recorded["sums"])).mean()
    assert distance < ROUNDING.get(name, 0.01) * recorded["spread"], advice


@pytest.mark.parametrize("name", NAMES)
def test_an_output_is_that_of_its_version(name):
    assert_as_recorded(name)


def test_another_output_under_the_same_version_fails(monkeypatch):
    prepare = motion.Motion.prepare
    monkeypatch.setattr(motion.Motion, "prepare", lambda stream, view: 1.05 * prepare(stream, view))
    with pytest.raises(AssertionError, match="raise its version"):
        assert_as_recorded("motion")


if __name__ == "__main__":
    golden = json.loads(GOLDEN.read_text()) if GOLDEN.exists() else {}
    for each in NAMES:
        if (key := f"{each} {version_of(each)}") not in golden:
            golden[key] = sketch(output_of(each))
    GOLDEN.write_text("{\n" + ",\n".join(f' "{key}": {json.dumps(golden[key])}' for key in golden) + "\n}\n")
