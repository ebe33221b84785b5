from fractions import Fraction

import cv2
import numpy as np
import pytest

from features.clips import Source, Supplied
from features.formats.supplied import read_supplied
from features.video.reading import picture_size, picture_stretch
from tests.video.footage import encode, join, numbered_frame, read, remux


def disc(number, width, height, across=18, down=18):
    pixels = np.full((height, width, 3), 60 + number, np.uint8)
    return cv2.ellipse(pixels, (width // 2, height // 2), (across, down), 0, 0, 360, (255, 255, 255), -1)


def assert_round(path, size, count):
    frames = read(path)
    assert picture_size(path) == size
    assert [frame.pixels.shape[1::-1] for frame in frames] == [size] * count
    for frame in frames:
        *_, width, height = cv2.boundingRect((frame.pixels[..., 1] > 170).astype(np.uint8))
        assert abs(width - height) <= 2 and width > 15, frame.index


def squeezed(number, width, height):
    return disc(number, width, height, across=9)


WIDE_PIXELS = {"draw": squeezed, "size": (64, 72), "context": {"sample_aspect_ratio": Fraction(2)}}


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.ts", "clip.avi"])
def test_pixels_that_the_codec_calls_wide_are_made_square(name, tmp_path):
    assert_round(encode(tmp_path / name, 5, **WIDE_PIXELS), (128, 72), 5)


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv"])
def test_pixels_that_the_container_calls_narrow_are_made_square(name, tmp_path):
    square = {"size": (256, 72), "context": {"sample_aspect_ratio": Fraction(1)}}
    source = encode(tmp_path / "source.mp4", 5, draw=lambda *frame: disc(*frame, across=36), **square)
    assert_round(remux(tmp_path / name, source, pixel_aspect=Fraction(1, 2)), (128, 72), 5)


def test_boxes_that_another_tool_measured_in_wide_pixels_stay_on_their_person(tmp_path):
    (tmp_path / "tracks.txt").write_text("".join(f"{frame},1,23,18,18,36\n" for frame in range(1, 6)))
    source = Source(str(encode(tmp_path / "clip.mp4", 5, **WIDE_PIXELS)), Supplied(str(tmp_path / "tracks.txt"), "mot"))
    np.testing.assert_allclose(read_supplied(source).boxes[0, 0], [46, 18, 82, 54])


def test_wide_pixels_are_made_square_before_they_are_turned(tmp_path):
    turned = {"size": (72, 64), "draw": lambda *frame: disc(*frame, down=9), "rotation": 90}
    assert_round(encode(tmp_path / "clip.mp4", 5, **WIDE_PIXELS | turned), (72, 128), 5)
    assert picture_stretch(tmp_path / "clip.mp4") == (1, 2)


@pytest.mark.parametrize("later", [{"size": (72, 128)}, {"size": (256, 144)}, {"size": (96, 72)}, WIDE_PIXELS])
def test_a_picture_that_changes_shape_is_not_stretched(later, tmp_path):
    first = encode(tmp_path / "a.ts", 20, size=(128, 72), draw=disc)
    second = encode(tmp_path / "b.ts", ticks=range(20, 40), **{"draw": disc} | later)
    assert_round(join(tmp_path / "clip.ts", first, second), (128, 72), 40)


@pytest.mark.parametrize("codec", ["libvpx", "libvpx-vp9"])
def test_nor_is_one_in_a_file_that_decord_could_read(codec, tmp_path):
    first = encode(tmp_path / "a.webm", 5, codec, size=(128, 72), draw=disc)
    second = encode(tmp_path / "b.webm", codec=codec, ticks=range(5, 10), size=(72, 128), draw=disc)
    path = remux(tmp_path / "clip.webm", first, second)
    assert_round(path, (128, 72), 10)
    assert not read(path)[-1].pixels[:, :40].any()


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_mirrored_video_is_upright(rotation, tmp_path):
    frame = read(encode(tmp_path / "selfie.mp4", 3, rotation=rotation, mirrored=True))[1]
    assert cv2.absdiff(frame.pixels, numbered_frame(1)).mean() < 6


def test_an_interlaced_frame_shows_one_moment(tmp_path):
    def woven(number, width, height):
        pixels = disc(number, width, height)
        pixels[1::2] = np.roll(pixels, 12, axis=1)[1::2]
        return pixels

    path = encode(tmp_path / "clip.mp4", 5, draw=woven, encoder={"x264-params": "tff=1"})
    assert_round(path, (160, 96), 5)


def pq(light):
    power = (light / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg(light):
    scene = (light / 1000) ** (1 / 1.2)
    return np.where(scene < 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log(abs(12 * scene - 0.28466892)) + 0.55991073)


@pytest.mark.parametrize(("transfer", "curve"), [(16, pq), (18, hlg)])
def test_hdr_looks_as_the_same_scene_does_in_ordinary_video(transfer, curve, tmp_path):
    colours = np.array([[40, 40, 40], [128, 128, 128], [215, 215, 215], [200, 80, 70], [80, 170, 90], [70, 90, 190]])
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    signal = (255 * curve(203 * (colours / 255) ** 2.4 @ to_bt2020.T)).round().astype(np.uint8)
    path = encode(
        tmp_path / "clip.mp4",
        1,
        size=(192, 32),
        pix_fmt="yuv420p10le",
        draw=lambda *_: np.tile(signal.repeat(32, axis=0), (32, 1, 1)),
        context={"color_trc": transfer, "color_primaries": 9, "colorspace": 9},
        colorspace="bt2020",
        encoder={"crf": "5"},
    )
    np.testing.assert_allclose(read(path)[0].pixels[16, 16::32], colours, atol=10)
