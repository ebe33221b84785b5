"""The IRN: `g` relates pairs of joints, their mean goes through `f`, and an LSTM reads `f` window by window."""

from collections.abc import Mapping
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from hlstcm.batch import Batch
from hlstcm.models.attention import Attention
from hlstcm.models.irn.joints import JOINTS, Views, bone_matrix, views_of
from hlstcm.models.irn.relations import Relations
from hlstcm.models.irn.settings import IRNSettings, Relation
from hlstcm.models.network import Network
from hlstcm.recipe import Shape

_SHORTCUT_GAIN = 0.1
"""Its thousands of inputs would otherwise make it learn far faster than `f`."""


class MaskedBatchNorm(nn.Module):
    """Batch normalisation whose statistics leave out padded windows and absent people."""

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def forward(self, values: Tensor, real: Tensor) -> Tensor:
        mean, variance = self.mean, self.variance
        if self.training:
            rows, shares = values.flatten(0, -2), real.flatten().to(values.dtype)
            shares = shares / shares.sum().clamp(min=1)
            mean = shares @ rows
            variance = shares @ (rows - mean).square()
            self.mean.lerp_(mean.detach(), 0.1)
            self.variance.lerp_(variance.detach(), 0.1)
        return (values - mean) * (variance + 1e-4).rsqrt()


class Branch(nn.Module):
    """One kind of relation, pooled: (clips, windows, people or 1, width)."""

    def __init__(self, kind: Relation, settings: IRNSettings, shape: Shape) -> None:
        super().__init__()
        self.per_person, self.side_by_side = settings.per_person, kind == "intra" and not settings.per_person
        self.relations = Relations(kind, settings, shape.dims)
        self.sparse = shape.actors is not None
        self.width = self.relations.width * (2 if self.side_by_side else 1)
        self.norm = MaskedBatchNorm(self.width) if settings.batch_norm else None

    def forward(self, views: Views, dtype: torch.dtype, emphasis: dict[str, Tensor] | None) -> Tensor:
        sums, counts = (
            self._of_those_present(views, dtype)
            if self.sparse and self.training
            else self.relations(views, dtype, emphasis)
        )
        if not (self.per_person or self.side_by_side):
            sums, counts = sums.sum(2, keepdim=True), counts.sum(2, keepdim=True)
        pooled, real = (sums / counts.clamp(min=0.5)).flatten(3), views.present
        if self.side_by_side:
            pooled = _side_by_side(pooled, real.any(1, keepdim=True))
        if not self.per_person:
            real = real.any(2, keepdim=True)
        return self.norm(pooled, real) if self.norm else pooled

    def _of_those_present(self, views: Views, dtype: torch.dtype) -> tuple[Tensor, ...]:
        """What `relations` gives, without the work on a crowd's empty slots: each person goes through as a clip."""
        present = views.present.any(1)
        packed = Views(*(None if each is None else each.transpose(1, 2)[present].unsqueeze(2) for each in views))  # type: ignore[arg-type]
        results = (each[:, :, 0] for each in self.relations(packed, dtype, None))
        return tuple(
            each.new_zeros(*present.shape, *each.shape[1:]).index_put((present,), each).transpose(1, 2)
            for each in results
        )


def _side_by_side(people: Tensor, present: Tensor) -> Tensor:
    """The mean of concat(a, b) over pairs of people with a before b. A lone person stands beside zeros."""
    here = present.to(people.dtype)
    count, rank = here.sum(2, keepdim=True), here.cumsum(2)
    times_first, times_second = torch.where(count > 1, count - rank, 1), rank - 1
    shares = here / (count * (count - 1) / 2).clamp(min=1)
    return (torch.stack([times_first * shares, times_second * shares], 2) @ people).flatten(2)[:, :, None]


def _layers(widths: tuple[int, ...], dropout: float) -> nn.Sequential:
    return nn.Sequential(
        *(nn.Sequential(nn.Dropout(dropout), nn.Linear(*each), nn.ReLU()) for each in pairwise(widths))
    )


