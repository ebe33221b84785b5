from collections import Counter
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from features.actors import choose_actors
from features.clips import Source, Task
from features.errors import InputError
from features.people import People
from features.streams.extractor import Extractor
from features.streams.settings import ExtractSettings
from features.tracking.box_tracking import Detections
from features.tracking.detector import Detector
from features.tracking.mot import write_mot
from features.tracking.settings import TrackSettings
from features.tracking.tracker import Tracker, write_tracks
from features.video.reading import read_frames
from features.video.writing import write_video
from tests.tracking.scenes import backdrop, ids_in, save_tiny_detr
from tests.workflows.studies import run


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return TrackSettings(save_tiny_detr(tmp_path_factory.mktemp("detr")), min_size_px=64, confidence=0.5)


def frames_in(folder, seeds, width=128):
    folder.mkdir()
    for number, seed in enumerate(seeds):
        cv2.imwrite(str(folder / f"{number}.png"), backdrop(width, 96, seed))
    return Source(str(folder), fps=10)


def assert_same(first, second, pixels=0.0):
    slots = max(first.slots, second.slots)
    first, second = first.widened(slots), second.widened(slots)
    np.testing.assert_array_equal(first.times_s, second.times_s)
    np.testing.assert_array_equal(first.ids, second.ids)
    np.testing.assert_allclose(first.boxes, second.boxes, atol=pixels)


def test_tracks_up_to_a_time_do_not_depend_on_later_frames(settings, tmp_path):
    clips = {"a": range(20), "b": [*range(9), *range(50, 70)], "short": range(9)}
    tracked = dict(Tracker(settings, "cpu").track([frames_in(tmp_path / name, clips[name]) for name in clips]))
    assert tracked[2].present.any()
    np.testing.assert_allclose(tracked[2].times_s, [0, 0.2, 0.4, 0.6, 0.8])
    for job in (0, 1):
        assert_same(tracked[job].until(0.85), tracked[2], pixels=1e-3)
    assert not np.array_equal(tracked[0].boxes[5], tracked[1].boxes[5])


def test_batches_equal_one_frame_at_a_time_and_a_bad_clip_stops_no_other(settings, tmp_path):
    sources = [frames_in(tmp_path / str(job), range(job, 9 + 2 * job), (128, 192)[job % 2]) for job in range(4)]
    (tmp_path / "1" / "6.png").write_bytes(b"not a picture")
    tracker, beats = Tracker(settings, "cpu"), []
    tracked = dict(tracker.track(sources, lambda: beats.append(1)))
    assert "6.png" in str(tracked.pop(1))
    assert sorted(tracked) == [0, 2, 3]
    assert len(beats) >= sum(people.frames for people in tracked.values())
    for job, people in tracked.items():
        session = tracker.session()
        pushed = [session(frame) for frame in read_frames(sources[job])]
        assert_same(People.joined([each for each in pushed if each]), people, pixels=1e-3)


def test_a_still_stretch_keeps_its_people_whether_batched_or_pushed(settings, tmp_path):
    source = frames_in(tmp_path / "clip", [0, 1, *[2] * 14, 3, 4])
    tracker = Tracker(settings, "cpu")
    ((_, people),), session = tracker.track([source]), tracker.session()
    assert people.frames == 9 and people.present[1:8].any(1).all()
    assert (people.ids[2:8] == people.ids[1]).all()
    assert_same(People.joined(list(filter(None, map(session, read_frames(source))))), people, pixels=1e-3)


def test_mot_text_has_every_frame_interpolated(tmp_path):
    boxes = np.array([[[10 + 20 * key, 5, 40 + 20 * key, 95], [200, 0, 220, 50]] for key in range(3)], float)
    boxes[[0, 2], 1] = np.nan
    write_mot(People.from_boxes(np.arange(3) * 0.3, boxes, np.array([4, 9])), np.arange(8) / 10, tmp_path / "out.txt")
    rows = np.loadtxt(tmp_path / "out.txt", delimiter=",")
    expected = [[frame + 1, 4, 10 + 20 * frame / 3, 5, 30, 90, 1, -1, -1, -1] for frame in range(8)]
    np.testing.assert_allclose(rows[rows[:, 1] == 4], expected, atol=0.06)
    assert rows[rows[:, 1] == 9, 0].tolist() == [3, 4, 5]
    assert (np.diff(rows[:, 0]) >= 0).all()


