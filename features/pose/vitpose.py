"""ViTPose (Xu et al., 2022) through transformers: each person's joints from their box, in batches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from features.devices import fast_dtype
from features.errors import InputError, first_line
from features.people import People
from features.pretrained import load_pretrained
from features.skeletons import SKELETONS
from features.streams.picture import Picture, body_size

_SKELETON = SKELETONS["coco17"]

Poses = list[dict[str, Tensor]]
"""One frame's: the `keypoints` and `scores` of each person."""


@dataclass(frozen=True, eq=False)
class Bodies:
    """One frame's people as the network takes them, waiting for a batch."""

    pixels: Tensor
    boxes: list[list[float]]
    """Left, top, width and height, in the image that they were cut from."""
    smaller: int
    """How many times smaller than the frame that image is."""


class VitPose:
    def __init__(self, folder: Path, device: torch.device) -> None:
        from transformers import VitPoseForPoseEstimation, VitPoseImageProcessor

        try:
            self._processor = VitPoseImageProcessor.from_pretrained(folder, local_files_only=True)
            network = load_pretrained(VitPoseForPoseEstimation, folder)
        except InputError:
            raise
        except Exception as error:  # transformers has many errors for files that are not what it expects.
            raise InputError(f"{folder}: is not a ViTPose model ({first_line(error)})") from error
        config = network.config
        if config.num_labels != len(_SKELETON.joints):
            raise InputError(f"{folder}: gives {config.num_labels} joints, and not COCO's {len(_SKELETON.joints)}")
        self._network, self._device = network.to(device), device
        self._has_experts = getattr(config.backbone_config, "num_experts", 1) > 1

    def prepare(self, picture: Picture, people: People) -> Bodies | None:
        """Safe to call from several threads."""
        corners = people.boxes[people.present]
        if not len(corners):
            return None
        image, smaller = picture.level(float(body_size(corners).min()) / self._processor.size["height"])
        boxes = (np.hstack([corners[:, :2], np.maximum(corners[:, 2:] - corners[:, :2], 1)]) / smaller).tolist()
        inputs = self._processor(image, boxes=[boxes], input_data_format="channels_last", return_tensors="pt")
        return Bodies(inputs["pixel_values"], boxes, smaller)

    def finish(
        self, frames: Sequence[People], prepared: Sequence[Bodies | None], estimated: Iterable[Poses]
    ) -> list[People]:
        """The frames with their joints added."""
        poses = iter(estimated)
        results = []
        for people, bodies in zip(frames, prepared, strict=True):
            joints = np.full((*people.ids.shape, len(_SKELETON.joints), 3), np.nan, np.float32)
            if bodies:
                found = np.stack([np.column_stack([pose["keypoints"], pose["scores"]]) for pose in next(poses)])
                joints[people.present] = np.where(found[..., 2:] > 0, found, np.nan)
                joints[..., :2] *= bodies.smaller
            scores = joints[..., 2].clip(0, 1)
            results.append(replace(people, keypoints=joints[..., :2], scores=scores, skeleton=_SKELETON))
        return results

    @torch.inference_mode()
    def estimate(self, waiting: Sequence[Bodies]) -> list[Poses]:
        """By one pass through the network."""
        pixels = torch.cat([bodies.pixels for bodies in waiting]).to(self._device)
        coco = torch.zeros(len(pixels), dtype=torch.long, device=self._device) if self._has_experts else None
        dtype = fast_dtype(self._device)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            outputs = self._network(pixels, dataset_index=coco)
        outputs.heatmaps = outputs.heatmaps.float().cpu()
        return self._processor.post_process_pose_estimation(outputs, boxes=[bodies.boxes for bodies in waiting])
