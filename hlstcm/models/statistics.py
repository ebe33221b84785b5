"""Plain statistics of a clip, as anybody would compute them before trying a network."""

import torch
from torch import Tensor

from features.streams.scene import parts_of
from hlstcm.batch import Batch


def plain_statistics(batch: Batch) -> Tensor:
    """(clips, features), NaN where unknown. Lengths are in body heights. People are taken from left to right."""
    boxes = batch.boxes
    sizes, centres = boxes[..., 2:] - boxes[..., :2], (boxes[..., 2:] + boxes[..., :2]) / 2
    height = known_mean(sizes[..., 1:], (1, 2))
    series = [sizes / height, (centres - known_mean(centres, (1, 2))) / height, _speeds(centres / height)]
    series.append(_distances(centres / height))
    if batch.joints is not None:
        joints = batch.joints[:, :, :2] / height[..., None]  # Of a group, the first two stand for the rest.
        heights = joints[..., 1] - known_mean(joints[..., 1], (1, 2, 3))
        series += [_distances(joints.flatten(2, 3)), heights, _speeds(joints)]
    if "motion" in batch.streams:
        cells = batch.streams["motion"].unflatten(-1, (4, -1))
        series += [
            cells.amax(-1),
            torch.nn.functional.adaptive_avg_pool1d(cells.flatten(0, 2), 3).view(*cells.shape[:3], -1),
        ]
    flow = [each[:, parts_of(each.shape[1])["flow"]] for each in batch.scene.values()]
    return torch.cat([_over_time(torch.cat([each.flatten(2) for each in series], 2)), *flow], 1)


def known_mean(values: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    """Keeps `dim`, and is NaN where no value is known. ONNX has no `nanmean`."""
    known = ~values.isnan()
    return torch.where(known, values, 0).sum(dim, keepdim=True) / known.to(values.dtype).sum(dim, keepdim=True)


def _distances(points: Tensor) -> Tensor:
    """(clips, steps, points, dims) -> (clips, steps, pairs)."""
    first, second = torch.triu_indices(points.shape[2], points.shape[2], 1, device=points.device)
    return (points[:, :, first] - points[:, :, second]).square().sum(-1).sqrt()


def _speeds(points: Tensor) -> Tensor:
    moved = (points[:, 1:] - points[:, :-1]).square().sum(-1).sqrt()
    return torch.cat([moved[:, :1], moved], 1)


def _over_time(series: Tensor) -> Tensor:
    """(clips, steps, n) -> the least, the most, the spread and the mean of each third, and the last less the first."""
    unknown, thirds = series.isnan(), [known_mean(third, 1)[:, 0] for third in series.tensor_split(3, 1)]
    least, most = torch.where(unknown, torch.inf, series).amin(1), torch.where(unknown, -torch.inf, series).amax(1)
    spread = known_mean((series - known_mean(series, 1)).square(), 1)[:, 0].sqrt()
    return torch.cat([least, most, spread, *thirds, thirds[2] - thirds[0]], 1)
