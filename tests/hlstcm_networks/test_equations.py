from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from hlstcm.models.hlstcm.recipes import MODELS
from hlstcm.models.hlstcm.recurrences import Lstm
from hlstcm.recipe import Shape
from tests.hlstcm_networks import equations
from tests.hlstcm_networks.builders import CLASSES, as_lists, random_batch, recipe_of, small_network

EXACT = {"rtol": 1e-10, "atol": 1e-12}
VARIANTS = {
    "two people": {},
    "five people": {"people": 5},
    "shared weights": {"people": 3, "shared_weights": True},
    "teams": {"people": 6, "teams": True},
    "teams with shared weights": {"people": 4, "teams": True, "shared_weights": True},
    "loss at every step": {"loss_at_every_step": True},
    "one against the rest": {"one_against_rest": True},
    "pooled, no tanh, no projection": {"readout": "mean_and_max", "tanh_scores": False, "person_outputs": 6},
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("model", MODELS)
def test_outputs_and_gradients_equal_the_equations(model, variant):
    changes = VARIANTS[variant]
    teams = changes.get("teams", False)
    network, batch = small_network(model, **changes), random_batch(changes.get("people", 2), teams)
    labels = [2, 0, 1]
    expected = []
    for index, label in enumerate(labels):
        clip = as_lists(batch, index, "group" if model == "b2" else "appearance")
        expected.append(
            equations.probabilities_and_loss(network, getattr(equations, model)(network, clip, teams), label)
        )
    probabilities, losses = map(torch.stack, zip(*expected, strict=True))

    assert_close(network(batch).softmax(-1), probabilities, **EXACT)
    actual = network.losses(batch, torch.eye(CLASSES).double()[labels])
    assert_close(actual, losses, **EXACT)
    weights = list(network.parameters())
    assert_close(torch.autograd.grad(actual.sum(), weights), torch.autograd.grad(losses.sum(), weights), **EXACT)


@pytest.mark.parametrize("model", ["hlstcm", "co_lstsm", "b1", "b3", "b4"])
def test_the_default_preset_is_the_same_equations_on_its_own_descriptions(model):
    network, batch = small_network(model, "default"), random_batch()
    described = replace(batch, streams={"described": network.describer(batch)})
    for index, actual in enumerate(network(batch).softmax(-1)):
        states = getattr(equations, model)(network, as_lists(described, index, "described"), False)
        assert_close(actual, equations.probabilities_and_loss(network, states, 0)[0], **EXACT)


def test_cell_gates_are_those_of_equation_13():
    network, batch = small_network("hlstcm", people=3), random_batch(3)
    dynamics = equations.single_person(network, as_lists(batch, 0, "appearance"))
    expected = torch.full(batch.present[0].shape, torch.nan).double()
    for place, gate in equations.co_lstm(network.co_lstms[0], dynamics)[1].items():
        expected[place] = gate.mean()
    assert_close(network.explain(batch)["cell_gates"][0], expected, equal_nan=True)


def test_the_lstm_equals_torchs():
    ours, theirs = Lstm(7, 6, 4).double(), torch.nn.LSTM(7, 6, proj_size=4).double()
    weights = (ours.input_weight, ours.recurrent_weight, ours.bias, torch.zeros(24), ours.projection)
    theirs.load_state_dict(dict(zip(theirs.state_dict(), weights, strict=True)))
    x = torch.randn(5, 3, 7).double()
    assert_close(ours(x, torch.ones(5, 3, dtype=torch.bool)), theirs(x)[0], **EXACT)


@pytest.mark.parametrize("model", MODELS)
def test_mixed_precision_stays_close_to_float64(model):
    exact, rounded, batch = small_network(model), small_network(model).float(), random_batch()
    single = batch.mapped(lambda tensor: tensor.float() if tensor.is_floating_point() else tensor)
    with torch.autocast("cpu", torch.bfloat16):
        loss = rounded.losses(single, torch.eye(CLASSES)).sum()
    loss.backward()
    exact.losses(batch, torch.eye(CLASSES).double()).sum().backward()
    actual, expected = (torch.cat([each.grad.flatten() for each in one.parameters()]) for one in (rounded, exact))
    assert (actual - expected).norm() < 0.03 * expected.norm()


def lstm_size(inputs, cells, outputs):
    return 4 * cells * (inputs + outputs + 1) + (cells * outputs if cells != outputs else 0)


def co_lstm_size(inputs, people):
    own = 3 * (512 * inputs + 512 * 512 + 512) + 512 * inputs + 512 * inputs  # 9 to 11, 13, 15
    return people * own + 2 * (512 * 512 + 512)


PERSON = lstm_size(4096, 2048, 1024)


@pytest.mark.parametrize(
    ("model", "people", "teams", "expected", "classified"),
    [
        ("hlstcm", 2, False, PERSON + co_lstm_size(1024, 2), 512),
        ("hlstcm", 12, True, PERSON + 2 * co_lstm_size(1024, 6) + lstm_size(1024, 512, 512), 512),
        ("co_lstsm", 2, False, co_lstm_size(4096, 2), 512),
        ("co_lstsm", 12, True, 2 * co_lstm_size(4096, 6) + lstm_size(1024, 512, 512), 512),
        ("b1", 2, False, 0, 2 * 4096),
        ("b2", 2, False, PERSON, 1024),
        ("b2", 12, True, PERSON + lstm_size(2048, 512, 512), 512),
        ("b3", 2, False, PERSON, 1024),
        ("b4", 2, False, PERSON + lstm_size(1024, 512, 512), 512),
        ("b4", 12, True, PERSON + lstm_size(2048, 512, 512), 512),
    ],
)
def test_paper_parameter_counts(model, people, teams, expected, classified):
    settings = recipe_of(model, "paper", people=people, teams=teams).network
    with torch.device("meta"):
        network = settings.build(Shape(8, people, teams, widths={"appearance": 4096, "group": 4096}))
    assert sum(weight.numel() for weight in network.parameters()) == expected + 8 * (classified + 1)
