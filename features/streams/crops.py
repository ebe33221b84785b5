"""Which parts of a frame the backbone sees, and cutting them out where it runs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from features.streams.picture import OUTSIDE, Picture, body_size, window_of

_PROMINENT = 0.5
"""People smaller than this share of their team's tallest are in the background."""
_GROUP_MARGIN = 0.1
"""In body heights."""


def group_boxes(boxes: np.ndarray, teams: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The box around each team's prominent people, and for each person the number of their team's box."""
    names, members = np.unique(teams, return_inverse=True)
    groups = np.empty((len(names), 4), np.float32)
    for team in range(len(names)):
        own = boxes[members == team]
        sizes = body_size(own)
        prominent, margin = own[sizes >= _PROMINENT * sizes.max()], _GROUP_MARGIN * sizes.max()
        groups[team] = *(prominent[:, :2].min(0) - margin), *(prominent[:, 2:].max(0) + margin)
    return groups, members


class Cropper:
    """Cuts boxes out of frames, from any thread. On a GPU that happens on a stream beside the backbone's."""

    def __init__(self, size: int, device: torch.device) -> None:
        self._size, self._device = size, device
        self._uploads = torch.cuda.Stream(device) if device.type == "cuda" else None

    def cut(self, picture: Picture, boxes: np.ndarray) -> Tensor:
        """(boxes, 3, size, size) from 0 to 255. To be used only through `gather`."""
        if self._uploads is None:
            crops = np.stack([picture.crop(window_of(box), self._size) for box in boxes])
            return torch.from_numpy(crops).permute(0, 3, 1, 2)
        with torch.cuda.stream(self._uploads):
            return cut_on_device(picture.pixels, boxes, self._size, self._device)

    def gather(self, crops: Sequence[Tensor]) -> Tensor:
        """They may also come from a cropper on a CPU."""
        if self._uploads is not None:
            stream = torch.cuda.current_stream(self._device)
            stream.wait_stream(self._uploads)
            for each in crops:
                if each.is_cuda:
                    each.record_stream(stream)
        return torch.cat(list(crops)).to(self._device)


def cut_on_device(pixels: np.ndarray, boxes: np.ndarray, size: int, device: torch.device) -> Tensor:
    """Uploads only the part of the frame that the boxes cover, through pinned memory, without waiting."""
    from torchvision.ops import roi_align

    limit = np.array(pixels.shape[1::-1])
    left, top = np.clip(boxes[:, :2].min(0) - 2, 0, limit - 1).astype(int)
    right, bottom = np.clip(boxes[:, 2:].max(0) + 3, 1, limit).astype(int)

    def upload(array: np.ndarray, dtype: torch.dtype) -> Tensor:
        staged = torch.empty(array.shape, dtype=dtype, pin_memory=device.type == "cuda")
        staged.numpy()[:] = array
        return staged.to(device, non_blocking=True)

    image = upload(pixels[top:bottom, left:right], torch.uint8).permute(2, 0, 1)[None].float().sub_(OUTSIDE)
    regions = upload(np.pad(boxes - (left, top, left, top), ((0, 0), (1, 0))), torch.float32)
    return roi_align(image, regions, (size, size), aligned=True).add_(OUTSIDE)
