"""Timelines from models that were trained on trimmed clips alone, and what a timeline costs.

    python -m benchmarks.timeline ut STUDY --tud TUD-Campus/img1    # a UT study that has run `dvc repro extract`
    python -m benchmarks.timeline sbu STUDY                         # the same of SBU
    python -m benchmarks.timeline hours MODEL                       # a model of poses

Each model is `irn` with its detector. The baseline is the same with a detector that judges each moment alone.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.extracted import extracted
from features.clips import Clip, Source, Task
from features.events import Event
from features.formats.recognise import people_from_arrays
from features.people import People
from features.skeletons import BODY
from features.streams.extractor import Extractor
from features.streams.settings import ExtractSettings
from features.tracking.rejoining import Rejoiner
from features.tracking.settings import TrackSettings
from features.tracking.tracker import Tracker
from features.video.reading import read_frames
from features.video.writing import write_video
from hlstcm.classifier import Classifier
from hlstcm.events.scores import HALF, Searched, matches, score_events
from hlstcm.events.staging import Staged
from hlstcm.events.training import fit_detector
from hlstcm.models.detector.recipes import detector_recipe
from hlstcm.models.table import model_for
from hlstcm.recipe import Context
from hlstcm.saved import SavedModel
from hlstcm.training.loop import fit
from hlstcm.use.predictor import Predictor
from hlstcm.use.timeline import Timeline, events_of

FPS = 30
POSE = frozenset({"pose"})


def predictor(classifier: Classifier) -> Predictor:
    return Predictor(SavedModel(classifier, TrackSettings(), ExtractSettings(streams=("pose",))))


def trained(clips: Sequence[Clip], people: dict[str, People], baseline: bool = True) -> dict[str, Classifier]:
    task = Task(tuple(sorted({clip.label for clip in clips})))
    own, labels = [people[clip.id] for clip in clips], [task.classes.index(clip.label) for clip in clips]
    (recipe,) = model_for("irn", Context("default", "folder", task)).members.values()
    model = Classifier(task, {"irn": fit(recipe, task, own, labels, [clip.group for clip in clips], seed=0)})
    staged, usual = Staged(own, labels, [clip.actor for clip in clips], task), detector_recipe(POSE, recordings=False)
    plain = replace(usual, network=replace(usual.network, layers=0, ahead=0))
    recipes = {"learnt": usual} | ({"baseline": plain} if baseline else {})
    return {name: replace(model, detector=fit_detector(each, task, staged, seed=0)) for name, each in recipes.items()}


def joined(clips: Sequence[Clip], path: Path, random: np.random.Generator) -> list[Event]:
    """Each clip lies between 1.5 to 3 s of its own first and last moments, played to and fro under sensor noise.

    So nothing changes in the picture where an event starts or ends, and the cuts fall in the middle of the pauses.
    """
    videos = [[frame.pixels for frame in read_frames(clip.source)] for clip in clips]
    size, truth, written = np.max([video[0].shape for video in videos], 0), [], 0
    noise = random.integers(-2, 3, (7, *size), np.int16)

    def frames() -> Iterator[np.ndarray]:
        nonlocal written
        for clip, video in zip(clips, videos, strict=True):
            before, after = (np.abs((np.arange(1, random.integers(45, 90)) + 3) % 6 - 3) for _ in range(2))
            start = written + len(before)
            truth.append(Event(start / FPS, (start + len(video)) / FPS, (), clip.label))
            margins = [(spare // 2, spare - spare // 2) for spare in size - video[0].shape]
            for at in (*before[::-1], *range(len(video)), *(len(video) - 1 - after)):
                written += 1
                pixels = np.pad(video[at], margins, constant_values=110) + noise[written % len(noise)]
                yield pixels.clip(0, 255).astype(np.uint8)

    write_video(path, frames(), FPS)
    return truth


def joined_and_read(clips: Sequence[Clip], seed: int) -> list[tuple[People, list[Event]]]:
    """Three videos, tracked and posed once for all the models, as a timeline does it."""
    random, recordings = np.random.default_rng(seed), []
    with tempfile.TemporaryDirectory() as folder:
        for part in np.array_split(random.permutation(len(clips)), 3):
            truth = joined([clips[at] for at in part], video := Path(folder, f"{len(recordings)}.mp4"), random)
            tracking, rejoined = Tracker(TrackSettings()).session(), Rejoiner()
            extracting = Extractor(ExtractSettings(streams=("pose",))).session()
            frames = (
                extracting.push(each, (key := tracking(each)) and rejoined(key))
                for each in read_frames(Source(str(video)))
            )
            recordings.append((People.joined(list(filter(None, frames))), truth))
    return recordings


def searched(classifier: Classifier, recordings: Sequence[tuple[People, list[Event]]]) -> list[Searched]:
    model = predictor(classifier)
    return [Searched(people.times_s[-1], truth, model.timeline(people)) for people, truth in recordings]


def delays_s(classifier: Classifier, people: People) -> list[float]:
    """From each event's start and end to its announcement, when frames come one at a time."""
    assert classifier.detector_network
    timeline, told = Timeline(classifier, classifier.detector_network, starts=True), []
    for frame, time_s in enumerate(people.times_s):
        told += [(notice, time_s) for notice in timeline.push(people.at(slice(frame, frame + 1)))]
    live, whole = (
        events_of([*(notice for notice, _ in told), *timeline.finish()]),
        predictor(classifier).timeline(people),
    )
    assert [replace(each, probability=0) for each in live] == [replace(each, probability=0) for each in whole]
    return [time_s - (each.event.start_s if each.status == "start" else each.event.end_s) for each, time_s in told]


