"""The text side of the scene stream's encoder: phrases, and the stream's features, as vectors of one space.

Importing torch and transformers takes several times as long as a search, so CLIP's and X-CLIP's small text network is
run in NumPy. Any other goes through transformers.
"""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from features.inference import load_pretrained, loading
from features.weights import TOKENIZER, find_tokenizer, find_weights

_EVERYDAY = (
    *("people walking", "people standing", "people sitting", "people talking", "people waiting", "people working"),
    *("people eating", "people shopping", "a person walking", "a person standing", "a crowd", "an empty room"),
    *("an empty street", "traffic on a road", "nothing happening", "security camera footage"),
)
"""What most footage shows. Some pictures are near every phrase, so nearness tells only beside nearness to these."""
_ACTIONS = (
    *("walking", "running", "standing", "sitting", "lying down", "talking", "shouting", "waiting", "working"),
    *("eating", "drinking", "shopping", "reading", "dancing", "playing", "jumping", "falling", "climbing", "cycling"),
    *("carrying something", "throwing something", "giving something", "waving", "pointing", "clapping", "bowing"),
    *("laughing", "crying", "hugging", "kissing", "shaking hands", "holding hands", "high fiving", "helping"),
    *("chasing", "fighting", "wrestling", "pushing", "pulling", "kicking", "punching", "slapping", "exercising"),
    *("cleaning", "cooking", "phoning", "queuing", "crouching"),
)
"""The encoder's features mostly tell where a clip was filmed. Its nearness to these tells what is done there."""

_KIND = "an encoder of video and text"


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


def reads_words(name: str) -> bool:
    """Whether an encoder has a text side. A folder of the user's may lack the tokenizer for it."""
    folder = find_weights(name)
    with loading(folder, _KIND):
        has_network = "text_config" in json.loads((folder / "config.json").read_bytes())
    return has_network and ((folder / TOKENIZER).is_file() or not Path(name).expanduser().exists())


