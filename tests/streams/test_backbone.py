from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn.functional import adaptive_avg_pool2d
from torchvision.transforms.functional import normalize

from features.errors import InputError
from features.streams.appearance import AppearanceSettings
from features.streams.backbone import Backbone
from features.streams.extractor import Extractor
from features.streams.settings import ExtractSettings, paper_settings
from tests.streams.scenes import Scene, save_timm, similarity, texture

CPU = torch.device("cpu")
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def backbone_of(settings):
    return Backbone(Path(settings.backbone), settings.size, settings.stage, settings.grid, CPU)


@torch.no_grad()
def assert_describes_as(settings, reference, statistics=IMAGENET):
    crops = np.stack([texture(seed, settings.size, settings.size) for seed in range(3)])
    images = normalize(torch.from_numpy(crops).permute(0, 3, 1, 2) / 255, *statistics)
    for described, seen in zip(backbone_of(settings)(crops).swapaxes(0, 1), (images, images.flip(-1)), strict=True):
        expected = reference(seen)
        expected = adaptive_avg_pool2d(expected, settings.grid).flatten(1) if expected.ndim == 4 else expected
        assert described.shape == expected.shape
        assert similarity(described, expected) > 0.999


@pytest.mark.parametrize(
    ("name", "size", "options"),
    [
        ("test_resnet", 96, {}),
        ("test_vit", 160, {}),
        ("vit_small_patch14_dinov2", 112, {"depth": 2, "embed_dim": 48}),
        ("swin_tiny_patch4_window7_224", 224, {"depths": (1, 1, 1, 1), "embed_dim": 24}),
    ],
)
def test_a_timm_backbone_gives_its_own_feature_map(name, size, options, tmp_path):
    network = save_timm(tmp_path, name, **options)
    if hasattr(network, "set_input_size"):
        network.set_input_size((size, size))
    assert_describes_as(
        AppearanceSettings(str(tmp_path), size, stage=-2, grid=3),
        lambda images: network.forward_intermediates(images, intermediates_only=True)[-2],
        (network.pretrained_cfg["mean"], network.pretrained_cfg["std"]),
    )


@pytest.fixture
def dinov2(tmp_path):
    from transformers import Dinov2Config, Dinov2Model

    network = Dinov2Model(Dinov2Config(hidden_size=48, num_hidden_layers=2, num_attention_heads=2)).eval()
    network.save_pretrained(tmp_path)
    return network


def test_dinov2_gives_its_patch_tokens(dinov2, tmp_path):
    assert_describes_as(
        AppearanceSettings(str(tmp_path), 112, stage=-1),
        lambda images: dinov2(images).last_hidden_state[:, 1:].mT.unflatten(2, (8, 8)),
    )


@pytest.mark.parametrize("library", ["timm", "transformers"])
def test_missing_weights_are_never_made_up(library, dinov2, tmp_path):
    if library == "timm":
        save_timm(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    del weights[min(weights)]
    save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match=r"^[^\n]*$"):
        backbone_of(AppearanceSettings(str(tmp_path)))


def test_alexnet_gives_fc6(tmp_path):
    from torchvision.models import alexnet

    network, path = alexnet().eval(), tmp_path / "alexnet.pth"
    torch.save(network.state_dict(), path)
    settings = paper_settings().with_networks({"alexnet": str(path)}).appearance
    assert_describes_as(settings, lambda images: network.classifier[1](network.features(images).flatten(1)).relu())
    path.write_bytes(b"not weights")
    with pytest.raises(InputError, match=r"alexnet\.pth: cannot be loaded"):
        backbone_of(settings)


@pytest.mark.cuda
def test_a_gpu_extracts_what_a_cpu_does(tmp_path):
    save_timm(tmp_path / "backbone")
    settings = ExtractSettings(
        streams=("appearance", "group"), appearance=AppearanceSettings(str(tmp_path / "backbone"))
    )
    scene = Scene(seconds=2)
    job = scene.save(tmp_path / "clip"), scene.people(every=3)
    ((_, expected),) = Extractor(settings, "cpu").extract([job])
    results = list(Extractor(settings, "cuda").extract([job] * 12))
    assert len(results) == 12
    for _, people in results:
        for name, stream in expected.streams.items():
            assert similarity(people.streams[name], stream) > 0.995
