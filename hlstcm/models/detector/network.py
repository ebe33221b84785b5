"""A temporal convolutional network (Lea et al., 2017) over two people. Their order and a mirror change nothing."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hlstcm.batch import Batch
from hlstcm.models.detector.settings import RATE_HZ, DetectorSettings
from hlstcm.models.detector.steps import BOX, JOINTS, MOTION
from hlstcm.models.network import Network
from hlstcm.recipe import Shape

BEGINS, GOES_ON, ROLE, CLASSES = 0, 1, 2, slice(3, None)
"""The columns of its logits: that the two interact, if they were not doing so and if they were; that the first acts on
the second; and each class. A posture that is merely held lets an event go on, but begins none."""
ACTIVE = slice(BEGINS, GOES_ON + 1)

_SMOOTHING_STEPS = 15
"""Body length and the side on which the partner stands are means over this many steps."""
_FILLED_STEPS = 3
_AFTERMATH_STEPS = 3 * RATE_HZ
_FALSE_STARTS = 0.1
"""GOES_ON learns from events and their aftermath. Other background counts this much, so that false starts end too."""
_OWN_LAYERS = 2
"""These look at each person apart."""
_REACHING, _REACHED = [5, 8, 11, 14], [0, 2, 5]
"""The wrists and ankles of one, and the head, torso and forward wrist of the other."""


class DetectorNetwork(Network):
    """Nothing before the last layer has a bias, so that nobody in view equals the zeros before the first step."""

    decoding: Tensor
    """`decoding.Switch`'s bias and cost."""
    reach: Tensor
    """In body lengths: pairs that are further apart are not considered."""
    prominence: Tensor
    """One person alone is considered from this share of the largest size in view. It may be infinite."""
    names: Tensor
    """Whether it has learnt to tell the classes apart."""
    roles: Tensor
    """(classes,): whether it has learnt who acts."""
    lengths: Tensor
    """(classes, 2): the mean and spread of the logarithm of an event's steps. Trimmed clips do not show them."""

    def __init__(self, settings: DetectorSettings, shape: Shape) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        described = description(pairs_batch(np.zeros((1, 1, 2, MOTION.stop), np.float32), settings.inputs))
        self.embed = nn.Linear(described.shape[-1], width, bias=False)
        self.join = nn.Linear(2 * width, width, bias=False)
        self.blocks = nn.ModuleList(_Block(width, 2**layer, settings.dropout) for layer in range(settings.layers))
        self.judge = nn.Linear(width, 2 + shape.classes)
        self.role = nn.Sequential(nn.Linear(2 * width, width // 2), nn.GELU(), nn.Linear(width // 2, 1))
        self.register_buffer("decoding", torch.tensor([0.0, 1.0]))
        self.register_buffer("reach", torch.tensor(0.0))
        self.register_buffer("prominence", torch.tensor(torch.inf))
        self.register_buffer("names", torch.tensor(True))
        self.register_buffer("lengths", torch.tensor([0.0, 100.0]).repeat(shape.classes, 1))
        self.register_buffer("roles", torch.zeros(shape.classes, dtype=torch.bool))

    @property
    def context(self) -> int:
        """How many earlier steps bear on an output."""
        return 2 ** (self.settings.layers + 1) + _SMOOTHING_STEPS + _FILLED_STEPS + 2

    def length_scores(self, steps: int) -> np.ndarray:
        """(classes,): the log-likelihood of an event this long, by Student's t with four degrees of freedom."""
        mean, spread = self.lengths.cpu().numpy().T
        return -2.5 * np.log1p(((np.log(steps) - mean) / spread) ** 2 / 4) - np.log(spread)

    def forward(self, batch: Batch) -> Tensor:
        """(pairs, steps - ahead, 3 + classes): logits for all but the last steps, which it only looks ahead to."""
        own = functional.gelu(self.embed(description(batch).transpose(1, 2)))
        for block in self.blocks[:_OWN_LAYERS]:
            own = block(own)
        both = functional.gelu(self.join(torch.cat([own.sum(1), (own[:, 0] - own[:, 1]).abs()], -1)))
        for block in self.blocks[_OWN_LAYERS:]:
            both = block(both)
        own, both = own[:, :, self.settings.ahead :], both[:, self.settings.ahead :]
        acts = self.role(torch.cat([own, both[:, None].expand_as(own)], -1))
        judged = self.judge(both)
        return torch.cat([judged[..., :2], acts[:, 0] - acts[:, 1], judged[..., 2:]], -1).float()

    def losses(self, batch: Batch, targets: Tensor) -> Tensor:
        """`targets` is (pairs, steps, 5), as in `Stretch`."""
        logits = self(batch)
        active, role, label, weight, begins = targets[:, : logits.shape[1]].unbind(-1)

        def yes_or_no(column: int, wanted: Tensor) -> Tensor:
            wrong = functional.binary_cross_entropy_with_logits(
                logits[..., column], wanted.nan_to_num(), reduction="none"
            )
            return wrong * wanted.isfinite()

        named = functional.cross_entropy(
            logits[..., CLASSES].transpose(1, 2), label.nan_to_num().long(), reduction="none", label_smoothing=0.1
        )
        about = (named * label.isfinite() + yes_or_no(ROLE, role)) * weight.sqrt()
        lately = functional.max_pool1d(functional.pad(active[:, None], [_AFTERMATH_STEPS, 0]), _AFTERMATH_STEPS + 1, 1)[
            :, 0
        ]
        going = yes_or_no(GOES_ON, active) * lately.clamp(min=_FALSE_STARTS)
        return (1.5 * (yes_or_no(BEGINS, begins) + going) + about).mean(1)

    @torch.inference_mode()
    def logits(self, pairs: np.ndarray) -> np.ndarray:
        """`forward` for (pairs, steps, 2, COLUMNS) values."""
        batch = pairs_batch(pairs, self.settings.inputs).mapped(lambda tensor: tensor.to(self.reach.device))
        parts = [batch.part(slice(start, start + 32)) for start in range(0, len(pairs), 32)]
        return torch.cat([self(part) for part in parts]).cpu().numpy()


class _Block(nn.Module):
    def __init__(self, width: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.dilation, self.dropout = dilation, dropout
        self.mix = nn.Linear(3 * width, width, bias=False)

    def forward(self, states: Tensor) -> Tensor:
        """(..., steps, width)"""
        taps = torch.cat([_earlier(states, each * self.dilation, -2) for each in range(3)], -1)
        # Whole channels drop out, since neighbouring steps are alike.
        kept = functional.dropout(torch.ones_like(states[..., :1, :]), self.dropout, self.training)
        return states + functional.gelu(self.mix(taps)) * kept


def pairs_batch(pairs: np.ndarray, inputs: frozenset[str]) -> Batch:
    """Of (pairs, steps, 2, COLUMNS) values."""
    values = torch.from_numpy(pairs)
    return Batch(
        steps=torch.full((len(pairs),), pairs.shape[1]),
        present=values[..., 0].isfinite(),
        boxes=values[..., BOX],
        teams=torch.full((len(pairs), 2), -1),
        joints=values[..., JOINTS].unflatten(-1, (15, 2)) if "pose" in inputs else None,
        streams={"motion": values[..., MOTION]} if "motion" in inputs else {},
    )


def description(batch: Batch) -> Tensor:
    """(pairs, steps, 2, width): each person as they face the other, in body lengths, and zero where unknown.

    The factors bring each kind of value to a spread of about one.
    """
    corners = _filled(batch.boxes).unflatten(-1, (2, 2))
    centre, extent = corners.mean(-2), (corners[..., 1, :] - corners[..., 0, :]).clamp(min=1e-9)
    length = _recent_mean(extent.amax(-1).nanmean(-1, keepdim=True))[..., None]
    towards = (centre.flip(2) - centre) / length
    flipped = _recent_mean(towards[..., :1]) < 0
    scale = torch.cat([1 - 2.0 * flipped, torch.ones_like(towards[..., 1:])], -1) / length

    def facing(points: Tensor) -> Tensor:
        return points * scale[..., None, :]

    def speeds(points: Tensor, steps: int) -> Tensor:
        return facing(points - _earlier(points, steps, 1, torch.nan)) * (RATE_HZ / steps)

    def back_and_front(sides: Tensor) -> Tensor:
        return torch.cat([torch.where(flipped, sides[..., 0].flip(-1), sides[..., 0]), sides[..., 1]], -1)

    shape, apart = extent / length, towards[..., :1].abs()
    gap = apart - (shape[..., :1] + shape[..., :1].flip(2)) / 2
    parts = [
        torch.stack([batch.present, batch.present.flip(2), (batch.boxes == batch.boxes.flip(2)).all(-1)], -1).float(),
        (shape / shape.new_tensor([0.35, 1])).log() * shape.new_tensor([3, 8]),
        (10 * (shape - _recent_mean(extent) / length)).asinh(),
        (3 * torch.cat([apart, gap], -1)).asinh(),
        (8 * facing(corners.flip(2) - corners)[..., 1]).asinh(),
        *((5 * back_and_front(speeds(corners, steps))).asinh() for steps in (1, 3)),
        (5 * speeds((centre.flip(2) - centre)[..., None, :], 2)).asinh().flatten(3),
    ]
    if batch.joints is not None:
        joints = _filled(batch.joints)
        places, moves = facing(joints - joints[..., :3, :].nanmean(-2, keepdim=True)), speeds(joints, 2)
        # Estimators confuse left and right, so limbs go by which of the two is further forward.
        tips = places[..., 5::3, 0].unflatten(-1, (2, 2))
        behind = (tips[..., :1] < tips[..., 1:])[..., None]

        def forward_first(points: Tensor) -> Tensor:
            limbs = points[..., 3:, :].unflatten(-2, (2, 2, 3)).flatten(-2)
            limbs = torch.where(behind, limbs.flip(-2), limbs).flatten(-3).unflatten(-1, (12, 2))
            return torch.cat([points[..., :3, :], limbs], -2)

        places, moves, joints = map(forward_first, (places, moves, joints))
        spans = (joints[..., _REACHING, None, :] - joints.flip(2)[..., None, _REACHED, :]).square().sum(-1).sqrt()
        known = places[..., ::3, 0].isfinite().float()
        parts += [4 * places.flatten(3), (3 * moves).asinh().flatten(3), (spans.flatten(3) / length + 0.1).log(), known]
    if "motion" in batch.streams:
        cells = batch.streams["motion"].unflatten(-1, (4, 3, 3))
        cells = torch.where(flipped[..., None, None], cells[..., [1, 0, 2, 3], :, :].flip(-1), cells)
        parts.append(2 * cells.flatten(3).sqrt())
    return torch.cat(parts, -1).nan_to_num(0, 0, 0).clamp(-8, 8)


def _earlier(values: Tensor, steps: int, axis: int, before_start: float = 0.0) -> Tensor:
    padding = [0, 0] * (values.ndim - 1 - axis % values.ndim) + [steps, 0]
    return functional.pad(values, padding, value=before_start).narrow(axis, 0, values.shape[axis]) if steps else values


def _filled(values: Tensor) -> Tensor:
    """(pairs, steps, ...): what flickers is held for up to _FILLED_STEPS."""
    for steps in (1, _FILLED_STEPS - 1):
        values = torch.where(values.isnan(), _earlier(values, steps, 1, torch.nan), values)
    return values


def _recent_mean(values: Tensor) -> Tensor:
    padded = functional.pad(values, [0, 0] * (values.ndim - 2) + [_SMOOTHING_STEPS - 1, 0], value=torch.nan)
    return padded.unfold(1, _SMOOTHING_STEPS, 1).nanmean(-1)
