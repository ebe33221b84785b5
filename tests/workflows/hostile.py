"""Extraction on real Ray, of clips that kill or hang their worker, and on a device that fails.

Run as a program, since Ray must be confined before it is imported.
"""

import ctypes
import json
import os
import sys
from pathlib import Path

from features.errors import DeviceError, InputError
from features.formats.recognise import source_for
from features.shards import PEOPLE
from features.storage import local
from features.streams.extractor import Extractor
from features.streams.settings import ExtractSettings
from tests.workflows.studies import skeleton_clip
from workflows.cluster.extraction import Order, fill
from workflows.cluster.extraction_workers import Engine, Request
from workflows.cluster.session import RaySettings
from workflows.store import Store


class Fragile(Extractor):
    def finish(self, job, items):
        path = Path(job[0].paths[0])
        if path.stem == "crash":
            ctypes.string_at(0)
        # As after a CUDA error: the first process to meet this clip can never use its device again.
        first = path.with_suffix(".pid")
        if path.stem == "device" and not first.exists():
            first.write_text(str(os.getpid()))
        if path.stem == "broken" or (path.stem == "device" and first.read_text() == str(os.getpid())):
            raise DeviceError("CUDA error: an illegal memory access")
        return super().finish(job, items)


def main(folder, names):
    requests = {}
    for seed, name in enumerate(names):
        skeleton_clip(folder / f"{name}.npz", "meet", seed)
        requests[name] = Request(source_for(folder / f"{name}.npz"), {PEOPLE: name})
    if "hang" in names:
        (folder / "hang.npz").unlink()
        os.mkfifo(folder / "hang.npz")  # Opening it blocks for ever.
    store = Store(local(folder / "store"))
    order = Order(Engine(Fragile, ExtractSettings(streams=())), {PEOPLE: store.root / "shards"}, requests)
    try:
        outcome = {"failures": fill("Extracting", [order], RaySettings(stall_s=2), store, folder / "ray.log")}
    except InputError as error:
        outcome = {"error": str(error)}
    done = sorted(name for name, parts in order.found().items() if parts)
    (folder / "outcome.json").write_text(json.dumps({**outcome, "done": done}))


if __name__ == "__main__":
    from tests.workflows import hostile  # So that workers can import Fragile by its module's name.

    hostile.main(Path(sys.argv[1]), sys.argv[2:])
