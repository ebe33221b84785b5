"""`find`, with a small encoder that has random weights: it knows no words, but tells pictures and movement apart."""

import csv
import json
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import hlstcm
from features.errors import InputError
from features.video.writing import write_video
from hlstcm.search import descriptions
from hlstcm.search.moments import merged
from tests.streams.scenes import save_encoder, texture
from workflows.commands.find import find

FPS = 10
app = typer.Typer()
app.command()(find)


def shot(seconds, shaking):
    """A patch that shakes on one ground, or drifts on another."""
    for step in range(seconds * FPS):
        pixels = texture(shaking, 48, 64) // 2 + np.uint8(100 * shaking)
        left = 20 + 5 * (step % 2) if shaking else step % 48
        pixels[16:32, left : left + 16] = texture(2, 16, 16)
        yield pixels


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("find")
    (folder / "encoder").mkdir()
    save_encoder(folder / "encoder", words=("people", "hugging"))
    write_video(folder / "videos/day 1.mp4", [*shot(3, False), *shot(4, True), *shot(2, False)], FPS)
    write_video(folder / "videos/more/calm.mp4", shot(2, False), FPS)
    write_video(folder / "example.mp4", shot(2, True), FPS)
    return folder


@pytest.fixture(autouse=True)
def here(made, monkeypatch):
    monkeypatch.chdir(made)
    monkeypatch.setenv("XDG_CACHE_HOME", str(made / "cache"))


def run(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments), "--encoder", "encoder"])


def kept():
    return {file: file.stat().st_mtime_ns for file in Path("cache").rglob("*.npz")}


def test_an_example_finds_its_like_as_one_moment_from_cut_to_cut():
    first, *rest = json.loads(run("--like", "example.mp4", "videos", "--json").stdout)
    assert list(first) == ["input", "start_s", "end_s", "label", "score"]
    assert (first["input"], first["label"]) == ("videos/day 1.mp4", "example")
    assert (first["start_s"], first["end_s"]) == pytest.approx((3, 7), abs=0.11)
    assert first["score"] > 0.5 > rest[0]["score"] and "videos/more/calm.mp4" in {each["input"] for each in rest}


def test_a_moment_carries_on_across_pieces_and_a_stopped_search_resumes(tmp_path, monkeypatch):
    def stop(share):
        if share > 0.7:
            raise KeyboardInterrupt

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(descriptions, "PIECE_S", 5)
    with pytest.raises(KeyboardInterrupt):
        hlstcm.find("hugging", "videos/day 1.mp4", encoder="encoder", on_progress=stop)
    shares = []
    hlstcm.find("hugging", "videos/day 1.mp4", encoder="encoder", on_progress=shares.append)
    assert shares == sorted(shares) and shares[0] > 0.5 and shares[-1] == 1
    (best,) = hlstcm.find(None, "videos/day 1.mp4", like="example.mp4", top=1, encoder="encoder")
    assert (best.start_s, best.end_s) == pytest.approx((3, 7), abs=0.11)


def test_new_words_on_a_renamed_copy_describe_nothing_and_import_no_torch(tmp_path):
    hlstcm.find("people", "example.mp4", encoder="encoder")
    before, copy = kept(), shutil.copy("example.mp4", tmp_path / "renamed.mp4")
    script = f"""
import sys
from workflows.cli import app
app(["find", "hugging", {str(copy)!r}, "--encoder", "encoder"], standalone_mode=False)
print({{"torch", "transformers"}} & set(sys.modules))"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "renamed.mp4" in output and output.endswith("set()\n") and kept() == before


def test_a_changed_video_and_a_damaged_cache_are_described_again(tmp_path):
    def scores(file):
        return [each.score for each in hlstcm.find("hugging", file, encoder="encoder")]

    file = shutil.copy("example.mp4", tmp_path / "clip.mp4")
    shaking = scores(file)
    shutil.copy("videos/more/calm.mp4", file)
    assert scores(file) == scores("videos/more/calm.mp4") != shaking
    for piece in kept():
        piece.write_bytes(piece.read_bytes()[:-200])
    assert scores("example.mp4") == shaking


def test_bad_inputs_lose_no_others(tmp_path):
    (tmp_path / "broken.mp4").write_text("no video")
    np.savez(tmp_path / "poses.npz", keypoints=np.ones((4, 2, 15, 2)))
    bad = "gone.mp4", tmp_path / "broken.mp4", tmp_path / "poses.npz"
    result = run("=hug", *bad, "example.mp4", "./example.mp4", "--out", tmp_path / "found.csv")
    assert isinstance(result.exception, InputError) and all(str(each) in str(result.exception) for each in bad)
    (row,) = csv.DictReader((tmp_path / "found.csv").read_text("utf-8-sig").splitlines())
    assert (tmp_path / row["path"]).samefile("example.mp4") and row["label"] == "'=hug" and float(row["score"])
    assert "exists already" in str(run("hug", "example.mp4", "--out", tmp_path / "found.csv").exception)
    with pytest.warns(UserWarning, match="gone.mp4"):
        assert hlstcm.find("hug", ["gone.mp4", "example.mp4"], encoder="encoder")
    with pytest.raises(InputError, match=r"gone\.mp4"):
        hlstcm.find("hug", "gone.mp4", encoder="encoder")


def test_words_and_paths_are_not_taken_for_each_other():
    assert "words first" in str(run("videos").exception)
    assert "words first" in str(run("example.mp4", "videos").exception)
    assert "say what to find" in str(run(" ", "videos").exception)
    assert "gone.mp4: does not exist" in str(run("gone.mp4", "videos", "--like", "example.mp4").exception)
    assert json.loads(run("hug", "videos", "--like", "example.mp4", "--json").stdout)[0]["label"] == "hug"


def windows(count):
    ends_s = np.arange(1.0, count + 1)
    return np.stack([(ends_s - 2).clip(0), ends_s], 1), np.zeros(count, bool)


def test_a_long_event_with_dips_is_one_moment_and_a_second_is_another():
    scores = np.zeros(60)
    scores[10:20], scores[14], scores[20], scores[40] = 0.9, 0.6, 0.3, 0.5
    assert list(merged(*windows(60), scores))[:2] == [(9, 20, 0.9), (39, 41, 0.5)]


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=40))
def test_moments_never_touch_and_the_best_comes_first(scores):
    moments = list(merged(*windows(len(scores)), np.array(scores)))
    assert [score for *_, score in moments] == sorted((score for *_, score in moments), reverse=True)
    assert moments[0][2] == max(scores) and all(one[1] < other[0] for one, other in pairwise(sorted(moments)))


@pytest.mark.slow
def test_words_find_hugs_and_handshakes_in_real_clips(real_data):
    clips = sorted((real_data / "data/ut_interaction").rglob("*_1_[013].avi"))
    for text, ending in (("people hugging", "_1.avi"), ("people shaking hands", "_0.avi")):
        assert hlstcm.find(text, clips)[0].input.endswith(ending)
