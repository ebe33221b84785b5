from features.clips import Clip, Fold, Listing, Protocol, Source, Task
from workflows.store import key_of
from workflows.study.params import Params
from workflows.study.records import Index, Manifest
from workflows.study.training_plans import Planner


def test_the_order_of_training_clips_does_not_follow_the_version_that_tracked_them():
    names = tuple("abcdefgh")
    clips = tuple(Clip(name, "hug", name, Source(f"{name}.mp4")) for name in names)
    listing = Listing(Task(("hug",)), clips, (Protocol("split", (Fold("test", names, ()),)),))
    index, orders = Index(listing, {name: key_of(name) for name in names}), set()
    for version in (1, 2):
        work, manifest = {}, Manifest({name: ("shard", key_of(name, version)) for name in names}, {})
        Planner("folder", index, manifest, work, Params()).final("irn", 0)
        orders |= {tuple(example.id for example in fit.examples) for fit in work.values()}
    assert len(orders) == 1
