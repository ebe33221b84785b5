"""Where networks run, and in which precision."""

from collections.abc import Iterable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional


def best_device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


@cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """bf16 where the hardware has it. Elsewhere it would be emulated, which is slower than fp32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities = torch.cpu.get_capabilities()
        native = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if native else torch.float32


def relu_layers(values: Tensor, layers: Iterable[tuple[Tensor, Tensor]], training: bool) -> Tensor:
    """`values` through linear layers, each a weight and a bias, with a ReLU after each.

    Training in fp32 on a CPU goes through oneDNN. Torch would give it to MKL, which is half as fast on AMD's CPUs.
    """
    rows = values.flatten(0, -2)
    if training and rows.is_cpu and rows.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        rows = rows.to_mkldnn()
    for weight, bias in layers:
        rows = functional.linear(rows, weight, bias).relu_()
    return (rows.to_dense() if rows.is_mkldnn else rows).view(*values.shape[:-1], rows.shape[-1])
