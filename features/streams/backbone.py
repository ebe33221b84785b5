"""Pretrained image networks, cut to one feature map."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from features.devices import fast_dtype
from features.errors import NetworkError
from features.inference import load_pretrained, loading

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Backbone:
    """Describes crops and their mirror images. `path` is a model's folder, or a file of AlexNet's weights."""

    def __init__(self, path: Path, size: int, stage: int, grid: int, device: torch.device) -> None:
        self._grid, self._device, self._dtype = grid, device, fast_dtype(device)
        with loading(path, "a backbone"), torch.inference_mode():
            network, (mean, std) = _load_alexnet(path) if path.is_file() else _load_folder(path, size, stage)
            self._network = network.eval().to(device, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self._mean, self._std = (255 * torch.tensor(each, device=device) for each in (mean, std))
            self.width = self([np.zeros((size, size, 3), np.uint8)]).shape[-1]

    def __call__(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        """RGB crops -> (crops, plain or mirrored, channels x grid x grid) float16."""
        pixels = torch.from_numpy(np.stack(crops)).to(self._device)
        images = ((pixels - self._mean) / self._std).to(self._dtype).permute(0, 3, 1, 2)
        # A CPU is fastest on a few crops at a time, whose activations stay in its cache.
        chunks = images.split(len(images) if images.is_cuda else 8)
        described = [self._pooled(torch.cat([chunk, chunk.flip(-1)])).unflatten(0, (2, -1)) for chunk in chunks]
        return torch.cat(described, dim=1).transpose(0, 1).half().cpu().numpy()

    def _pooled(self, images: Tensor) -> Tensor:
        features = self._network(images.contiguous(memory_format=torch.channels_last)).float()
        if features.ndim == 4:
            features = nn.functional.adaptive_avg_pool2d(features, self._grid)
        return features.flatten(1)


class _OneMap(nn.Module):
    """A timm or transformers backbone's only feature map, as (crops, channels, rows, columns)."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        output = self.network(images)
        features = getattr(output, "feature_maps", output)[0]
        return features.movedim(-1, 1) if getattr(self.network, "output_fmt", None) == "NHWC" else features


_Loaded = tuple[nn.Module, tuple[Sequence[float], Sequence[float]]]
"""A network, and the mean and spread by which its input is normalised."""


def _load_alexnet(path: Path) -> _Loaded:
    from safetensors.torch import load_file
    from torchvision.models import alexnet

    with torch.device("meta"):
        network = alexnet()
    weights = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    network.load_state_dict(weights, assign=True)
    network.classifier = network.classifier[:3]  # Dropout, fc6 and its ReLU.
    return network, _IMAGENET


def _load_folder(folder: Path, size: int, stage: int) -> _Loaded:
    config = json.loads((folder / "config.json").read_bytes())
    if "architecture" in config:
        import timm

        given = config.get("pretrained_cfg", config)
        fixed = {"img_size": size} if given.get("fixed_input_size") else {}
        name = f"local-dir:{folder}"
        timm.create_model(name, pretrained=True, **fixed)  # Only the whole network is checked for missing weights.
        network = timm.create_model(name, pretrained=True, features_only=True, out_indices=(stage,), **fixed)
        return _OneMap(network), (given.get("mean", _IMAGENET[0]), given.get("std", _IMAGENET[1]))

    from transformers import MODEL_FOR_BACKBONE_MAPPING, AutoConfig

    kind = type(AutoConfig.from_pretrained(folder, trust_remote_code=False))
    if kind not in MODEL_FOR_BACKBONE_MAPPING:
        raise NetworkError(f"{folder}: gives no feature maps; choose a timm or DINOv2 model as the backbone")
    network = load_pretrained(MODEL_FOR_BACKBONE_MAPPING[kind], folder, out_indices=[stage])
    processor = folder / "preprocessor_config.json"
    given = json.loads(processor.read_bytes()) if processor.is_file() else {}
    return _OneMap(network), (given.get("image_mean", _IMAGENET[0]), given.get("image_std", _IMAGENET[1]))
