import pickle
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from features.clips import Source, Supplied
from features.errors import InputError
from features.inference import Networks
from features.people import People
from features.streams.appearance import AppearanceSettings
from features.streams.extractor import IN_MEMORY_BYTES, Extractor, collected
from features.streams.group import Group
from features.streams.settings import ExtractSettings
from tests.streams.scenes import Scene, assert_same, save_timm

SCENE = Scene(fps=30)
KEYS = SCENE.people(every=6, ids=np.array([7, 3]))
ROUNDING = 0.02
"""bf16 results can differ in their last bit with the size of the batch."""


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbone")
    save_timm(folder)
    return ExtractSettings(streams=("appearance", "motion", "group"), appearance=AppearanceSettings(str(folder), 64))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return SCENE.save(tmp_path_factory.mktemp("clips") / "scene")


@pytest.fixture(scope="module")
def extractor(settings):
    return Extractor(settings, "cpu")


def only(extractor, source, keys=KEYS):
    ((_, people),) = extractor.extract([(source, keys)])
    return people


@pytest.fixture(scope="module")
def whole(extractor, source):
    return only(extractor, source)


def test_every_stream_has_a_twin_and_a_value_for_everybody(whole):
    np.testing.assert_allclose(whole.times_s, np.arange(12) / 15)
    assert (whole.ids == (7, 3)).all()
    assert set(whole.streams) == {
        name + twin for name in ("appearance", "motion", "group") for twin in ("", "_mirrored")
    }
    for stream in whole.streams.values():
        assert stream.dtype == np.float16
        assert np.isfinite(stream[1:]).all()


def test_what_follows_a_frame_does_not_change_it(extractor, source, whole):
    assert_same(only(extractor, replace(source, end_s=0.35), KEYS.until(0.35)), whole.until(0.35), ROUNDING)


def test_a_stream_of_frames_gives_what_the_whole_clip_gives(extractor, whole):
    session = extractor.session()
    keys = {6 * frame: KEYS.at(slice(frame, frame + 1)) for frame in range(KEYS.frames)}
    pushed = [session.push(frame, keys.get(frame.index)) for frame in SCENE.frames()]
    assert_same(People.joined([people for people in pushed if people]), whole, ROUNDING)


@pytest.mark.parametrize("stream", ["appearance", "motion", "group"])
def test_a_stream_does_not_depend_on_the_others(stream, settings, source, whole):
    alone = only(Extractor(replace(settings, streams=(stream,)), "cpu"), source)
    assert_same(alone, replace(whole, streams={name: whole.streams[name] for name in alone.streams}), ROUNDING)


def test_a_bad_clip_stops_no_other(settings, source, whole, tmp_path):
    broken = SCENE.save(tmp_path / "broken")
    (tmp_path / "broken" / "16.bmp").write_bytes(b"BM")
    jobs = [(each, KEYS) for each in (source, broken, Source(str(tmp_path / "absent.mp4")), source, source)]
    beats = []
    results = dict(Extractor(settings, "cpu").extract(jobs, lambda: beats.append(None)))
    assert isinstance(results[1], InputError) and "16.bmp" in str(results[1])
    assert isinstance(results[2], InputError) and "absent.mp4" in str(results[2])
    for job in (0, 3, 4):
        assert_same(results[job], whole, ROUNDING)
    assert len(beats) >= 3 * whole.frames


def test_frames_with_nobody_are_masked_and_keep_their_times(extractor, source, whole):
    boxes = KEYS.boxes.copy()
    boxes[1] = np.nan
    people = only(extractor, source, People.from_boxes(KEYS.times_s, boxes))
    np.testing.assert_array_equal(people.times_s, whole.times_s)
    assert np.flatnonzero(~people.present.any(1)).tolist() == [3, 4, 5]
    for stream in people.streams.values():
        np.testing.assert_array_equal(np.isfinite(stream[1:]).all(-1), people.present[1:])


@pytest.mark.parametrize("slots", [0, 2])
def test_a_clip_with_nobody_has_all_its_streams(slots, extractor, source, whole):
    people = only(extractor, source, People.from_boxes(KEYS.times_s, np.full((KEYS.frames, slots, 4), np.nan)))
    assert not people.present.any()
    for name, stream in whole.streams.items():
        assert people.streams[name].shape[::2] == stream.shape[::2]


def test_one_frame_and_odd_boxes_work(extractor, source):
    boxes = np.array([[[5, 5, 5, 5], [-900, -900, -800, -700], [-5000, -5000, 9000, 9000], [90, 90, 40, 20]]])
    for end_s, frames in ((0.01, 1), (0.2, 3)):
        people = only(extractor, replace(source, end_s=end_s), People.from_boxes(np.zeros(1), boxes))
        assert people.frames == frames
        assert np.isfinite(people.streams["appearance"]).all()
        assert np.isfinite(people.boxes).all()


@pytest.mark.parametrize("brightness", [1, 0.03])
def test_somebody_who_stands_keeps_their_description_and_a_walker_never_does(extractor, brightness):
    session, noise = extractor.session(), np.random.default_rng(0)
    frames = []
    for frame in SCENE.frames()[:8:2]:  # The first figure walks, and the second stands.
        pixels = (brightness * (frame.pixels + noise.integers(-2, 3, frame.pixels.shape)).clip(0, 255)).astype(np.uint8)
        key = People.from_boxes(np.array([frame.time_s]), SCENE.boxes(frame.time_s)[None] + [[-20, 0, 20, 0], [0] * 4])
        frames.append(session.push(replace(frame, pixels=pixels), key))
    streams = People.joined(frames).streams
    changed = {name: np.diff(streams[name], axis=0).any(-1) for name in ("appearance", "group")}
    assert changed["appearance"][:, 0].all() and changed["group"].all()
    assert brightness < 1 or not changed["appearance"][:, 1].any()