def _summary(pooled: Tensor, counted: Tensor, occupied: Tensor) -> Tensor:
    """(clips, windows, people, width) -> (clips, 6 x width), whatever the order of the people.

    Their mean and their spread about it; and of each, the mean, the most and the least over the occupied windows.
    """
    shares = counted / counted.sum(2, keepdim=True).clamp(min=1)
    mean = (shares * pooled).sum(2)
    both = torch.cat([mean, (shares * (pooled - mean[:, :, None]).abs()).sum(2)], -1)
    usual = both.sum(1) / occupied.sum(1).clamp(min=1)
    departures = (both - usual[:, None]) * occupied
    return torch.cat([usual, usual + departures.amax(1), usual + departures.amin(1)], -1)


class IRNNetwork(Network):
    last_layers = ("classifier", "shortcut")
    bones: Tensor

    def __init__(self, settings: IRNSettings, shape: Shape) -> None:
        super().__init__()
        self.settings, self.actors = settings, shape.actors
        self.register_buffer("bones", bone_matrix(), persistent=False)
        branches: dict[str, Branch] = {kind: Branch(kind, settings, shape) for kind in settings.relations}
        self.branches = nn.ModuleDict(branches)
        widths = {kind: branch.width for kind, branch in branches.items()}
        if not settings.fuse_after_fc1:
            widths = {"all": sum(widths.values())}
        self.fc1 = nn.ModuleDict({name: _layers((n, settings.f[0]), settings.dropout) for name, n in widths.items()})
        f = (len(widths) * settings.f[0] * (2 if settings.per_person else 1), *settings.f[1:])
        self.attend = Attention(f[0] // 2, shape.actors) if shape.actors else None
        self.f = _layers(f, settings.dropout)
        self.dropout = nn.Dropout(settings.dropout)
        self.lstm = nn.LSTM(f[-1], settings.lstm, batch_first=True) if settings.lstm else None
        reads_f = settings.max_over_windows or not settings.lstm
        self.classifier = nn.Linear(settings.lstm + reads_f * f[-1], shape.classes)
        if std := settings.initial_std:
            for weight in self.parameters():
                if weight.ndim > 1:
                    nn.init.trunc_normal_(weight, 0, std, -2 * std, 2 * std)
                else:
                    nn.init.zeros_(weight)
        self.shortcut = nn.Linear(6 * sum(widths.values()), shape.classes) if settings.shortcut else None
        for weight in self.shortcut.parameters() if self.shortcut else ():
            nn.init.zeros_(weight)

    def forward(self, batch: Batch, emphasis: dict[str, Tensor] | None = None) -> Tensor:
        """`emphasis` is for `explain`."""
        return torch.stack(self._votes(batch, emphasis)).mean(0)

    def losses(self, batch: Batch, targets: Tensor) -> Tensor:
        """Each classifier must be right by itself."""
        votes = (each.to(targets.dtype) for each in self._votes(batch, None))
        return torch.stack([functional.cross_entropy(each, targets, reduction="none") for each in votes]).mean(0)

    def attention(self, batch: Batch) -> Tensor | None:
        return self.attend(*self._people(batch, self.bones.dtype, None)[1:], batch) if self.attend else None

    def _votes(self, batch: Batch, emphasis: dict[str, Tensor] | None) -> list[Tensor]:
        # Mixed precision is for `g` alone. Geometry needs the digits, and the rest is too small to gain.
        device = self.bones.device.type
        if torch.is_autocast_enabled(device):
            with torch.autocast(device, enabled=False):
                return self._logits(batch, torch.get_autocast_dtype(device), emphasis)
        return self._logits(batch, self.bones.dtype, emphasis)

    def _people(
        self, batch: Batch, dtype: torch.dtype, emphasis: dict[str, Tensor] | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The relations before and after the first layer of `f`, (clips, windows, people or 1, n), and who is there."""
        views = views_of(batch, self.bones, self.settings, self.actors)
        pooled = [branch(views, dtype, emphasis) for branch in self.branches.values()]
        joined = torch.cat(pooled, -1)
        read = zip(self.fc1.values(), pooled if self.settings.fuse_after_fc1 else [joined], strict=True)
        return joined, torch.cat([layer(each) for layer, each in read], -1), views.present

    def _logits(self, batch: Batch, dtype: torch.dtype, emphasis: dict[str, Tensor] | None) -> list[Tensor]:
        """Those of the classifier, and those of the shortcut if there is one."""
        pooled, states, here = self._people(batch, dtype, emphasis)
        present = here[..., None].to(states.dtype)
        occupied = present.amax(2)
        counted = present if self.settings.per_person else occupied[:, :, None]
        if self.settings.per_person:
            if self.attend:
                counted = present * self.attend(states, here, batch)[:, None, :, None]
            states = states * counted  # No state is below zero, so the absent never give the maximum.
            states = torch.cat([states.sum(2) / counted.sum(2).clamp(min=1), states.amax(2)], -1)
        logits = self.classifier(self._over_windows(self.f(states.flatten(2)) * occupied, occupied))
        if not self.shortcut:
            return [logits]
        return [logits, self.shortcut(_SHORTCUT_GAIN * self.dropout(_summary(pooled, counted, occupied)))]

    def _over_windows(self, states: Tensor, occupied: Tensor) -> Tensor:
        if not self.lstm:
            return states[:, 0]
        last = (occupied.cumsum(1) * occupied).argmax(1, keepdim=True).expand(-1, -1, self.settings.lstm)
        final = self.lstm(self.dropout(states))[0].gather(1, last)[:, 0]
        return torch.cat([final, self.dropout(states.amax(1))], 1) if self.settings.max_over_windows else final

    def start_from(self, parents: Mapping[str, Network]) -> None:
        """Each `g`, and for fusion at fc1 that layer too, from the network of that relation alone."""
        for kind, parent in parents.items():
            assert isinstance(parent, IRNNetwork)
            self.branches[kind].load_state_dict(parent.branches[kind].state_dict())
            if self.settings.fuse_after_fc1:
                self.fc1[kind].load_state_dict(parent.fc1[kind].state_dict())

    def take_over(self, other: Network) -> None:
        assert isinstance(other, IRNNetwork)
        super().take_over(other)
        for kind in self.branches.keys() & other.branches.keys():
            own, theirs = self.branches[kind], other.branches[kind]
            assert isinstance(own, Branch) and isinstance(theirs, Branch)
            own.relations.take_first_layer(theirs.relations)

    def explain(self, batch: Batch) -> dict[str, Tensor]:
        """`inter_pairs` and `intra_pairs`, (clips, 15, 15), symmetric, for the kinds of pair that this network has.

        Each is how fast the log-odds of the predicted class would rise if that pair of joints counted for more in the
        mean, or zero if they would fall, as a share of the total over all pairs.
        """
        kinds = [kind for kind in ("inter", "intra") if {kind, "naive"} & set(self.settings.relations)]
        # cuDNN has no backward pass for an LSTM in evaluation mode.
        with torch.inference_mode(False), torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
            emphasis = {kind: self.bones.new_ones(len(batch.steps), JOINTS, JOINTS).requires_grad_() for kind in kinds}
            logits = self(batch.mapped(torch.clone), emphasis).sort(descending=True).values
            slopes = torch.autograd.grad((logits[:, 0] - logits[:, 1:].logsumexp(1)).sum(), list(emphasis.values()))
        rises = torch.stack([(slope + slope.mT).clamp(min=0) for slope in slopes])
        shares = rises / rises.sum((0, 2, 3), keepdim=True).clamp(min=1e-12)
        return {f"{kind}_pairs": share for kind, share in zip(kinds, shares, strict=True)}
