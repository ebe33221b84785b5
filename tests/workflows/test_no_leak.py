"""What comes after the cut of an early prediction changes nothing, from the raw video on."""

from itertools import islice

import numpy as np
import pytest

from features.actors import choose_actors
from features.clips import Source, Task
from features.streams.extractor import Extractor
from features.streams.settings import ExtractSettings
from features.tracking.settings import TrackSettings
from features.tracking.tracker import Tracker
from features.video.reading import read_frames
from hlstcm.classifier import Classifier
from hlstcm.training.loop import fit
from workflows.cluster.predicting import predict_examples
from workflows.cluster.tasks import Example
from workflows.study.params import checked


@pytest.fixture(params=["drawn", "filmed"])
def footage(request):
    """Two clips of 20 frames at 15 a second."""
    if request.param == "drawn":
        from features.datasets.demo import film

        return [list(film(label, np.random.default_rng(1))[1])[:20] for label in ("hug", "kick")]
    folder = request.getfixturevalue("real_data") / "data/ut_interaction/segmented_set1"
    sources = [Source(str(folder / name)) for name in ("2_1_1.avi", "1_1_2.avi")]
    return [[frame.pixels[:224, :240] for frame in islice(read_frames(each, 15), 20)] for each in sources]


def test_altering_the_video_after_the_cut_changes_no_early_prediction(footage, tmp_path):
    from PIL import Image

    first, other = footage
    sources = []
    for name, frames in {"whole": first, "altered": first[:10] + other[10:]}.items():
        (tmp_path / name).mkdir()
        for number, pixels in enumerate(frames):  # As lossless frames: a video encoder itself looks ahead.
            Image.fromarray(pixels).resize(first[0].shape[1::-1]).save(tmp_path / name / f"{number}.png")
        sources.append(Source(str(tmp_path / name), fps=15))
    tracks = dict(Tracker(TrackSettings(confidence=0.5)).track(sources))
    clips = dict(Extractor(ExtractSettings()).extract([(source, tracks[at]) for at, source in enumerate(sources)]))

    task = Task(("a", "b"))
    recipe = checked({"training": {"epochs": 10}}).model("hlstcm", "demo", task).members["hlstcm"]
    member = fit(recipe, task, [choose_actors(clips[at], task) for at in (0, 1)], [0, 1], ["a", "b"], seed=0)
    examples = [(Example(str(at), {}, at, "", ()), clips[at]) for at in (0, 1)]
    rows = predict_examples(Classifier(task, {"hlstcm": member}), examples, (0.5, 1.0)).to_pylist()
    (early, whole, altered_early, altered_whole) = (row["probabilities"] for row in rows)
    assert altered_early == pytest.approx(early, abs=2e-3)  # bf16 rounds by the size of a batch.
    assert abs(altered_whole[0] - whole[0]) > 0.05