def ut(study: Path, tud: Path | None) -> None:
    _, listing, people = extracted(study)
    sets = [
        [clip for clip in listing.clips if (int(clip.id.split("_")[-2]) > 10) == second] for second in (False, True)
    ]
    for number, (train, test) in enumerate((sets, sets[::-1]), 1):
        models, recordings = trained(train, people), joined_and_read(test, number - 1)
        for name, model in {**models, "sketched": replace(models["learnt"], detector=None)}.items():
            scores = score_events(searched(model, recordings), listing.task.classes).figures()
            shown = "f1_with_label_50", "f1_any_label_50", "false_alarms_per_hour", "start_error_s", "end_error_s"
            print(
                f"trained on set {number}, {name}:", {each: round(float(scores.get(each, np.nan)), 3) for each in shown}
            )
        if tud:
            print(f"  TUD-Campus: {len(predictor(models['learnt']).timeline(tud, fps=25))} events")
        delays = [each for own, _ in recordings for each in delays_s(models["learnt"], own)]
        print(
            f"  {len(delays)} notices: median, 95% and most", np.percentile(delays, [50, 95, 100]).round(2), flush=True
        )
        for label in listing.task.classes if number == 1 else ():
            (without,) = trained([clip for clip in train if clip.label != label], people, baseline=False).values()
            hits = [true for each in searched(without, recordings) for true in matches(each, HALF, labelled=False)]
            called = sum(true is not None and true.label == label for true in hits)
            print(f"  left out, {label} is called something else in {called} of 10", flush=True)


def actor_of(people: People, label: str) -> tuple[int, bool]:
    """Whose foot (in a kick) or hand gets furthest towards the other from where their torso began; and whether a second
    sign agrees, which is that the other's head is driven further back."""
    assert people.keypoints is not None
    across = people.keypoints[..., 0] * np.sign(people.keypoints[0, ::-1, 2, 0] - people.keypoints[0, :, 2, 0])[:, None]
    reach = across[:, :, [11, 14] if label == "kick" else [5, 8]].max((0, 2)) - across[0, :, 2]
    recoil = across[0, :, 0] - across[..., 0].min(0)
    return int(people.ids[0, reach.argmax()]), reach.argmax() != recoil.argmax()


def held(people: People, label: str, seconds: int, random: np.random.Generator) -> People:
    """Stopped for that long where torsos or hands are nearest, with 3 s of the first and last pose around the clip."""
    assert people.keypoints is not None
    joints, fps = people.keypoints[:, :, [2] if label == "hug" else [5, 8]], 15
    nearest = int(np.linalg.norm(joints[:, 0, :, None] - joints[:, 1, None], axis=-1).min((1, 2)).argmin())
    repeats = np.ones(people.frames, int)
    np.add.at(repeats, [0, nearest, -1], [3 * fps, seconds * fps, 3 * fps])
    points, height = people.keypoints.repeat(repeats, 0), np.ptp(people.keypoints[..., 1])
    return People.from_keypoints(
        np.arange(len(points)) / fps, points + random.normal(0, 0.005 * height, points.shape), BODY
    )


