from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.actors import choose_actors, trimmed
from features.clips import Task
from features.people import NOBODY, People
from features.skeletons import BODY
from features.tracking.stitching import tidy
from tests.tracking.scenes import ids_in, path_of, scene, shuffled, walker

PAIR, TEAMS = Task(("a", "b")), Task(("a", "b"), actors=12, teams=True)
BYSTANDERS = {
    "walks through": walker(-100, 700, seen=slice(15, 45)),
    "stands in the background": walker(300, 300, height=90, feet=250),
    "stands far off": walker(1200, 1200)[:1].repeat(60, axis=0),
    "appears for a moment": walker(330, 330, seen=slice(30, 33)),
    "flickers": walker(330, 330, seen=slice(0, 60, 4)),
}


def test_actors_are_ordered_left_to_right_and_keep_their_ids():
    people = scene(walker(500, 400), walker(100, 200), ids=np.array([7, 72057594037931101]))
    actors = choose_actors(shuffled(people), PAIR)
    assert (actors.ids == [72057594037931101, 7]).all()
    np.testing.assert_array_equal(actors.keypoints, people.keypoints[:, ::-1])


@pytest.mark.parametrize("bystander", BYSTANDERS)
def test_a_bystander_or_ghost_takes_no_actors_place(bystander):
    people = scene(BYSTANDERS[bystander], walker(100, 250), walker(500, 380))
    assert (choose_actors(people, PAIR).ids == [1, 2]).all()


@pytest.mark.parametrize("bystander", BYSTANDERS)
def test_a_lone_actor_borrows_nobody(bystander):
    assert ids_in(choose_actors(scene(BYSTANDERS[bystander], walker(200, 210)), PAIR)) == [1]


@pytest.mark.parametrize(
    "partner",
    [walker(1100, 800), walker(250, 900), walker(300, 260, height=120), walker(600, 250, seen=slice(30, 60))],
    ids=["approaches from afar", "departs", "a child", "comes in late"],
)
def test_a_partner_is_kept(partner):
    assert ids_in(choose_actors(scene(walker(150, 150), partner), PAIR)) == [0, 1]


def test_a_task_of_one_takes_the_most_prominent():
    people = scene(walker(100, 100, height=120), walker(300, 350))
    assert ids_in(choose_actors(people, Task(("a",), actors=1))) == [1]


def test_named_actors_are_taken_whatever_they_look_like():
    people = scene(walker(100, 250), walker(500, 380), BYSTANDERS["appears for a moment"])
    assert choose_actors(people, PAIR, ids=(1, 2)).ids[31].tolist() == [2, 1]
    assert not choose_actors(people, PAIR, ids=(9,)).present.any()


@pytest.mark.parametrize("task", [PAIR, TEAMS])
@pytest.mark.parametrize("frames", [0, 1, 60])
def test_nobody_in_the_whole_clip(task, frames):
    actors = choose_actors(scene(walker(0, 0, seen=slice(0))).at(slice(frames)), task)
    assert actors.frames == frames
    assert not actors.present.any()


def test_one_frame_is_enough():
    assert choose_actors(scene(walker(400, 400, 1), walker(200, 200, 1)), PAIR).ids.tolist() == [[1, 0]]


def test_long_absences_are_masked_and_times_are_kept():
    seen = np.r_[5:20, 45:60]
    people = scene(walker(100, 200, seen=seen), walker(400, 300, seen=seen), fps=10)
    actors = choose_actors(people, PAIR)
    np.testing.assert_array_equal(actors.times_s, people.times_s)
    np.testing.assert_array_equal(np.flatnonzero(actors.present.any(1)), seen)
    assert np.isnan(actors.keypoints[20:45]).all()


def test_trimming_takes_nobody_and_repeats_from_the_ends_alone_and_keeps_times():
    walk = walker(100, 400, seen=np.r_[:20, 30:60])[np.r_[0, 0, :40, 39, 39, 40:60, 59, 59, 59]]
    people = scene(np.concatenate([walk[:4] * 0, walk, walk[:7] * np.nan]))
    np.testing.assert_array_equal(trimmed(people).times_s, people.times_s[6:68])
    moving = replace(people, streams={"motion": np.float16(np.arange(people.frames))[:, None, None]})
    assert trimmed(moving).frames == len(walk)
    assert trimmed(people.at(slice(4))).frames == 4
    assert trimmed(people.at(slice(7))).frames == 1


def test_padding_turns_no_actor_into_a_ghost():
    clip = np.stack([walker(100, 150, 8), walker(300, 250, 8)])
    padded = np.pad(clip, [(0, 0), (20, 272), (0, 0), (0, 0)])
    actors = choose_actors(scene(*padded, fps=30), PAIR)
    np.testing.assert_array_equal(actors.keypoints, scene(*padded).keypoints)


