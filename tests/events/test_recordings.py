import numpy as np
import pytest

from features.annotations.writing import Annotation, write_annotations
from features.datasets.checks import check_dataset
from features.datasets.table import list_dataset, watched_paths
from features.people import People
from features.shards import PEOPLE, shard_writer
from features.spans import Span, read_pieces, read_stored
from features.storage import local
from features.video.writing import write_video

HEADER = "path,label,start_s,end_s,group,split\n"


def write_tracks(path, seconds=20, first=1):
    left = sum(path.name.encode())
    rows = (
        f"{frame},{who},{left + 60 * who + frame},0,40,100\n"
        for frame in range(first, 30 * seconds + 1)
        for who in (1, 2)
    )
    path.write_text("".join(rows))


def listed(folder, rows, **options):
    for name in {row.split(",")[0] for row in rows}:
        write_tracks(folder / name)
    (folder / "events.csv").write_text(HEADER + "\n".join(rows))
    return list_dataset("recordings", folder / "events.csv", **options)


def test_every_recording_is_tested_once_and_whole(tmp_path):
    rows = [
        f"{name}.txt,hug,{start},{start + 2},{group}"
        for name, group in zip("abc", "xyz", strict=True)
        for start in (1, 9)
    ]
    listing = listed(tmp_path, [*rows, "a.txt,wave,1,3,x", "d.txt,,,,x", "e.txt"])
    assert listing.problems == () and 'all of "wave" lies in one fold' in listing.notes[0]
    assert (len(listing.clips), listing.media, listing.task.classes) == (7, "boxes", ("hug", "wave"))
    (protocol,) = listing.protocols
    assert sorted(name for fold in protocol.folds for name in fold.searched) == [f"{name}.txt" for name in "abcde"]
    for fold in protocol.folds:
        assert ("a.txt" in fold.searched) == ("d.txt" in fold.searched)
        assert {event for each in listing.training_recordings(fold) for event in each.events} == set(fold.train)
    assert tmp_path / "e.txt" in watched_paths("recordings", tmp_path / "events.csv")
    assert check_dataset("recordings", tmp_path / "events.csv").hours == pytest.approx(100 / 3600)


def test_a_split_holds_for_recordings_without_events_too(tmp_path):
    rows = ["a.txt,hug,1,2,,train", "b.txt,hug,1,2,,test", "c.txt,,,,,test", "d.txt,,,,,train"]
    assert listed(tmp_path, rows).protocols[0].folds[0].searched == ("b.txt", "c.txt")
    assert [each.id for each in listed(tmp_path, rows, folds=0).recordings] == ["a.txt", "d.txt"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["a.txt,hug,1,2", "a.txt,hug,5,6"], "a recording is never divided"),
        (["a.txt,hug,1,2,,train", "a.txt,hug,5,6,,test"], "must lie whole in one split"),
        (["a.txt,hug,1,2", "b.txt,hug,1000,2000"], '"b.txt" ends at 20 s'),
        (["a.txt", "b.txt"], "has no events"),
    ],
)
def test_what_would_mislead_is_refused(tmp_path, rows, cause):
    assert cause in " ".join(listed(tmp_path, rows).problems)


def test_times_count_from_frame_one_though_nobody_is_there_yet(tmp_path):
    write_tracks(tmp_path / "late.txt", first=301)
    (tmp_path / "clips.csv").write_text("path,label,start_frame,end_frame\nlate.txt,hug,450,480\n")
    listing = list_dataset("recordings", tmp_path, folds=0)
    assert (listing.recordings[0].duration_s, listing.clips[0].source.start_s) == (20, 15)


def test_a_video_has_the_same_chunks_whatever_its_events(tmp_path):
    write_video(tmp_path / "long.mp4", np.zeros((280, 32, 32, 3), np.uint8), 2)
    chunks = []
    for rows in ("long.mp4,hug,1,2", "long.mp4,push,55,65\nlong.mp4,hug,70,71"):
        (tmp_path / "clips.csv").write_text(HEADER + rows)
        chunks.append(list_dataset("recordings", tmp_path, folds=0).extracted)
    assert chunks[0] == chunks[1] and [each.source.start_s for each in chunks[0]] == [0, 60, 120]


def test_chunks_that_were_tracked_apart_read_as_one_recording(tmp_path):
    boxes = np.tile([[0, 0, 40, 100], [90, 0, 130, 100], [300, 0, 340, 100]], (10, 1, 1))
    with shard_writer(local(tmp_path / "shard"), [], {}) as write:
        write("first", People.from_boxes(np.arange(10), boxes[:, :2], np.array([1, 2])))
        write("second", People.from_boxes(np.arange(10), boxes[:, :0:-1], np.array([1, 2])))
    span = Span(((0, {PEOPLE: ("shard", "first")}), (10, {PEOPLE: ("shard", "second")})), False, 8, 13)
    first, second = read_pieces(local(tmp_path), span)
    assert (first.ids[0].tolist(), second.ids[0].tolist(), second.times_s[0]) == ([1, 2], [3, 2], 10)
    ((_, event),) = read_stored(local(tmp_path), [span])
    assert event.times_s.tolist() == [0, 1, 2, 3, 4] and (event.ids == 2).sum() == 5


@pytest.mark.parametrize("suffix", [".csv", ".eaf", ".boris", ".tsv"])
def test_events_in_tracks_alone_read_back(tmp_path, suffix):
    write_tracks(tracks := tmp_path / "day.txt")
    write_annotations(tmp_path / f"out{suffix}", [Annotation(tracks, 1, 2, "push", (1, 2), 2)], [tracks])
    (event,) = list_dataset("recordings", tmp_path / f"out{suffix}", folds=0).clips
    assert (event.id, event.actor, event.source.tracks.path) == ("day.txt@1-2#1+2", 2, str(tracks))


def test_somebody_who_is_hidden_where_two_chunks_meet_keeps_their_id(tmp_path):
    boxes = np.tile([[0.0, 0, 40, 100], [30, 0, 70, 100]], (10, 1, 1))
    with shard_writer(local(tmp_path / "shard"), [], {}) as write:
        write("first", People.from_boxes(np.arange(10) / 5, boxes, np.array([1, 2])))
        boxes[:3, 1] = np.nan
        write("second", People.from_boxes(np.arange(10) / 5, boxes, np.array([1, 2])))
    span = Span(((0, {PEOPLE: ("shard", "first")}), (2, {PEOPLE: ("shard", "second")})), False, 0, 4)
    assert [piece.ids[-1].tolist() for piece in read_pieces(local(tmp_path), span)] == [[1, 2], [1, 2]]
