"""What earlier releases stored still opens, and means the same. The files were written by those releases."""

import json
from pathlib import Path

import pytest
from PIL import Image

import hlstcm
from features.clips import Source
from features.shards import read_shard, shard_keys
from features.storage import local
from features.video.reading import read_frames
from tests.released.unpacking import RELEASE, unpack_studies

EXPECTED = json.loads((RELEASE / "probabilities.json").read_text())


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    return unpack_studies(tmp_path_factory.mktemp("released"))


def test_the_first_model_gives_its_probabilities_for_the_clips_in_its_shard():
    release = Path(__file__).parent / "0.1.0"
    expected, shard = json.loads((release / "probabilities.json").read_text()), local(release / "shard.parquet")
    model = hlstcm.load(release / "model", device="cpu")
    assert shard_keys(shard) == list(expected)
    for key, people in read_shard(shard, expected):
        assert model.predict(people).probabilities == pytest.approx(expected[key], abs=1e-4)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_gives_its_probabilities_for_its_studys_shards(studies, name):
    model, study = hlstcm.load(studies / name, device="cpu"), studies / Path(name).parts[0]
    shards = json.loads((study / "work/extract/folder.json").read_text())["shards"]
    # One clip ends in a frame of nobody. That is padding, so it gets what the release gave it without that frame.
    for clip, expected in (EXPECTED[name]["shards"] | EXPECTED[name].get("unpadded", {})).items():
        shard, key = shards[clip]
        ((_, people),) = read_shard(local(study / "store" / shard), [key])
        assert model.predict(people).probabilities == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_gives_its_probabilities_for_raw_files(studies, name):
    model = hlstcm.load(studies / name, device="cpu")
    for file, expected in EXPECTED[name]["files"].items():
        # The pretrained networks ran in bf16, which not every machine has.
        assert model.predict(studies / file).probabilities == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("padding", ["black", "frozen"])
def test_padding_a_video_file_changes_no_prediction(studies, tmp_path, padding):
    frames = [frame.pixels for frame in read_frames(Source(str(studies / "videos/train/kick/kick_01.mp4")))][:25]
    before, after = ([each * (padding == "frozen")] * 30 for each in (frames[0], frames[-1]))
    model, found = hlstcm.load(studies / "tracked/models/folder/hlstcm", device="cpu"), []
    for name, pictures in {"plain": frames, "padded": before + frames + after}.items():
        (tmp_path / name).mkdir()
        for number, pixels in enumerate(pictures):
            Image.fromarray(pixels).save(tmp_path / name / f"{number}.png")
        found.append(model.predict(tmp_path / name, fps=15).probabilities)
    assert found[1] == pytest.approx(found[0], abs=0.01)
