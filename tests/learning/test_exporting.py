import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

from features.skeletons import SKELETONS
from features.streams.settings import ExtractSettings
from features.tracking.settings import TrackSettings
from hlstcm.classifier import Classifier
from hlstcm.models.table import model_for
from hlstcm.recipe import Context, Sampling
from hlstcm.saved import SavedModel
from hlstcm.training.loop import fit
from hlstcm.use.predictor import Predictor
from tests.learning import toys


def assert_agrees(recipes, skeleton, dims, path):
    members = {
        name: fit(recipe, toys.TASK, *toys.dataset(9, dims=dims), seed=0, device="cpu")
        for name, recipe in recipes.items()
    }
    members = {name: replace(member, temperature=0.7) for name, member in members.items()}
    model = Predictor(SavedModel(Classifier(toys.TASK, members), TrackSettings(), ExtractSettings()))
    model.export_onnx(path, skeleton=skeleton)
    session = onnxruntime.InferenceSession(path)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(toys.TASK.classes)

    lengths, rates = [40, 1, 17, 33, 40, 9, 5], [10, 30, 15, 25, 10, 30, 30]
    joints = np.arange(len(SKELETONS[skeleton].joints)) % 15
    clips = [
        toys.keypoints(row % 3, np.arange(frames) / 10, row, dims)[:, :, joints] for row, frames in enumerate(lengths)
    ]
    clips[0][5:9, 0, 5:8], clips[0][10:35, 1, 9], clips[0][-3:, :, 11] = np.nan, 0, np.nan
    clips[2] = clips[2][:, ::-1]
    clips[3][10:14, 1] = np.nan
    clips[4][:, 0] = np.nan
    clips[6][:] = 0
    clips[3][:4], clips[3][-6:], clips[2][-5:], clips[2][:2], clips[5][-2:] = 0, np.nan, clips[2][-6], clips[2][2], 0
    padded = np.array(
        [np.pad(clip, [(0, 40 - len(clip)), (0, 0), (0, 0), (0, 0)], constant_values=7) for clip in clips], np.float32
    )
    predictions = [model.predict(clip, fps=fps, skeleton=skeleton) for clip, fps in zip(clips, rates, strict=True)]
    expected = np.array([[each.probabilities.get(name, np.nan) for name in toys.TASK.classes] for each in predictions])

    for rows, frames in ((slice(None), 40), (slice(1, 2), 1), (slice(1, 4), 33)):
        inputs = {
            "keypoints": padded[rows, :frames],
            "lengths": np.array(lengths)[rows],
            "fps": np.float32(rates)[rows],
        }
        np.testing.assert_allclose(session.run(None, inputs)[0], expected[rows], atol=2e-4)


def test_onnx_runtime_agrees_with_predict(tmp_path):
    recipes = model_for("fusion", Context("default", "folder", toys.TASK, media="poses")).members
    assert_agrees({name: toys.shortened(each) for name, each in recipes.items()}, "coco17", 2, tmp_path / "irn.onnx")


@pytest.mark.slow
def test_several_members_mirrors_and_steps_by_rate(tmp_path):
    recipes = {
        "mirrored": replace(toys.recipe(), test_mirror=True),
        "timed": replace(toys.recipe(), sampling=Sampling(12, 5)),
    }
    assert_agrees(recipes, "sbu15", 3, tmp_path / "toy.onnx")


@pytest.mark.slow
def test_the_papers_irn(tmp_path):
    (recipe,) = model_for("irn", Context("paper", "sbu", toys.TASK)).members.values()
    small = replace(
        toys.shortened(recipe), network=replace(recipe.network, g=(16, 16), f=(16, 16), lstm=8), starts_from={}
    )
    assert_agrees({"pose": small}, "sbu15", 3, tmp_path / "paper.onnx")
