from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from hlstcm.models.hlstcm.recipes import MODELS
from tests.hlstcm_networks.builders import CLASSES, mapped, random_batch, small_network

every_model = pytest.mark.parametrize("model", MODELS)
both_presets = pytest.mark.parametrize("preset", ["paper", "default"])
order_free_models = pytest.mark.parametrize("model", [model for model in MODELS if model != "b1"])


def padded(batch, dim):
    def pad(values):
        return torch.cat([values, torch.full_like(values, torch.nan if values.is_floating_point() else 0)], dim)

    return mapped(batch, pad)


@every_model
@both_presets
@pytest.mark.parametrize(("people", "teams"), [(2, False), (4, True)])
def test_padding_and_the_rest_of_the_batch_change_nothing(model, preset, people, teams):
    network, batch = small_network(model, preset, people, teams), random_batch(people, teams)
    together = network(batch)
    assert_close(network(padded(batch, dim=1)), together)
    for clip, steps in enumerate(batch.steps):
        alone = mapped(batch, lambda values, clip=clip, steps=steps: values[clip : clip + 1, :steps])
        assert_close(network(replace(alone, steps=steps[None], teams=batch.teams[:1]))[0], together[clip])


@every_model
@both_presets
def test_absent_people_change_nothing(model, preset):
    network, batch = small_network(model, preset, people=4), random_batch(2)
    assert_close(network(padded(batch, dim=2)), network(batch))


@order_free_models
@both_presets
@pytest.mark.parametrize(("teams", "order"), [(False, [3, 0, 2, 1]), (True, [1, 0, 3, 2])])
def test_the_order_of_people_changes_nothing_under_shared_weights(model, preset, teams, order):
    network, batch = small_network(model, preset, 4, teams, shared_weights=True), random_batch(4, teams)
    assert_close(network(mapped(batch, lambda values: values[:, :, order])), network(batch))


def test_own_weights_tell_people_apart_and_refuse_more_of_them():
    network, batch = small_network("hlstcm"), random_batch()
    assert not torch.allclose(network(mapped(batch, lambda values: values.flip(2))), network(batch))
    with pytest.raises(ValueError, match="weights for 2 people"):
        network(random_batch(3))


@every_model
@pytest.mark.parametrize("people", [2, 5])
def test_resolution_and_place_change_nothing(model, people):
    network, batch = small_network(model, "default", people), random_batch(people)
    moved = replace(batch, boxes=3 * batch.boxes + torch.tensor([500, -40, 500, -40]))
    assert_close(network(moved), network(batch))


@every_model
@both_presets
@pytest.mark.parametrize("case", ["nobody", "one step", "no features", "boxes without size"])
def test_degenerate_clips_give_finite_predictions_and_gradients(model, preset, case):
    batch = random_batch()
    batch = {
        "nobody": mapped(batch, lambda values: values * (torch.nan if values.is_floating_point() else False)),
        "one step": replace(mapped(batch, lambda values: values[:, 1:2]), steps=batch.steps.clamp(max=1)),
        "no features": replace(batch, streams={name: x * torch.nan for name, x in batch.streams.items()}),
        "boxes without size": replace(batch, boxes=batch.boxes[..., [0, 1, 0, 1]]),
    }[case]
    network = small_network(model, preset).train()
    network.losses(batch, torch.eye(CLASSES).double()).sum().backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())
    assert network.eval()(batch).isfinite().all()


@pytest.mark.parametrize("model", ["hlstcm", "co_lstsm", "b3", "b4"])
def test_facing_the_partner_makes_a_pair_equal_to_its_mirror_image(model):
    network, batch = small_network(model, "default"), random_batch()
    twins = {name: name.removesuffix("_mirrored") if "_" in name else name + "_mirrored" for name in batch.streams}
    boxes = batch.boxes[..., [2, 1, 0, 3]] * torch.tensor([-1, 1, -1, 1])
    mirrored = replace(batch, boxes=boxes, streams={name: batch.streams[twin] for name, twin in twins.items()})
    assert_close(network(mirrored)[:-1], network(batch)[:-1])  # The last clip has nobody to face.
