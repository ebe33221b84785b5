from dataclasses import replace

import pytest

from hlstcm.classifier import Classifier
from hlstcm.events.staging import Staged
from hlstcm.events.training import fit_detector
from hlstcm.models.detector.recipes import detector_recipe
from hlstcm.recipe import Augmentation
from hlstcm.training.loop import fit
from tests.learning import toys


@pytest.fixture(scope="session")
def pose_model(tmp_path_factory):
    """The folder of a model that tells the toy classes apart."""
    from features.streams.settings import ExtractSettings
    from features.tracking.settings import TrackSettings
    from hlstcm.saved import save_model  # Here, so that the GPU tests run without pydantic.

    folder = tmp_path_factory.mktemp("pose model")
    recipe = replace(toys.recipe(epochs=30), augmentation=Augmentation(time_crop=0.3), test_mirror=True)
    member = fit(recipe, toys.TASK, *toys.dataset(), seed=0, device="cpu")
    clips, labels, _ = toys.dataset()
    recipe = detector_recipe(frozenset({"pose"}), recordings=False)
    detector = fit_detector(recipe, toys.TASK, Staged(clips, labels, [None] * 30, toys.TASK), seed=0, device="cpu")
    classifier = Classifier(toys.TASK, {"pose": member}, detector=detector)
    save_model(folder, classifier, TrackSettings(), ExtractSettings(streams=("pose",)))
    return folder
