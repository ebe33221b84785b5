import numpy as np
import pytest
import torch

from features.devices import fast_dtype
from features.errors import InputError
from features.people import People
from features.streams.extractor import Extractor
from features.streams.pose import PoseSettings
from features.streams.settings import ExtractSettings
from tests.streams.scenes import Scene, save_timm, save_vitpose


def extractor(model, device="cpu"):
    return Extractor(ExtractSettings(streams=("pose",), pose=PoseSettings(str(model))), device)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("experts", [1, 2])
def test_joints_are_those_of_transformers_own_recipe(experts, device, tmp_path):
    network, processor = save_vitpose(tmp_path / "model", num_experts=experts)
    scene = Scene(seconds=0.2)
    boxes = scene.people().boxes
    boxes[1], boxes[2, 0] = np.nan, np.nan
    job = scene.save(tmp_path / "clip"), People.from_boxes(scene.times_s, boxes)
    ((_, people),) = extractor(tmp_path / "model", device).extract([job])

    assert people.skeleton.name == "coco17"
    assert np.isnan(people.keypoints[~people.present]).all()
    coco = [[[*box[:2], *(box[2:] - box[:2])] for box in boxes[frame, people.present[frame]]] for frame in (0, 2)]
    inputs = processor([scene.frames()[frame].pixels for frame in (0, 2)], boxes=coco, return_tensors="pt").to(device)
    with torch.no_grad(), torch.autocast(device, torch.bfloat16, fast_dtype(torch.device(device)) == torch.bfloat16):
        outputs = network.to(device)(**inputs, dataset_index=torch.zeros(3, dtype=torch.long, device=device))
    outputs.heatmaps = outputs.heatmaps.float()
    expected = [pose for image in processor.post_process_pose_estimation(outputs, boxes=coco) for pose in image]
    for joints, scores, pose in zip(
        people.keypoints[people.present], people.scores[people.present], expected, strict=True
    ):
        np.testing.assert_allclose(joints, pose["keypoints"], atol=0.05)
        np.testing.assert_allclose(scores, pose["scores"].clip(0, 1), atol=1e-4)


def test_another_kind_of_model_is_refused(tmp_path):
    save_timm(tmp_path / "model")
    scene = Scene(seconds=0.1)
    with pytest.raises(InputError, match=r"^[^\n]*model: [^\n]*$"):
        list(extractor(tmp_path / "model").extract([(scene.save(tmp_path / "clip"), scene.people())]))
