"""Each tool's files, with what real ones hold."""

import csv
import json
import random
import shutil

import pytest

from features.datasets.checks import check_dataset
from features.datasets.table import list_dataset, watched_paths
from features.errors import InputError
from tests.annotations import exports
from tests.annotations.exports import EVENTS, SAMPLES, boris_table, eaf, elan_text, listed, read, sample, studio_task
from tests.features import trees
from tests.features.test_fuzzing import ROUNDS, damaged
from tests.features.trees import write

ONE = "day one.mp4"


def noted(found, words):
    return any(words in note for note in found.notes)


@pytest.mark.parametrize("name", SAMPLES)
def test_every_form_gives_the_same_events_as_a_file_and_in_a_folder(name, data):
    file = sample(data, name)
    assert listed(read(file)) == listed(read(data, events=False)) == EVENTS
    assert data / ONE in watched_paths("folder", file)


def test_events_are_clips_of_the_dataset_folder(data):
    sample(data, "aggregated.tsv")
    check = check_dataset("folder", data, folds=0)
    assert (check.problems, check.classes, check.frames.least, check.frames.most) == ([], {"hug": 2, "wave": 1}, 7, 10)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_gives_events_or_one_line_that_names_it(name, data):
    rng, refused = random.Random(name), 0
    for _ in range(ROUNDS // 3):
        (data / name).write_bytes(damaged(SAMPLES[name].encode(), rng))
        try:
            problems = read(data / name).problems
        except InputError as error:
            problems = [str(error)]
        assert all(name in each and each.isprintable() and len(each) < 600 for each in problems), problems
        refused += bool(problems)
    assert refused


@pytest.mark.parametrize("formats", [["hh:mm:ss.ms"], ["ss.msec"], ["msec"], ["ss.msec", "msec"], exports.TIME_FORMATS])
@pytest.mark.parametrize("times", [("Begin", "End", "Duration"), ("Begin", "End"), ("Begin", "Duration")])
def test_elans_text_is_read_whichever_columns_were_ticked(formats, times, data):
    for before in (None, (), ("contact",), ("contact", "12")):
        assert listed(read(write(data / "events.txt", elan_text(formats, times, before)))) == EVENTS


def test_elans_text_finds_its_recording_or_says_how_to_name_it(data, videos):
    shutil.copy(videos[1], data / "other.mp4")
    assert "name it after that" in read(write(data / "events.txt", elan_text())).problems[0]
    assert listed(read(write(data / "day one_coded.txt", elan_text()))) == EVENTS
    linked = f'"#file:///{exports.THERE} -- offset: 0"\n\n{elan_text()}'
    assert listed(read(write(data / "events.txt", linked))) == EVENTS
    assert "offset" in read(write(data / "events.txt", linked.replace("offset: 0", "offset: 80"))).problems[0]
    write(data / "a.eaf", eaf())
    text = elan_text(after=["a.eaf", "D:\\a.eaf"]) + elan_text(after=["other.eaf", "D:\\other.eaf"])
    assert listed(read(write(data / "all.txt", text))) == EVENTS + [("other.mp4", *each[1:]) for each in EVENTS]


def test_elans_text_is_refused_where_its_times_are_in_doubt(data):
    edited = elan_text().replace("\t1.5\t", "\t1.7\t")
    assert "line 1: the times" in read(write(data / "a.txt", edited)).problems[0]
    with pytest.raises(InputError, match="seconds or milliseconds"):
        read(write(data / "a.txt", "contact\t1\t2\thug\ncontact\t2\t3\twave\n"))


def test_tiers_are_told_apart(data):
    tiers = {
        'TIER_ID="segments"': [(0.5, 1.5, ""), (2.5, 3.2, "")],
        'TIER_ID="kind" PARENT_REF="segments"': [(1, "hug"), (2, "hug\n")],
        'TIER_ID="Actor" PARENT_REF="kind"': [(3, "2")],
        'TIER_ID="wave"': [(1, 2, "")],
        'TIER_ID="default"': [(0, 1, "")],
        'TIER_ID="Comments"': [(0, 1, "too dark")],
        'TIER_ID="#old"': [(0, 1, "kick")],
    }
    found = read(write(data / "a.eaf", eaf(tiers)))
    assert listed(found) == EVENTS and [entry.clip.actor for entry in found.entries] == [2, None, None]
    assert noted(found, 'empty annotations are left out: tier "default" at 0 s') and noted(found, "Comments; #old")


def test_elans_times_count_from_the_videos_offset_and_sound_is_passed_over(data):
    media = 'MEDIA_URL="a.wav" MIME_TYPE="audio/x-wav"/><MEDIA_DESCRIPTOR MEDIA_URL="day%20one.mp4" TIME_ORIGIN="500"'
    text = eaf({'TIER_ID="a"': [(0, 1, "hug")]}, media)
    assert listed(read(write(data / "a.eaf", text))) == EVENTS[:1]


def test_entities_are_never_expanded(data):
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10 if n else "ha"}">' for n in range(12))
    text = eaf().replace("<ANNOTATION_DOC", f"<!DOCTYPE a [{entities}]><ANNOTATION_DOC").replace("hug", "&e11;")
    with pytest.raises(InputError, match="DOCTYPE"):
        read(write(data / "a.eaf", text))