def test_nobody_gives_an_empty_file(tmp_path):
    write_mot(People.from_boxes(np.zeros(1), np.full((1, 1, 4), np.nan)), np.zeros(1), tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text() == ""


@pytest.mark.parametrize("start_s", [None, 0.7])
def test_named_actors_have_the_ids_and_boxes_of_the_track_command(settings, tmp_path, monkeypatch, start_s):
    """One who is lost for so long that the tracker forgets them, and one who has left before the span starts."""

    def detect(detector, pictures):
        for picture in pictures:
            frame = int(picture[0, 0, 0])
            boxes = [[0.05, 0.2, 0.25, 0.9]] * (frame < 5) + [[0.6, 0.2, 0.8, 0.9]] * (not 10 < frame < 38)
            yield Detections(np.reshape(boxes, (-1, 4)), np.ones(len(boxes)))

    monkeypatch.setattr(Detector, "__call__", detect)
    (tmp_path / "clip").mkdir()
    for number in range(60):
        pixels = backdrop(128, 96, number)
        pixels[:4, :4] = number
        cv2.imwrite(str(tmp_path / "clip" / f"{number}.png"), pixels)
    recording = Source(str(tmp_path / "clip"), fps=10)
    write_tracks(recording, tmp_path / "out.txt", settings)
    last = np.loadtxt(tmp_path / "out.txt", delimiter=",")[-1]

    def frames_with_the_id(source):
        ((_, tracks),) = Tracker(settings).track([source])
        ((_, people),) = Extractor(ExtractSettings(streams=())).extract([(source, tracks)])
        actor = choose_actors(people, Task(("a",)), [int(last[1])])
        return (start_s or 0) + actor.times_s[actor.present[:, 0] & (actor.boxes[:, 0, 0] > 64)]

    named = frames_with_the_id(replace(recording, start_s=start_s, named_actors=True))
    assert (named[0], named[-1]) == pytest.approx((start_s or 0, 5.9))
    assert len(frames_with_the_id(replace(recording, start_s=start_s))) < len(named), "bare ids cover less"


def test_a_mot_sequence_gives_its_own_frame_rate(settings, tmp_path):
    source = Source(frames_in(tmp_path / "img1", [0] * 4).video)
    (tmp_path / "seqinfo.ini").write_text("[Sequence]\nframeRate=5\n")
    np.testing.assert_allclose(write_tracks(source, tmp_path / "out.txt", settings).times_s, [0, 0.2, 0.4, 0.6])
    (tmp_path / "seqinfo.ini").write_text("[Sequence]\nframeRate=fast\n")
    with pytest.raises(InputError, match=r"seqinfo\.ini"):
        write_tracks(source, tmp_path / "out.txt", settings)


def test_the_command_writes_tracks_and_refuses_a_bad_output_before_any_work(settings, tmp_path):
    video, out = tmp_path / "clip.mp4", tmp_path / "new" / "tracks.txt"
    write_video(video, [backdrop(128, 96)] * 4, 10)
    shown = "--overlay", tmp_path / "ids.mp4"
    assert "track(s)" in run("hlstcm", "track", video, "--out", out, *shown, "--detector", settings.detector)
    assert len(list(read_frames(Source(str(shown[1]))))) == 4
    assert set(np.loadtxt(out, delimiter=",")[:, 0]) == {1, 2, 3, 4}
    for place, cause in {out: "exists already", out.parent: "is a folder", video: "is an input"}.items():
        assert cause in run("hlstcm", "track", video, "--out", place, "--detector", "no such detector", ok=False)


def idf1_by_search(truth, found):
    """The metric from its definition, with none of the product's code: the best one-to-one map of identities."""
    agreed = Counter()
    for frame, person, x, y, w, h in truth[:, :6]:
        for _, track, a, b, c, d in found[found[:, 0] == frame, :6]:
            shared = max(min(x + w, a + c) - max(x, a), 0) * max(min(y + h, b + d) - max(y, b), 0)
            if shared >= 0.5 * (w * h + c * d - shared):
                agreed[person, track] += 1

    @cache
    def best(people, taken):
        if not people:
            return 0
        options = [(count, track) for (person, track), count in agreed.items() if person == people[0]]
        totals = [count + best(people[1:], taken | {track}) for count, track in options if track not in taken]
        return max([best(people[1:], taken), *totals])

    return 2 * best(tuple(set(truth[:, 1])), frozenset()) / (len(truth) + len(found))


def test_idf1_on_tud_campus(real_data, tmp_path):
    from benchmarks.tracking import idf1

    sequence = real_data / "data/mot15/TUD-Campus"
    write_tracks(Source(str(sequence / "img1"), fps=25), tmp_path / "out.txt", TrackSettings())
    truth, found = (np.loadtxt(file, delimiter=",") for file in (sequence / "gt/gt.txt", tmp_path / "out.txt"))
    assert idf1_by_search(truth, found) >= 0.68
    assert idf1(truth, found) == pytest.approx(idf1_by_search(truth, found))


def test_a_real_hug_keeps_its_sides_and_a_real_pointer_stays_alone(real_data):
    hug, point = (Source(str(next((real_data / "data").rglob(name)))) for name in ("10_2_1.avi", "57_20_3.avi"))
    tracked = dict(Tracker(TrackSettings()).track([hug, point, Source(hug.video, end_s=1.3)]))
    pair, alone = (choose_actors(tracked[job], Task(("a",))) for job in (0, 1))
    assert pair.present.all()
    assert (pair.boxes[[0, -1], 0, 2] < pair.boxes[[0, -1], 1, 0]).all()
    assert len(ids_in(alone)) == 1 < len(ids_in(tracked[1]))
    assert_same(tracked[0].until(1.3), tracked[2], pixels=2)
