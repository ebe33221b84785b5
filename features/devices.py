"""Where networks run, and in which precision."""

from functools import cache

import torch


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


def suits_onednn(matrix: torch.Tensor) -> bool:
    """Whether to multiply it in oneDNN's layout. Torch gives dense fp32 to MKL, which is half as fast on AMD's CPUs."""
    return matrix.is_cpu and matrix.dtype == torch.float32 and torch.backends.mkldnn.is_available()


def keep_freed_memory() -> None:
    """Stops glibc from giving a step's activations back to the system, only to fault them in again for the next.

    Once it has freed a block of up to 32 MiB, it keeps twice that. The block is never touched, so this costs nothing.
    """
    torch.empty(31 << 20, dtype=torch.uint8)
