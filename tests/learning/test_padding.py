"""However a clip is padded, it is learnt from and labelled as it is without."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from features.actors import choose_actors
from features.people import NOBODY, People
from features.skeletons import BODY
from features.streams.settings import ExtractSettings
from features.tracking.settings import TrackSettings
from hlstcm.classifier import Classifier
from hlstcm.models.table import model_for
from hlstcm.partners import with_partner_from
from hlstcm.recipe import Context
from hlstcm.saved import SavedModel
from hlstcm.training.loop import fit
from hlstcm.use.predictor import Predictor
from tests.learning import toys

WIDTHS = {"appearance": 8, "motion": 16}
ends = st.tuples(st.integers(0, 300), st.integers(0, 300))


def trained(name, clips, labels, groups):
    (recipe,) = model_for(name, Context("default", "folder", toys.TASK)).members.values()
    actors = [choose_actors(clip, toys.TASK) for clip in clips]
    return fit(toys.shortened(recipe), toys.TASK, actors, labels, groups, seed=0, device="cpu")


@pytest.fixture(scope="module")
def models():
    data = toys.dataset(9, widths=WIDTHS)
    classifiers = {name: Classifier(toys.TASK, {name: trained(name, *data)}) for name in ("hlstcm", "irn")}
    return {name: Predictor(SavedModel(each, TrackSettings(), ExtractSettings())) for name, each in classifiers.items()}


def padded(people, repeats=(0, 0), empty=(0, 0), slots=0):
    frames = np.pad(np.arange(people.frames), np.add(repeats, empty), "edge")
    shown = np.pad(np.ones(people.frames + sum(repeats), bool), empty)
    longer = people.at(frames).rearranged(np.where(shown[:, None], np.arange(people.slots), NOBODY))
    return replace(longer, times_s=np.arange(len(frames)) / 10).widened(people.slots + slots)


@given(st.integers(0, 999), st.integers(1, 30), ends, ends, st.sampled_from([0, np.nan]), st.integers(0, 3))
def test_padded_poses_get_the_same_prediction(models, seed, frames, repeats, empty, filler, slots):
    random = np.random.default_rng(seed)
    points = toys.keypoints(seed % 3, np.arange(frames) / 30, seed)
    points[random.integers(frames) :, 1][: seed % 5] = np.nan
    points[random.random(points.shape[:3]) < 0.1] = np.nan
    longer = np.pad(points, [repeats, (0, 0), (0, 0), (0, 0)], "edge")
    longer = np.pad(longer, [empty, (0, slots), (0, 0), (0, 0)], constant_values=filler)
    expected, found = (models["irn"].predict(each, fps=30).probabilities for each in (points, longer))
    assert found == pytest.approx(expected, abs=1e-5)


@given(st.integers(0, 999), st.integers(1, 30), ends, ends, st.integers(0, 3))
def test_a_padded_videos_people_get_the_same_prediction(models, seed, frames, repeats, empty, slots):
    clip = toys.clip(seed % 3, seed, frames, widths=WIDTHS)
    clip = clip.rearranged(np.where(np.arange(frames)[:, None] >= [0, seed % frames], [0, 1], NOBODY))
    expected, found = (models["hlstcm"].predict(each) for each in (clip, padded(clip, repeats, empty, slots)))
    assert found.people == expected.people
    assert found.probabilities == pytest.approx(expected.probabilities, abs=1e-5)


@pytest.mark.parametrize("name", ["hlstcm", "irn"])
def test_padded_training_clips_give_the_same_network_and_profile(models, name):
    clips, labels, groups = toys.dataset(9, widths=WIDTHS)
    longer = [padded(clip, (index % 2, index), (3 * index, 40), 1) for index, clip in enumerate(clips)]
    found, expected = trained(name, longer, labels, groups), models[name].classifier.members[name]
    assert found.curve[0] == pytest.approx(expected.curve[0], abs=1e-5)
    assert found.profile.duration_s == pytest.approx(expected.profile.duration_s)


def test_a_swapped_partner_is_stretched_over_the_real_frames():
    pair, donor = toys.clip(0), toys.clip(1, frames=9)
    swapped = with_partner_from(padded(pair, empty=(4, 9)), padded(donor, (0, 30)))
    np.testing.assert_array_equal(swapped.keypoints, with_partner_from(pair, donor).keypoints)


def test_real_clips_padded_to_300_frames(models, real_data):
    files = sorted((real_data / "data/sbu").rglob("skeleton_pos.txt"))[::10]
    clips = [np.loadtxt(file, delimiter=",")[:, 1:].reshape(-1, 2, 15, 3) * [2560, 1920, 1280] for file in files]

    def probabilities(arrays):
        people = (People.from_keypoints(np.arange(len(each)) / 15, each, BODY) for each in arrays)
        return models["irn"].classifier.probabilities([choose_actors(each, toys.TASK) for each in people])

    for mode in ("constant", "edge"):
        longer = [np.pad(clip, [(30, 270 - len(clip)), (0, 0), (0, 0), (0, 0)], mode) for clip in clips]
        torch.testing.assert_close(probabilities(longer), probabilities(clips))
