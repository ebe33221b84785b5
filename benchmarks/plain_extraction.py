"""Extraction as one would first write it, with each library's own calls, in fp32.

Both loops run the detector but crop at boxes that they are given, so they pay nothing for tracking. They make the
same streams as the product, mirrored twins included, and keep nothing.
"""

from itertools import islice

import av
import cv2
import numpy as np
import timm
import torch
from ai_edge_litert.interpreter import Interpreter
from PIL import Image
from torchvision import transforms

from features.clips import Source
from features.people import People
from features.streams.settings import ExtractSettings
from features.tracking.detector import Detector
from features.tracking.settings import TrackSettings
from features.video.crops import squares_around
from features.video.reading import Sampler
from features.weights import find_weights


class PlainLoops:
    def __init__(self, settings: ExtractSettings) -> None:
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        self._settings, self._track = settings, TrackSettings()
        self._detector_size = Detector(self._track, "cpu").resized
        self._detector = AutoModelForObjectDetection.from_pretrained(find_weights(self._track.detector)).eval()
        self._processor = AutoImageProcessor.from_pretrained(find_weights(self._track.detector))
        name, stage = f"local-dir:{find_weights(settings.appearance.backbone)}", settings.appearance.stage
        self._whole = timm.create_model(name, pretrained=True, num_classes=0).eval()
        self._cut = timm.create_model(name, pretrained=True, features_only=True, out_indices=(stage,)).eval()
        self._default_transform = timm.data.create_transform(**timm.data.resolve_model_data_config(self._whole))
        self._pose = Interpreter(settings.pose.model, num_threads=1)
        self._pose.allocate_tensors()
        self._flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)

    @torch.inference_mode()
    def every_frame(self, source: Source, people: People, frames: int) -> None:
        """Each network at its default size, on one image at a time."""
        before = None
        with av.open(source.video) as container:
            for frame in islice(container.decode(video=0), frames):
                image = frame.to_image()
                self._detect([image])
                before = self._flow_from(before, image)
                boxes = people.boxes[people.frames // 2][people.present[people.frames // 2]]
                for crop in self._crops(image, boxes):
                    self._whole(self._default_transform(crop)[None])
                self._estimate_poses(image, boxes)

    @torch.inference_mode()
    def batched(self, source: Source, people: People) -> None:
        """The product's frames, sizes and layers, in batches."""
        with av.open(source.video) as container:
            images, fps = (
                [frame.to_image() for frame in container.decode(video=0)],
                container.streams.video[0].base_rate,
            )
        keys, samples = Sampler(self._track.rate_hz), Sampler(self._settings.fps)
        images = images[: round(people.times_s[-1] * fps) + 1]
        small = [self._detector_size(np.array(image)) for index, image in enumerate(images) if keys.due(index / fps)]
        for start in range(0, len(small), 8):
            self._detect(small[start : start + 8], do_resize=False)

        side, statistics = self._settings.appearance.size, self._default_transform.transforms[-1]
        transform = transforms.Compose([transforms.Resize((side, side)), transforms.ToTensor(), statistics])
        crops, before = [], None
        for frame, image in enumerate(image for index, image in enumerate(images) if samples.due(index / fps)):
            boxes = people.boxes[frame][people.present[frame]]
            before = self._flow_from(before, image)
            crops += [transform(crop) for crop in self._crops(image, boxes)]
            self._estimate_poses(image, boxes)
        for start in range(0, len(crops), 32):
            features = self._cut(torch.stack(crops[start : start + 32]))[0]
            torch.nn.functional.adaptive_avg_pool2d(features, self._settings.appearance.grid)

    def _detect(self, images: list, **options: bool) -> None:
        outputs = self._detector(**self._processor(images, return_tensors="pt", **options))
        self._processor.post_process_object_detection(outputs)

    def _flow_from(self, before: np.ndarray | None, image: Image.Image) -> np.ndarray:
        grey = np.array(image.convert("L"))
        if before is not None:
            self._flow.calc(grey, before, None)
        return grey

    def _crops(self, image: Image.Image, boxes: np.ndarray) -> list[Image.Image]:
        """Each person and the group, plain and mirrored."""
        group = [(*boxes[:, :2].min(0), *boxes[:, 2:].max(0))] if len(boxes) else []
        crops = [image.crop(tuple(box)) for box in (*squares_around(boxes, 1.2), *group)]
        return crops + [crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT) for crop in crops]

    def _estimate_poses(self, image: Image.Image, boxes: np.ndarray) -> None:
        for square in squares_around(boxes, 1.4):
            crop = cv2.resize(np.array(image.crop(tuple(square))), (256, 256))
            self._pose.set_tensor(self._pose.get_input_details()[0]["index"], crop[None] / np.float32(255))
            self._pose.invoke()
