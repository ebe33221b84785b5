"""The LSTM (equations 1 to 6) and the Concurrent LSTM (equations 9 to 16).

Whatever does not depend on the previous step is computed for all steps at once, and gates are stacked so that a step
has one recurrent product. Under mixed precision, memories keep the precision of the weights.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Lstm(nn.Module):
    """Gates are stacked as input, forget, modulation, output. Fewer outputs than cells are a projection of them."""

    def __init__(self, inputs: int, cells: int, outputs: int) -> None:
        super().__init__()
        self.input_weight = _uniform(4 * cells, inputs, cells=cells)
        self.recurrent_weight = _uniform(4 * cells, outputs, cells=cells)
        self.bias = _uniform(4 * cells, cells=cells)
        self.projection = _uniform(outputs, cells, cells=cells) if outputs != cells else None

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        """(steps, ..., inputs) -> (steps, ..., outputs). Where not `present`, memory and output hold still."""
        rows = functional.linear(x.flatten(1, -2), self.input_weight)
        h = self.bias.new_zeros(rows.shape[1], self.recurrent_weight.shape[1])
        c = self.bias.new_zeros(rows.shape[1], len(self.bias) // 4)
        states = []
        for driven, here in zip(rows, present.reshape(len(x), -1, 1), strict=True):
            i, f, g, o = (driven + functional.linear(h, self.recurrent_weight) + self.bias).chunk(4, dim=-1)
            c = torch.where(here, _remembered(c, i, f, g), c)  # 1, 2, 4, 5
            output = o.sigmoid() * c.tanh()  # 3, 6
            h = torch.where(here, output if self.projection is None else functional.linear(output, self.projection), h)
            states.append(h)
        return torch.stack(states).unflatten(1, x.shape[1:-1])


class CoLstm(nn.Module):
    """A sub-memory per person, whose cell gates let it into one co-memory.

    There are `slots` sets of weights: one per person, or a single set that any number of people share.
    """

    def __init__(self, inputs: int, cells: int, slots: int) -> None:
        super().__init__()
        self.cells, self.slots = cells, slots
        # Per slot: input, forget, modulation, cell and output gate.
        self.input_weights = nn.ParameterList(_uniform(5 * cells, inputs, cells=cells) for _ in range(slots))
        # Input, forget and modulation gate of each slot, then the cell and output gate, which are common to all.
        self.recurrent_weight = _uniform((3 * slots + 2) * cells, cells, cells=cells)
        self.bias = _uniform((3 * slots + 2) * cells, cells=cells)

    def forward(self, x: Tensor, present: Tensor, attention: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """(steps, clips, people, inputs) -> outputs (steps, clips, cells), cell gates (steps, clips, people, cells).

        An absent person adds nothing, and their sub-memory holds still. So does the output when nobody is there.
        `attention`, (clips, people), weighs each person in sums 14 and 15.
        """
        cells, here = self.cells, present[..., None]
        parts = zip(self.input_weights, x.chunk(self.slots, dim=2), strict=True)
        driven = torch.cat([functional.linear(part, weight) for weight, part in parts], dim=2).to(self.bias.dtype)
        own, cell_gate, output = driven.split([3 * cells, cells, cells], dim=-1)
        # Infinite inputs shut the input and cell gates and open the forget gate, with no work in the loop.
        shut = torch.zeros_like(cell_gate[..., :1]).masked_fill(~here, -torch.inf)
        own = own + functional.pad(torch.cat([shut, -shut], dim=-1), (0, 1)).repeat_interleave(cells, dim=-1)
        weights = 1 if attention is None else attention[..., None]
        cell_gate, output = cell_gate + shut, (output * here * weights).sum(2, keepdim=True)

        h, c = torch.zeros_like(output[0]), torch.zeros_like(cell_gate[0])
        states, gates = [], []
        for own_x, cell_gate_x, output_x, anybody in zip(own, cell_gate, output, here.any(2, True), strict=True):
            recurrent = functional.linear(h, self.recurrent_weight) + self.bias
            own_h, cell_gate_h, output_h = recurrent.split([3 * self.slots * cells, cells, cells], -1)
            c = _remembered(c, *(own_x + own_h.view(len(h), self.slots, -1)).chunk(3, dim=-1))  # 9 to 12
            gate = (cell_gate_x + cell_gate_h).sigmoid()  # 13
            gate = gate if attention is None else gate * weights
            co_memory = (gate * c).sum(1, keepdim=True)  # 14
            h = torch.where(anybody, (output_x + output_h).sigmoid() * co_memory.tanh(), h)  # 15, 16
            states.append(h)
            gates.append(gate)
        return torch.stack(states).squeeze(2), torch.stack(gates)


def _remembered(c: Tensor, i: Tensor, f: Tensor, g: Tensor) -> Tensor:
    """A memory cell's next value, from its gates before their nonlinearities."""
    return torch.addcmul(f.sigmoid() * c, i.sigmoid(), g.tanh())


def _uniform(*shape: int, cells: int) -> nn.Parameter:
    """Torch's initialisation of an LSTM. The paper states none."""
    return nn.Parameter(torch.empty(shape).uniform_(-(cells**-0.5), cells**-0.5))
