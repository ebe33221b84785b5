"""Cropping and the backbone on generated 1080p frames, beside a plain fp32 loop. Random weights; no video library.

python -m benchmarks.backbone [--frames 100] [--people 2 12] [--backbones resnet18 resnet50]
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from timm.models import save_for_hf

from benchmarks.measuring import hardware, seconds
from features.devices import best_device
from features.people import People
from features.streams.appearance import Appearance, Crops
from features.streams.extractor import BATCH_PEOPLE
from features.streams.picture import Picture, squares_around
from features.streams.settings import AppearanceSettings, ExtractSettings
from features.video.ahead import run_ahead

_THREADS = 4


def _ours(appearance: Appearance, pixels: np.ndarray, people: People, frames: int, batch: int) -> None:
    def produce(job: int) -> Iterator[Crops]:
        return (appearance.prepare(Picture(pixels), people) for _ in range(frames // _THREADS))

    def finish(waiting: list[Crops]) -> None:
        if waiting:
            appearance.finish([people] * len(waiting), waiting, appearance.describe([each.pixels for each in waiting]))

    waiting = []
    for _, crops in run_ahead(produce, _THREADS, _THREADS, batch // 2):
        waiting += [crops] if isinstance(crops, Crops) else []
        if len(waiting) * people.slots >= batch:
            finish(waiting)
            waiting = []
    finish(waiting)


@torch.inference_mode()
def _plain(
    network: torch.nn.Module, settings: AppearanceSettings, pixels: np.ndarray, people: People, frames: int, batch: int
) -> None:
    device, crops = next(network.parameters()).device, []
    for frame in range(frames):
        for left, top, right, bottom in squares_around(people.boxes[0], 1.2).astype(int):
            crops.append(cv2.resize(pixels[top:bottom, left:right], (settings.size,) * 2, interpolation=cv2.INTER_AREA))
        if len(crops) >= batch or frame == frames - 1:
            images = (
                torch.from_numpy(np.stack(crops)).to(device).permute(0, 3, 1, 2).contiguous() / 255 - 0.45
            ) / 0.225
            features = network(torch.cat([images, images.flip(-1)]))[0]
            torch.nn.functional.adaptive_avg_pool2d(features, settings.grid).cpu()
            crops = []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--frames", type=int, default=100)
    parser.add_argument("--people", type=int, nargs="+", default=[2, 12])
    parser.add_argument("--backbones", nargs="+", default=["resnet18"], help="timm architectures")
    arguments, device = parser.parse_args(), best_device()
    batch, frames = BATCH_PEOPLE[device.type], arguments.frames
    pixels = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
    print(hardware(device))
    for name in arguments.backbones:
        with tempfile.TemporaryDirectory() as folder:
            save_for_hf(timm.create_model(name), Path(folder), safe_serialization=True)
            settings = AppearanceSettings(folder)
            appearance = Appearance(ExtractSettings(streams=("appearance",), appearance=settings), device)
        network = timm.create_model(name, features_only=True, out_indices=(settings.stage,)).eval().to(device)
        for count in arguments.people:
            boxes = np.array([(left, 300, left + 150, 700) for left in np.linspace(300, 1400, count)])
            work = pixels, People.from_boxes(np.zeros(1), boxes[None]), frames, batch
            ways = partial(_ours, appearance, *work), partial(_plain, network, settings, *work)
            ours, plain = (frames * count / min(seconds(way, device) for _ in range(2)) for way in ways)
            print(
                f"{name}, {count:2} people: {ours:7.0f} people a second; plain fp32 {plain:7.0f} ({ours / plain:.1f}x)"
            )


if __name__ == "__main__":
    main()
