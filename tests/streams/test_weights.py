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
from features.streams.appearance import AppearanceSettings
from features.streams.motion import MotionSettings
from features.streams.pose import PoseSettings
from features.streams.settings import ExtractSettings
from features.weights import REVISIONS, fetch_checkpoint, find_weights, weights_key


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
        "import features.streams.settings\n"
        "from features.weights import find_weights\n"
        "print(find_weights('some/backbone'))\n"
        "try: find_weights('some/other')\n"
        "except Exception as error: print(error)\n"
        "print({'torch', 'scipy'} & set(sys.modules))"
    )
    hub = {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_ENDPOINT": site, "HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | hub, text=True)
    found, error, heavy = output.splitlines()
    assert found == str(cached / "snapshots" / "abc")
    assert all(part in error for part in ("some/other", "404"))
    assert heavy == "set()"


@pytest.mark.parametrize("name", ["resnet18", "/no/such/folder", "./models/absent", "models/absent.tflite"])
def test_a_mistyped_path_is_not_looked_up_on_the_hub(name):
    with pytest.raises(InputError, match="neither a hub name"):
        find_weights(name)


def test_a_checkpoint_is_kept_only_with_the_right_checksum(site, tmp_path, monkeypatch):
    fetch = partial(fetch_checkpoint, torch_home=tmp_path / "torch")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    right, wrong = f"net-{hashlib.sha256(b'weights').hexdigest()[:8]}.pth", "net-00000000.pth"
    for name in (right, wrong):
        (tmp_path / "site" / name).write_bytes(b"weights")
    with pytest.raises(InputError, match="wrong checksum"):
        fetch(f"{site}/{wrong}")
    with pytest.raises(InputError, match="cannot be fetched"):
        fetch(f"{site}/absent-0.pth")
    path = fetch(f"{site}/{right}")
    (tmp_path / "site" / right).unlink()
    assert list((tmp_path / "torch/hub/checkpoints").iterdir()) == [path] == [fetch(f"{site}/{right}")]


def test_the_default_backbone_is_the_commit_that_we_measured():
    name = AppearanceSettings().backbone
    assert weights_key(name) == weights_key(f"{name}@{REVISIONS[name]}") == REVISIONS[name]


def test_only_the_chosen_streams_need_networks():
    settings = ExtractSettings(
        streams=("group", "pose"), appearance=AppearanceSettings("a/b"), pose=PoseSettings("c/d")
    )
    assert settings.networks() == ("a/b", "c/d")
    assert settings.with_networks({"c/d": "/copy"}).networks() == ("a/b", "/copy")
    assert ExtractSettings(streams=("motion",)).networks() == ()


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
