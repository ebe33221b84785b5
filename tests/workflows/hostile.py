"""Extraction on real Ray, of clips that include one that kills its worker and one that hangs it.

Run as a program, since Ray must be confined before it is imported.
"""

import ctypes
import json
import os
import sys
from pathlib import Path

from features.formats.recognise import source_for
from features.storage import local
from features.streams.settings import ExtractSettings
from tests.workflows.studies import skeleton_clip
from workflows.cluster.engines import Describing
from workflows.cluster.extraction import Order, fill
from workflows.cluster.settings import RaySettings
from workflows.cluster.shard_worker import Job
from workflows.study.store import Store


class Fragile(Describing):
    def load(self, *arguments):
        extract = super().load(*arguments)

        def run(inputs, on_progress):
            for index, result in extract(inputs, on_progress):
                if "crash" in Path(inputs[index][0].paths[0]).name:
                    ctypes.string_at(0)
                yield index, result

        return run


def main(folder):
    jobs = []
    for seed, name in enumerate(["first", "crash", "middle", "hang", "last"]):
        skeleton_clip(folder / f"{name}.npz", "meet", seed)
        jobs.append(Job(name, source_for(folder / f"{name}.npz")))
    (folder / "hang.npz").unlink()
    os.mkfifo(folder / "hang.npz")  # Opening it blocks for ever.
    store = Store(local(folder / "store"))
    order = Order(Fragile(ExtractSettings(streams=()), (), False), jobs, store.root / "shards")
    failures = fill("Extracting", [order], RaySettings(stall_s=2), store, folder / "ray.log")
    (folder / "outcome.json").write_text(json.dumps({"failures": failures, "done": sorted(order.found())}))


if __name__ == "__main__":
    from tests.workflows import hostile  # So that workers can import Fragile by its module's name.

    hostile.main(Path(sys.argv[1]))
