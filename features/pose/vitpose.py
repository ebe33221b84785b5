"""ViTPose (Xu et al., 2022) through transformers: each person's joints from their box, in batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from features.devices import fast_dtype
from features.errors import NetworkError
from features.inference import load_pretrained, loading
from features.video.crops import Picture, body_size

_JOINTS = 17


@dataclass(frozen=True, eq=False)
class Body:
    """One person as the network takes them."""

    pixels: np.ndarray
    box: list[float]
    """Left, top, width and height, in the image that they were cut from."""
    smaller: int
    """How many times smaller than the frame that image is."""


class VitPose:
    """The network is loaded at its first batch, so a process that only prepares never holds it."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        from transformers import VitPoseImageProcessor

        self._folder, self._device = folder, device
        with loading(folder, "a ViTPose model"):
            self._processor = VitPoseImageProcessor.from_pretrained(folder, local_files_only=True)

    @cached_property
    def _network(self) -> Any:
        from transformers import VitPoseForPoseEstimation

        with loading(self._folder, "a ViTPose model"):
            network = load_pretrained(VitPoseForPoseEstimation, self._folder).to(self._device)
        if network.config.num_labels != _JOINTS:
            raise NetworkError(f"{self._folder}: gives {network.config.num_labels} joints, and not COCO's {_JOINTS}")
        return network

    def prepare(self, picture: Picture, corners: np.ndarray) -> list[Body]:
        if not len(corners):
            return []
        image, smaller = picture.level(float(body_size(corners).min()) / self._processor.size["height"])
        boxes = (np.hstack([corners[:, :2], np.maximum(corners[:, 2:] - corners[:, :2], 1)]) / smaller).tolist()
        inputs = self._processor(image, boxes=[boxes], input_data_format="channels_last", return_tensors="pt")
        return [Body(*each, smaller) for each in zip(inputs["pixel_values"].numpy(), boxes, strict=True)]

    def __call__(self, bodies: Sequence[Body]) -> Iterator[np.ndarray]:
        """(joints, 3) for each: x, y and confidence."""
        network, device = self._network, self._device
        pixels = torch.from_numpy(np.stack([body.pixels for body in bodies])).to(device)
        has_experts = getattr(network.config.backbone_config, "num_experts", 1) > 1
        coco = torch.zeros(len(pixels), dtype=torch.long, device=device) if has_experts else None
        with torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16):
            outputs = network(pixels, dataset_index=coco)
        outputs.heatmaps = outputs.heatmaps.float().cpu()
        (poses,) = self._processor.post_process_pose_estimation(outputs, boxes=[[body.box for body in bodies]])
        for body, pose in zip(bodies, poses, strict=True):
            joints = np.column_stack([pose["keypoints"] * body.smaller, pose["scores"].clip(max=1)])
            yield np.where(joints[:, 2:] > 0, joints, np.nan)