def sbu(study: Path) -> None:
    _, listing, people = extracted(study)
    roles = {
        clip.id: actor_of(people[clip.id], clip.label)
        for clip in listing.clips
        if clip.label in ("kick", "punch", "push")
    }
    print(f"the two signs of the actor agree in {sum(sure for _, sure in roles.values())} of {len(roles)} clips")
    clips = {clip.id: replace(clip, actor=roles.get(clip.id, (None,))[0]) for clip in listing.clips}
    counts, random = dict[str, list[bool]](), np.random.default_rng(0)
    for fold in listing.protocols[0].folds:
        for name, classifier in trained([clips[each] for each in fold.train], people).items():
            model = predictor(classifier)
            for clip in map(clips.__getitem__, fold.test):
                own = people[clip.id]
                for order in (1, -1) if clip.actor is not None else ():
                    assert own.keypoints is not None
                    actor = model.predict(people_from_arrays(own.keypoints[:, ::order], fps=15)).actor
                    right = actor == 1 + own.ids[0, ::order].tolist().index(clip.actor)
                    counts.setdefault(f"{name}: right actor, in order {order}", []).append(right)
                for seconds in (4, 20, 60) if clip.label in ("hug", "handshake") else ():
                    found = model.timeline(held(own, clip.label, seconds, random))
                    one = len(found) == 1 and found[0].end_s - found[0].start_s >= seconds
                    counts.setdefault(f"{name}: held for {seconds} s, one event", []).append(one)
                    counts.setdefault(f"{name}: held for {seconds} s, one event with its label", []).append(
                        one and found[0].label == clip.label
                    )
    for name, own in counts.items():
        print(f"{name}: {sum(own)} of {len(own)}")


def hours(model: Path) -> None:
    """Two people at 30 frames a second, who stand about and every half minute come together and reach out."""
    standing = np.array(
        [(0, -9), (0, -7.5), (0, -4), (1, -7.5), (1.5, -6), (2, -4.5), (-1, -7.5), (-1.5, -6), (-2, -4.5)]
    )
    standing = np.vstack([standing, [(0.6, -3.5), (0.7, -1.5), (0.8, 1), (-0.6, -3.5), (-0.7, -1.5), (-0.8, 1)]])
    near = np.interp(np.arange(30 * FPS) / FPS, [0, 20, 21, 23, 24], [0, 0, 1, 1, 0])[:, None, None]
    one = standing + near * np.array([2.5, 0]) * (1 + (np.arange(15) % 3 == 2))[:, None] - [6, 0]
    half_minute = (np.stack([one, one * [-1, 1]], 1) * 20 + 400).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        for count in (1, 10):
            points = np.tile(half_minute, (120 * count, 1, 1, 1))
            points += np.random.default_rng(0).standard_normal(points.shape, np.float32)
            np.savez(file := Path(folder, "poses.npz"), keypoints=points, fps=FPS)
            del points
            code = "from workflows.cli import main; main()"
            with Path(folder, "out.csv").open("w") as out:
                arguments = [
                    sys.executable,
                    "-c",
                    _MEASURED.format(code),
                    "predict",
                    model,
                    file,
                    "--timeline",
                    "--csv",
                ]
                subprocess.run(arguments, stdout=out, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
            print(
                f"  for {count} hour(s), with {len(Path(folder, 'out.csv').read_text().splitlines()) - 1} events",
                flush=True,
            )


_MEASURED = """import atexit, re, sys, time
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
atexit.register(lambda: print(f"{{time.process_time():.1f}} CPU-seconds and {{peak()}} MB", file=sys.stderr))
{}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=("ut", "sbu", "hours"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tud", type=Path, help="TUD-Campus's folder of frames")
    options = parser.parse_args()
    ut(options.folder, options.tud) if options.measure == "ut" else {"sbu": sbu, "hours": hours}[options.measure](
        options.folder
    )


if __name__ == "__main__":
    main()
