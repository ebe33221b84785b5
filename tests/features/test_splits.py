"""Groups and folds of a user's clips: nothing crosses a split that we make, and test clips change nothing."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from features.datasets.checks import check_dataset
from features.datasets.table import list_dataset
from features.errors import InputError
from tests.features import trees
from tests.features.trees import last_is_tested, listed, rows

SPANS = "path,label,start_s,end_s"


@pytest.fixture
def data(tmp_path):
    return trees.own_poses(tmp_path / "data")


def spans(recording, labels):
    return [f"hug/{recording}.npz,{label},{place / 8},{(place + 1) / 8}" for place, label in enumerate(labels)]


def held_out(listing):
    return sorted(sorted({name.partition("@")[0] for name in fold.test}) for fold in listing.protocols[0].folds)


@pytest.mark.parametrize("labels", [("ab" * 7,) * 3, ("ab", "bc", "ca")])
def test_three_recordings_give_three_folds(labels, data):
    listing = listed(data, SPANS, [row for number, own in enumerate(labels) for row in spans(number, own)])
    assert listing.problems == () and held_out(listing) == [[f"hug/{number}.npz"] for number in range(3)]


def test_a_class_that_cannot_be_split_is_named_and_can_still_be_trained(data):
    table = [*spans(0, "aabb"), *spans(1, "aa")]
    (problem,) = listed(data, SPANS, table).problems
    assert '"b" has 2 clip(s) in 1 group(s)' in problem and "`folds: 0`" in problem
    listing = listed(data, SPANS, table, folds=0)
    assert (listing.problems, listing.protocols, len(listing.training_clips(None))) == ((), (), 6)


def test_the_folds_asked_for_are_made_or_refused(data):
    assert len(list_dataset("folder", data, folds=2).protocols[0].folds) == 2
    assert '"hug" has 5 clip(s), too few for 6 folds' in list_dataset("folder", data, folds=6).problems[0]
    assert "`folds: 3` cannot apply" in listed(data, "path,label,split", rows(last_is_tested), folds=3).problems[0]
    assert {clip.id[-5] for clip in list_dataset("folder", data, folds=0).clips} == set("0123")
    with pytest.raises(InputError, match="2 or more"):
        list_dataset("folder", data, folds=1)


def test_no_way_of_filling_in_group_lets_a_recording_a_copy_or_a_group_cross_a_split(data):
    np.savez_compressed(data / "hug/5.npz", **np.load(data / "hug/0.npz"))
    files = [*(f"hug/{number}.npz" for number in range(6)), *(f"kick/{number}.npz" for number in range(5))]
    table = [f"{file},{label},{second},{second + 1}" for file in files for second, label in enumerate("ab")]
    spellings = ("P{}", " p{} ", "p {}", "P_0{}")
    cell = st.none() | st.tuples(st.integers(1, 30), st.sampled_from(spellings))
    runnable = []

    @settings(max_examples=40, derandomize=True, deadline=None, database=None)
    @given(st.lists(cell, min_size=len(table), max_size=len(table)))
    def holds(cells):
        filled = [f"{row},{each[1].format(each[0]) if each else ''}" for row, each in zip(table, cells, strict=True)]
        listing = listed(data, f"{SPANS},group", filled)
        runnable.append(not listing.problems)
        shows = {
            f"{file}@{start}-{end}": {file.replace("hug/5", "hug/0"), *(each or ())[:1]}
            for (file, _, start, end), each in zip((row.split(",") for row in table), cells, strict=True)
        }
        for fold in (fold for protocol in listing.protocols for fold in protocol.folds):
            trained, tested = (set().union(*(shows[name] for name in side)) for side in (fold.train, fold.test))
            assert not trained & tested

    holds()
    assert np.mean(runnable) > 0.8


def test_a_merged_cell_names_the_group_of_all_its_rows(data):
    table = [f"{label}/{n}.npz,{label},{f'p{n}' * (label == 'hug')}" for n in range(5) for label in ("hug", "kick")]
    assert held_out(listed(data, "path,label,group", table)) == [[f"hug/{n}.npz", f"kick/{n}.npz"] for n in range(5)]


@pytest.mark.parametrize("heading", ["Subject", "participant_id", "session", "GroupID"])
def test_a_column_that_means_group_is_one(heading, data):
    listing = listed(data, f"path,label,{heading}", rows(lambda _, number: f",p{number % 2}"))
    assert [[name[-5] for name in names] for names in held_out(listing)] == [list("024024"), list("1313")]


def test_a_column_that_means_split_is_one_or_is_refused(data):
    assert held_out(listed(data, "path,label,usage", rows(last_is_tested))) == [["hug/4.npz", "kick/4.npz"]]
    (problem,) = listed(data, "path,label,is_test", rows(lambda _, number: f",{number == 4}")).problems
    assert 'did you mean "split"' in problem


def test_a_split_that_shares_subjects_runs_and_says_so(data):
    listing = listed(data, "path,label,split,subject", rows(lambda *row: f"{last_is_tested(*row)},{row[1] % 2}"))
    assert listing.problems == () and 'the group "0" lies on both sides' in listing.notes[-1]


def test_test_clips_do_not_change_the_task(data):
    def people(label, number):
        return ",1 2 3" if (label, number) == ("hug", 4) else ",1 2"

    listing = listed(data, "path,label,split,people", rows(lambda *row: last_is_tested(*row) + people(*row)))
    assert listing.task_for(None).actors == listing.task_for(listing.protocols[0].folds[0]).actors == 2
    listing = listed(data, "path,label,people", rows(people))
    assert listing.task_for(None).actors == 3
    for fold in listing.protocols[0].folds:
        assert listing.task_for(fold).actors == (2 if "hug/4.npz#1+2+3" in fold.test else 3)


def test_a_class_that_is_only_tested_is_named(data):
    listing = listed(data, "path,label,split", rows(lambda label, _: ",test" if label == "hug" else ",train"))
    assert '"hug" has no training clips' in listing.problems[0]


def test_groups_never_straddle_a_split(data):
    folds = listed(data, "path,label,group", rows(lambda _, number: f",p{number}")).protocols[0].folds
    assert sorted(fold.test for fold in folds) == [(f"hug/{n}.npz", f"kick/{n}.npz") for n in range(5)]
    listing = listed(data, "path,label,split,group", rows(lambda *row: f"{last_is_tested(*row)},p{min(row[1], 3)}"))
    assert 'the group "p3" lies on both sides' in listing.problems[0]


def test_own_folds_and_split_are_both_kept(data):
    listing = listed(data, "path,label,split,fold", rows(lambda *row: f"{last_is_tested(*row)},{8 + row[1] % 3}"))
    split, folds = listing.protocols
    assert split.folds[0].test == ("hug/4.npz", "kick/4.npz") and listing.problems == ()
    assert [(fold.name, len(fold.test)) for fold in folds.folds] == [("8", 4), ("9", 4), ("10", 2)]


def test_parts_of_a_recording_may_be_split_only_if_they_share_no_frame(data):
    parts = ["hug/0.npz,a,0,0.5,train", "hug/0.npz,b,0.5,1,train"]
    header = "path,label,start_s,end_s,split"
    listing = listed(data, header, [*parts, "hug/0.npz,a,1,2,test"])
    assert listing.problems == () and listing.protocols[0].shared_recordings == ("hug/0.npz",)
    assert 'the recording "hug/0.npz" is shared' in check_dataset("folder", data).notes[0]
    (problem,) = listed(data, header, [*parts, "./hug/0.npz,a,0.9,2,test"]).problems
    assert '"hug/0.npz@0.5-1" and "hug/0.npz@0.9-2"' in problem


def test_a_lone_recording_splits_into_blocks_of_time(data):
    listing = listed(data, "path,label,start_s,end_s", [f"hug/0.npz,{'ab'[n % 2]},{n},{n + 1}" for n in range(60)])
    starts = {clip.id: int(clip.source.start_s) for clip in listing.clips}
    assert listing.problems == () and len(listing.protocols[0].folds) == 5
    assert listing.protocols[0].shared_recordings == ("hug/0.npz",)
    for fold in listing.protocols[0].folds:
        assert set(Counter(starts[name] // 6 for name in fold.test).values()) == {6}
