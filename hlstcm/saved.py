"""Models on disk: safetensors weights and JSON. Loading runs no code. docs/formats.md describes the format."""

import atexit
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import torch
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

import hlstcm.models.detector.recipes
import hlstcm.models.table  # noqa: F401  (defines the architectures that a saved model can name)
from features.clips import Task
from features.errors import InputError
from features.skeletons import Skeleton
from features.storage import local
from features.streams.settings import ExtractSettings
from features.tracking.settings import TrackSettings
from hlstcm.classifier import Classifier, Member
from hlstcm.models.detector.settings import DETECTOR
from hlstcm.profile import Profile
from hlstcm.recipe import Architecture, Augmentation, Combine, Recipe, Sampling, Shape, Training

FORMAT = "hlstcm-model"
FORMAT_VERSION = 2
DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
_POSE_FILE = "pose.tflite"
"""A pose model that a model carries: a tensor of bytes among its weights, or else a file beside them."""
_MAX_DESCRIPTION_BYTES = 64 << 20

_T = TypeVar("_T")


@dataclass(frozen=True)
class SavedModel:
    classifier: Classifier
    track: TrackSettings
    extract: ExtractSettings
    skeletons: tuple[Skeleton, ...] = ()
    about: Mapping[str, Any] = field(default_factory=dict)
    files: tuple[Path, ...] = ()
    """Those that it was read from, and its folds'."""


@dataclass(frozen=True)
class _Recipe:
    architecture: str
    network: dict[str, Any]
    sampling: Sampling
    augmentation: Augmentation
    training: Training
    test_mirror: bool
    starts_from: dict[str, "_Recipe"]

    @classmethod
    def of(cls, recipe: Recipe) -> "_Recipe":
        parents = {name: cls.of(parent) for name, parent in recipe.starts_from.items()}
        settings = recipe.sampling, recipe.augmentation, recipe.training, recipe.test_mirror
        return cls(type(recipe.network).__name__, asdict(recipe.network), *settings, parents)

    def restored(self) -> Recipe:
        kinds = {kind.__name__: kind for kind in _subclasses(Architecture)}
        if self.architecture not in kinds:
            raise InputError(f'this version of hlstcm has no network "{self.architecture}"')
        parents = {name: parent.restored() for name, parent in self.starts_from.items()}
        network = _parsed(kinds[self.architecture], self.network)
        return Recipe(network, self.sampling, self.augmentation, self.training, self.test_mirror, parents)


@dataclass(frozen=True)
class _Member:
    """A Member without its weights."""

    recipe: _Recipe
    shape: Shape
    temperature: float
    curve: list[dict[str, float]]
    profile: Profile

    @classmethod
    def of(cls, member: Member) -> "_Member":
        return cls(_Recipe.of(member.recipe), member.shape, member.temperature, member.curve, member.profile)

    def restored(self, weights: Mapping[str, Tensor], device: torch.device | str) -> Member:
        if not self.temperature > 0:
            raise ValueError(f"temperature must be above 0, not {self.temperature}")
        recipe = self.recipe.restored()
        try:
            with torch.random.fork_rng([]):
                network = recipe.network.build(self.shape)
            network.load_state_dict(weights)
        except RuntimeError as error:
            raise ValueError("the weights do not fit the network that it describes") from error
        return Member(recipe, self.shape, network.to(device).eval(), self.temperature, self.curve, self.profile)


@dataclass(frozen=True)
class _Description:
    task: Task
    track: TrackSettings
    extract: ExtractSettings
    skeletons: tuple[Skeleton, ...]
    about: dict[str, Any]
    combine: Combine
    members: dict[str, _Member]
    weights_sha256: str
    weights: dict[str, float] = field(default_factory=dict)
    norm: float = 2.0


def member_to_bytes(member: Member) -> bytes:
    held_out = {} if member.held_out is None else {"held_out": member.held_out.clone()}
    return save({**_weights(member, "weights"), **held_out, "description": _tensor_of(_to_json(_Member.of(member)))})


def member_from_bytes(data: bytes, device: torch.device | str = "cpu") -> Member:
    with _reading("a stored network"):
        tensors = load(data)
        if "description" not in tensors:
            raise ValueError("it has no description")
        described = _from_json(_Member, tensors["description"].numpy().tobytes())
        return replace(described.restored(_below(tensors, "weights"), device), held_out=tensors.get("held_out"))


def save_model(
    folder: str | Path,
    classifier: Classifier,
    track: TrackSettings,
    extract: ExtractSettings,
    skeletons: Sequence[Skeleton] = (),
    about: Mapping[str, Any] = {},
    overwrite: bool = False,
    portable: bool = True,
) -> None:
    """If `portable`, a pose model that is a local file is copied in, so that the folder works on other machines.

    The description is written last: a folder that has one is whole. Other files in the folder are left alone.
    """
    folder = Path(folder)
    if (folder / DESCRIPTION_FILE).exists() and not overwrite:
        raise InputError(f"{folder}: already holds a model")
    members, pose = dict(classifier.members), Path(extract.pose.model).expanduser()
    members |= {DETECTOR: classifier.detector} if classifier.detector else {}
    tensors = {key: value for name in members for key, value in _weights(members[name], name).items()}
    if portable and "pose" in extract.streams and pose.is_file():
        tensors[_POSE_FILE] = _tensor_of(pose.read_bytes())
        extract = extract.with_section("pose", model=_POSE_FILE)
    weights = save(tensors)
    local(folder / WEIGHTS_FILE).write(weights)
    described = {name: _Member.of(member) for name, member in members.items()}
    digest = hashlib.sha256(weights).hexdigest()
    settings = track, extract, tuple(skeletons), dict(about)
    weighing = dict(classifier.weights), classifier.norm
    whole = _Description(classifier.task, *settings, classifier.combine, described, digest, *weighing)
    local(folder / DESCRIPTION_FILE).write(_to_json(whole))


