import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from features.clips import Task
from features.errors import InputError
from features.skeletons import Skeleton
from features.streams.pose import PoseSettings
from features.streams.settings import ExtractSettings
from features.tracking.settings import TrackSettings
from hlstcm.classifier import Classifier
from hlstcm.models.table import model_for
from hlstcm.recipe import Context, Model
from hlstcm.saved import load_model, member_from_bytes, member_to_bytes, save_model, save_skipped
from hlstcm.training.loop import fit
from tests.learning import toys


@pytest.fixture(scope="module")
def classifier():
    task = Task(("01", "NA", "<é/=>"))
    recipe = toys.recipe(toys.Toy(norm=True), epochs=2, calibrate=True)
    member = fit(replace(recipe, starts_from={"first": recipe}), task, *toys.dataset(12), seed=0, device="cpu")
    return Classifier(task, {"a/b": member, "a": replace(member, temperature=3.0)}, "product")


@pytest.fixture
def folder(classifier, tmp_path):
    save_model(tmp_path / "model", classifier, TrackSettings(), ExtractSettings())
    return tmp_path / "model"


def test_a_model_comes_back_as_it_was_with_its_pose_file(classifier, tmp_path):
    (tmp_path / "own.tflite").write_bytes(b"pose weights")
    extract = ExtractSettings(fps=None, streams=("pose",), pose=PoseSettings(str(tmp_path / "own.tflite")))
    skeletons = (Skeleton("mine", ("head", "tail")),)
    save_model(tmp_path / "model", classifier, TrackSettings(rate_hz=3), extract, skeletons, {"seed": 4})
    (tmp_path / "own.tflite").unlink()
    moved = (tmp_path / "model").rename(tmp_path / "moved")

    saved = load_model(moved)

    clips = toys.dataset(6)[0]
    np.testing.assert_array_equal(saved.classifier.probabilities(clips), classifier.probabilities(clips))
    assert (saved.classifier.task, saved.track.rate_hz, saved.extract.fps) == (classifier.task, 3, None)
    assert (saved.skeletons, saved.about) == (skeletons, {"seed": 4})
    assert Path(saved.extract.pose.model).read_bytes() == b"pose weights"
    assert {file.name for file in moved.iterdir()} == {"model.json", "weights.safetensors"}  # Which `dvc pull` brings.
    assert "a/b/layers.0.weight" in load_file(moved / "weights.safetensors")


def test_a_pose_file_beside_the_weights_is_found(classifier, tmp_path):
    extract = ExtractSettings(streams=("pose",), pose=PoseSettings("pose.tflite"))
    save_model(tmp_path, classifier, TrackSettings(), extract)
    assert load_model(tmp_path).extract.pose.model == str(tmp_path / "pose.tflite")


def test_a_skipped_model_says_why(tmp_path):
    save_skipped(tmp_path, "needs video")
    with pytest.raises(InputError, match="was not trained, since it needs video"):
        load_model(tmp_path)


def test_a_member_comes_back_from_bytes(classifier):
    member = classifier.members["a/b"]
    back = member_from_bytes(member_to_bytes(member))
    apart = {"network": None, "held_out": None}
    assert vars(back) | apart == vars(member) | apart
    torch.testing.assert_close(back.held_out, member.held_out, equal_nan=True)
    assert member_to_bytes(back) == member_to_bytes(member)
    with pytest.raises(InputError, match="damaged"):
        member_from_bytes(member_to_bytes(member)[:-9])


@pytest.mark.parametrize("name", ["hlstcm", "irn"])
def test_real_networks_keep_their_recipes_and_predictions(name):
    model: Model = model_for(name, Context("default", "folder", toys.TASK))
    clips, labels, groups = toys.dataset(6, widths=toys.REAL_WIDTHS)
    for recipe in model.members.values():
        member = fit(toys.shortened(recipe), toys.TASK, clips, labels, groups, seed=0, device="cpu")
        back = member_from_bytes(member_to_bytes(member))
        assert back.recipe == member.recipe
        before, after = (Classifier(toys.TASK, {"only": each}).probabilities(clips) for each in (member, back))
        assert np.isfinite(before).all()
        np.testing.assert_array_equal(before, after)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: saved.update(format_version=3), "format version 3.*upgrade"),
        (lambda saved: saved.pop("format"), "does not describe an hlstcm model"),
        (lambda saved: saved.pop("task"), r"damaged \(task"),
        (lambda saved: saved["task"]["classes"].pop(), "its 2 classes"),
        (lambda saved: saved["track"].update(rate_hz=-1), "rate_hz must be"),
        (lambda saved: saved["members"]["a"]["recipe"].update(architecture="os.system"), 'no network "os.system"'),
        (lambda saved: saved["members"]["a"]["recipe"]["network"].update(norm=False), "weights do not fit"),
        (lambda saved: saved["members"]["a"]["recipe"]["network"].update(depth=3), "depth"),
    ],
)
def test_a_wrong_description_is_one_line_that_names_it(folder, change, message):
    saved = json.loads((folder / "model.json").read_bytes())
    change(saved)
    (folder / "model.json").write_text(json.dumps(saved))
    with pytest.raises(InputError, match=rf"model\.json: .*{message}") as caught:
        load_model(folder)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors"])
@pytest.mark.parametrize("damage", ["cut", "flipped", "gone"])
def test_a_damaged_file_is_named(folder, name, damage):
    data = (folder / name).read_bytes()
    (folder / name).unlink()
    if damage != "gone":
        (folder / name).write_bytes(data[:-40] + b"\xff" * 40 * (damage == "flipped"))
    with pytest.raises(InputError, match=name):
        load_model(folder)


def test_a_model_is_overwritten_only_on_request(folder, classifier):
    with pytest.raises(InputError, match="already holds a model"):
        save_model(folder, classifier, TrackSettings(rate_hz=2), ExtractSettings())
    assert load_model(folder).track == TrackSettings()
    save_model(folder, classifier, TrackSettings(rate_hz=2), ExtractSettings(), overwrite=True)
    assert load_model(folder).track.rate_hz == 2
