"""Boxes around people, from any object detector of transformers."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn

from features.devices import fast_dtype
from features.errors import NetworkError
from features.inference import load_pretrained, loading
from features.tracking.box_tracking import Detections
from features.tracking.settings import TrackSettings
from features.weights import find_weights

_LOWEST_SCORE = 0.1
"""Weak boxes start no track, but they carry one through an occlusion."""
_STRIDE = 32
_BATCH_PIXELS = {"cpu": 400_000, "cuda": 12_000_000}
"""A CPU is fastest while activations stay in its cache."""


class Detector:
    """The network is loaded at its first batch, so a process that only resizes frames never holds it."""

    def __init__(self, settings: TrackSettings, device: torch.device) -> None:
        self._settings, self._device, self._dtype = settings, device, fast_dtype(device)
        self._folder = find_weights(settings.detector)
        from transformers import AutoImageProcessor

        with loading(self._folder, "an object detector"):
            processor = AutoImageProcessor.from_pretrained(self._folder, local_files_only=True, trust_remote_code=False)
        self._processor, self.any_size = processor, not processor.size.height
        """False for a network that was trained at one size only, as RT-DETR is."""
        mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else (0.0, 1.0)
        self._mean, self._std = (255 * torch.tensor(value, device=device) for value in (mean, std))

    @cached_property
    def _network(self) -> tuple[Any, list[int]]:
        """With the labels that mean a person."""
        from transformers import AutoModelForObjectDetection

        with loading(self._folder, "an object detector"):
            network = load_pretrained(AutoModelForObjectDetection, self._folder)
        people = [label for label, name in network.config.id2label.items() if name.lower() == "person"]
        if not people:
            raise NetworkError(f'detector "{self._settings.detector}" has no label "person"')
        _fold_batch_norms(network)
        # Torch's fused attention is slower in bf16 on a CPU. The plain one needs memory for all pairs of patches.
        if self._device.type == "cpu" and self._dtype == torch.bfloat16 and self._settings.max_size_px <= 1280:
            network.set_attn_implementation("eager")
        return network.to(self._device, self._dtype, memory_format=torch.channels_last), people

    def resized(self, pixels: np.ndarray) -> np.ndarray:
        """An RGB frame at the size at which the network sees it."""
        height, width = pixels.shape[:2]
        if not self.any_size:
            shape = (self._processor.size.width, self._processor.size.height)
        else:
            size = (height * width) ** 0.5
            scale = min(max(size, self._settings.min_size_px), self._settings.max_size_px) / size
            across, down = (max(round(side * scale / _STRIDE), 1) for side in (width, height))
            shape = (across * _STRIDE, down * _STRIDE)
        return cv2.resize(pixels, shape, interpolation=cv2.INTER_AREA if width > 1.4 * shape[0] else cv2.INTER_LINEAR)

    def batch_size(self, picture: np.ndarray) -> int:
        """How many pictures of this size to detect in at once."""
        return max(_BATCH_PIXELS.get(self._device.type, _BATCH_PIXELS["cpu"]) // picture[..., 0].size, 1)

    def __call__(self, pictures: Sequence[np.ndarray]) -> list[Detections]:
        """For `resized` frames of one shape: nothing is padded, so a frame's boxes do not depend on its batch."""
        (network, labels), batch = self._network, torch.from_numpy(np.stack(pictures)).to(self._device)
        output = network(pixel_values=((batch - self._mean) / self._std).to(self._dtype).permute(0, 3, 1, 2))
        output.logits, output.pred_boxes = output.logits.float().cpu(), output.pred_boxes.float().cpu()
        found = []
        for objects in self._processor.post_process_object_detection(output, threshold=_LOWEST_SCORE):
            people = np.isin(objects["labels"].numpy(), labels)
            found.append(Detections(objects["boxes"].numpy()[people], objects["scores"].numpy()[people]))
        return found


def _fold_batch_norms(network: nn.Module) -> None:
    """Merges each frozen batch norm into the convolution before it. Backbones list the two in the order they run."""
    for module in list(network.modules()):
        for (_, conv), (name, norm) in pairwise(list(module.named_children())):
            if isinstance(conv, nn.Conv2d) and type(norm).__name__.endswith("FrozenBatchNorm2d"):
                statistics = (norm.get_buffer(buffer) for buffer in ("running_mean", "running_var", "weight", "bias"))
                mean, variance, weight, bias = statistics
                fused = nn.utils.fuse_conv_bn_weights(conv.weight, conv.bias, mean, variance, 1e-5, weight, bias)
                conv.weight, conv.bias = fused
                setattr(module, name, nn.Identity())
