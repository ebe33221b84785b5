"""One IRN training step at the paper's sizes, against eager fp32 PyTorch: python -m benchmarks.irn_step"""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.measuring import Step, compare, hardware
from features.clips import Task
from features.devices import best_device
from hlstcm.batch import Batch
from hlstcm.models.irn.recipes import MODELS
from hlstcm.recipe import Context, Recipe, Shape
from hlstcm.training.update import Updater

WINDOWS, PAIRS, FRAMES, DIMS, CLASSES = 64, 450, 8, 3, 8
G = (2 * (FRAMES * DIMS + 2) + 2 * FRAMES - 1, 1000, 1000, 1000, 500)
F = (500, 500, 250, 250)


class Eager(nn.Module):
    """The inter model with distance and motion, all pairs of all windows in one batch. It masks nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.g = nn.Sequential(*(part for each in pairwise(G) for part in (nn.Linear(*each), nn.ReLU())))
        f = (part for each in pairwise(F) for part in (nn.Dropout(0.25), nn.Linear(*each), nn.ReLU()))
        self.f = nn.Sequential(*f, nn.Linear(F[-1], CLASSES))

    def forward(self, joints: Tensor) -> Tensor:
        c = joints.permute(0, 2, 3, 1, 4)
        index = torch.arange(15, device=c.device)
        objects = torch.cat([c.flatten(3), torch.stack([index, index // 3], 1).expand(WINDOWS, 2, -1, -1)], -1)
        ji, jk = torch.broadcast_tensors(objects[:, :, :, None], objects.flip(1)[:, :, None])
        ci, ck = c[:, :, :, None], c.flip(1)[:, :, None]
        distance, motion = (ci - ck).norm(dim=-1), (ci[..., :-1, :] - ck[..., 1:, :]).norm(dim=-1)
        return self.f(self.g(torch.cat([ji, jk, distance, motion], -1).flatten(1, 3)).mean(1))


def eager_step(recipe: Recipe, batch: Batch, targets: Tensor) -> Step:
    network = Eager().to(targets.device)
    optimiser = torch.optim.Adam(network.parameters(), recipe.training.learning_rate)

    def step() -> None:
        functional.cross_entropy(network(batch.joints), targets).backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def our_step(recipe: Recipe, batch: Batch, targets: Tensor, mixed_precision: bool) -> Step:
    """The update that `fit` makes."""
    network = recipe.network.build(Shape(CLASSES, 2, dims=DIMS)).to(targets.device)
    return partial(Updater(network, replace(recipe.training, mixed_precision=mixed_precision)), batch, targets)


def operations() -> int:
    """In `g`'s products as the paper writes them: forward, the weights' gradients, and the hidden layers' gradients."""
    return 2 * WINDOWS * PAIRS * (3 * sum(inputs * outputs for inputs, outputs in pairwise(G)) - G[0] * G[1])


def random_batch() -> Batch:
    grid = (WINDOWS, FRAMES, 2)
    return Batch(
        steps=torch.full((WINDOWS,), FRAMES),
        present=torch.ones(grid, dtype=torch.bool),
        boxes=torch.rand(*grid, 4),
        teams=torch.full((WINDOWS, 2), -1),
        joints=torch.randn(*grid, 15, DIMS),
    )


def main() -> None:
    device = best_device()
    print(f"IRN training step, {WINDOWS} windows of {PAIRS} pairs, on {hardware(device)}")
    (recipe,) = MODELS["irn_inter_central"](Context("paper", "sbu", Task(tuple("abcdefgh")))).members.values()
    batch = random_batch().mapped(lambda tensor: tensor.to(device))
    arguments = recipe, batch, torch.rand(WINDOWS, CLASSES, device=device).softmax(-1)
    compare(partial(eager_step, *arguments), partial(our_step, *arguments), operations(), device)


if __name__ == "__main__":
    main()
