"""This process's place among those that train one network together. Alone, it is the only worker."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Workers:
    device: torch.device
    rank: int = 0
    count: int = 1

    @classmethod
    def of_group(cls, device: torch.device) -> "Workers":
        return cls(device, distributed.get_rank(), distributed.get_world_size())

    def summed(self, values: Tensor) -> Tensor:
        if self.count > 1:
            distributed.all_reduce(values)
        return values

    def follow_first(self, tensors: Iterable[Tensor]) -> None:
        """Overwrite these with the first worker's."""
        if self.count > 1:
            for tensor in tensors:
                distributed.broadcast(tensor, 0)

    def from_first(self, read: Callable[[], bytes | None]) -> bytes | None:
        """What the first worker reads, on every worker."""
        data = read() if self.rank == 0 else None
        if self.count == 1:
            return data
        size = int(self.summed(torch.tensor([len(data or b"")], device=self.device)))
        if not size:
            return None
        sent = torch.frombuffer(bytearray(data or size), dtype=torch.uint8).to(self.device)
        self.follow_first([sent])
        return sent.cpu().numpy().tobytes()
