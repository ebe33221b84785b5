"""One H-LSTCM training step at the paper's sizes, against eager fp32 PyTorch: python -m benchmarks.hlstcm_step"""

import warnings
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.measuring import Step, compare, hardware
from features.clips import Task
from features.devices import best_device
from hlstcm.batch import Batch
from hlstcm.models.hlstcm.recipes import paper_recipe
from hlstcm.recipe import Context, Recipe, Shape
from hlstcm.training.update import Updater

CLIPS, CLASSES = 16, 6
FEATURES, CELLS, OUTPUTS, CO_CELLS = 4096, 2048, 1024, 512
CASES = {"ut": 2, "cad": 12}
"""The dataset whose number of steps is used -> people."""


class Eager(nn.Module):
    """Torch's LSTM, then the Co-LSTM a step and a person at a time. It masks nobody."""

    def __init__(self, people: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(FEATURES, CELLS, proj_size=OUTPUTS, batch_first=True)
        self.inputs = nn.ModuleList(nn.Linear(OUTPUTS, 5 * CO_CELLS, bias=False) for _ in range(people))
        self.own = nn.ModuleList(nn.Linear(CO_CELLS, 3 * CO_CELLS) for _ in range(people))
        self.common = nn.Linear(CO_CELLS, 2 * CO_CELLS)
        self.classifier = nn.Linear(CO_CELLS, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        dynamics = self.lstm(x.transpose(1, 2).flatten(0, 1))[0].unflatten(0, (len(x), -1))
        h = x.new_zeros(len(x), CO_CELLS)
        c = [h] * len(self.own)
        for step in dynamics.unbind(2):
            cell_gate, output = self.common(h).chunk(2, dim=-1)
            co_memory = torch.zeros_like(h)
            for s, person in enumerate(step.unbind(1)):
                own, cell_gate_x, output_x = self.inputs[s](person).split([3 * CO_CELLS, CO_CELLS, CO_CELLS], dim=-1)
                i, f, g = (own + self.own[s](h)).chunk(3, dim=-1)
                c[s] = f.sigmoid() * c[s] + i.sigmoid() * g.tanh()
                co_memory = co_memory + (cell_gate_x + cell_gate).sigmoid() * c[s]
                output = output + output_x
            h = output.sigmoid() * co_memory.tanh()
        return self.classifier(h).tanh()


def eager_step(recipe: Recipe, batch: Batch, targets: Tensor) -> Step:
    network = Eager(batch.present.shape[2]).to(targets.device)
    optimiser = torch.optim.SGD(network.parameters(), recipe.training.learning_rate, recipe.training.momentum)

    def step() -> None:
        functional.cross_entropy(network(batch.streams["appearance"]), targets).backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def our_step(recipe: Recipe, batch: Batch, targets: Tensor, mixed_precision: bool) -> Step:
    """The update that `fit` makes."""
    shape = Shape(CLASSES, batch.present.shape[2], widths={"appearance": FEATURES})
    network = recipe.network.build(shape).to(targets.device)
    return partial(Updater(network, replace(recipe.training, mixed_precision=mixed_precision)), batch, targets)


def operations(steps: int, people: int) -> int:
    """In the matrix products of a step: forward, the weights' gradients, and those of all inputs but the features."""
    per_person = 4 * CELLS * OUTPUTS + CELLS * OUTPUTS + 5 * CO_CELLS * OUTPUTS + 3 * CO_CELLS**2
    return 2 * CLIPS * steps * (people * (2 * 4 * CELLS * FEATURES + 3 * per_person) + 3 * 2 * CO_CELLS**2)


def random_batch(steps: int, people: int) -> Batch:
    grid = (CLIPS, steps, people)
    return Batch(
        steps=torch.full((CLIPS,), steps),
        present=torch.ones(grid, dtype=torch.bool),
        boxes=torch.rand(*grid, 4),
        teams=torch.full((CLIPS, people), -1),
        streams={"appearance": torch.randn(*grid, FEATURES).relu()},
    )


def main() -> None:
    warnings.filterwarnings("ignore", "LSTM with projections")  # Torch's own, in the baseline.
    device = best_device()
    print(f"H-LSTCM training step, {CLIPS} clips, on {hardware(device)}")
    for dataset, people in CASES.items():
        recipe = paper_recipe(Context("paper", dataset, Task(tuple("abcdef"), people)))
        steps = recipe.sampling.steps
        batch = random_batch(steps, people).mapped(lambda tensor: tensor.to(device))
        arguments = recipe, batch, torch.rand(CLIPS, CLASSES, device=device).softmax(-1)
        print(f"{people} people, {steps} steps")
        compare(partial(eager_step, *arguments), partial(our_step, *arguments), operations(steps, people), device)


if __name__ == "__main__":
    main()
