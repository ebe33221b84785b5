"""H-LSTCM and its baselines, composed of a description, LSTMs, a way to merge people, and a classifier."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from hlstcm.batch import Batch
from hlstcm.models.attention import Attention
from hlstcm.models.hlstcm.description import Describer
from hlstcm.models.hlstcm.recurrences import CoLstm, Lstm
from hlstcm.models.hlstcm.settings import HierarchySettings
from hlstcm.models.network import Network
from hlstcm.recipe import Shape


class States(NamedTuple):
    """What is classified. There is one voter, except in B3, where each person is one."""

    values: Tensor
    """(steps, clips, voters, width)."""
    present: Tensor
    """(steps, clips, voters) bool."""
    cell_gates: tuple[Tensor, ...] = ()
    """(steps, clips, people, cells) for each Co-LSTM."""
    attention: Tensor | None = None


class HierarchicalNetwork(Network):
    def __init__(self, settings: HierarchySettings, shape: Shape) -> None:
        super().__init__()
        self.settings = settings
        self.teams = 2 if shape.teams else 1
        # In narrow recurrences, casting to bf16 costs more than it saves.
        self.suits_bf16 = max(settings.person_cells, settings.group_cells) >= 256
        merge, cells = settings.merge, settings.group_cells
        self.describer = Describer(settings.description, shape)
        width = self.describer.width
        self.person_lstm = None
        if settings.person_lstm:
            self.person_lstm = Lstm(width, settings.person_cells, settings.person_outputs)
            width = settings.person_outputs
        self.attend = Attention(width, shape.actors) if shape.actors else None
        slots = 1 if settings.shared_weights else shape.people // self.teams
        self.co_lstms = nn.ModuleList(CoLstm(width, cells, slots) for _ in range(self.teams) if merge == "co_lstm")
        tied = merge == "concatenate" or (merge == "co_lstm" and not settings.shared_weights)
        self.head_count = shape.people if tied else None
        width = {
            "co_lstm": self.teams * cells,
            "max": self.teams * width,
            "box": self.teams * width,
            "concatenate": shape.people * width,
            "scores": width,
        }[merge]
        self.top_lstm = None
        if merge == "max" or (shape.teams and merge in ("co_lstm", "box")):
            self.top_lstm = Lstm(width, cells, cells)
            width = cells
        self.classifier = nn.Linear(2 * width if settings.readout == "mean_and_max" else width, shape.classes)

    def forward(self, batch: Batch) -> Tensor:
        states = self._states(batch)
        scores = self._scores(self._read_out(states))
        if self.settings.one_against_rest:
            scores = functional.logsigmoid(scores)
        return (scores.log_softmax(-1) + _shares(states.present, scores.dtype).log()[..., None]).logsumexp(1)  # 8

    def losses(self, batch: Batch, targets: Tensor) -> Tensor:
        states = self._states(batch)
        if self.settings.loss_at_every_step:
            losses = (self._loss(self._scores(states.values), targets) * states.present).sum(0)
        else:
            losses = self._loss(self._scores(self._read_out(states)), targets)  # 19
        return (losses * _shares(states.present, losses.dtype)).sum(1)

    def attention(self, batch: Batch) -> Tensor | None:
        return self._states(batch).attention

    def explain(self, batch: Batch) -> dict[str, Tensor]:
        """As "cell_gates", (clips, steps, people): the mean of each person's cell gate, NaN where they are absent."""
        if not self.co_lstms:
            return {}
        gates = torch.cat(self._states(batch).cell_gates, dim=2).mean(-1).transpose(0, 1)
        return {"cell_gates": gates[..., : batch.present.shape[2]].masked_fill(~batch.present, torch.nan)}

    def _states(self, batch: Batch) -> States:
        merge = self.settings.merge
        if merge == "box":
            batch = _as_one_box_each(batch, self.teams)
        x, present = self.describer(batch).transpose(0, 1), batch.present.transpose(0, 1)
        if self.person_lstm is not None:
            dynamics = self.person_lstm(x, present)
            x = x + dynamics if self.settings.residual else dynamics
        if merge == "scores":
            return States(x, present)
        if self.head_count is not None:
            x, present = _widened(x, present, self.head_count)

        anybody = present.any(2, keepdim=True)
        gates: tuple[Tensor, ...] = ()
        attention = self.attend(x.transpose(0, 1), batch.present, batch) if self.attend else None
        if merge == "co_lstm":
            teams = zip(self.co_lstms, x.chunk(self.teams, dim=2), present.chunk(self.teams, dim=2), strict=True)
            outputs, gates = zip(*(co_lstm(team, here, attention) for co_lstm, team, here in teams), strict=True)
            x = torch.stack(outputs, dim=2)
        elif merge == "max":
            x = _pooled_by_max(x.unflatten(2, (self.teams, -1)), present.unflatten(2, (self.teams, -1)), dim=3)
        x = x.flatten(2).unsqueeze(2)
        if self.top_lstm is not None:
            x = self.top_lstm(x, anybody)
        return States(x, anybody, gates, attention)

    def _read_out(self, states: States) -> Tensor:
        """(clips, voters, width). Recurrences hold still through padding, so the last step is the last real one."""
        values, present = states.values, states.present
        if self.settings.readout == "last":
            return values[-1]
        mean = (values * present[..., None]).sum(0) / present.sum(0).clamp(min=1)[..., None]
        return mean if self.settings.readout == "mean" else torch.cat([mean, _pooled_by_max(values, present, 0)], -1)

    def _scores(self, values: Tensor) -> Tensor:
        scores = self.classifier(values).to(self.classifier.weight.dtype)
        return scores.tanh() if self.settings.tanh_scores else scores  # 7

    def _loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        """(..., clips, voters, classes) scores against (clips, classes) probabilities -> (..., clips, voters)."""
        targets = targets[:, None].expand_as(scores)
        if self.settings.one_against_rest:
            return functional.binary_cross_entropy_with_logits(scores, targets, reduction="none").sum(-1)
        return -(targets * scores.log_softmax(-1)).sum(-1)  # 17


