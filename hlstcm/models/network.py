"""What the training loop and prediction ask of a network."""

from collections.abc import Mapping

from torch import Tensor, nn
from torch.nn import functional

from hlstcm.batch import Batch


class Network(nn.Module):
    """Batch -> (clips, classes) logits. A training step neither reads values back from the device nor branches on
    them, so that a GPU is never kept waiting."""

    suits_bf16 = True
    """Whether `Training.mixed_precision` applies to it."""
    last_layers: tuple[str, ...] = ("classifier",)
    """The names of its linear layers that have an output for each class."""

    def forward(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def losses(self, batch: Batch, targets: Tensor) -> Tensor:
        """(clips,) training losses against (clips, classes) target probabilities."""
        return functional.cross_entropy(self(batch).to(targets.dtype), targets, reduction="none")

    def start_from(self, parents: Mapping[str, "Network"]) -> None:
        """Take over weights from the networks that `Recipe.starts_from` names, trained on the same clips."""
        raise NotImplementedError(f"{type(self).__name__} starts from random weights only")

    def take_over(self, other: "Network") -> None:
        """Take every weight that fits from a network of this kind, which may have other settings and another shape."""
        shapes = {name: each.shape for name, each in self.state_dict().items()}
        fitting = {name: each for name, each in other.state_dict().items() if each.shape == shapes.get(name)}
        self.load_state_dict(fitting, strict=False)

    def attention(self, batch: Batch) -> Tensor | None:
        """(clips, people): how much each person counted, if it has learnt who matters."""
        return None

    def explain(self, batch: Batch) -> dict[str, Tensor]:
        """What the network attended to in each clip, by name, for the report."""
        return {}
