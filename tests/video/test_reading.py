import itertools
import subprocess
import sys
import wave

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.errors import InputError
from features.video import decoders
from features.video.reading import Sampler, frame_times
from features.video.timeline import timeline_of
from features.video.writing import write_video
from tests.video.footage import encode, number_in, numbered_frame, numbers, read

OPEN_GOP = {"x264-params": "keyint=12:min-keyint=12:scenecut=0:open-gop=1:bframes=3:b-adapt=0"}
KINDS = {
    "h264.mp4": {"encoder": {"g": "12"}},
    "open_gop.mp4": {"encoder": OPEN_GOP},
    "h264.mov": {"encoder": {"g": "12"}},
    "h264.mkv": {"encoder": OPEN_GOP},
    "h264.ts": {"encoder": {"g": "12"}},
    "h264.avi": {"encoder": {"g": "12"}},
    "open_gop.avi": {"encoder": OPEN_GOP},
    "b_frames.avi": {"codec": "mpeg4", "encoder": {"g": "12", "bf": "2"}},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "mpeg2.mpg": {"codec": "mpeg2video", "encoder": {"g": "12", "bf": "2"}},
    "wmv2.wmv": {"codec": "wmv2", "encoder": {"g": "12"}},
    "ten_bit.mp4": {"pix_fmt": "yuv420p10le", "encoder": {"g": "12"}},
    "hevc.mov": {"codec": "libx265", "pix_fmt": "yuv420p10le", "encoder": {"x265-params": "keyint=12:log-level=0"}},
    "odd.webm": {"codec": "libvpx-vp9", "size": (161, 97), "encoder": {"g": "12", "deadline": "realtime"}},
    "av1.mp4": {"codec": "libsvtav1", "encoder": {"g": "12", "preset": "12"}},
}


@pytest.fixture(scope="module", params=KINDS)
def video(request, tmp_path_factory):
    return encode(tmp_path_factory.mktemp("video") / request.param, 90, **KINDS[request.param])


def test_every_frame_comes_in_order_at_its_time(video):
    frames = read(video)
    assert numbers(frames) == [frame.index for frame in frames] == list(range(90))
    np.testing.assert_allclose([frame.time_s for frame in frames], np.arange(90) / 30, atol=1e-3)
    np.testing.assert_allclose(frames[0].pixels[-5, 5], (220, 20, 20), atol=12)


def test_seeking_finds_the_right_frames(video):
    for first in range(0, 88, 3):
        wanted = [first, first + 2]
        found = list(decoders.with_pyav(video, timeline_of(video), wanted))
        assert [index for index, _ in found] == [number_in(pixels) for _, pixels in found] == wanted


def assert_decoders_agree(path):
    timeline = timeline_of(path)
    wanted = range(len(timeline.times_s))
    by_decord, by_pyav = decoders.with_decord(path, timeline, wanted), dict(decoders.with_pyav(path, timeline, wanted))
    if by_decord is None:  # A still ending looks the same as a lost frame.
        np.testing.assert_array_equal(by_pyav[wanted[-2]], by_pyav[wanted[-1]])
    else:
        assert [index for index, _ in by_decord] == list(by_pyav)
        assert max(cv2.absdiff(pixels, by_pyav[index]).max() for index, pixels in by_decord) <= 3


@pytest.mark.parametrize("name", ["h264.mp4", "open_gop.mp4", "h264.mkv", "h264.avi", "b_frames.avi"])
def test_decord_and_pyav_give_the_same_frames(name, tmp_path):
    pytest.importorskip("decord")
    path = encode(tmp_path / name, 40, **KINDS[name])
    assert decoders.suits_decord(timeline_of(path))
    assert_decoders_agree(path)


def test_decord_is_optional(tmp_path):
    script = (
        "import sys; sys.modules['decord'] = None\n"
        "from features.clips import Source\n"
        "from features.video.reading import read_frames\n"
        "print(len(list(read_frames(Source(sys.argv[1])))))"
    )
    path = encode(tmp_path / "clip.mp4", 7)
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "7\n"


def test_a_span_is_timed_from_its_own_first_frame(tmp_path):
    frames = read(encode(tmp_path / "clip.mp4", 60), 15, start_s=1.01, end_s=1.3)
    assert numbers(frames) == [31, 33, 35, 37]
    np.testing.assert_allclose([frame.time_s for frame in frames], np.arange(4) / 15)
    with pytest.raises(InputError, match=r"clip\.mp4: has no frame from 5 s"):
        read(tmp_path / "clip.mp4", start_s=5)


def damage(path, packet, start):
    with av.open(str(path)) as container:
        place = list(container.demux(video=0))[packet].pos
    with path.open("r+b") as file:
        file.seek(place)
        file.write(start)


def test_a_late_span_does_not_decode_the_start(tmp_path):
    path = encode(tmp_path / "long.mp4", 400, encoder={"g": "20"})
    damage(path, packet=100, start=b"\xff" * 8)
    with pytest.raises(InputError, match="damaged"):
        read(path)
    assert numbers(read(path, start_s=12, end_s=12.1)) == [360, 361, 362]


def test_a_lost_frame_does_not_shift_the_rest(tmp_path):
    path = encode(tmp_path / "lossy.avi", 60, "mpeg4", encoder={"g": "20"})
    damage(path, packet=10, start=bytes.fromhex("000001b6554f"))  # A picture that says it is not coded.
    frames = read(path)
    late = [frame for frame in frames if frame.index >= 20]
    assert len(frames) == 59
    assert numbers(late) == [frame.index for frame in late] == list(range(20, 60))


