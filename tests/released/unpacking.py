"""Two finished studies that release 388050a made of the demo's generated clips, with tiny networks.

`supplied/` has `hlstcm`, `irn` and `fusion` on `clips/`, which come with boxes and poses. `tracked/` has `hlstcm` on
the bare `videos/`. They were made in /tmp/released, so wherever they are unpacked they have been moved.
"""

import subprocess
import tarfile
from pathlib import Path

RELEASE = Path(__file__).parent / "388050a"


def unpack_studies(folder):
    """The archive leaves out git's and DVC's own stores, so each study gets a new repository."""
    with tarfile.open(RELEASE / "studies.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    for study in ("supplied", "tracked"):
        subprocess.run(["git", "init", "--quiet"], cwd=folder / study, check=True)
    return folder
