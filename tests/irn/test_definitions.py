from dataclasses import replace

import pytest
import torch

from hlstcm.models.irn.recipes import MODELS
from hlstcm.recipe import Shape
from tests.irn import definitions
from tests.irn.builders import batch_of, random_clip, recipe_of, small_network

NETWORKS = [name for name in MODELS if "averaged" not in name]
PRESETS = ["paper", "default"]


def assert_equals_definition(network, *clips):
    expected = torch.stack([definitions.logits(network, clip) for clip in clips])
    found = network(batch_of(*clips))
    torch.testing.assert_close(found, expected, rtol=1e-9, atol=1e-11)
    direction, weights = torch.randn_like(found), list(network.parameters())
    gradients = [torch.autograd.grad(each, weights, direction, materialize_grads=True) for each in (found, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-8, atol=1e-11)
    return gradients[0]


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("name", NETWORKS)
def test_every_model(name, preset):
    dims = 2 + NETWORKS.index(name) % 2
    gradients = assert_equals_definition(small_network(name, preset, dims), random_clip(6, dims=dims, missing=0.1))
    assert all(gradient.any() for gradient in gradients)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("name", ["irn", "irn_naive_central"])
@pytest.mark.parametrize("dims", [2, 3])
def test_crowds_lone_people_and_short_clips(name, preset, dims):
    crowd, pair, lone = (random_clip(steps, 4, dims, missing=0.4, seed=steps) for steps in (4, 1, 3))
    pair[:, [0, 2]] = lone[:, [0, 1, 3]] = torch.nan
    assert_equals_definition(small_network(name, preset, dims), crowd, pair, lone)


@pytest.mark.parametrize("preset", PRESETS)
def test_stretches_that_lack_one_person_or_both(preset):
    clip = random_clip(16)
    clip[:4, 0] = clip[6:10] = clip[12:] = clip[:, 1, 3:6] = torch.nan
    assert_equals_definition(small_network("irn", preset), clip)


@pytest.mark.parametrize("name", ["irn", "irn_fc1_central"])
@pytest.mark.parametrize("window", [3, 4])
def test_dilation(name, window):
    assert_equals_definition(small_network(name, "paper", dilation=2, window=window), random_clip(10), random_clip(4))


@pytest.mark.parametrize(
    "departure",
    [
        "facing",
        "following",
        "velocities",
        "one_hot",
        "closeness",
        "by_body_part",
        "batch_norm",
        "per_person",
        "max_over_windows",
        "confidences",
        "shortcut",
    ],
)
def test_each_departure_alone(departure):
    assert_equals_definition(small_network("irn", "paper", **{departure: True}), random_clip(4, missing=0.1))


def dense(*widths):
    return sum((widths[i] + 1) * widths[i + 1] for i in range(len(widths) - 1))


@pytest.mark.parametrize(("dataset", "frames", "dims"), [("sbu", 8, 3), ("ut", 32, 2), ("ntu60", 32, 3)])
def test_parameter_counts_follow_from_the_papers_sizes(dataset, frames, dims):
    plain = dense(2 * (frames * dims + 2), 1000, 1000, 1000, 500)
    g = plain + (2 * frames - 1) * 1000
    lstm = 4 * 256 * (250 + 256 + 2)  # torch keeps two biases for each gate
    expected = {
        "irn_inter_central_plain": plain + dense(500, 500, 250, 250, 8),
        "irn_intra_central": g + dense(1000, 500, 250, 250, 8),
        "irn_naive_central": g + dense(500, 500, 250, 250, 8),
        "irn_fused_central": 2 * g + dense(1500, 500, 250, 250, 8),
        "irn": 2 * g + dense(500, 500) + dense(1000, 500) + dense(1000, 250, 250) + lstm + dense(256, 8),
    }
    for name, count in expected.items():
        with torch.device("meta"):
            network = recipe_of(name, "paper", dataset).network.build(Shape(8, 2, dims=dims))
        assert sum(weight.numel() for weight in network.parameters()) == count, name


def test_skipping_a_crowds_empty_slots_in_training_changes_nothing():
    settings = replace(small_network("irn", "default").settings, dropout=0, batch_norm=False)
    network = settings.build(Shape(3, 4, actors=2)).double()
    crowd, pair = random_clip(6, 4, missing=0.2), random_clip(5, 4, seed=1)
    pair[:, 2:] = torch.nan
    torch.testing.assert_close(network.train()(batch_of(crowd, pair)), network.eval()(batch_of(crowd, pair)))