@pytest.mark.parametrize("rotation", [90, 180, 270])
@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le"])
def test_a_phone_video_is_upright_at_its_true_times(rotation, pix_fmt, tmp_path):
    ticks = [0, 20, 41, 60, 140, 150, 300, 320]
    frames = read(encode(tmp_path / "IMG 1 é.MOV", ticks=ticks, rate=600, rotation=rotation, pix_fmt=pix_fmt))
    np.testing.assert_allclose([frame.time_s for frame in frames], np.array(ticks) / 600)
    for number, frame in enumerate(frames):
        assert cv2.absdiff(frame.pixels, numbered_frame(number)).mean() < 6


def test_a_file_cut_without_re_encoding_starts_where_its_player_does(tmp_path):
    path = encode(tmp_path / "trimmed.mp4", ticks=range(-5, 25))
    assert numbers(read(path)) == list(range(5, 30))
    assert frame_times(path)[0] == 0


def test_dropped_frames_in_an_avi_are_gaps_in_time(tmp_path):
    frames = read(encode(tmp_path / "webcam.avi", codec="mpeg4", ticks=[0, 1, 2, 6, 7]))
    assert numbers(frames) == [0, 1, 2, 3, 4]
    np.testing.assert_allclose([frame.time_s * 30 for frame in frames], [0, 1, 2, 6, 7])


def test_one_frame_is_a_video(tmp_path):
    assert numbers(read(encode(tmp_path / "still.mp4", 1), 15)) == [0]


def test_a_changed_file_is_read_anew(tmp_path):
    assert [len(frame_times(encode(tmp_path / "clip.mp4", frames))) for frames in (5, 9)] == [5, 9]


@pytest.mark.parametrize(
    ("name", "muxer"), [("a.mp4", {}), ("b.mp4", {"movflags": "faststart"}), ("c.avi", {}), ("d.mkv", {})]
)
def test_a_truncated_video_is_refused(name, muxer, tmp_path):
    path = encode(tmp_path / name, 300, muxer=muxer)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.raises(InputError, match=f"{name}: .*cut short"):
        read(path)


def test_files_without_a_picture_are_refused_with_their_cause(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video\n" * 100)
    with wave.open(str(tmp_path / "sound.mp4"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    causes = {"empty": "is empty", "text": "not a video", "sound": "only sound", "absent": "No such file"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=rf"^[^\n]*{name}\.mp4: [^\n]*{cause}[^\n]*$"):
            read(tmp_path / f"{name}.mp4")


@given(st.lists(st.floats(0.001, 0.3), max_size=60))
def test_a_slower_grid_is_part_of_a_faster_one(steps):
    slow, fast = Sampler(5), Sampler(15)
    due = [(slow.due(time_s), fast.due(time_s)) for time_s in itertools.accumulate(steps, initial=0)]
    assert due[0] == (True, True)
    assert (True, False) not in due


@pytest.mark.parametrize(("fps", "step"), [(30, 2), (30000 / 1001, 2), (60, 4), (15, 1), (10, 1)])
def test_sampling_is_even_despite_rounded_times(fps, step):
    sampler = Sampler(15)
    assert [frame for frame in range(300) if sampler.due(round(frame / fps, 3))] == list(range(0, 300, step))


def with_opencv(path):
    capture = cv2.VideoCapture(str(path))
    while (frame := capture.read()[1]) is not None:
        yield frame[..., ::-1]


def test_real_files_decode_as_with_opencv(real_data):
    samples = sorted((real_data / "data/video_samples").iterdir())
    samples += sorted((real_data / "data/ut_interaction").glob("*/0_*.avi"))
    assert len(samples) == 11
    for path in samples:
        frames = read(path)
        assert np.all(np.diff([frame.time_s for frame in frames]) > 0)
        if "av1" in path.name:  # OpenCV's wheel cannot decode it either.
            assert [frame.pixels.shape for frame in frames] == [(720, 1080, 3)] * 30
            continue
        for frame, expected in zip(frames, with_opencv(path), strict=True):
            assert cv2.absdiff(frame.pixels[::4, ::4], expected[::4, ::4]).mean() < 2, (path.name, frame.index)
        if decoders.suits_decord(timeline_of(path)):
            assert_decoders_agree(path)


def test_ut_frames_are_evenly_spaced_despite_their_timestamps(real_data):
    times = [frame_times(path) for path in (real_data / "data/ut_interaction").glob("*/*.avi")]
    assert sum(map(len, times)) == 13_603
    for each in times:
        np.testing.assert_allclose(np.diff(each), 1 / 30)


@pytest.mark.parametrize("name", ["old camera.avi", "100%d.mp4"])
def test_a_title_that_is_not_utf8_does_not_matter(name, tmp_path):
    path = encode(tmp_path / name, 5, title="caf? du coin")
    assert b"caf?" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"caf?", "café".encode("latin-1")))
    assert numbers(read(path)) == list(range(5))


@pytest.mark.parametrize("width", [16, 48])
def test_narrow_frames_have_three_channels(width, tmp_path):
    write_video(tmp_path / "a.mp4", [np.full((16, width, 3), 40 * shade, np.uint8) for shade in range(3)], 10)
    assert {frame.pixels.shape for frame in read(tmp_path / "a.mp4")} == {(16, width, 3)}
