"""What goes out comes in unchanged."""

import csv
import json
import shutil
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from features.annotations.annotation import plain
from features.annotations.spreadsheets import table_bytes, tidied
from features.annotations.writing import SUFFIXES, Annotation, check_output, write_annotations, write_table
from features.errors import InputError
from features.video.files import clip_span
from features.video.reading import frame_times
from tests.annotations.exports import read, table
from tests.features import trees

LABELS = ["=1+1", "-x", "@a", "'=1", "01", "1/2", "NA", "#1", 'a,"b";\u00e9<&', "x"]
each_format = pytest.mark.parametrize("suffix", SUFFIXES)


def facts(found):
    assert (found.problems, found.notes) == ([], [])
    clips = [(entry.clip, entry.groups) for entry in found.entries]
    return {(c.source.paths[0], c.source.start_s, c.source.end_s, c.label, c.actors, c.actor, *own) for c, own in clips}


@each_format
def test_events_survive_writing_and_moving_the_folder(suffix, data, videos):
    (data / "b").mkdir()
    one, quiet = data / "day one.mp4", shutil.copy(videos[1], data / "b" / "day one.mp4")
    events = [Annotation(one, n / 4, 3, label, (1, 12), 12, 0.5, "ana") for n, label in enumerate(LABELS)]
    events += [Annotation(one, start, start + 1, "hug", group="ana") for start in (1, 0.5, 2)]
    files = write_annotations(data / "out" / f"events{suffix}", events, [one, quiet])
    assert len(files) == 1 + (suffix == ".eaf")
    moved = shutil.copytree(data, data.with_name("moved"))
    found = {(each[0].replace("/out/..", ""), *each[1:]) for each in facts(read(moved / "out"))}
    expected = {(str(moved / one.name), e.start_s, e.end_s, e.label, e.people, e.actor, "ana") for e in events}
    assert found == expected | {(str(moved / "b" / one.name), None, None, "", (), None)}
    assert len(read(moved / "out", events=False).entries) == len(events)


@each_format
def test_events_keep_their_frames_and_the_rate_that_was_given(suffix, tmp_path):
    for frame in range(9):
        trees.write_crowd(tmp_path / "0001" / f"{frame}.png", [], 0, width=32)
    event = Annotation(tmp_path / "0001", 1 / 15, 7 / 15, "hug")
    (entry,) = read(*write_annotations(tmp_path / f"a{suffix}", [event], [], fps=15)).entries
    source = entry.clip.source
    assert clip_span(frame_times(source.video, source.fps), source) == slice(1, 7)


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
@pytest.mark.parametrize("keeps_apostrophes", [True, False])
def test_a_spreadsheet_runs_no_label_and_gives_them_back_in_order(suffix, keeps_apostrophes, data):
    labels = [label for label in LABELS if label != "'=1"]
    events = [Annotation(data / "day one.mp4", 3 - n / 4, 3.5, label) for n, label in enumerate(labels)]
    (file,) = write_annotations(data / f"a{suffix}", events, [])
    rows = list(csv.reader(file.read_text("utf-8-sig").splitlines(), delimiter=",\t"[suffix == ".tsv"]))
    assert not any(cell.startswith((*"=+-@", "01", "1/2")) for row in rows for cell in row)
    saved = [[cell if keeps_apostrophes else cell.removeprefix("'") for cell in row] for row in rows]
    file.write_text(table(saved, ";"), "utf-8-sig")
    assert [entry.clip.label for entry in read(file).entries] == labels


@settings(max_examples=200, suppress_health_check=[HealthCheck.too_slow])
@given(st.text("'=+-@01.e/ aTRUE", min_size=1, max_size=5).map(plain))
def test_any_text_comes_back_from_a_cell(text):
    assert tidied(next(csv.reader([table_bytes([[text]]).decode().strip()]))[0]) == text


def test_elan_gets_tiers_without_overlaps_and_boris_states_that_pair_up(data):
    events = [Annotation(data / "day one.mp4", start, start + 1, "hug\x01") for start in (2, 0, 0.5, 1)]
    root = ElementTree.parse(*write_annotations(data / "a.eaf", events, [])).getroot()
    slots = {slot.get("TIME_SLOT_ID"): int(slot.get("TIME_VALUE")) for slot in root.iter("TIME_SLOT")}
    for tier in root.iter("TIER"):
        bounds = [slots[each.get(f"TIME_SLOT_REF{n}")] for each in tier.iter("ALIGNABLE_ANNOTATION") for n in (1, 2)]
        assert all(one <= other for one, other in pairwise(bounds))
    assert root.find("HEADER/MEDIA_DESCRIPTOR").get("RELATIVE_MEDIA_URL") == "./day one.mp4"
    observation = json.loads(write_annotations(data / "a.boris", events, [])[0].read_text())["observations"]["day one"]
    assert [event[0] for event in observation["events"] if not event[1]] == [0, 1, 1, 2, 2, 3]
    assert observation["media_info"]["length"] == {"day one.mp4": 4}


def test_mistakes_are_refused_before_any_work(data):
    recordings = [data / "day one.mp4", trees.write(data / "poses.csv", "")]
    write_table(data / "a-poses.eaf", ["kept"], [])
    for name, overwrite, cause in (
        ("a.xlsx", True, "ends in"),
        ("a.eaf", False, "exists"),
        ("poses.csv", True, "input"),
    ):
        with pytest.raises(InputError, match=cause):
            check_output(data / name, recordings, overwrite)
    assert (data / "a-poses.eaf").read_text() == "kept\n"
