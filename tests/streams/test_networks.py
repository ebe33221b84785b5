"""Finding networks. The hub and torchvision's site are played by a server on this machine."""

import hashlib
import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from features.errors import InputError
from features.hub import fetch_model
from features.streams.settings import AppearanceSettings, ExtractSettings, MotionSettings, PoseSettings
from features.streams.weights import fetch_checkpoint


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_cache_comes_first_and_a_missing_model_is_one_line_without_torch(site, tmp_path):
    cached = tmp_path / "cache" / "models--some--backbone"
    (cached / "snapshots" / "abc").mkdir(parents=True)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text("abc")
    for name in ("config.json", "model.safetensors"):
        (cached / "snapshots" / "abc" / name).touch()
    script = (
        "import sys\n"
        "from features.streams.settings import *\n"
        "print(ExtractSettings(appearance=AppearanceSettings('some/backbone')).fetch_networks()['some/backbone'])\n"
        "try: ExtractSettings(streams=('pose',)).fetch_networks()\n"
        "except Exception as error: print(error)\n"
        "print({'torch', 'cv2', 'scipy'} & set(sys.modules))"
    )
    hub = {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_ENDPOINT": site, "HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | hub, text=True)
    found, error, heavy = output.splitlines()
    assert found == str(cached / "snapshots" / "abc")
    assert all(part in error for part in ("vitpose-base-simple", "404", "hlstcm fetch-pose FOLDER"))
    assert heavy == "set()"


@pytest.mark.parametrize("name", ["resnet18", "/no/such/folder", "./models/absent", "models/absent.tflite"])
def test_a_mistyped_path_is_not_looked_up_on_the_hub(name):
    with pytest.raises(InputError, match="neither a hub name"):
        fetch_model(name)


def test_a_checkpoint_is_kept_only_with_the_right_checksum(site, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    right, wrong = f"net-{hashlib.sha256(b'weights').hexdigest()[:8]}.pth", "net-00000000.pth"
    for name in (right, wrong):
        (tmp_path / "site" / name).write_bytes(b"weights")
    with pytest.raises(InputError, match="wrong checksum"):
        fetch_checkpoint(f"{site}/{wrong}")
    with pytest.raises(InputError, match="cannot be fetched"):
        fetch_checkpoint(f"{site}/absent-0.pth")
    path = fetch_checkpoint(f"{site}/{right}")
    (tmp_path / "site" / right).unlink()
    assert list((tmp_path / "torch/hub/checkpoints").iterdir()) == [path] == [fetch_checkpoint(f"{site}/{right}")]


def test_only_the_chosen_streams_need_networks():
    settings = ExtractSettings(
        streams=("group", "pose"), appearance=AppearanceSettings("a/b"), pose=PoseSettings("c/d")
    )
    assert settings.networks() == ("a/b", "c/d")
    assert settings.with_networks({"c/d": "/copy"}).networks() == ("a/b", "/copy")
    assert ExtractSettings(streams=("motion",)).fetch_networks() == {}


@pytest.mark.parametrize(
    ("kind", "key", "value"),
    [
        (ExtractSettings, "fps", 0),
        (ExtractSettings, "streams", ("flow",)),
        (AppearanceSettings, "stage", 3),
        (MotionSettings, "grid", 0),
    ],
)
def test_a_setting_out_of_range_is_named(kind, key, value):
    with pytest.raises(ValueError, match=key):
        kind(**{key: value})
