import os
import struct
import zlib
from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest
from PIL import Image

from features.digests import content_digest, files_below
from features.errors import InputError
from features.video.files import frame_folder
from features.video.reading import frame_times, picture_size
from tests.video.footage import numbered_frame, numbers, read


def write_frames(folder, names):
    folder.mkdir(exist_ok=True)
    for number, name in enumerate(names):
        Image.fromarray(numbered_frame(number)).save(folder / name)
    return folder


def clock_names(rate):
    return [
        f"{datetime(2024, 1, 5, 9, 30, 59) + timedelta(seconds=n / rate):%Y-%m-%dT%H_%M_%S.%f}.png" for n in range(30)
    ]


def test_a_folder_of_frames_is_in_numeric_order_with_gaps_in_time(tmp_path):
    folder = tmp_path / "prise é 2"
    folder.mkdir()
    for number in (1, 2, 9, 10, 11):
        image = cv2.imencode(".png", numbered_frame(number)[..., ::-1])[1]
        (folder / f"take2_{number}_cam1.{'PNG' if number % 2 else 'png'}").write_bytes(image)
    for litter in (".DS_Store", "._take2_1_cam1.PNG", "Thumbs.db", "folder.jpg"):
        (folder / litter).write_bytes(b"\0\5\26\7")
    frames = read(folder, fps=10)
    assert numbers(frames) == [1, 2, 9, 10, 11]
    np.testing.assert_allclose([frame.time_s for frame in frames], [0, 0.1, 0.8, 0.9, 1])
    np.testing.assert_array_equal(frames[0].pixels, numbered_frame(1))
    np.testing.assert_allclose(frame_times(folder) * 30, [0, 1, 8, 9, 10])


def test_bad_folders_of_frames_name_the_file(tmp_path):
    with pytest.raises(InputError, match="has no frames"):
        read(tmp_path)
    cv2.imwrite(str(tmp_path / "1.png"), numbered_frame(1))
    cv2.imwrite(str(tmp_path / "2.png"), numbered_frame(2, width=80))
    with pytest.raises(InputError, match=r"2\.png: is 80 x 96"):
        read(tmp_path)
    (tmp_path / "2.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"2\.png: is damaged"):
        read(tmp_path)
    (tmp_path / "02.jpg").touch()
    with pytest.raises(InputError, match="same frame number"):
        read(tmp_path)


def test_frames_named_by_the_clock_have_its_times_unless_given_a_rate(tmp_path):
    frames = read(write_frames(tmp_path, clock_names(15)))
    assert numbers(frames) == list(range(30))
    np.testing.assert_allclose([frame.time_s for frame in frames], np.arange(30) / 15, atol=1e-6)
    np.testing.assert_allclose(frame_times(tmp_path, 10), np.arange(30) / 10)


def test_the_size_of_a_photo_is_its_upright_one(tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    Image.fromarray(numbered_frame(0)).save(tmp_path / "1.jpg", exif=exif)
    assert picture_size(tmp_path) == read(tmp_path)[0].pixels.shape[1::-1] == (96, 160)


@pytest.mark.parametrize("side", [8200, 10_000, 20_000])
@pytest.mark.parametrize("name", ["0.png", "2.png"])
def test_a_huge_image_is_refused_from_its_header(name, side, tmp_path):
    small = (write_frames(tmp_path, ["1.png"]) / "1.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    (tmp_path / name).write_bytes(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])
    with pytest.raises(InputError, match=f"{name}: .*67,108,864 pixels"):
        read(tmp_path)


def test_a_folder_is_listed_once_until_it_changes(tmp_path):
    write_frames(tmp_path, ["1.png", "2.png"])
    os.utime(tmp_path, (0, 0))
    assert frame_folder(tmp_path) is frame_folder(str(tmp_path))
    for last in range(3, 40):
        (tmp_path / f"{last - 1}.png").rename(tmp_path / f"{last}.png")
        assert frame_folder(tmp_path).numbers.tolist() == [1, last]


@pytest.mark.parametrize("names", [["0001_cam1.png", "0002_cam1.png"], ["a.png", "b.png"], clock_names(15)])
def test_a_clip_and_its_reverse_have_other_digests(names, tmp_path):
    forward, copy = (content_digest(write_frames(tmp_path / folder, names)) for folder in "ab")
    assert forward == copy != content_digest(write_frames(tmp_path / "reverse", names[::-1]))


def test_a_clock_in_the_names_is_part_of_the_digest(tmp_path):
    assert len({content_digest(write_frames(tmp_path / str(rate), clock_names(rate))) for rate in (15, 30)}) == 2


def test_stored_shards_are_still_found_by_the_digest_of_a_plain_folder(tmp_path):
    for name in ("img7.jpg", "img8.jpg", "img7_keypoints.json", "img8_keypoints.json", "notes.json", "folder.jpg"):
        (tmp_path / name).write_text(name)
    assert content_digest(tmp_path) == "2496b375cc4b4ec0ed4d8e49b002459a4b2ac4c805bcb2a8f3e36a5da0b7012f"


@pytest.mark.parametrize("study", [".", "study", "hug/old study"])
def test_a_study_is_no_part_of_its_data(study, tmp_path):
    data = ["hug/1.mp4", "hug/work/2.mp4", "wave/params.yaml", *(["work/3.mp4"] if study != "." else [])]
    own = ["dvc.yaml", "dvc.lock", "params.yaml", "mlflow.db", "work/sheets/1.jpg", "models/irn/model.json"]
    for name in (*data, *(f"{study}/{name}" for name in own)):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list(files_below(tmp_path)) == [tmp_path / name for name in data]
