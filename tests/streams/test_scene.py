"""The scene stream, with small encoders of each kind that have random weights."""

import cv2
import numpy as np
import pytest

from features.clips import Source
from features.errors import InputError
from features.streams import video_encoder
from features.streams.extractor import Extractor
from features.streams.scene import SceneSettings, parts_of
from features.streams.settings import ExtractSettings
from tests.streams.scenes import save_encoder, texture


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("encoder"))


def street(frames=24):
    """A red patch shakes at the lower right, while a larger and faster green one drives steadily along the top."""
    for step in range(frames):
        pixels = texture(0, 240, 320) // 2
        pixels[10:70, 8 * step : 8 * step + 80, 1] = 128 + texture(1, 60, 80)[..., 1] // 2
        left = 240 + 5 * (step % 2)
        pixels[170:210, left : left + 30, 0] = 128 + texture(2, 40, 30)[..., 0] // 2
        yield pixels


def described(folder, frames, encoder, **settings):
    folder.mkdir()
    for number, pixels in enumerate(frames):
        cv2.imwrite(str(folder / f"{number}.bmp"), pixels[..., ::-1])
    extractor = Extractor(ExtractSettings(streams=("scene",), scene=SceneSettings(str(encoder), **settings)), "cpu")
    ((_, people),) = extractor.extract([(Source(str(folder), fps=15), None)])
    if isinstance(people, InputError):
        raise people
    rows = people.scene["scene"]
    return people.times_s[np.isfinite(rows[:, 0])], rows[np.isfinite(rows[:, 0])]


@pytest.mark.parametrize("kind", ["CLIP", "Siglip", "VideoMAE"])
def test_encoders_of_each_kind_describe_every_second_and_the_end(tmp_path, kind):
    times_s, rows = described(tmp_path / "clip", street(26), save_encoder(tmp_path / "encoder", kind))
    parts = parts_of(rows.shape[1])
    assert times_s == pytest.approx([1, 25 / 15]) and np.isfinite(rows).all()
    assert rows[:, parts["frame"]].shape == rows[:, parts["crops"]].shape == (2, 16)


def test_crops_follow_movement_that_changes_and_not_traffic(tmp_path, encoder, monkeypatch):
    shown, encode = [], video_encoder.VideoEncoder.__call__
    monkeypatch.setattr(
        video_encoder.VideoEncoder, "__call__", lambda own, clips: encode(own, shown.extend(clips) or clips)
    )
    described(tmp_path / "clip", street(), encoder, crops=(0.3,))
    crop = shown[-1]
    assert (crop[..., 0] > 135).mean() > 0.1 and (crop[..., 1] > 135).mean() == 0


def test_padding_changes_nothing(tmp_path, encoder):
    frames = list(street())
    padded = [np.zeros_like(frames[0])] * 9 + frames + [frames[-1]] * 40
    np.testing.assert_array_equal(
        *(described(tmp_path / name, own, encoder)[1] for name, own in (("a", frames), ("b", padded)))
    )


def test_a_single_picture_is_described_and_a_blank_clip_is_not(tmp_path, encoder):
    assert len(described(tmp_path / "one", street(1), encoder)[1]) == 1
    assert len(described(tmp_path / "blank", [np.zeros((64, 64, 3), np.uint8)] * 5, encoder)[1]) == 0


def test_a_folder_that_holds_no_encoder_is_named(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match=tmp_path.name):
        described(tmp_path / "clip", street(2), tmp_path)