def test_short_gaps_are_filled_in_proportion_to_time():
    whole = walker(100, 400)
    broken = whole.copy()
    broken[20:30], broken[40:44, 0], broken[:, 14] = np.nan, 0, 0
    uneven = np.r_[:22, 27:60]
    actors = choose_actors(scene(broken).at(uneven), PAIR)
    assert actors.present.all()
    np.testing.assert_allclose(actors.keypoints[:, 0, :5], whole[uneven, :5], atol=1e-3)
    assert np.isfinite(actors.boxes).all()
    assert np.isnan(actors.keypoints[:, 0, 14]).all()


@pytest.mark.parametrize("resumes", [22, 26, 38], ids=["overlapping", "at once", "after a gap"])
def test_fragments_of_one_person_are_joined(resumes):
    people = scene(walker(100, 300, seen=slice(26)), walker(500, 420), walker(100, 300, seen=slice(resumes, 60)))
    for result in (tidy(people), choose_actors(people, PAIR)):
        assert (result.ids == [0, 1]).all()
        np.testing.assert_allclose(result.keypoints[:, 0, 0], walker(100, 300)[:, 0], atol=1e-3)


def test_tidy_keeps_everybody_apart_and_reuses_slots():
    people = scene(
        walker(100, 150, seen=slice(25)),
        walker(800, 700, seen=slice(30, 60)),
        BYSTANDERS["stands in the background"],
        BYSTANDERS["appears for a moment"],
    )
    tidied = tidy(people)
    assert (ids_in(tidied), tidied.slots) == ([0, 1, 2], 2)
    for person in range(3):
        np.testing.assert_array_equal(path_of(tidied, person), people.boxes[:, person])


def test_tidy_joins_nobody_across_a_cut():
    people = scene(*(walker(x, x, seen=seen) for seen in (slice(30), slice(30, 60)) for x in (100, 300)))
    assert ids_in(tidy(people)) == [0, 1, 2, 3]
    assert choose_actors(people, PAIR).present.all()


def test_streams_follow_their_people():
    people = scene(walker(500, 400), walker(100, 200))
    people = replace(people, streams={"motion": people.boxes.astype(np.float16)})
    actors = choose_actors(shuffled(people), PAIR)
    np.testing.assert_array_equal(actors.streams["motion"], actors.boxes.astype(np.float16))


def test_twelve_players_split_into_teams_by_position():
    players = [walker(90 * place, 90 * place + 20) for place in range(12)]
    actors = choose_actors(shuffled(scene(*players, BYSTANDERS["stands in the background"])), TEAMS)
    assert (actors.ids == np.arange(12)).all()
    assert (actors.teams == np.repeat([0, 1], 6)).all()


def test_supplied_teams_are_believed_and_padded():
    people = scene(*(walker(x, x) for x in (100, 200, 300, 400)))
    actors = choose_actors(replace(people, teams=np.tile(np.int8([1, 0, 1, 1]), (60, 1))), TEAMS)
    assert actors.ids[0].tolist() == [1, *[NOBODY] * 5, 0, 2, 3, *[NOBODY] * 3]
    assert actors.teams[0].tolist() == [0, *[NOBODY] * 5, 1, 1, 1, *[NOBODY] * 3]


@given(st.integers(0, 10_000), st.sampled_from([PAIR, TEAMS, Task(("a",), actors=5)]))
def test_each_slot_is_one_person_in_any_order_and_unit(seed, task):
    random = np.random.default_rng(seed)
    walkers = [
        walker(
            *random.uniform(1, 900, 2), height=random.uniform(80, 250), seen=slice(*sorted(random.integers(0, 61, 2)))
        )
        for _ in range(random.integers(1, 9))
    ]
    actors = choose_actors(scene(*walkers), task)
    assert actors.slots <= task.actors
    assert all(len(set(column) - {NOBODY}) <= 1 for column in actors.ids.T)
    np.testing.assert_array_equal(actors.present, np.isfinite(actors.boxes).all(-1))
    other = choose_actors(shuffled(scene(*(each / 128 for each in walkers)), seed), task)
    np.testing.assert_array_equal(other.ids, actors.ids)


def test_both_people_of_every_sbu_clip_are_kept_from_the_start(real_data):
    files = sorted((real_data / "data/sbu").rglob("skeleton_pos.txt"))
    assert len(files) == 282
    for file in files:
        joints = np.loadtxt(file, delimiter=",")[:, 1:].reshape(-1, 2, 15, 3) * [2560, 1920, 1280]
        people = People.from_keypoints(np.arange(len(joints)) / 15, joints, BODY)
        for share in (0, 0.1, 0.5, 1):
            assert ids_in(choose_actors(people.until(share * people.times_s[-1]), PAIR)) == [0, 1], file
