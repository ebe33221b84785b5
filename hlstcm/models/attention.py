"""Learning which of the people in view a clip is about."""

import torch
from torch import Tensor, nn

from hlstcm.batch import Batch

_HEAD_START = 2.0
"""At first the likeliest actors count e to this power times as much as the others. Training changes that."""


class Attention(nn.Module):
    """Weighs each person by what a network has made of them, by their size, and by their time in view."""

    def __init__(self, width: int, actors: int) -> None:
        super().__init__()
        self.actors, self.head_start = actors, nn.Parameter(torch.tensor(_HEAD_START))
        self.score = nn.Sequential(nn.Linear(2 * width + 3, 32), nn.Tanh(), nn.Linear(32, 1, bias=False))

    def forward(self, states: Tensor, present: Tensor, batch: Batch) -> Tensor:
        """(clips, times, people, width) and its mask -> (clips, people), from 0 to 1 for whoever matters most."""
        here = present[..., None].to(states.dtype)
        mean, peak = (states * here).sum(1) / here.sum(1).clamp(min=1), (states * here).amax(1)
        in_view = batch.present.to(states.dtype)
        sides = torch.where(batch.present[..., None], batch.boxes[..., 2:] - batch.boxes[..., :2], 0)
        sizes = sides.amax(-1).sum(1) / in_view.sum(1).clamp(min=1)
        likely = (torch.arange(states.shape[2], device=states.device) < self.actors).to(states.dtype).expand_as(sizes)
        share_in_view = in_view.sum(1) / batch.steps[:, None]
        cues = torch.stack([sizes / sizes.amax(1, True).clamp(min=1e-9), share_in_view, likely], -1).to(states.dtype)
        scores = self.score(torch.cat([mean, peak, cues], -1))[..., 0] + self.head_start * likely
        scores = scores.masked_fill(here.amax(1)[..., 0] == 0, -1e4)
        return (scores - scores.amax(1, True)).exp()


def nearest_first(places: Tensor, actors: int | None) -> tuple[Tensor, Tensor]:
    """For (clips, people, dims) places: each person's own slot and then the others' from the nearest, and their gaps.

    Of a crowd's first `actors` slots, the likeliest, each comes before the rest for the other. The absent come last.
    """
    slots = torch.arange(places.shape[1], device=places.device)
    gaps = (places[:, :, None] - places[:, None]).square().sum(-1)
    if actors:
        gaps = gaps * (torch.maximum(slots[:, None], slots) >= actors)
    gaps = torch.where(slots[:, None] == slots, -1, torch.where(gaps.isnan(), torch.inf, gaps))
    gaps, order = gaps.topk(len(slots), largest=False)
    return order, gaps
