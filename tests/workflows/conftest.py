import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest

from tests.streams.scenes import save_encoder
from tests.workflows import studies
from tests.workflows.studies import family, start


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The finished study, and every address that its processes were seen to use while Ray ran."""
    encoder = save_encoder(tmp_path_factory.mktemp("encoder"))  # X-CLIP would take minutes, and has its own test.
    study = studies.init(
        tmp_path_factory.mktemp("démo") / "my study", "--dataset", "demo", settings=[f"scene.encoder={encoder}"]
    )
    from features.streams.appearance import AppearanceSettings
    from features.weights import find_weights

    find_weights(AppearanceSettings().backbone)  # A download is the one connection that may leave the machine.
    process, addresses = start("dvc", "repro", cwd=study), set()
    with ThreadPoolExecutor() as pool:
        finished = pool.submit(process.communicate)
        while not finished.done():
            ours = {child.pid for child in family(process)}
            with suppress(psutil.Error):
                sockets = [each for each in psutil.net_connections() if each.pid in ours]
                addresses |= {end.ip for each in sockets for end in (each.laddr, each.raddr) if end}
            time.sleep(0.5)
    output = finished.result()[0]
    assert process.returncode == 0, output
    return SimpleNamespace(study=study, output=output, addresses=addresses)
