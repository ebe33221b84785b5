"""Products with a large weight matrix that is used at every step of a recurrence."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from features.devices import suits_onednn

LARGE = 2**18
"""Weights in a matrix. Below this, calling a product costs more than computing it, and plain autograd is fastest."""


def multiplier(weight: Tensor, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    """x -> x @ weight.T, for one forward and backward pass. Large matrices are multiplied in `dtype`.

    Autograd would compute a full-size gradient at every step and add them up, which is bound by memory. Here the steps
    record their operands, and the gradient is one product over all of them.
    """
    if weight.numel() < LARGE:
        return partial(functional.linear, weight=weight)
    tape = _Tape(weight.detach().to(dtype))
    link = _WeightGradient.apply(weight, tape)
    return lambda x: _Product.apply(x.to(dtype).flatten(0, -2), link, tape).unflatten(0, x.shape[:-1])


def _product(left: Tensor, right: Tensor) -> Tensor:
    """left @ right.T."""
    return functional.linear(left.to_mkldnn(), right).to_dense() if suits_onednn(left) else left @ right.T


class _Tape:
    def __init__(self, weight: Tensor) -> None:
        self.weight = weight
        self.inputs: list[Tensor] = []
        self.output_gradients: list[Tensor] = []

    @cached_property
    def transposed(self) -> Tensor:
        """oneDNN would copy a view at every step."""
        return self.weight.T.contiguous() if suits_onednn(self.weight) else self.weight.T


class _WeightGradient(torch.autograd.Function):
    """Gives an empty tensor that every product depends on, so that its backward pass runs after all of theirs."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, tape: _Tape) -> Tensor:
        ctx.tape = tape
        ctx.set_materialize_grads(False)
        return weight.new_empty(0)

    @staticmethod
    def backward(ctx: Any, _: None) -> tuple[Tensor, None]:
        tape = ctx.tape
        gradient = _product(torch.cat(tape.output_gradients).T, torch.cat(tape.inputs).T)
        tape.inputs.clear()
        tape.output_gradients.clear()
        return gradient, None


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, link: Tensor, tape: _Tape) -> Tensor:
        ctx.tape = tape
        ctx.save_for_backward(x)
        return _product(x, tape.weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, None, None]:
        tape = ctx.tape
        tape.inputs.extend(ctx.saved_tensors)
        tape.output_gradients.append(gradient)
        return _product(gradient, tape.transposed) if ctx.needs_input_grad[0] else None, None, None
