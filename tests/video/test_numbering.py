import random
from datetime import datetime, timedelta

import pytest

from features.errors import InputError
from features.video.numbering import frame_numbers, numbers_and_times

FRAMES = [*range(20), *range(25, 45)]


def shuffled(frames):
    return random.Random(0).sample(frames, len(frames))


def scrambled(number):
    return random.Random(number).getrandbits(64)


@pytest.mark.parametrize("step", [1, 10, 40])
@pytest.mark.parametrize(
    "name",
    [
        str,
        "{}.jpg".format,
        "{:08}.png".format,
        "clip2_{:012}_keypoints.json".format,
        "frame{:04}_cam1.jpg".format,
        "take_01_02_{:04}.jpg".format,
        "2024-01-05_09-30-10_{:05}.jpg".format,
        "20240105_{:06}.jpg".format,
        "shot_v2.{:04}.tif".format,
        lambda n: f"{n:04}_{1704447010120 + n * 33}.png",
        lambda n: f"{n:04}_score0.{scrambled(n) % 10**6}.png",
        lambda n: f"x{scrambled(n) % 10**6}_{n}.png",
        lambda n: f"frame_{n}_jpg.rf.{scrambled(n):x}.jpg",
    ],
)
def test_counted_frames_keep_their_numbers_and_gaps(name, step):
    numbers = [step * frame for frame in shuffled(FRAMES)]
    assert numbers_and_times([name(number) for number in numbers]) == (numbers, None)


CLOCKS = {
    "iso": lambda time: f"{time:%Y-%m-%dT%H_%M_%S.%f}.png",
    "python": lambda time: f"{time}.png",
    "packed": lambda time: f"IMG_{time:%Y%m%d_%H%M%S%f}"[:-3] + "_cam2.jpg",
    "one number": lambda time: f"{time:%Y%m%d%H%M%S%f}.jpg",
    "day first": lambda time: f"cam1 {time:%d.%m.%Y %H.%M.%S.%f}.jpg",
    "no date": lambda time: f"cam1_{time:%Hh%Mm%Ss%f}.jpg",
    "no zeros": lambda time: "{}-{}-{}_{}-{}-{}_{}.jpg".format(*time.timetuple()[:6], time.microsecond // 1000),
    "timecode": lambda time: f"{time:%H_%M_%S}_{round(time.microsecond * 15e-6):02}.jpg",
    "epoch": lambda time: f"{time.timestamp():.6f}.png",
    "epoch ms": lambda time: f"{time.timestamp() * 1e3:.0f}.png",
    "epoch ns": lambda time: f"{time.timestamp() * 1e6:.0f}000",
    "seconds": lambda time: f"t{round(time.timestamp() % 7777, 3)}.png",
    "ms": lambda time: f"{time.timestamp() % 7777 * 1e3:.0f}ms.png",
}


@pytest.mark.parametrize("start", [datetime(2024, 1, 5, 9, 30, 59), datetime(2023, 12, 31, 23, 59, 59)])
@pytest.mark.parametrize("frames", [FRAMES, range(10, 20)])
@pytest.mark.parametrize("form", CLOCKS)
def test_clock_times_are_counted_in_frames(form, frames, start):
    frames = shuffled(frames)
    numbers, times_s = numbers_and_times([CLOCKS[form](start + timedelta(seconds=frame / 15)) for frame in frames])
    assert numbers == [frame - min(frames) for frame in frames]
    assert times_s == pytest.approx([number / 15 for number in numbers], abs=0.002)


@pytest.mark.parametrize(
    "stamp",
    [lambda n: round(n * 1000 / 30), lambda n: 3003 * n, lambda n: 5_000_000 + 52 * n + scrambled(n) % 7],
)
def test_a_clock_of_unknown_unit_gives_no_absurd_gaps(stamp):
    assert frame_numbers([f"{stamp(frame)}.png" for frame in FRAMES]) == FRAMES


@pytest.mark.parametrize("numbers", [[7], [3, 50, 117], [0, 5000], [round(19.93 * n) for n in range(16)]])
def test_frames_picked_from_a_video_are_no_clock(numbers):
    assert frame_numbers([f"{number}.jpg" for number in numbers]) == numbers


def test_names_may_repeat_or_have_no_number():
    assert frame_numbers(["2.jpg", "2.jpg", "1.jpg"]) == [2, 2, 1]
    assert frame_numbers(["b.jp2", "a.jp2", "b.jp2"]) == [1, 0, 1]
    assert frame_numbers([]) == []


@pytest.mark.parametrize(
    "names",
    [
        ["1.png", "01.jpg"],
        ["1.png", "1.jpg"],
        ["1.png", "cover.png"],
        ["1_cam1.png", "1_cam2.png", "2_cam1.png", "2_cam2.png"],
        ["cam1_09_30_10.120.png", "cam1_09_30_10.187.png", "cam2_09_30_10.121.png", "cam2_09_30_10.188.png"],
    ],
)
def test_names_without_one_order_are_refused(names):
    with pytest.raises(InputError, match=r'^"[^\n]*frame number[^\n]*$'):
        frame_numbers(names)