def test_boris_plays_videos_in_a_row_and_has_points(data, videos):
    for name in "bc":
        shutil.copy(videos[1], data / f"{name}.mp4")
    events = [("", "hug", 3, 5), ("", "wave", 6, 7), ("", "blink", 1, 1)]
    found = read(write(data / "a.tsv", boris_table(events, offset_s=9, media=[ONE, "b.mp4", "c.mp4"])))
    assert listed(found) == [
        ("b.mp4", "hug", 0, 1),
        ("b.mp4", "wave", 2, 3),
        ("c.mp4", "", None, None),
        (ONE, "hug", 3, 4),
    ]
    assert noted(found, "no duration: blink")


def test_a_start_without_its_stop_is_a_problem(data):
    lines = SAMPLES["tabular.csv"].splitlines(keepends=True)
    assert (
        'line 2: "hug" lacks its START or its STOP'
        in read(write(data / "a.csv", "".join(lines[:3] + lines[4:]))).problems[0]
    )


@pytest.mark.parametrize(("second", "groups"), [("ana", {()}), ("ben", {("ana",), ("ben",)})])
def test_subjects_are_groups_unless_they_are_in_every_recording(second, groups, data, videos):
    shutil.copy(videos[1], data / "b.mp4")
    write(data / "a.tsv", boris_table(subject=lambda _: "ana"))
    write(data / "b.tsv", boris_table(subject=lambda _: second, media=["b.mp4"]))
    assert {entry.groups for entry in read(data).entries} == groups


def test_label_studios_frames_are_counted_at_the_players_rate(data):
    text = json.dumps([studio_task(rate=30)])
    assert "a-24fps.json" in read(write(data / "a.json", text)).problems[0]
    assert listed(read(write(data / "a-30fps.json", text))) == EVENTS
    assert listed(found := read(write(data / "a.json", json.dumps([studio_task(rate=30, fps=30)])))) == EVENTS
    assert found.entries[0].clip.source.fps is None


def test_only_tasks_that_were_annotated_are_background(data, videos):
    shutil.copy(videos[1], data / "quiet.mp4")
    busy = studio_task("labels", group="ana")
    regions = busy["annotations"][0]["result"]
    regions.append({"from_name": "People", "type": "textarea", "value": {"start": 0.5, "end": 1.5, "text": ["1 2"]}})
    busy["annotations"] = [{"result": regions, "updated_at": "2026-02"}, {"result": [], "updated_at": "2026-01"}]
    quiet = {
        "id": 8,
        "data": {"video": "https://ana:secret@host/quiet.mp4?key=secret"},
        "annotations": [{"result": []}],
    }
    skipped = {"id": 9, "data": {"video": "gone.mp4"}, "annotations": [{"result": [], "was_cancelled": True}]}
    found = read(file := write(data / "a.json", json.dumps([busy, quiet, skipped])))
    assert listed(found) == [*EVENTS, ("quiet.mp4", "", None, None)] and noted(found, "left out: task 9")
    assert (found.entries[0].clip.actors, found.entries[0].groups) == ((1, 2), ("ana",))
    (data / "quiet.mp4").unlink()
    assert read(file).problems == [
        f'{file}, task 8: the recording "quiet.mp4" is not in {data}; put it there, or in a folder inside'
    ]


