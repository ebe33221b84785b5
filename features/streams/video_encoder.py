"""Pretrained encoders of video, or of pictures, through transformers: a few frames to one vector."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from features.devices import fast_dtype
from features.inference import load_pretrained, loading

_PICTURES = 8
"""An encoder of single pictures is shown this many frames, and its features are averaged."""


class VideoEncoder:
    """The network is loaded at its first batch, so a process that only cuts crops never holds it."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self._folder, self._device, self._dtype = folder, device, fast_dtype(device)
        with loading(folder, "a video encoder"):
            config, processor = (
                json.loads((folder / name).read_bytes()) for name in ("config.json", "preprocessor_config.json")
            )
            self._mean, self._std = (255 * torch.tensor(processor[key]) for key in ("image_mean", "image_std"))
            from transformers import AutoConfig

            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            config = getattr(config, "vision_config", config)
            self.frames: int = getattr(config, "num_frames", _PICTURES)
            self.size: int = config.image_size
            self.width: int = config.hidden_size

    @cached_property
    def _network(self) -> Any:
        from transformers import AutoModel

        # Torch's fused attention is slower in bf16 on a CPU.
        options = {"attn_implementation": "eager"} if self._device.type == "cpu" else {}
        with loading(self._folder, "a video encoder"):
            network = load_pretrained(AutoModel, self._folder, **options)
            self._by_frame = hasattr(network, "vision_model")
            return (network.vision_model if self._by_frame else network).to(self._device, self._dtype)

    def __call__(self, clips: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """Each (frames, size, size, 3) in RGB -> (width,)."""
        network, device = self._network, self._device
        pixels = torch.from_numpy(np.stack(clips)).to(device)
        images = ((pixels - self._mean.to(device)) / self._std.to(device)).to(self._dtype).movedim(-1, 2)
        if self._by_frame:  # X-CLIP's frames still see each other, in groups of `frames`.
            features = network(pixel_values=images.flatten(0, 1)).pooler_output.unflatten(0, (len(clips), -1))
        else:
            features = network(pixel_values=images).last_hidden_state
        return iter(features.float().mean(1).cpu().numpy())
