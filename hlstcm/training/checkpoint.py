"""A run's state at the end of an epoch, as safetensors."""

import json
from dataclasses import dataclass, field
from typing import Protocol

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from hlstcm.models.network import Network


class Checkpoint(Protocol):
    """Where one run keeps its latest state. `write` must replace the whole of it or nothing."""

    def read(self) -> bytes | None: ...

    def write(self, data: bytes, /) -> None: ...


@dataclass
class Progress:
    """Random numbers are no part of this, since each epoch is seeded afresh."""

    run: str
    """Names the recipe, the seed and the labels. Another run's checkpoint is ignored."""
    network: Network
    optimiser: torch.optim.Optimizer
    average: dict[str, Tensor]
    curve: list[dict[str, float]] = field(default_factory=list)

    def to_bytes(self) -> bytes:
        text = json.dumps({"run": self.run, "curve": self.curve})
        tensors = {"progress": torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)}
        parts = {"network": self.network.state_dict(), "average": self.average, **self.optimiser.state_dict()["state"]}
        for part, values in parts.items():
            tensors |= {
                f"{part}/{name}": value.cpu().contiguous().clone()
                for name, value in values.items()
                if value is not None
            }
        return save(tensors)

    def restore(self, data: bytes) -> None:
        """A damaged checkpoint is ignored too: starting again gives the same weights."""
        try:
            tensors = load(data)
            saved = json.loads(tensors.pop("progress").numpy().tobytes())
        except (SafetensorError, KeyError, ValueError):
            return
        if saved["run"] != self.run:
            return
        parts: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            part, name = key.split("/", 1)
            parts.setdefault(part, {})[name] = value.clone()
        self.network.load_state_dict(parts.pop("network"))
        for name, value in parts.pop("average", {}).items():
            self.average[name].copy_(value)
        state = {int(index): values for index, values in parts.items()}
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": state})
        self.curve = saved["curve"]