class TextEncoder:
    def __init__(self, name: str) -> None:
        file = find_tokenizer(name)
        self._folder = file.parent
        with loading(self._folder, _KIND):
            self._tokenizer = Tokenizer.from_file(str(file))
            self._tokenizer.no_padding()
            self._config = json.loads((self._folder / "config.json").read_bytes())["text_config"]
            self._weights = self._clip_weights()

    def __call__(self, phrases: Sequence[str]) -> np.ndarray:
        """(phrases, width) unit vectors. What exceeds the encoder's few dozen words is cut off."""
        with loading(self._folder, _KIND):
            return unit(self._in_numpy(phrases) if self._weights else self._in_torch(phrases))

    def contrasted(self, phrases: Sequence[str]) -> np.ndarray:
        """(phrases, width): the directions from everyday footage towards each phrase."""
        vectors = self([*phrases, *_EVERYDAY])
        return vectors[: len(phrases)] - vectors[len(phrases) :].mean(0)

    def actions(self) -> np.ndarray:
        """(count, width): the directions in which common actions and everyday sights differ from each other."""
        vectors = self([*(f"people {action}" for action in _ACTIONS), *_EVERYDAY])
        return vectors - vectors.mean(0)

    def knows(self, word: str) -> bool:
        """Whether it is one token, as the common words of the encoder's language are."""
        return len(self._tokenizer.encode(word, add_special_tokens=False).ids) == 1

    @cached_property
    def projection(self) -> np.ndarray:
        """(width, features): takes the scene stream's features into the phrases' space.

        X-CLIP has a further layer across frames, which the stream's mean over frames cannot feed.
        """
        with loading(self._folder, _KIND):
            if self._weights:
                return self._tensor("visual_projection.weight")
            if hasattr(self._network, "visual_projection"):
                return np.asarray(self._network.visual_projection.weight.detach())
            return np.eye(self._network.config.vision_config.hidden_size, dtype=np.float32)

    def _clip_weights(self) -> Any:
        """The open file of weights, if NumPy can read it and `_in_numpy` is its network."""
        file = self._folder / "model.safetensors"
        is_clip = self._config.get("model_type") in ("clip_text_model", "xclip_text_model")
        if is_clip and self._config.get("hidden_act", "quick_gelu") == "quick_gelu" and file.is_file():
            weights = safe_open(file, "np")
            return weights if weights.get_slice("text_projection.weight").get_dtype() in ("F32", "F16") else None
        return None

    def _tensor(self, name: str) -> np.ndarray:
        return np.asarray(self._weights.get_tensor(name), np.float32)

    def _tokens(self, phrases: Sequence[str], most: int) -> list[list[int]]:
        self._tokenizer.enable_truncation(most)
        return [self._tokenizer.encode(phrase.encode(errors="replace").decode()).ids for phrase in phrases]

    def _in_numpy(self, phrases: Sequence[str]) -> np.ndarray:
        """The tokens of all the phrases lie end to end, and each attends to those before it in its own phrase."""

        def linear(values: np.ndarray, name: str) -> np.ndarray:
            return values @ self._tensor(f"{name}.weight").T + self._tensor(f"{name}.bias")

        def normed(values: np.ndarray, name: str) -> np.ndarray:
            spread = np.sqrt(values.var(1, keepdims=True) + self._config.get("layer_norm_eps", 1e-5))
            values = (values - values.mean(1, keepdims=True)) / spread
            return values * self._tensor(f"{name}.weight") + self._tensor(f"{name}.bias")

        def attended(values: np.ndarray) -> np.ndarray:
            """Of one phrase's (tokens, query or key or value, width)."""
            queries, keys, contents = values.reshape(len(values), 3, heads, -1).transpose(1, 2, 0, 3)
            scores = queries @ keys.swapaxes(1, 2) / keys.shape[2] ** 0.5
            scores = np.where(np.tri(len(values), dtype=bool), scores, -np.inf)
            shares = np.exp(scores - scores.max(2, keepdims=True))
            return (shares / shares.sum(2, keepdims=True) @ contents).swapaxes(0, 1).reshape(len(values), -1)

        heads = self._config.get("num_attention_heads", 8)
        places = self._tensor("text_model.embeddings.position_embedding.weight")
        table = self._weights.get_slice("text_model.embeddings.token_embedding.weight")
        tokens = self._tokens(phrases, len(places))
        ends = np.cumsum([len(each) for each in tokens])
        states = np.concatenate([table[at : at + 1] + places[n] for each in tokens for n, at in enumerate(each)])
        for layer in range(self._config.get("num_hidden_layers", 12)):
            name = f"text_model.encoder.layers.{layer}"
            values = normed(states, f"{name}.layer_norm1")
            values = np.stack([linear(values, f"{name}.self_attn.{part}_proj") for part in "qkv"], 1)
            values = np.concatenate([attended(each) for each in np.split(values, ends[:-1])])
            states = states + linear(values, f"{name}.self_attn.out_proj")
            values = linear(normed(states, f"{name}.layer_norm2"), f"{name}.mlp.fc1")
            states = states + linear(values * (1 + np.tanh(0.851 * values)) / 2, f"{name}.mlp.fc2")  # quick_gelu
        return normed(states[ends - 1], "text_model.final_layer_norm") @ self._tensor("text_projection.weight").T

    @cached_property
    def _network(self) -> Any:
        from transformers import AutoModel

        return load_pretrained(AutoModel, self._folder).float()

    def _in_torch(self, phrases: Sequence[str]) -> np.ndarray:
        import torch

        config = self._network.config.text_config
        length = config.max_position_embeddings  # SigLIP was trained on phrases that are padded to it.
        tokens = [each + [config.pad_token_id] * (length - len(each)) for each in self._tokens(phrases, length)]
        with torch.inference_mode():
            return np.asarray(self._network.get_text_features(input_ids=torch.tensor(tokens)).pooler_output)
