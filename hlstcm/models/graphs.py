"""A network's losses and their gradients, replayed from CUDA graphs.

A recurrence is thousands of tiny kernels, and launching one from Python takes longer than running it.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from hlstcm.batch import Batch

Losses = Callable[[Batch, Tensor], Tensor]

_MOST_SHAPES = 4
"""Each graph keeps its activations. Batches of any further shape run without one."""


class Graphs:
    """A pair of graphs for each shape of batch. A network that has buffers must update them in place."""

    def __init__(self) -> None:
        self._captured: dict[object, _Captured] = {}

    def losses(self, network: nn.Module, compute: Losses, batch: Batch, targets: Tensor) -> Tensor:
        """`compute(batch, targets)`, differentiable in the weights of `network`."""
        weights, shapes = list(network.parameters()), [each.shape for each in _tensors(batch, targets)]
        key = (*shapes, *batch.streams, *(each.data_ptr() for each in weights), torch.is_autocast_enabled("cuda"))
        if key not in self._captured:
            if len(self._captured) == _MOST_SHAPES:
                return compute(batch, targets)
            self._captured[key] = _Captured(_Method(network, compute), batch, targets)
        for kept, given in zip(self._captured[key].inputs, _tensors(batch, targets), strict=True):
            kept.copy_(given)
        return _Replay.apply(self._captured[key], *weights)


def _tensors(batch: Batch, targets: Tensor) -> list[Tensor]:
    fields = batch.steps, batch.present, batch.boxes, batch.teams, batch.joints, *batch.streams.values(), targets
    return [each for each in fields if each is not None]


class _Method(nn.Module):
    """`functional_call` can only call `forward`."""

    def __init__(self, network: nn.Module, compute: Losses) -> None:
        super().__init__()
        self.network, self.forward = network, compute


class _Captured:
    """torch.cuda.make_graphed_callables would fail whenever another thread is sending the next batch."""

    def __init__(self, method: _Method, batch: Batch, targets: Tensor) -> None:
        arguments = batch.mapped(torch.clone), targets.clone()
        self.inputs, self.replays = _tensors(*arguments), 0
        # The same memory under new names: the weights' own autograd nodes belong to a stream that is not captured.
        aliases = {name: weight.detach().requires_grad_() for name, weight in method.named_parameters()}
        weights, stream = list(aliases.values()), torch.cuda.Stream(targets.device)
        copies = {name: buffer.clone() for name, buffer in method.named_buffers()}
        stream.wait_stream(torch.cuda.current_stream(targets.device))
        with torch.random.fork_rng([targets.device]), stream:  # Libraries set themselves up on their first call.
            torch.autograd.grad(torch.func.functional_call(method, (aliases, copies), arguments).sum(), weights)
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.forward, None, stream, "thread_local"):
            losses = torch.func.functional_call(method, aliases, arguments)
        self.losses, self.loss_gradients = losses.detach(), torch.empty_like(losses)
        with torch.cuda.graph(self.backward, self.forward.pool(), stream, "thread_local"):
            self.gradients = torch.autograd.grad(losses, weights, self.loss_gradients)


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, captured: _Captured, *weights: Tensor) -> Tensor:
        captured.forward.replay()
        captured.replays += 1
        ctx.captured, ctx.replay = captured, captured.replays
        return captured.losses.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        captured = ctx.captured
        if ctx.replay != captured.replays:
            raise RuntimeError("on a GPU, each call of `losses` needs its one backward pass before the next call")
        captured.replays += 1
        captured.loss_gradients.copy_(gradient)
        captured.backward.replay()
        return None, *(each.clone() for each in captured.gradients)
