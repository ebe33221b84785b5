import av
import cv2
import pytest

from features.errors import InputError
from features.video.writing import write_video
from tests.video.footage import number_in, numbered_frame


def test_another_decoder_reads_what_is_written_even_at_an_odd_size(tmp_path):
    path = tmp_path / "new" / "overlay.mp4"
    write_video(path, (numbered_frame(number, 161, 97) for number in range(12)), 30000 / 1001)
    capture = cv2.VideoCapture(str(path))
    assert capture.get(cv2.CAP_PROP_FPS) == pytest.approx(29.97, abs=0.01)
    assert [number_in(capture.read()[1]) for _ in range(12)] == list(range(12))
    with av.open(str(path)) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")


def test_the_same_frames_give_the_same_bytes(tmp_path):
    for take in range(4):
        write_video(tmp_path / f"{take}.mp4", map(numbered_frame, range(30)), 30)
    assert len({file.read_bytes() for file in tmp_path.iterdir()}) == 1


def test_a_failure_leaves_the_old_file_alone(tmp_path):
    def frames():
        yield from map(numbered_frame, range(60))
        raise InputError("the source is damaged")

    path = tmp_path / "overlay.mp4"
    path.write_bytes(b"old")
    with pytest.raises(InputError, match="the source is damaged"):
        write_video(path, frames(), 30)
    with pytest.raises(InputError, match="no frames"):
        write_video(path, [], 30)
    with pytest.raises(InputError, match="cannot be written"):
        write_video(path / "below.mp4", frames(), 30)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
