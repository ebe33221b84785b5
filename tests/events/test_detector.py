from dataclasses import replace

import numpy as np
import pytest
import torch

from features.clips import Task
from features.formats.recognise import people_from_arrays
from features.people import People
from features.skeletons import BODY
from features.streams.settings import ExtractSettings
from features.tracking.rejoining import Rejoiner
from features.tracking.settings import TrackSettings
from hlstcm.classifier import Classifier
from hlstcm.events.staging import Staged
from hlstcm.events.training import fit_detector
from hlstcm.models.detector.network import ROLE
from hlstcm.models.detector.recipes import Detection, detector_recipe
from hlstcm.models.detector.steps import Stepper, Steps
from hlstcm.recipe import Shape
from hlstcm.saved import SavedModel
from hlstcm.training.loop import fit
from hlstcm.use.predictor import Predictor
from tests.learning import toys

TASK = Task(("handshake", "kick"))


def acting(label, extents, seed=0, kicker=0):
    """(frames, 2, 15, 2): the hands, or one person's foot, go that far towards the other."""
    random, reach = np.random.default_rng(seed), np.asarray(extents)[:, None]
    points = np.tile(toys.STANDING + random.normal(0, 0.01, (2, 15, 2)), (len(reach), 1, 1, 1))
    points[:, [0, 1] if label == 0 else [kicker], 5 if label == 0 else 11] += reach[..., None] * (
        np.array([0.2, -0.2]) if label == 0 else np.array([0.55, -0.5])
    )
    points[..., 0] = (points[..., 0] - random.uniform(0.38, 0.45)) * np.array([1, -1])[:, None]
    return (points + random.normal(0, 0.003, points.shape) + 3) * 100


def bump(held=0):
    return np.concatenate([np.linspace(0, 1, 7), np.ones(3 + held), np.linspace(1, 0, 7)])


@pytest.fixture(scope="module")
def model():
    labels, kickers = [at % 2 for at in range(24)], [at // 2 % 2 for at in range(24)]
    clips = [people_from_arrays(acting(labels[at], bump(), at, kickers[at]), fps=10) for at in range(24)]
    actors = [kicker + 1 if label else None for label, kicker in zip(labels, kickers, strict=True)]
    member = fit(toys.recipe(epochs=20), TASK, clips, labels, list(map(str, range(24))), seed=0, device="cpu")
    recipe = detector_recipe(frozenset({"pose"}), recordings=False)
    detector = fit_detector(recipe, TASK, Staged(clips, labels, actors, TASK), seed=0, device="cpu")
    classifier = Classifier(TASK, {"pose": member}, detector=detector)
    return Predictor(SavedModel(classifier, TrackSettings(), ExtractSettings(streams=("pose",))))


@pytest.mark.parametrize("held_s", [0, 4, 60])
def test_a_handshake_that_is_held_is_one_event(model, held_s):
    (event,) = model.timeline(acting(0, np.pad(bump(10 * held_s), 40), seed=99), fps=10)
    assert (event.label, event.actor) == ("handshake", None)
    assert (event.start_s, event.end_s) == pytest.approx((4, 5.7 + held_s), abs=0.6)


@pytest.mark.parametrize(("kicker", "order"), [(0, 1), (0, -1), (1, 1), (1, -1)])
def test_the_actor_is_named_by_their_place_in_the_array(model, kicker, order):
    expected = [1, 2][::order][kicker]
    assert model.predict(acting(1, bump(), 99, kicker)[:, ::order], fps=10).actor == expected
    (event,) = model.timeline(acting(1, np.pad(bump(), 40), 99, kicker)[:, ::order], fps=10)
    assert (event.label, event.actor, event.people) == ("kick", expected, (1, 2)[::order])


def test_a_bystander_is_in_no_event_and_a_group_is_in_one(model):
    pair = acting(0, np.pad(bump(), 40), 99)
    bystander = acting(0, np.zeros(len(pair)), 98)[:, 1:] + np.array([60, 0])
    (event,) = model.timeline(np.concatenate([pair, bystander], 1), fps=10)
    assert event.people == (1, 2)

    of_groups = replace(model.classifier, task=replace(TASK, actors=3))
    groups = Predictor(SavedModel(of_groups, model.track, model.extract))
    (event,) = groups.timeline(np.concatenate([pair, pair[:, 1:] + np.array([3, 2])], 1), fps=10)
    assert set(event.people) == {1, 2, 3}


def test_order_mirror_scale_and_the_far_past_change_nothing():
    torch.manual_seed(0)
    network = Detection(("pose",), layers=3, ahead=4).build(Shape(3, 2)).eval()
    points = acting(1, np.tile(bump(), 5)) + np.random.default_rng(0).normal(0, 3, (85, 2, 15, 2))

    def logits(points, pair=(0, 1)):
        return network.logits(
            Stepper().push(People.from_keypoints(np.arange(len(points)) / 10, points, BODY)).of(pair)[None]
        )[0]

    plain, swapped = logits(points), logits(points, (1, 0))
    swapped[:, ROLE] *= -1
    assert np.abs(plain[:, ROLE]).max() > 1e-2
    for other in (swapped, logits(points[:, :, BODY.mirror_order] * [-1, 1]), logits(points * 7 + 50)):
        np.testing.assert_allclose(other, plain, atol=2e-3)
    np.testing.assert_allclose(logits(points[-network.context - 1 :])[-1], plain[-1], atol=1e-4)
    np.testing.assert_allclose(logits(points[:50]), plain[:46], atol=1e-4)


def test_steps_do_not_depend_on_the_pieces_or_bridge_a_long_gap():
    times_s = np.delete(np.arange(300) / 29.97, np.arange(100, 200))
    people, stepper = People.from_boxes(times_s, times_s[:, None, None] + np.array([[0, 0, 1, 2]])), Stepper()
    whole, pieces = Stepper().push(people), Steps.joined([stepper.push(people.at([at])) for at in range(200)])
    np.testing.assert_array_equal(whole.values, pieces.values)
    expected = np.where((np.arange(100) > 33) & (np.arange(100) < 67), np.nan, np.arange(100) / 10)
    np.testing.assert_allclose(whole.values[:, 0, 0], expected, atol=0.03)


def test_somebody_who_is_lost_and_found_keeps_their_id():
    rejoined, boxes = Rejoiner(), np.array([[[0, 0, 40, 100], [50, 0, 90, 100], [52, 0, 92, 100], [400, 0, 440, 100]]])

    def ids(time_s, *slots):
        return rejoined(People.from_boxes(np.array([time_s]), boxes[:, slots], np.array(slots) + 1)).ids[0].tolist()

    assert [ids(0, 0, 1), ids(0.2, 0), ids(0.4, 0, 2, 3), ids(0.6, 0, 1, 2)] == [[1, 2], [1], [1, 2, 4], [1, 2, 3]]
