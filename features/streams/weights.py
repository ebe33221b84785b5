"""Where a backbone's weights lie. AlexNet's are not on the hub, but on torchvision's own site."""

import hashlib
import os
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from features.errors import InputError
from features.hub import fetch_model
from features.storage import local

ALEXNET = "alexnet"
ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"


def find_backbone(name: str) -> Path:
    """A model's folder, or a file of AlexNet's weights."""
    return fetch_checkpoint(ALEXNET_URL) if name == ALEXNET else fetch_model(name)


def fetch_checkpoint(url: str) -> Path:
    """A file in torch's own cache, fetched without importing torch. Its name ends with the start of its SHA-256."""
    home = os.environ.get("TORCH_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "torch"
    path = Path(home).expanduser() / "hub" / "checkpoints" / url.rpartition("/")[2]
    if not path.is_file():
        advice = "set appearance.backbone to a copy of that file, or to another backbone"
        try:
            with urlopen(url, timeout=10) as response:
                content = response.read()
        except (OSError, HTTPException) as error:
            raise InputError(f"{url} cannot be fetched ({error}): {advice}") from error
        if not hashlib.sha256(content).hexdigest().startswith(path.stem.rpartition("-")[2]):
            raise InputError(f"{url} arrived with a wrong checksum: {advice}")
        local(path).write(content)
    return path
