"""Where pretrained weights lie on this machine. Those that are missing are got on first use. Imports no torch."""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from features.digests import content_digest
from features.errors import NetworkError
from features.storage import local

ALEXNET, BLAZEPOSE = "alexnet", "blazepose"
"""Two networks that are not on the Hugging Face hub."""
BLAZEPOSE_FILE = "pose_landmark_full.tflite"

REVISIONS = {
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "microsoft/xclip-base-patch32": "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
}
"""The commits of the default networks that our figures come from. Any name can be pinned as `owner/model@commit`."""

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w.-]+))?")
_FILE_SUFFIXES = (".tflite", ".pth", ".pt", ".safetensors")
TOKENIZER = "tokenizer.json"
_CONFIGS = ("config.json", "preprocessor_config.json", TOKENIZER)
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")

_ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"
_BLAZEPOSE_SHA256 = "e9a5c5cb17f736fafd4c2ec1da3b3d331d6edbe8a0d32395855aeb2cdfd64b9f"
_BLAZEPOSE_WHEEL = "mediapipe==0.10.21"
# Nothing is installed, so one wheel serves every machine.
_ONE_WHEEL = ("--no-deps", "--only-binary=:all:", "--platform=manylinux_2_28_x86_64", "--python-version=3.11")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()


def find_weights(name: str) -> Path:
    """The file or folder of a network that is given by its path, by its hub name, or as `alexnet` or `blazepose`."""
    path, cache = Path(name).expanduser(), cache_folder()
    if name == ALEXNET:
        return fetch_checkpoint(_ALEXNET_URL, Path(os.environ.get("TORCH_HOME") or cache / "torch").expanduser())
    if name == BLAZEPOSE:
        return fetch_blazepose(cache / "hlstcm")
    path = path / BLAZEPOSE_FILE if (path / BLAZEPOSE_FILE).is_file() else path
    if path.is_file() or _holds_model(path):
        return path.absolute()
    if path.is_dir():
        raise NetworkError(f"{path}: is not a model's folder, which holds config.json and {_WEIGHTS[0]}")
    if not (parts := _HUB_NAME.fullmatch(name)) or name.endswith(_FILE_SUFFIXES):
        raise NetworkError(f'model "{name}" is neither a hub name (owner/model) nor a path that exists')
    return _from_hub(parts[1], parts[2] or REVISIONS.get(name))


def find_tokenizer(name: str) -> Path:
    """The file that cuts text into an encoder's tokens. It lies beside the weights."""
    file = find_weights(name) / TOKENIZER
    if not file.is_file() and not Path(name).expanduser().exists():  # The weights may have been got without it.
        _from_hub(name.partition("@")[0], file.parent.name, cached=False)
    if not file.is_file():
        raise NetworkError(f"{name}: has no {TOKENIZER}, so it reads no words; use an X-CLIP, CLIP or SigLIP model")
    return file


def weights_key(name: str, digest: Callable[[Path], str] = content_digest) -> str:
    """What tells these weights from any others: a hub model's commit, which names its folder, or else their content."""
    path = find_weights(name)
    return path.name if path.is_dir() and not Path(name).expanduser().exists() else digest(path)


def _holds_model(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any((folder / weights).is_file() for weights in _WEIGHTS)


def _from_hub(name: str, revision: str | None, cached: bool = True) -> Path:
    from huggingface_hub import HfApi, hf_hub_download, try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=revision)
    if cached and isinstance(config, str) and _holds_model(Path(config).parent):
        return Path(config).parent
    try:
        # One request that is not retried, so that a machine without a network learns it at once.
        offered = {file.rfilename for file in HfApi().model_info(name, revision=revision, timeout=10).siblings or ()}
        # The weights come last, since their presence marks a whole copy.
        wanted = [file for file in _CONFIGS if file in offered] + [file for file in _WEIGHTS if file in offered][:1]
        files = [Path(hf_hub_download(name, file, revision=revision)) for file in wanted]
    except Exception as error:  # The hub's client raises its own errors, its HTTP library's and the system's.
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"the hub answered {status}" if status else f"the hub cannot be reached ({type(error).__name__})"
        raise NetworkError(f'model "{name}" is not on this machine, and {cause}') from error
    if not files or not _holds_model(files[0].parent):
        raise NetworkError(f'model "{name}" has no config.json and {_WEIGHTS[0]} on the hub')
    return files[0].parent


def fetch_checkpoint(url: str, torch_home: Path) -> Path:
    """A file in torch's own cache. Its name ends with the start of its SHA-256."""

    def download() -> bytes:
        try:
            with urlopen(url, timeout=10) as response:
                return bytes(response.read())
        except (OSError, HTTPException) as error:
            raise NetworkError(f"{url} cannot be fetched ({error}); put a copy at {path}") from error

    path = torch_home / "hub" / "checkpoints" / url.rpartition("/")[2]
    return path if path.is_file() else _checked_in(path, path.stem.rpartition("-")[2], download)


def fetch_blazepose(folder: str | Path) -> Path:
    """Puts BlazePose (Google, Apache-2.0) in `folder`, out of Google's own wheel. Never overwrites a file."""

    def download() -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            command = [sys.executable, "-m", "pip", "download", *_ONE_WHEEL, "--dest", scratch, _BLAZEPOSE_WHEEL]
            pip = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
            if pip.returncode:
                cause = pip.stderr.strip().rpartition("\n")[2]
                raise NetworkError(f"pip cannot download {_BLAZEPOSE_WHEEL} ({cause}); put its {path.name} at {path}")
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                member = f"mediapipe/modules/pose_landmark/{BLAZEPOSE_FILE}"
                return wheel.read(member) if member in wheel.namelist() else b""

    path = Path(folder).expanduser().absolute() / BLAZEPOSE_FILE
    if not path.exists():
        return _checked_in(path, _BLAZEPOSE_SHA256, download)
    if content_digest(path) != _BLAZEPOSE_SHA256:
        raise NetworkError(f"{path}: exists, and is not the BlazePose model; move it, or choose another folder")
    return path


def _checked_in(path: Path, sha256_start: str, download: Callable[[], bytes]) -> Path:
    content = download()
    if not hashlib.sha256(content).hexdigest().startswith(sha256_start):
        raise NetworkError(f"{path.name} arrived with a wrong checksum; try again, or put a copy at {path}")
    local(path).write(content)
    return path
