"""Textured figures before a textured wall, whose true boxes and speeds are known. Needs no video library."""

import json
from dataclasses import dataclass

import cv2
import numpy as np

from features.clips import Source
from features.people import People
from features.video.reading import Frame

HEIGHT = 100
"""Of each figure, in a frame of 320 x 200."""


def texture(seed, height, width):
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 6, width // 6, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


@dataclass(frozen=True)
class Scene:
    speeds: tuple[float, ...] = (0.5, 0.0)
    """Of each figure, to the right, in body heights a second."""
    pan: float = 0.0
    """How fast the camera makes the whole picture move to the right, in the same unit."""
    fps: float = 15
    scale: float = 1
    seconds: float = 0.8

    @property
    def times_s(self):
        return np.arange(round(self.seconds * self.fps)) / self.fps

    def boxes(self, time_s):
        lefts = 50 + 150 * np.arange(len(self.speeds)) + (np.array(self.speeds) + self.pan) * HEIGHT * time_s
        return self.scale * np.array([(left, 50, left + 36, 50 + HEIGHT) for left in lefts])

    def pixels(self, time_s):
        size = round(320 * self.scale), round(200 * self.scale)

        def placed(image, left, top):
            matrix = np.array([[self.scale, 0, left], [0, self.scale, top]], float)
            return cv2.warpAffine(image, matrix, size).astype(np.float32)

        pixels = placed(texture(0, 200, 720), self.scale * (self.pan * HEIGHT * time_s - 200), 0)
        for seed, (left, top, _, _) in enumerate(self.boxes(time_s), 1):
            cover = placed(np.ones((HEIGHT, 36, 3), np.float32), left, top)
            pixels = pixels * (1 - cover) + placed(texture(seed, HEIGHT, 36), left, top)
        return pixels.clip(0, 255).astype(np.uint8)

    def frames(self):
        return [Frame(index, float(time_s), self.pixels(time_s)) for index, time_s in enumerate(self.times_s)]

    def people(self, every=1, **labels):
        times_s = self.times_s[::every]
        return People.from_boxes(times_s, np.stack([self.boxes(time_s) for time_s in times_s]), **labels)

    def save(self, folder, mirrored=False):
        folder.mkdir()
        for frame in self.frames():
            cv2.imwrite(str(folder / f"{frame.index}.bmp"), frame.pixels[:, :: -1 if mirrored else 1, ::-1])
        return Source(str(folder), fps=self.fps)


def save_timm(folder, name="test_resnet", **options):
    """A small timm model with random weights, saved as the hub would hold it."""
    import timm
    import torch
    from timm.models import save_for_hf

    torch.manual_seed(0)
    network = timm.create_model(name, **options).eval()
    save_for_hf(network, folder, model_args=options, safe_serialization=True)
    return network


def save_vitpose(folder, **backbone):
    """A tiny ViTPose with random weights."""
    import torch
    from transformers import VitPoseBackboneConfig, VitPoseConfig, VitPoseForPoseEstimation, VitPoseImageProcessor

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "part_features": 8}
    config = VitPoseConfig(backbone_config=VitPoseBackboneConfig(**sizes, out_indices=[1], **backbone), num_labels=17)
    network, processor = VitPoseForPoseEstimation(config).eval(), VitPoseImageProcessor()
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return network, processor


def assert_same(one, other, atol=0.0):
    assert one.streams.keys() == other.streams.keys()
    for name in ("times_s", "ids", "teams", "boxes"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))
    for name, stream in one.streams.items():
        np.testing.assert_allclose(stream, other.streams[name], atol=atol, rtol=atol)


def similarity(one, other):
    """The least cosine between matching rows."""
    one, other = np.asarray(one, np.float64), np.asarray(other, np.float64)
    return ((one * other).sum(-1) / np.linalg.norm(one, axis=-1) / np.linalg.norm(other, axis=-1)).min()


def save_encoder(folder, kind="CLIP", words=()):
    """A small encoder for the scene stream, 16 wide, with random weights. With up to five `words`, it reads text."""
    import torch
    import transformers

    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    picture = {**small, "image_size": 32, "patch_size": 16}
    options = {"text_config": {**small, "vocab_size": 8}, "vision_config": picture}
    options = {**picture, "num_frames": 4} if kind == "VideoMAE" else options
    if words:
        options["text_config"] |= {"num_hidden_layers": 2, "bos_token_id": 1, "eos_token_id": 7, "pad_token_id": 0}
    torch.manual_seed(0)
    transformers.AutoModel.from_config(getattr(transformers, f"{kind}Config")(**options)).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.5] * 3, "image_std": [0.5] * 3}))
    if words:
        from tokenizers import Tokenizer, models, pre_tokenizers, processors

        known = {"?": 0, "<": 1, ">": 7, **{word: number for number, word in enumerate(words, 2)}}
        tokenizer = Tokenizer(models.BPE(known, [], unk_token="?", ignore_merges=True))
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        tokenizer.post_processor = processors.TemplateProcessing("< $A >", special_tokens=[("<", 1), (">", 7)])
        tokenizer.save(str(folder / "tokenizer.json"))
    return folder
