import subprocess
import sys
from dataclasses import replace

import av
import numpy as np
import pytest

import hlstcm
from features.actors import choose_actors
from features.clips import Source, Supplied
from features.errors import InputError
from features.people import People
from features.skeletons import BODY
from features.streams.extractor import Extractor
from features.streams.settings import ExtractSettings
from features.tracking.settings import TrackSettings
from features.tracking.tracker import Tracker
from features.video.reading import read_frames
from features.video.writing import write_video
from hlstcm.classifier import Classifier
from hlstcm.saved import SavedModel
from hlstcm.training.loop import fit
from hlstcm.use.predictor import Predictor
from tests.learning import toys


@pytest.fixture(scope="module")
def model(pose_model):
    return hlstcm.load(pose_model, device="cpu")


def values(prediction):
    return list(prediction.probabilities.values())


def predictor_of(recipe, data, extract=ExtractSettings()):  # noqa: B008
    classifier = Classifier(toys.TASK, {"only": fit(recipe, toys.TASK, *data, seed=0, device="cpu")})
    return Predictor(SavedModel(classifier, TrackSettings(), extract))


def test_files_arrays_and_people_give_the_probabilities_of_evaluation(model, tmp_path):
    clip = toys.clip(1, seed=77)
    shuffled = clip.keypoints.copy()
    shuffled[::3] = shuffled[::3, ::-1]
    np.savez(tmp_path / "é 1.npz", keypoints=shuffled, fps=10)
    (expected,) = model.classifier.probabilities([choose_actors(clip, model.task)])
    inputs = [tmp_path / "é 1.npz", str(tmp_path / "é 1.npz"), shuffled, shuffled.tolist(), clip]
    for prediction in [model.predict(each, fps=10) for each in inputs] + model.predict_many(inputs, fps=10):
        assert prediction.label == "depart"
        np.testing.assert_allclose(values(prediction), expected, atol=1e-6)


def test_nobody_is_no_label_and_one_person_is_enough(model):
    for nobody in (np.zeros((5, 2, 15, 2)), np.full((1, 1, 15, 2), np.nan), toys.nobody()):
        assert (model.predict(nobody).label, model.predict(nobody).probabilities) == (None, {})
    assert sum(values(model.predict(toys.clip(0).keypoints[:1, :1]))) == pytest.approx(1)


def test_a_bad_clip_loses_no_other(model, tmp_path):
    (tmp_path / "cut.npz").write_bytes(b"PK")
    boxes_only = replace(toys.clip(0), keypoints=None, skeleton=None)
    results = model.predict_many([tmp_path / "cut.npz", toys.clip(2), tmp_path / "gone.npz", boxes_only, np.zeros(3)])
    assert results[1].label == "jump"
    for index, cause in ((0, "cut.npz"), (2, "gone.npz: does not exist"), (3, "needs poses"), (4, "has shape")):
        assert isinstance(results[index], InputError) and cause in str(results[index])


def test_a_model_of_the_wrong_kind_says_so(tmp_path):
    np.savez(tmp_path / "poses.npz", keypoints=toys.clip(0).keypoints)
    write_video(tmp_path / "video.mp4", np.zeros((2, 32, 32, 3), np.uint8), 10)
    video_model = predictor_of(toys.recipe(toys.Toy("motion"), epochs=1), toys.dataset(3))
    for use in (video_model.predict, video_model.timeline):
        with pytest.raises(InputError, match=r"poses\.npz: the model needs the motion of a video"):
            use(tmp_path / "poses.npz")
    with pytest.raises(InputError, match="only pose models can be exported"):
        video_model.export_onnx(tmp_path / "model.onnx")
    with pytest.raises(InputError, match=r"video\.mp4: the model was trained on 3D poses"):
        predictor_of(toys.recipe(epochs=1), toys.dataset(3, dims=3)).predict(tmp_path / "video.mp4")


def test_networks_can_lie_elsewhere(pose_model, tmp_path):
    moved = hlstcm.load(pose_model, detector=tmp_path / "a", pose_model=tmp_path / "b.tflite")
    assert (moved.track.detector, moved.extract.networks()) == (str(tmp_path / "a"), (str(tmp_path / "b.tflite"),))


