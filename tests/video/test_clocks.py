"""Video whose timestamps cannot be taken as they are."""

import re
from fractions import Fraction

import av
import numpy as np
import pytest

from features.errors import InputError
from features.video.reading import frame_times
from tests.video.footage import encode, join, numbers, read, remux

SHORT_GOP = {"g": "10", "bf": "2"}
CODECS = {"h264.ts": "libx264", "h264.mpg": "libx264", "mpeg2.ts": "mpeg2video", "mpeg2.mpg": "mpeg2video"}


def assert_whole(path, count, rate=30):
    """Read at once, and in spans that are sought."""
    frames = read(path)
    assert numbers(frames) == [frame.index for frame in frames] == list(range(count))
    np.testing.assert_allclose([frame.time_s for frame in frames], np.arange(count) / rate, atol=2e-3)
    for first in range(0, count - 1, 11):
        assert numbers(read(path, start_s=(first - 0.5) / rate, end_s=(first + 1.5) / rate)) == [first, first + 1]


@pytest.mark.parametrize("name", CODECS)
@pytest.mark.parametrize("starts", [(0, 0, 0), (900, 20, 3000), (0, 100_000, 30)])
def test_joined_streams_follow_each_other_whatever_their_clocks(name, starts, tmp_path):
    parts = [
        encode(
            tmp_path / f"{at}{name}",
            codec=CODECS[name],
            ticks=range(start, start + 40),
            first=40 * at,
            encoder=SHORT_GOP,
        )
        for at, start in enumerate(starts)
    ]
    assert_whole(join(tmp_path / name, *parts), 120)


def test_joined_streams_may_differ_in_rate(tmp_path):
    parts = encode(tmp_path / "a.ts", 3, rate=10), encode(tmp_path / "b.ts", 3, rate=20, first=3)
    frames = read(join(tmp_path / "clip.ts", *parts))
    assert numbers(frames) == list(range(6))
    np.testing.assert_allclose([frame.time_s for frame in frames], [0, 0.1, 0.2, 0.3, 0.35, 0.4])


def test_a_second_video_under_another_stream_id_is_not_lost_in_silence(tmp_path):
    parts = encode(tmp_path / "a.ts"), encode(tmp_path / "b.ts", muxer={"mpegts_start_pid": "500"})
    with pytest.raises(InputError, match=r"clip\.ts: holds different videos"):
        read(join(tmp_path / "clip.ts", *parts))


@pytest.mark.parametrize("name", ["h264.ts", "mpeg2.mpg"])
def test_a_clock_that_wraps_goes_on(name, tmp_path):
    start = 2**33 // 3000 - 45
    assert_whole(encode(tmp_path / name, codec=CODECS[name], ticks=range(start, start + 90), encoder=SHORT_GOP), 90)


@pytest.mark.parametrize("name", ["clip.ts", "clip.mkv"])
def test_a_pause_is_kept(name, tmp_path):
    ticks = np.array([*range(40), *range(130, 170)])
    np.testing.assert_allclose(frame_times(encode(tmp_path / name, ticks=ticks.tolist())), ticks / 30, atol=1e-3)


@pytest.mark.parametrize("size", [(160, 96), (640, 360)])
def test_frames_without_a_timestamp_are_read(size, tmp_path):
    path = encode(tmp_path / "clip.mpg", 100, size=size, encoder=SHORT_GOP)
    with av.open(path) as container:
        assert sum(packet.pts is None for packet in container.demux(video=0)) > 10
    assert_whole(path, 100)


def test_frames_that_share_a_timestamp_are_read(tmp_path):
    source = encode(tmp_path / "source.mp4", 90, encoder={"g": "10", "bf": "0"})
    assert_whole(remux(tmp_path / "clip.mkv", source, restamp=lambda time: Fraction(int(time * 10), 10)), 90)


def test_a_stream_cut_anywhere_starts_at_its_first_key_frame(tmp_path):
    path = encode(tmp_path / "clip.ts", 60, encoder={"g": "20", "sc_threshold": "0"})
    path.write_bytes(path.read_bytes()[188 * 20 :])
    assert numbers(read(path)) == list(range(20, 60))


@pytest.mark.parametrize("name", ["clip.mp4", "clip.avi", "clip.mkv"])
def test_an_impossible_rate_is_refused_unless_the_true_one_is_given(name, tmp_path):
    path = encode(tmp_path / name, codec="mpeg4", rate=1000)
    with pytest.raises(InputError, match=r"claims 1,000 frames a second.*`fps`"):
        read(path)
    frames = read(path, 15, fps=30)
    assert numbers(frames) == list(range(0, 30, 2))
    assert frames[-1].time_s == pytest.approx(28 / 30)


def test_an_impossible_rate_in_the_header_alone_does_not_matter(tmp_path):
    assert_whole(encode(tmp_path / "clip.mkv", ticks=range(0, 1200, 40), rate=1000), 30, rate=25)


def golomb(*values):
    return "".join(f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1) for value in values)


def unit(kind, bits, samples=b""):
    bits += "" if samples else "1"
    bits += "0" * (-len(bits) % 8)
    body = int(bits, 2).to_bytes(len(bits) // 8) + (samples and samples + b"\x80")
    return b"\0\0\0\1" + bytes([kind]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", body)


def encode_fields(path, greys):
    """H.264 at 25 frames a second with a packet for each field, which x264 cannot write. A field is one raw block."""
    sequence = f"{77:08b}{30:016b}{golomb(0, 0, 2, 2)}0{golomb(0, 0)}0010" + f"100001{1:032b}{50:032b}10000"
    headers = unit(0x67, sequence) + unit(0x68, f"{golomb(0, 0)}00{golomb(0, 0, 0)}000{golomb(0, 0, 0)}000")
    with av.open(path, "w") as container:
        stream = container.add_mux_stream("h264", rate=25, width=16, height=32)
        for field in range(2 * len(greys)):
            key = field % 20 == 0
            bits = f"{golomb(0, 7, 0)}{field // 2 % 10:04b}1{field % 2}{'100' if key else '0'}{golomb(0, 25)}"
            picture = unit(0x65 if key else 0x61, bits, bytes([greys[field // 2]]) * 256 + b"\x80" * 128)
            packet = av.Packet(b"\0\0\0\1\x09\xf0" + headers * key + picture)
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, 50), field, field
            container.mux(packet)
    return path


@pytest.mark.parametrize("parts", [1, 2])
@pytest.mark.parametrize("name", ["clip.ts", "clip.mpg"])
def test_two_fields_are_one_frame(name, parts, tmp_path):
    greys = np.arange(20, 180, 2)
    files = [encode_fields(tmp_path / f"{at}{name}", own) for at, own in enumerate(np.split(greys, parts))]
    path = join(tmp_path / name, *files)
    np.testing.assert_allclose(frame_times(path), np.arange(80) / 25)
    for first in (0, 65):
        found = [frame.pixels.mean() for frame in read(path, start_s=first / 25)]
        np.testing.assert_allclose(found, (greys[first:] - 16) * 255 / 219, atol=1.5)