def test_the_group_is_one_per_team(extractor, source, whole):
    np.testing.assert_array_equal(whole.streams["group"][:, 0], whole.streams["group"][:, 1])
    teams = only(extractor, source, SCENE.people(every=6, teams=np.array([0, 1])))
    alone = only(extractor, source, KEYS.rearranged(np.ones((KEYS.frames, 1), int)))
    assert (teams.teams == (0, 1)).all()
    np.testing.assert_allclose(teams.streams["group"][::3, 1], alone.streams["group"][::3, 0], ROUNDING, ROUNDING)


def test_the_group_box_leaves_out_the_background(settings):
    boxes = np.array([[100, 50, 140, 150], [200, 60, 240, 150], [400, 0, 410, 30]], np.float32)
    groups = Group(settings.appearance, Networks()).boxes(People.from_boxes(np.zeros(1), boxes[None]))
    assert {ids: box.tolist() for ids, box in groups.items()} == {(0, 1, 2): [90, 40, 250, 160]}


def test_one_process_can_decode_for_another(settings, source, whole):
    sent = [pickle.dumps(step) for step in Extractor(settings).prepare((source, KEYS))]
    assert_same(Extractor(settings, "cpu").finish((source, KEYS), map(pickle.loads, sent)), whole)


def test_supplied_boxes_keep_their_ids(extractor, source, tmp_path):
    truth = SCENE.people()
    rows = [
        f"{frame + 1},{person},{left + 1},{top + 1},{right - left},{bottom - top},1,-1,-1,-1\n"
        for frame in range(truth.frames)
        for person, (left, top, right, bottom) in zip((4, 9), truth.boxes[frame], strict=True)
    ]
    (tmp_path / "tracks.txt").write_text("".join(rows))
    people = only(extractor, replace(source, tracks=Supplied(str(tmp_path / "tracks.txt"), "mot"), start_s=0.1), None)
    assert (people.ids == (4, 9)).all()
    np.testing.assert_allclose(people.boxes, truth.boxes[3::2], atol=1.01)


def test_supplied_poses_are_kept_and_no_pose_model_is_needed(source, tmp_path):
    corners = SCENE.people().boxes[:, :, None]
    joints = corners[..., :2] + np.linspace(0, 1, 17)[:, None] * (corners[..., 2:] - corners[..., :2])
    np.savez(tmp_path / "poses.npz", keypoints=joints)
    settings = ExtractSettings(streams=("motion", "pose"))
    settings = settings.with_networks({settings.pose.model: str(tmp_path / "absent")})
    people = only(Extractor(settings), replace(source, poses=Supplied(str(tmp_path / "poses.npz"), "npz")), None)
    np.testing.assert_allclose(people.keypoints, joints[::2], atol=1e-3)


def test_poses_without_video_need_no_torch(tmp_path):
    np.savez(tmp_path / "poses.npz", keypoints=np.random.default_rng(0).uniform(1, 9, (1, 2, 17, 2)).repeat(5, 0))
    script = (
        "import sys\n"
        "from features.clips import Source, Supplied\n"
        "from features.streams.extractor import Extractor, ExtractSettings\n"
        "(_, people), = Extractor(ExtractSettings()).extract([(Source(poses=Supplied(sys.argv[1], 'npz')), None)])\n"
        "print(people.frames, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "poses.npz"], text=True) == "5 False\n"


def test_a_missing_backbone_is_not_blamed_on_a_clip(source, tmp_path):
    extractor = Extractor(ExtractSettings(appearance=AppearanceSettings(str(tmp_path))))
    with pytest.raises(InputError, match="is not a model's folder"):
        only(extractor, source)


def test_long_streams_leave_memory():
    rows = np.random.default_rng(0).normal(size=(7, 1, 2, 25_000)).astype(np.float16)
    frame = KEYS.at(slice(1))
    tracemalloc.start()
    people = collected(replace(frame, times_s=np.array([at / 15]), streams={"wide": rows[at % 7]}) for at in range(600))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * IN_MEMORY_BYTES < people.streams["wide"].nbytes / 3
    np.testing.assert_array_equal(people.streams["wide"][-7:], np.roll(rows[:, 0], -593, axis=0))
    np.testing.assert_array_equal(people.times_s, np.arange(600) / 15)


def test_the_mirrored_twins_describe_the_mirrored_video(extractor, source, tmp_path):
    keys = SCENE.people()
    flipped = People.from_boxes(keys.times_s, keys.boxes[..., [2, 1, 0, 3]] * (-1, 1, -1, 1) + (320, 0, 320, 0))
    plain, mirrored = only(extractor, source, keys), only(extractor, SCENE.save(tmp_path / "m", True), flipped)
    for name in ("appearance", "group"):
        twin_error = np.abs(plain.streams[name + "_mirrored"] - mirrored.streams[name]).mean()
        assert twin_error < 0.2 * np.abs(plain.streams[name] - mirrored.streams[name]).mean()