def test_recordings_are_found_by_their_folders_and_never_guessed(data, videos):
    for place in ("videos/anna", "videos/ben"):
        (data.parent / place).mkdir(parents=True)
        shutil.copy(videos[1], data.parent / place / "cam.mp4")

    def naming(*paths):
        return read(
            write(data / "a.json", json.dumps([studio_task("labels", video=each) | {"id": each} for each in paths]))
        )

    assert listed(naming("E:\\Study\\Ben\\CAM.mp4"))[0][0] == "../videos/ben/cam.mp4"
    assert listed(naming("/data/local-files/?d=anna/cam.mp4"))[0][0] == "../videos/anna/cam.mp4"
    assert listed(found := naming("day one.MTS")) == EVENTS and noted(found, "stand in")
    assert "could be" in naming("/home/cam.mp4").problems[0]
    assert "cannot both be" in naming("/monday/day one.mp4", "/tuesday/day one.mp4").problems[0]


def test_files_in_a_folder_may_agree_or_add_labels_but_not_disagree(data):
    sample(data, "elan.eaf"), sample(data, "aggregated.tsv")
    write(data / "summary.csv", "path,label,count\nday one.mp4,hug,2\n")
    write(data / "more/found.csv", "path,label,start_s,end_s,score\n../day one.mp4,kick,3.5,4,0.2\n")
    assert listed(read(data)) == [*EVENTS, (ONE, "kick", 3.5, 4)]
    write(data / "elan.eaf", eaf().replace("3200", "3300"))
    assert 'disagree on "hug" in day one.mp4' in read(data).problems[0]
    (data / "elan.eaf").unlink()
    (data / "aggregated.tsv").write_text(SAMPLES["aggregated.tsv"], "utf-16")
    assert "not UTF-8" in read(data).problems[0]


def test_folders_are_classes_unless_a_tool_labels_what_is_in_them(tmp_path, videos):
    data = trees.own_poses(tmp_path / "classes", 2)
    write(data / "stray.eaf", "<")
    assert list_dataset("folder", data).task.classes == ("hug", "kick")
    for names in (["monday", "tuesday"], ["train", "test"]):
        for name, video in zip(names, videos, strict=True):
            shutil.copy(video, write(tmp_path / names[0] / name / "a.eaf", eaf()).with_name(ONE))
        listing = list_dataset("folder", tmp_path / names[0])
        assert (listing.task.classes, len(listing.clips), listing.problems) == (("hug", "wave"), 6, ())
    assert {clip.partition("/")[0] for clip in listing.protocols[0].folds[0].test} == {"test"}


def test_a_row_with_times_needs_a_label_and_an_actor_is_an_id(data):
    found = read(write(data / "a.csv", f"path,label,start_s,end_s\n{ONE},,1,2\n{ONE},,,\n"))
    assert [each.partition(", ")[2] for each in found.problems] == ["line 2: the label is empty"]
    file = write(data / "a.csv", f"path,label,start_s,end_s,actor\n{ONE},hug,1,2,Ana\n")
    assert 'actor is "Ana"' in read(file).problems[0] and noted(read(file, events=False), '"actor" is not used')


def test_an_open_quote_does_not_swallow_rows(data):
    with pytest.raises(InputError, match="line 2: a quote is opened"):
        read(write(data / "a.csv", f'path,label,end_s,note\n{ONE},hug,1,"so\n{ONE},hug,2,\n'))


def test_a_label_typed_in_another_way_is_the_same_label_unless_it_is_a_code(data):
    typed = ["Hug", "hug", "hug.", "\uff48\uff55\uff47", "A", "a"]
    rows = "".join(f'{ONE},{label},"1,20{n}.5"\n' for n, label in enumerate(typed))
    found = read(write(data / "a.csv", f"path,label,start_s\n{rows}"))
    assert [row[1:3] for row in listed(found)] == [
        (each, 1200.5 + n) for n, each in enumerate([*["hug"] * 4, "A", "a"])
    ]
    assert noted(found, '"Hug" is taken as "hug"')


@pytest.mark.parametrize("text", ["name,from,to,who\nday,0.5,1.5,ana\n", f"{ONE},0.5,1.5,hug\n", "1,2,30,40,5,9,1\n"])
def test_other_tables_are_not_taken_for_elans(text, data):
    with pytest.raises(InputError, match='"path" and "label"'):
        read(write(data / "a.csv", text))


def test_vias_table_survives_a_spreadsheet(data):
    saved = exports.table(csv.reader(SAMPLES["via.csv"].splitlines()), ";")
    assert listed(read(write(data / "a.csv", saved))) == EVENTS


def test_a_choice_for_the_whole_video_labels_a_clip(data):
    task = studio_task() | {
        "annotations": [{"result": [{"from_name": "a", "type": "choices", "value": {"choices": ["hug"]}}]}]
    }
    assert listed(read(write(data / "a.json", json.dumps([task])), events=False)) == [(ONE, "hug", None, None)]
