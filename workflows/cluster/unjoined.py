"""A Ray Train backend for workers that do not talk to each other. Ray's controller imports this, so it stays light."""

from dataclasses import dataclass

from ray.train import BackendConfig


@dataclass
class Unjoined(BackendConfig):
    """Sets up no torch process group, which would cost time and open a port on every network interface."""

    backend: str | None = None
    """TorchTrainer fills this in."""
