"""The encoder's text side, against transformers; and class names as phrases."""

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer
from transformers import AutoModel

from features.errors import InputError
from features.streams.scene import SceneSettings
from features.streams.text_encoder import TextEncoder, unit
from features.weights import find_tokenizer
from hlstcm.models.words import phrase_of, words_for
from tests.streams.scenes import save_encoder

WORDS = ("people", "high", "five", "fight", "normal")
PHRASES = ["people fight", "five", "people high five people"]


def assert_as_in_transformers(name):
    file = find_tokenizer(name)
    network, tokenizer = AutoModel.from_pretrained(file.parent).eval(), Tokenizer.from_file(str(file))
    with torch.inference_mode():
        expected = [network.get_text_features(torch.tensor([tokenizer.encode(each).ids])) for each in PHRASES]
        expected = torch.cat([each.pooler_output for each in expected]).float().numpy()
    np.testing.assert_allclose(TextEncoder(name)(PHRASES), unit(expected), atol=1e-4)
    np.testing.assert_array_equal(TextEncoder(name).projection, network.visual_projection.weight.detach())


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return str(save_encoder(tmp_path_factory.mktemp("encoder"), words=WORDS))


def test_numpy_gives_what_transformers_gives(encoder):
    assert_as_in_transformers(encoder)
    assert np.isfinite(TextEncoder(encoder)(["five " * 500, "\udce9", ""])).all()


@pytest.mark.slow
def test_the_same_for_the_default_encoder():
    assert_as_in_transformers(SceneSettings.encoder)


def test_another_kind_goes_through_transformers(tmp_path):
    words = words_for(str(save_encoder(tmp_path, "Siglip", WORDS)), ["fight", "high five", "A3"])
    assert words.names.shape == (3, 16) and words.names.any(1).tolist() == [True, True, False]


@pytest.mark.parametrize("kind", ["CLIP", "VideoMAE"])
def test_an_encoder_without_a_text_side_gives_no_prior_and_cannot_search(tmp_path, kind):
    assert words_for(str(save_encoder(tmp_path, kind)), ["fight", "hug"]) is None
    with pytest.raises(InputError, match="reads no words"):
        TextEncoder(str(tmp_path))


def test_class_names_as_users_write_them(encoder):
    meant = dict.fromkeys(["high_five", "HighFive", "HIGH-FIVE", "03 high five", "highFive_b"], "high five")
    meant |= dict.fromkeys(["noFight", "no_fight", "Non-Fight", "not fight", "Normal", "A3", "01", "драка", "打架"], "")
    assert {name: phrase_of(name, TextEncoder(encoder)) for name in meant} == meant
