import gc
import pickle
import subprocess
import sys
import weakref
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load

from features.clips import Task
from features.errors import InputError
from hlstcm.classifier import Classifier
from hlstcm.recipe import Augmentation, Sampling, Training
from hlstcm.training import examples, loop
from hlstcm.training.loop import fit
from hlstcm.training.update import Schedule
from tests.learning import toys

RANDOM = replace(
    toys.recipe(toys.Toy(dropout=0.2, norm=True), weight_averaging=0.6, clip_gradient=1.0, mixed_precision=True),
    augmentation=Augmentation(False, True, 0.2, 10, 0.1, 0.01, 0.05),
)


def trained(recipe=RANDOM, data=None, task=toys.TASK, **options):
    return fit(recipe, task, *(data or toys.dataset()), **{"seed": 0, "device": "cpu", **options})


def assert_same_weights(first, second, tolerance=0):
    torch.testing.assert_close(first.network.state_dict(), second.network.state_dict(), atol=tolerance, rtol=0)


def accuracy(member):
    clips, labels, _ = toys.dataset(first_seed=100)
    return np.mean(Classifier(toys.TASK, {"only": member}).probabilities(clips).argmax(1) == labels)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(("optimiser", "schedule"), [("adamw", "one_cycle"), ("adam", "constant"), ("sgd", "decay")])
def test_it_learns(optimiser, schedule, device):
    member = trained(
        replace(RANDOM, training=replace(RANDOM.training, optimiser=optimiser, schedule=schedule)), device=device
    )
    assert accuracy(member) == 1
    assert member.curve[-1]["loss"] < member.curve[0]["loss"] / 2


def test_the_seed_alone_decides_the_weights():
    first, before = trained(), torch.manual_seed(5).get_state()
    assert_same_weights(first, trained())
    assert torch.equal(torch.get_rng_state(), before)
    assert not torch.equal(first.network.layers[0].weight, trained(seed=1).network.layers[0].weight)


def test_updates_are_those_of_a_plain_loop_and_the_last_are_averaged():
    from hlstcm.batch import Actors, batch_of

    clips, labels, groups = data = toys.dataset(7)
    recipe = toys.recipe(optimiser="sgd", schedule="constant", epochs=4, label_smoothing=0.1, clips_per_pass=3)
    start = trained(toys.recipe(epochs=1), data)
    recipe = replace(
        recipe, training=replace(recipe.training, weight_averaging=0.5), starts_from={"first": start.recipe}
    )
    member = trained(recipe, (clips, labels, groups), parents={"first": start})

    batch = batch_of([Actors.of(clip, recipe.network.inputs, start.shape) for clip in clips], recipe, start.shape)
    optimiser, history = torch.optim.SGD(start.network.parameters(), 1e-2, 0.9), []
    for _ in range(4):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(start.network(batch), torch.tensor(labels), label_smoothing=0.1).backward()
        optimiser.step()
        history.append(start.network.layers[0].weight.detach().clone())
    torch.testing.assert_close(member.network.layers[0].weight, (history[2] + history[3]) / 2)


class Kept:
    def __init__(self, data=None):
        self.written = [data]

    def read(self):
        return self.written[-1]

    def write(self, data):
        self.written.append(data)


@pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
def test_resuming_gives_the_weights_of_an_undisturbed_run(monkeypatch, optimiser):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    recipe = replace(RANDOM, training=replace(RANDOM.training, optimiser=optimiser, batch_size=7))
    undisturbed = trained(recipe, checkpoint=(kept := Kept()))
    assert "progress" in load(kept.read())
    for done in (1, 8, 12):
        epochs = []
        resumed = trained(recipe, checkpoint=Kept(kept.written[done]), on_epoch=lambda *at: epochs.append(at))  # noqa: B023
        assert epochs == [(epoch, 12) for epoch in range(done + 1, 13)]
        assert resumed.curve == undisturbed.curve
        assert_same_weights(resumed, undisturbed)
    assert_same_weights(trained(recipe, checkpoint=Kept(kept.read()[:-5])), undisturbed)
    assert_same_weights(trained(recipe, checkpoint=Kept(kept.read()), seed=1), trained(recipe, seed=1))


def test_a_short_run_writes_no_checkpoint():
    trained(toys.recipe(epochs=2), checkpoint=(kept := Kept()))
    assert kept.written == [None]


def test_a_loss_that_turns_nan_stops_training_and_says_where():
    with pytest.raises(InputError, match=r"Toy with seed 0 stopped: the loss is NaN at batch \d of epoch 1\."):
        trained(toys.recipe(optimiser="sgd", learning_rate=1e30))


@pytest.mark.parametrize("count", [1, 3, 9])
def test_few_clips_and_clips_of_one_frame(count):
    member = trained(replace(RANDOM, training=replace(RANDOM.training, calibrate=True)), toys.dataset(count, frames=1))
    assert np.isfinite(Classifier(toys.TASK, {"only": member}).probabilities([toys.clip(0)])).all()


def test_clips_with_nobody_are_skipped():
    clips, labels, groups = toys.dataset()
    assert_same_weights(trained(data=([toys.nobody(), *clips], [1, *labels], ["x", *groups])), trained())
    with pytest.raises(InputError, match=r"none of the 2 training clips can be used.*nobody"):
        trained(data=([toys.nobody()] * 2, [0, 1], ["a", "b"]))
    with pytest.raises(InputError, match="needs the appearance of a video"):
        trained(toys.recipe(toys.Toy("appearance")))


def test_one_clip_without_depth_makes_a_2d_network():
    clips, labels, groups = toys.dataset(6, dims=3)
    assert trained(data=(clips, labels, groups)).shape.dims == 3
    clips[3] = toys.clip(0)
    assert trained(data=(clips, labels, groups)).shape.dims == 2