def save_skipped(folder: Path, reason: str) -> None:
    """A model's two files, which only say why it was not trained."""
    local(folder / WEIGHTS_FILE).write(save({}))
    local(folder / DESCRIPTION_FILE).write(json.dumps({"skipped": reason}).encode() + b"\n")


def load_model(folder: str | os.PathLike[str], device: torch.device | str = "cpu") -> SavedModel:
    folder = Path(folder).expanduser()
    path = folder / DESCRIPTION_FILE
    if not folder.exists():
        raise InputError(f"{folder}: does not exist")
    if not path.is_file():
        raise InputError(f"{folder}: is not a model, which is a folder with {DESCRIPTION_FILE} and {WEIGHTS_FILE}")
    with _reading(path):
        if path.stat().st_size > _MAX_DESCRIPTION_BYTES:
            raise ValueError(f"it is over {_MAX_DESCRIPTION_BYTES >> 20} MB")
        saved = _from_json(_Description, path.read_bytes())
        if {each.shape.classes for each in saved.members.values()} != {
            len(saved.task.classes)
        } or saved.members.keys() == {DETECTOR}:
            raise ValueError(f"its networks do not have its {len(saved.task.classes)} classes")
        if not (1 <= saved.norm <= 2 and all(0 < weight <= 1 for weight in saved.weights.values())):
            raise ValueError("its weights must be above 0 and at most 1, and its norm from 1 to 2")
    with _reading(folder / WEIGHTS_FILE):
        data = (folder / WEIGHTS_FILE).read_bytes()
        if hashlib.sha256(data).hexdigest() != saved.weights_sha256:
            raise ValueError(f"its checksum is not the one in {DESCRIPTION_FILE}")
        tensors = load(data)
    with _reading(path):
        members = {name: each.restored(_below(tensors, name), device) for name, each in saved.members.items()}
    pose = folder.absolute() / _POSE_FILE
    if _POSE_FILE in tensors:  # Its runtime wants a file, when the first video comes.
        pose = Path(tempfile.mkdtemp(), _POSE_FILE)
        atexit.register(shutil.rmtree, pose.parent, ignore_errors=True)
        pose.write_bytes(tensors[_POSE_FILE].numpy().tobytes())
    extract = saved.extract.with_networks({_POSE_FILE: str(pose)})
    folders = [folder.absolute(), *folder.absolute().glob("folds/*")]
    files = tuple(each / name for each in folders for name in (DESCRIPTION_FILE, WEIGHTS_FILE, _POSE_FILE))
    detector = members.pop(DETECTOR, None)
    classifier = Classifier(saved.task, members, saved.combine, saved.weights, saved.norm, detector)
    return SavedModel(classifier, saved.track, extract, saved.skeletons, saved.about, files)


def _tensor_of(data: bytes) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def _weights(member: Member, prefix: str) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": each.cpu().contiguous().clone() for name, each in member.network.state_dict().items()}


def _below(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.rpartition("/")[2]: value for key, value in tensors.items() if key.rpartition("/")[0] == prefix}


def _to_json(description: "_Member | _Description") -> bytes:
    values = {"format": FORMAT, "format_version": FORMAT_VERSION, **asdict(description)}
    return json.dumps(values, indent=1, ensure_ascii=False).encode() + b"\n"


def _from_json(kind: type[_T], data: bytes) -> _T:
    values = json.loads(data)
    if isinstance(values, dict) and "skipped" in values:
        raise InputError(f"was not trained, since it {values['skipped']}")
    if not isinstance(values, dict) or values.pop("format", None) != FORMAT:
        raise InputError("does not describe an hlstcm model")
    if (version := values.pop("format_version", None)) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"has format version {version}, and this hlstcm reads up to version {FORMAT_VERSION}: upgrade hlstcm"
        )
    return _parsed(kind, values)


def _parsed(kind: type[_T], values: object) -> _T:
    """An unknown key is refused: leaving out a setting that this version lacks could change the predictions."""
    return _adapter(kind).validate_python(values, extra="forbid")


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def _subclasses(kind: type[Any]) -> Iterator[type[Any]]:
    for each in kind.__subclasses__():
        yield each
        yield from _subclasses(each)


@contextmanager
def _reading(what: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{what}: {error}") from error
    except OSError as error:
        raise InputError(f"{what}: cannot be read ({error.strerror})") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{what}: is damaged ({'.'.join(map(str, first['loc']))}: {first['msg']})") from error
    except (ValueError, SafetensorError, RecursionError) as error:
        raise InputError(f"{what}: is damaged ({error})") from error