def _shares(present: Tensor, dtype: torch.dtype) -> Tensor:
    """(clips, voters): equal shares for the voters who ever appear, or for all of them in an empty clip."""
    seen = present.any(0)
    voting = (seen | ~seen.any(1, keepdim=True)).to(dtype)
    return voting / voting.sum(1, keepdim=True)


def _pooled_by_max(values: Tensor, present: Tensor, dim: int) -> Tensor:
    """The largest of the values that are present, or zero where none is."""
    pooled = values.masked_fill(~present[..., None], -torch.inf).amax(dim)
    return pooled.masked_fill(~present.any(dim)[..., None], 0)


def _widened(x: Tensor, present: Tensor, people: int) -> tuple[Tensor, Tensor]:
    """With absent people added, up to the head count that a network's weights are tied to."""
    missing = people - present.shape[2]
    if missing < 0:
        raise ValueError(f"this network has weights for {people} people, and was given {present.shape[2]}")
    return (functional.pad(x, (0, 0, 0, missing)), functional.pad(present, (0, missing))) if missing else (x, present)


def _as_one_box_each(batch: Batch, teams: int) -> Batch:
    """Each team as one person: the box around its members, whose "group" stream they all carry."""

    def largest(values: Tensor) -> Tensor:
        members = values.nan_to_num(-torch.inf).unflatten(2, (teams, -1))
        return members.amax(3).masked_fill(values.isnan().unflatten(2, (teams, -1)).all(3), torch.nan)

    boxes = torch.cat([-largest(-batch.boxes[..., :2]), largest(batch.boxes[..., 2:])], dim=-1)
    streams = {name: largest(stream) for name, stream in batch.streams.items()}
    return replace(batch, present=batch.present.unflatten(2, (teams, -1)).any(3), boxes=boxes, streams=streams)