class Lazy(Sequence):
    """Makes each clip anew, and counts how many are alive."""

    def __init__(self, count):
        self.count, self.alive, self.most = count, weakref.WeakValueDictionary(), 0

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        clip = toys.clip(index % 3, index, frames=3)
        self.alive[id(clip.boxes)] = clip.boxes
        self.most = max(self.most, len(self.alive))
        return clip


def test_clips_on_disk_are_never_all_in_memory(monkeypatch):
    monkeypatch.setattr(examples, "CACHE_BYTES", 20_000)
    clips, labels, groups = toys.dataset(800, frames=3)
    recipe = toys.recipe(epochs=1, batch_size=32)
    gc.collect()
    assert_same_weights(trained(recipe, (lazy := Lazy(800), labels, groups)), trained(recipe, (clips, labels, groups)))
    assert lazy.most < 300


def test_balancing_gives_a_rare_class_its_share():
    data = ([toys.clip(0)] * 20, [0] * 18 + [1] * 2, ["a"] * 20)
    for balance, share in ((False, 0.1), (True, 0.5)):
        member = trained(toys.recipe(balance_classes=balance, batch_size=20, epochs=80), data, task := Task(("a", "b")))
        assert Classifier(task, {"only": member}).probabilities(data[0][:1])[0, 1] == pytest.approx(share, abs=0.03)


def test_mirroring_teaches_the_opposite_class():
    task = Task(("right", "left"), mirrored_classes={"right": "left", "left": "right"})
    rightwards, leftwards = (toys.clip(0).rearranged(np.full((21, 1), slot)) for slot in (0, 1))
    recipe = replace(toys.recipe(), augmentation=Augmentation(mirror=True), test_mirror=True)
    member = trained(recipe, ([rightwards] * 16, [0] * 16, ["a"] * 16), task)
    assert (Classifier(task, {"only": member}).probabilities([rightwards, leftwards]).diagonal() > 0.9).all()


def test_larger_datasets_get_more_updates_in_fewer_epochs():
    schedules = [Schedule.of(Training(updates=400), clips) for clips in (5, 54, 200, 13_000, 10**6)]
    assert schedules[2].updates == pytest.approx(400, rel=0.02)
    assert np.diff([each.updates for each in schedules]).min() > 0 > np.diff([each.epochs for each in schedules]).max()
    assert schedules[3].epochs >= 10


WORKER = """
import pickle, sys, torch
from pathlib import Path
from hlstcm.training import loop
from tests.learning.test_loop import Kept
folder, rank = Path(sys.argv[1]), int(sys.argv[2])
torch.set_num_threads(1)
torch.distributed.init_process_group("gloo", init_method=(folder / "group").as_uri(), rank=rank, world_size=2)
loop.CHECKPOINT_EVERY_S, members = 0, []
for job in pickle.loads((folder / "jobs").read_bytes()):
    whole = loop.fit(*job, seed=0, device="cpu", distributed=True, checkpoint=(kept := Kept()))
    halfway = Kept(kept.written[2]) if rank == 0 else None
    members.append((whole, loop.fit(*job, seed=0, device="cpu", distributed=True, checkpoint=halfway)))
(folder / str(rank)).write_bytes(pickle.dumps(members))
torch.distributed.destroy_process_group()
"""


def test_two_workers_give_the_weights_of_one(tmp_path, monkeypatch, request):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    recipe = replace(
        toys.recipe(epochs=4, clips_per_pass=3, balance_classes=True, calibrate=True), sampling=Sampling(9, 3)
    )
    jobs = [(recipe, toys.TASK, *toys.dataset(count)) for count in (23, 1)]  # Batches of 8, 8 and 7; an idle worker.
    (tmp_path / "jobs").write_bytes(pickle.dumps(jobs))
    workers = [
        subprocess.Popen([sys.executable, "-c", WORKER, tmp_path, rank], cwd=request.config.rootpath) for rank in "01"
    ]
    try:
        assert [worker.wait(180) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    first, second = (pickle.loads((tmp_path / rank).read_bytes()) for rank in "01")
    for job, (whole, resumed), (other, _) in zip(jobs, first, second, strict=True):
        alone = fit(*job, seed=0, device="cpu")
        assert_same_weights(whole, alone, tolerance=1e-4)
        assert_same_weights(whole, other)
        assert_same_weights(whole, resumed)
        assert whole.temperature == pytest.approx(alone.temperature, rel=0.03)
        assert whole.curve[-1] == pytest.approx(alone.curve[-1], rel=1e-3)


@pytest.mark.cuda
def test_a_step_never_waits_for_the_gpu():
    waits = []
    for batch_size in (30, 3):
        torch.cuda.set_sync_debug_mode("warn")
        try:
            with pytest.warns(match="synchroniz") as caught:
                trained(replace(RANDOM, training=replace(RANDOM.training, batch_size=batch_size)), device="cuda")
        finally:
            torch.cuda.set_sync_debug_mode("default")
        waits.append(len(caught))
    assert waits[1] <= waits[0]


@pytest.mark.cuda
def test_a_gpu_gives_the_weights_of_a_cpu():
    recipe = replace(toys.recipe(optimiser="sgd"), augmentation=RANDOM.augmentation)
    on_gpu = trained(recipe, device="cuda")
    on_gpu.network.cpu()
    assert_same_weights(on_gpu, trained(recipe), tolerance=1e-3)


def test_a_rate_per_clip_grows_with_the_batch():
    def first_rate(batch_size):
        training = Training(learning_rate=5e-4, schedule="decay", rate_per_clip=True, batch_size=batch_size)
        return Schedule.of(training, 54).learning_rate(0)

    assert (first_rate(1), first_rate(16)) == (5e-4, 8e-3)
