import math
from dataclasses import replace

import onnxruntime
import pytest
import torch
from torch.testing import assert_close

from hlstcm.batch import Batch
from hlstcm.models.irn.network import MaskedBatchNorm
from hlstcm.recipe import Shape
from tests.irn.builders import batch_of, random_clip, recipe_of, small_network


@pytest.fixture(
    params=[(name, preset) for name in ("irn", "irn_naive_central") for preset in ("paper", "default")], ids="-".join
)
def network(request):
    return small_network(*request.param)


def test_padding_and_other_clips_change_nothing(network):
    clips = [random_clip(steps, missing=0.2, seed=steps) for steps in (1, 4, 5, 11)]
    assert_close(network(batch_of(*clips, padding=7)), torch.cat([network(batch_of(clip)) for clip in clips]))


@pytest.mark.parametrize("people", [1, 2, 3])
def test_absent_people_change_nothing(network, people):
    clip = random_clip(7, people)
    nobody = clip[:, :1] * torch.nan
    wider = torch.cat([nobody, clip[:, :1], nobody, clip[:, 1:], nobody], 1)
    assert_close(network(batch_of(wider)), network(batch_of(clip)))


def test_position_and_resolution_change_nothing(network):
    clip = random_clip(7, missing=0.2)
    assert_close(network(batch_of(3.5 * clip - 800)), network(batch_of(clip)))


@pytest.mark.parametrize(
    ("name", "preset", "matters"),
    [("irn", "default", False), ("irn_inter", "paper", False), ("irn_naive", "paper", False), ("irn", "paper", True)],
)
def test_order_of_people(name, preset, matters):
    network, clip = small_network(name, preset), random_clip(7, 4, missing=0.2)
    assert torch.allclose(network(batch_of(clip[:, [2, 0, 3, 1]])), network(batch_of(clip)), atol=1e-9) != matters


@pytest.mark.parametrize("dims", [2, 3])
def test_the_default_looks_the_same_from_any_side(dims):
    cos, sin = math.cos(2), math.sin(2)
    turn = [[-1, 0], [0, 1]] if dims == 2 else [[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]]
    network, clip = small_network("irn", "default", dims), random_clip(7, dims=dims)
    assert_close(network(batch_of(clip @ torch.tensor(turn, dtype=clip.dtype))), network(batch_of(clip)))


def test_degenerate_clips_give_finite_predictions_and_gradients(network):
    nobody, one_joint, one_point = random_clip(5) * torch.nan, random_clip(5) * torch.nan, random_clip(5) * 0 + 1
    one_joint[2, 1, 4] = 5
    for clips in ([nobody], [one_joint], [one_point], [nobody, one_joint, one_point]):
        logits = network.train()(batch_of(*clips))
        assert logits.isfinite().all()
        assert all(each.isfinite().all() for each in torch.autograd.grad(logits.sum(), list(network.parameters())))


def test_batch_norm_is_torchs_on_the_real_rows():
    values, real = torch.randn(6, 3, 4), torch.rand(6, 3) < 0.6
    expected = torch.nn.functional.batch_norm(values[real], None, None, training=True, eps=1e-4)
    assert_close(MaskedBatchNorm(4)(values, real)[real], expected)


@pytest.mark.parametrize(("name", "preset"), [("irn", "paper"), ("irn", "default"), ("irn_fc1_central", "paper")])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-3), (torch.bfloat16, 0.2)])
def test_training_in_lower_precision_follows_float64(name, preset, device, dtype, tolerance):
    """In bf16, rounding can hand a maximum, and its whole gradient, to another person or window."""

    def gradient(network, batch, targets):
        with torch.autocast(
            targets.device.type, dtype, enabled=targets.dtype != torch.float64 and dtype == torch.bfloat16
        ):
            loss = network.train().losses(batch, targets).sum()
        return torch.cat(
            [each.flatten().cpu().double() for each in torch.autograd.grad(loss, list(network.parameters()))]
        )

    exact, rounded = (small_network(name, preset, dropout=0.0, g=(16, 16, 8), batch_norm=False) for _ in range(2))
    rounded.to(device, torch.float32)
    for seed in (0, 10):
        batch, targets = batch_of(*(random_clip(9 - n, missing=0.1, seed=seed + n) for n in range(3))), torch.eye(3)
        expected = gradient(exact, batch, targets.double())
        found = gradient(rounded, batch.mapped(lambda tensor: tensor.to(device)), targets.to(device))
        assert (found - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_explanations_equal_finite_differences(device):
    network = small_network("irn", "default").to(device)
    clip = random_clip(7)
    clip[:, :, 14] = torch.nan
    batch = batch_of(clip).mapped(lambda tensor: tensor.to(device))
    with torch.inference_mode():
        explained = network.explain(batch)
    assert sum(each.sum() for each in explained.values()).item() == pytest.approx(1)

    def rise(kind):
        emphasis = {each: torch.ones(1, 15, 15, dtype=torch.float64, device=device) for each in ("inter", "intra")}
        before = network(batch, emphasis).softmax(1).max().logit()
        shares = explained[f"{kind}_pairs"][0]
        assert not shares[14].any() and torch.equal(shares, shares.T)
        i, k = divmod(int(shares.triu(1).argmax()), 15)
        emphasis[kind][0, [i, k], [k, i]] += 1e-5
        return ((network(batch, emphasis).softmax(1).max().logit() - before) / 1e-5).item() / shares[i, k].item()

    assert rise("inter") == pytest.approx(rise("intra"), rel=1e-3)
    assert rise("inter") > 0


class FromJoints(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, joints, steps):
        return self.network(Batch(steps, None, None, None, joints))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "preset"), [("irn", "default"), ("irn", "paper"), ("irn_naive_central", "paper")])
def test_onnx_takes_any_batch_and_length(name, preset, tmp_path):
    settings = replace(recipe_of(name, preset).network, g=(8, 8), f=(8, 8))
    module, example = FromJoints(settings.build(Shape(3, 2, dims=3))).eval(), batch_of(*[random_clip(20, dims=3)] * 2)
    shapes = {0: "clips", 1: "length"}, {0: "clips"}
    torch.onnx.export(module, (example.joints.float(), example.steps), tmp_path / "irn.onnx", dynamic_shapes=shapes)
    session = onnxruntime.InferenceSession(tmp_path / "irn.onnx")
    for lengths in ([1], [9], [3, 40, 17]):
        batch = batch_of(*(random_clip(steps, dims=3, missing=0.2) for steps in lengths))
        batch.joints[0, :, 0] = torch.nan
        (found,) = session.run(None, {"joints": batch.joints.float().numpy(), "steps": batch.steps.numpy()})
        assert_close(torch.from_numpy(found), module(batch.joints.float(), batch.steps), atol=1e-4, rtol=1e-4)
