"""Pretrained networks by hub name or path."""

import re
from pathlib import Path

from features.errors import InputError

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_SUFFIXES = (".tflite", ".pth", ".pt", ".safetensors")
_CONFIGS = ("config.json", "preprocessor_config.json")
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")


def fetch_model(name_or_folder: str | Path) -> Path:
    """Where a network lies on this machine: at the path given, in the hub's cache, or there once downloaded."""
    name, path = str(name_or_folder), Path(name_or_folder).expanduser()
    if path.is_file() or _holds_model(path):
        return path.absolute()
    if path.is_dir():
        raise InputError(f"{path}: is not a model's folder, which holds config.json and {_WEIGHTS[0]}")
    if not _HUB_NAME.fullmatch(name) or name.endswith(_FILE_SUFFIXES):
        raise InputError(f'model "{name}" is neither a hub name (owner/model) nor a path that exists')
    return _cached(name) or _download(name)


def _holds_model(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any((folder / weights).is_file() for weights in _WEIGHTS)


def _cached(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json")
    return Path(config).parent if isinstance(config, str) and _holds_model(Path(config).parent) else None


def _download(name: str) -> Path:
    from huggingface_hub import HfApi, hf_hub_download

    try:
        # One request that is not retried, so that a machine without a network learns it at once.
        offered = {file.rfilename for file in HfApi().model_info(name, timeout=10).siblings or ()}
        weights = [file for file in _WEIGHTS if file in offered][:1]
        # The weights come last, since their presence marks a whole copy.
        files = [Path(hf_hub_download(name, file)) for file in (*_CONFIGS, *weights) if file in offered]
    except Exception as error:  # The hub's client raises its own errors, its HTTP library's and the system's.
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"the hub answered {status}" if status else f"the hub cannot be reached ({type(error).__name__})"
        raise InputError(f'model "{name}" is not on this machine, and {cause}') from error
    if not files or not _holds_model(files[0].parent):
        raise InputError(f'model "{name}" has no config.json and {_WEIGHTS[0]} on the hub')
    return files[0].parent