def test_a_stream_is_predict_on_the_trailing_window(model):
    points = toys.keypoints(0, np.arange(40) / 10)
    points[12:15], points[20, 0, 4] = np.nan, np.nan
    stream = model.stream(1.5, fps=10)
    for frame, poses in enumerate(points):
        streamed = stream.push_poses([] if 12 <= frame < 15 else poses[:: (-1) ** frame], time_s=1e9 + frame / 8)
        expected = model.predict(points[max(0, frame - 12) : frame + 1], fps=8)
        np.testing.assert_allclose(values(streamed), values(expected), atol=1e-5)
    assert stream.window.frames == 13
    with pytest.raises(InputError, match="times must increase"):
        stream.push_poses(points[0], time_s=3)
    with pytest.raises(InputError, match="differs from those before"):
        stream.push_poses(np.ones((1, 17, 2)))
    assert model.stream().push_poses([]).label is None


def test_a_raw_video_gives_the_probabilities_of_evaluation_whole_or_streamed(real_data):
    source = Source(str(sorted((real_data / "data" / "ut_interaction").rglob("*.avi"))[0]), start_s=1, end_s=1.5)
    extract = ExtractSettings(streams=("motion",))
    model = predictor_of(toys.recipe(toys.Toy("motion"), epochs=1), toys.dataset(3, widths=toys.REAL_WIDTHS), extract)
    ((_, tracked),) = Tracker(model.track, "cpu").track([source])
    ((_, people),) = Extractor(extract, "cpu").extract([(source, tracked)])
    (expected,) = model.classifier.probabilities([choose_actors(people, model.task)])

    np.testing.assert_allclose(values(model.predict(source)), expected, atol=1e-6)
    stream = model.stream()
    streamed = [stream.push_frame(frame.pixels, frame.time_s) for frame in read_frames(source)]
    np.testing.assert_allclose(values(streamed[-1]), expected, atol=1e-3)


def frames_of(path):
    with av.open(path) as video:
        stream = video.streams.video[0]
        assert (stream.codec_context.name, stream.format.name) == ("h264", "yuv420p")
        return np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(stream)]), stream.average_rate


def test_an_overlay_shows_people_and_label_on_the_video(model, tmp_path):
    clip, folder = toys.clip(0), tmp_path / "clip"
    np.savez(tmp_path / "poses.npz", keypoints=clip.keypoints, fps=10)
    write_video(tmp_path / "video.mp4", np.full((21, 400, 480, 3), 128, np.uint8), 10)

    source = Source(str(tmp_path / "video.mp4"), poses=Supplied(str(tmp_path / "poses.npz"), "npz"))
    assert model.predict(source, overlay=folder / "out.mp4").label == "approach"

    frames, rate = frames_of(folder / "out.mp4")
    assert (frames.shape, rate) == ((21, 400, 480, 3), 10)
    changed = np.abs(frames.astype(int) - 128).max(-1) > 30
    for frame in (0, 20):
        x, y = clip.keypoints[frame, :, 1].round().astype(int).T
        assert changed[frame, y, x].all()
    assert changed[:, -20:, :80].mean() > 0.8 and not changed[:, :100].any()
    with pytest.raises(InputError, match="exists already"):
        model.predict(clip, overlay=folder / "out.mp4")
    with pytest.raises(InputError, match="is an input"):
        model.predict(source, overlay=source.video, overwrite=True)


def test_an_overlay_of_poses_alone_keeps_their_times(model, tmp_path):
    times_s = np.delete(np.arange(30) / 10, [7, 8])
    model.predict(People.from_keypoints(times_s, toys.keypoints(0, times_s) / 1000, BODY), overlay=tmp_path / "out.mp4")
    frames, rate = frames_of(tmp_path / "out.mp4")
    assert (len(frames), rate) == (30, 10)
    assert (frames[:, :400].max((1, 2, 3)) > 150).all()


def test_using_a_model_imports_no_ray_dvc_or_mlflow(pose_model):
    code = f"""
import sys, hlstcm, workflows.commands.use
assert not {{"torch", "numpy"}} & set(sys.modules)
import numpy, tests.learning.toys
assert hlstcm.load({str(pose_model)!r}).predict(numpy.ones((3, 2, 15, 2))).label
assert not {{"ray", "dvc", "mlflow", "transformers", "sklearn"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=__file__.rpartition("tests")[0])
