"""The IRN: `g` relates pairs of joints, their mean goes through `f`, and an LSTM reads `f` window by window."""

from collections.abc import Mapping
from itertools import pairwise

import torch
from torch import Tensor, nn

from features.devices import fast_dtype
from hlstcm.batch import Batch
from hlstcm.models.irn.settings import IRN
from hlstcm.models.irn.windows import cut_windows, filled, masked_mean, normalised
from hlstcm.models.network import Network
from hlstcm.recipe import Shape


def _layers(widths: tuple[int, ...], dropout: float) -> nn.Sequential:
    return nn.Sequential(
        *(nn.Sequential(nn.Dropout(dropout), nn.Linear(*pair), nn.ReLU(True)) for pair in pairwise(widths))
    )


class Relations(nn.Module):
    def __init__(self, kind: str, settings: IRN, dims: int) -> None:
        super().__init__()
        self.kind, self.settings = kind, settings
        inputs = 2 * (dims * settings.window + 2) + settings.distance_and_motion * (2 * settings.window - 1)
        self.g = _layers((inputs, *settings.g), 0)
        self.width = settings.g[-1] * (2 if kind == "intra" else 1)

    def forward(self, joints: Tensor, known: Tensor) -> Tensor:
        people = joints.shape[2]
        index = torch.arange(15, device=joints.device).repeat(people)[:, None].to(joints.dtype)
        joints, known = joints.flatten(2, 3), known.flatten(2, 3)
        everyone = range(15 * people)
        inter = [(i, k) for i in everyone for k in everyone if i // 15 != k // 15]
        intra = [(i, k) for i in everyone for k in everyone if i // 15 == k // 15 and i < k]
        pairs = {"inter": inter, "intra": intra, "naive": inter + intra}[self.kind]
        first, second = torch.tensor(pairs, device=joints.device).T
        names = torch.cat([index, index // 3], -1).expand(*known.shape, 2)
        objects = torch.cat([joints.flatten(-2), names], -1)
        parts = [objects[:, :, first], objects[:, :, second]]
        if self.settings.distance_and_motion:
            one, other = joints[:, :, first], joints[:, :, second]
            parts += [(one - other).square().sum(-2).sqrt(), (one[..., :-1] - other[..., 1:]).square().sum(-2).sqrt()]
        fast = self.training and fast_dtype(joints.device) == torch.bfloat16
        with torch.autocast(joints.device.type, torch.bfloat16, enabled=fast):
            related = self.g(torch.cat(parts, -1))
        valid = (known[:, :, first] & known[:, :, second])[..., None]
        if self.kind == "intra":
            each = masked_mean(related.unflatten(2, (people, -1)), valid.unflatten(2, (people, -1)), 3)
            return each[:, :, :2].flatten(2).to(joints.dtype)
        return masked_mean(related, valid, 2).flatten(2).to(joints.dtype)


class IRNNetwork(Network):
    def __init__(self, settings: IRN, shape: Shape) -> None:
        super().__init__()
        self.settings = settings
        self.relations = nn.ModuleDict({kind: Relations(kind, settings, shape.dims) for kind in settings.relations})
        own = settings.f[:1] if settings.fuse_after_fc1 else ()
        self.fc1 = nn.ModuleDict({k: _layers((r.width, *own), settings.dropout) for k, r in self.relations.items()})
        joined = sum((r.width, *own)[-1] for r in self.relations.values())
        self.f = _layers((joined, *settings.f[len(own) :]), settings.dropout)
        self.dropout = nn.Dropout(settings.dropout)
        self.lstm = nn.LSTM(settings.f[-1], settings.lstm, batch_first=True) if settings.lstm else None
        self.classify = nn.Linear(settings.lstm or settings.f[-1], shape.classes)

    def forward(self, batch: Batch) -> Tensor:
        assert batch.joints is not None
        s = self.settings
        joints, known = filled(cut_windows(normalised(batch.joints), batch.steps, s.window, s.dilation, not s.lstm))
        if joints.shape[2] == 1:
            joints, known = torch.cat([joints, joints], 2), torch.cat([known, known & False], 2)
        states = self.f(torch.cat([self.fc1[k](r(joints, known)) for k, r in self.relations.items()], -1))
        if self.lstm is not None:
            states = self.lstm(self.dropout(states))[0]
        windows = torch.arange(states.shape[1], device=states.device)
        last = (known.flatten(2).any(-1) * windows).amax(1)
        return self.classify(states[torch.arange(states.shape[0], device=states.device), last])

    def start_from(self, parents: Mapping[str, Network]) -> None:
        for kind, parent in parents.items():
            self.relations[kind].load_state_dict(parent.relations[kind].state_dict())
            if self.settings.fuse_after_fc1:
                self.fc1[kind].load_state_dict(parent.fc1[kind].state_dict())
