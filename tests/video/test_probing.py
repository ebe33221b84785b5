"""Videos are known by their content."""

import wave

import numpy as np
import pytest
from PIL import Image

from features.errors import InputError
from features.formats.recognise import clips_at, source_for
from features.video.reading import frame_times
from tests.video.footage import encode, numbered_frame, numbers, read


@pytest.mark.parametrize(
    ("written", "codec", "name"),
    [
        ("a.flv", "flv", "a.flv"),
        ("a.asf", "wmv2", "a.asf"),
        ("a.3gp", "mpeg4", "a.3GP"),
        ("a.m2ts", "libx264", "00001.tod"),
        ("a.h264", "libx264", "camera.bin"),
        ("a.mp4", "libx264", "download"),
        ("a.y4m", "rawvideo", "a.y4m"),
    ],
)
def test_a_video_is_a_clip_whatever_its_suffix(written, codec, name, tmp_path):
    path = encode(tmp_path / written, 6, codec).rename(tmp_path / name)
    assert [source for _, source in clips_at(str(tmp_path), None)] == [source_for(path)]
    assert numbers(read(source_for(path).video)) == list(range(6))


@pytest.mark.parametrize("name", ["a.txt", "a.json", "a.csv", "a.jpg"])
def test_a_video_that_is_named_as_something_else_is_read_when_it_is_asked_for(name, tmp_path):
    assert numbers(read(source_for(encode(tmp_path / "a.mp4", 6).rename(tmp_path / name)).video)) == list(range(6))


def test_an_animated_gif_is_a_clip_but_not_among_frames(tmp_path):
    frames = [Image.fromarray(numbered_frame(number)) for number in range(6)]
    frames[0].save(tmp_path / "a.gif", save_all=True, append_images=frames[1:], duration=100)
    assert numbers(read(source_for(tmp_path / "a.gif").video)) == list(range(6))
    for number, frame in enumerate(frames):
        frame.save(tmp_path / f"{number}.png")
    assert clips_at(str(tmp_path), None) == [(str(tmp_path), str(tmp_path))]


def test_text_sound_single_pictures_and_noise_are_no_video(tmp_path):
    for name in ("still.gif", "still.ico", "still.ppm", "still.avif", "still.png"):
        Image.fromarray(numbered_frame(0)).save(tmp_path / name)
    for name in ("notes.nfo", "notes.ans", "README"):
        (tmp_path / name).write_text("\x1b[1mwho is who\n" * 2000)
    for name in ("noise.bin", "noise.idf", "noise.dat", "noise.yuv", "noise.m1v"):
        (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(160_000))
    (tmp_path / "list.ffconcat").write_text(f"ffconcat version 1.0\nfile {encode(tmp_path / 'a.mp4', 6).name}\n")
    with wave.open(str(tmp_path / "sound.dat"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16_000))
    for path in set(tmp_path.iterdir()) - {tmp_path / "a.mp4"}:
        with pytest.raises(InputError, match="not a clip"):
            source_for(path)


def test_a_bare_stream_runs_at_the_rate_given(tmp_path):
    path = encode(tmp_path / "a.h264", 40, rate=20, context={"gop_size": 5})
    np.testing.assert_allclose(frame_times(path), np.arange(40) / 20)
    assert numbers(read(path, fps=10, start_s=3.5)) == list(range(35, 40))
