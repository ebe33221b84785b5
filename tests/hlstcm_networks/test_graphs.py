import pytest
import torch
from torch.testing import assert_close

from hlstcm.models.hlstcm import products
from hlstcm.models.hlstcm.recipes import MODELS
from tests.hlstcm_networks.builders import CLASSES, random_batch, small_network

pytestmark = pytest.mark.cuda


def on_gpu(batch):
    return batch.mapped(torch.Tensor.cuda)


@pytest.mark.parametrize("teams", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_replayed_training_equals_training_on_the_cpu(model, teams, monkeypatch):
    monkeypatch.setattr(products, "LARGE", 100)
    trained = []
    for device in ("cpu", "cuda"):
        network = small_network(model, people=4, teams=teams).to(device).train()
        optimiser = torch.optim.SGD(network.parameters(), 0.3, momentum=0.9)
        for seed, clips in enumerate([3, 2, 3, 4, 5, 6, 2, 3]):  # More shapes than get a graph.
            batch = random_batch(4, teams, seed, clips).mapped(lambda tensor, device=device: tensor.to(device))
            targets, weights = torch.rand(clips, CLASSES).double().softmax(-1), torch.rand(clips)
            (network.losses(batch, targets.to(device)) * weights.to(device)).sum().backward()
            optimiser.step()
            optimiser.zero_grad(set_to_none=False)
        trained.append(network.eval().cpu().state_dict())
    assert_close(*trained)


def test_dropout_is_drawn_anew_in_each_replay_and_follows_the_seed():
    network, batch = small_network("hlstcm", "default").cuda().train(), on_gpu(random_batch())
    targets, losses = torch.eye(CLASSES).double().cuda(), []
    for seed in (0, 1, 0):
        torch.manual_seed(seed)
        losses.append(network.losses(batch, targets))
    assert_close(losses[0], losses[2])
    assert not torch.allclose(losses[0], losses[1])


def test_a_backward_pass_through_overwritten_activations_is_refused():
    network, targets = small_network("hlstcm").cuda().train(), torch.eye(CLASSES).double().cuda()
    first, _ = (network.losses(on_gpu(random_batch(seed=seed)), targets) for seed in (0, 1))
    with pytest.raises(RuntimeError, match="before the next call"):
        first.sum().backward()
