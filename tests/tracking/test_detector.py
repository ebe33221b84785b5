import numpy as np
import pytest
import torch
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from features.errors import InputError
from features.inference import forward
from features.tracking.detector import Detector
from features.tracking.settings import TrackSettings
from tests.tracking.scenes import backdrop, save_tiny_detr


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny_detr(tmp_path_factory.mktemp("detr"))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_boxes_equal_those_of_transformers_as_it_comes(tiny, device):
    pictures = [backdrop(128, 96, seed, level) for seed, level in enumerate((60, 190))]
    processor = AutoImageProcessor.from_pretrained(tiny)
    with torch.no_grad():
        inputs = processor(pictures, do_resize=False, return_tensors="pt")
        expected = processor.post_process_object_detection(AutoModelForObjectDetection.from_pretrained(tiny)(**inputs))
    for found, plain in zip(
        forward(Detector(TrackSettings(tiny), torch.device(device)), pictures), expected, strict=True
    ):
        assert len(found.boxes) == 4
        np.testing.assert_allclose(found.boxes, plain["boxes"], atol=0.02)  # bf16 has three digits.
        np.testing.assert_allclose(found.scores, plain["scores"], atol=0.02)


def test_the_input_size_follows_from_the_frame(tiny):
    detector = Detector(TrackSettings(tiny), torch.device("cpu"))
    sizes = {(240, 320): (256, 320), (480, 640): (480, 640), (1080, 1920): (704, 1280), (1, 1): (288, 288)}
    assert {size: detector.resized(np.zeros((*size, 3), np.uint8)).shape[:2] for size in sizes} == sizes


def detect_with(folder):
    return forward(Detector(TrackSettings(str(folder)), torch.device("cpu")), [backdrop(128, 96)])


def test_a_detector_without_people_is_refused(tmp_path):
    with pytest.raises(InputError, match='no label "person"'):
        detect_with(save_tiny_detr(tmp_path, labels=("cat",)))


def test_a_model_of_another_kind_or_with_missing_weights_is_refused(tmp_path):
    from safetensors.torch import save_file

    save_tiny_detr(tmp_path)
    save_file({"other": torch.zeros(1)}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="lacks weights of"):
        detect_with(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(InputError, match="cannot be loaded as an object detector"):
        detect_with(tmp_path)
