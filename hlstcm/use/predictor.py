"""What `hlstcm.load` returns."""

import copy
import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from features.actors import choose_actors
from features.clips import Clip, Source
from features.devices import best_device
from features.errors import InputError
from features.events import Event
from features.outputs import vacant
from features.people import People
from features.skeletons import Skeleton
from features.video.files import DEFAULT_FPS
from hlstcm.events.scores import EventScores, Searched, score_events, true_events
from hlstcm.metrics import Scores, score
from hlstcm.models.detector.network import DetectorNetwork
from hlstcm.models.detector.settings import BACKGROUND
from hlstcm.saved import SavedModel, load_model
from hlstcm.use.prediction import NO_PEOPLE, Prediction, attended, predictions
from hlstcm.use.reader import Input, Reader
from hlstcm.use.stream import Stream
from hlstcm.use.timeline import Notice, Timeline, events_of
from hlstcm.use.watching import Watched, notices

Place = str | os.PathLike[str]
Read = Callable[[Sequence[Source]], Iterable[tuple[int, People | InputError]]]
"""Gives each source's index and its people, in any order."""

_CLIPS_AT_ONCE = 32
_LOG = logging.getLogger("hlstcm")


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    clips: tuple[Clip, ...]
    predictions: tuple[Prediction | InputError, ...]
    """For each of `clips`."""


@dataclass(frozen=True)
class TimelineEvaluation:
    scores: EventScores
    recordings: dict[str, Searched]
    failed: dict[str, str]
    """Why some recordings could not be searched. Their events count as missed."""


class Predictor:
    """Wherever it appears, `fps` is for clips that carry no frame rate, and `skeleton` names the joints of arrays."""

    def __init__(self, saved: SavedModel, device: torch.device | str = "cpu") -> None:
        self._reader = Reader(saved, torch.device(device))
        self.classifier, self.task, self.about = saved.classifier, saved.classifier.task, saved.about
        self.track, self.extract, self.skeletons = saved.track, self._reader.settings, saved.skeletons

    @classmethod
    def load(
        cls,
        folder: Place,
        device: str | None,
        detector: Place | None,
        backbone: Place | None,
        pose_model: Place | None,
        encoder: Place | None,
    ) -> "Predictor":
        saved = load_model(folder, device or best_device())
        moved = {
            saved.extract.appearance.backbone: backbone,
            saved.extract.pose.model: pose_model,
            saved.extract.scene.encoder: encoder,
        }
        extract = saved.extract.with_networks({name: os.fspath(place) for name, place in moved.items() if place})
        track = replace(saved.track, detector=os.fspath(detector or saved.track.detector))
        return cls(replace(saved, track=track, extract=extract), device or best_device())

    def predict(
        self,
        clip: Input,
        *,
        fps: float | None = None,
        skeleton: str | None = None,
        scores: np.ndarray | None = None,
        overlay: Place | None = None,
        overwrite: bool = False,
    ) -> Prediction:
        """One label for the whole clip. `overlay` is an MP4 file to write."""
        opened = self._reader.opened(clip, fps, skeleton, scores)
        video = self._vacant(overlay, overwrite, opened) if overlay else None
        people = self._reader.people(opened)
        with _naming(opened):
            prediction = self.predict_people(people)
        if video:
            from hlstcm.use.overlay import write_overlay

            line = f"{prediction.label} {prediction.probability:.0%}" if prediction.probability else NO_PEOPLE
            shown = opened if isinstance(opened, Source) and opened.video else people
            write_overlay(
                video, shown, [attended(self.classifier, choose_actors(people, self.task))[0]], lambda _: [line]
            )
        return prediction

    def people(self, clip: Input, *, fps: float | None = None, skeleton: str | None = None) -> People:
        """Everybody in a clip, extracted as the training clips were."""
        return self._reader.people(self._reader.opened(clip, fps, skeleton))

    def predict_people(self, people: People, ids: Sequence[int] = ()) -> Prediction:
        """For people that have been extracted already. `ids` names the actors among them."""
        return predictions(self.classifier, [choose_actors(people, self.task, ids)])[0]

    def predict_many(
        self,
        clips: Sequence[Input],
        *,
        fps: float | None = None,
        ids: Sequence[Sequence[int]] = (),
        read: Read | None = None,
        on_progress: Callable[[float], object] | None = None,
    ) -> list[Prediction | InputError]:
        """In batches. A clip that cannot be used gets its error in place of a prediction.

        `ids` names each clip's actors. `read` extracts people elsewhere, such as on a cluster. `on_progress`
        is told the share of the clips that is done.
        """
        results: dict[int, Prediction | InputError] = {}
        sources: dict[int, Source] = {}

        def everybody() -> Iterator[tuple[int, People | InputError]]:
            for index, clip in enumerate(clips):
                try:
                    opened = self._reader.opened(clip, fps)
                except InputError as error:
                    yield index, error
                    continue
                if isinstance(opened, People):
                    yield index, opened
                else:
                    sources[index] = opened
            if order := list(sources):
                yield from ((order[at], found) for at, found in (read or self._reader.read)(list(sources.values())))

        def actors() -> Iterator[tuple[int, People]]:
            for done, (index, found) in enumerate(everybody(), 1):
                if isinstance(found, InputError):
                    results[index] = found
                elif problem := self.classifier.problem(found):
                    results[index] = _named(problem, sources.get(index))
                else:
                    yield index, choose_actors(found, self.task, ids[index] if ids else ())
                if on_progress:
                    on_progress(done / len(clips))

        ready = actors()
        while some := dict(islice(ready, _CLIPS_AT_ONCE)):
            results.update(zip(some, predictions(self.classifier, list(some.values())), strict=True))
        return [results[index] for index in range(len(results))]

    def evaluate(
        self,
        data: Place,
        dataset: str = "folder",
        *,
        read: Read | None = None,
        on_progress: Callable[[float], object] | None = None,
    ) -> Evaluation:
        """Scores on all the clips of a dataset, whatever its splits. A clip that cannot be used counts as wrong."""
        clips, classes = _labelled_clips(Path(data), dataset, self.skeletons), self.task.classes
        if not clips:
            raise InputError(f"{data}: has no labelled clips; expected clips.csv, or <label>/<clip>")
        self._require_known(clips, data)
        results = self.predict_many(
            [clip.source for clip in clips], ids=[clip.actors for clip in clips], read=read, on_progress=on_progress
        )
        found = [each.probabilities if isinstance(each, Prediction) else {} for each in results]
        probabilities = np.array([[each.get(name, np.nan) for name in classes] for each in found])
        return Evaluation(
            score([classes.index(clip.label) for clip in clips], probabilities, classes), clips, tuple(results)
        )

    def _require_known(self, clips: Sequence[Clip], data: Place) -> None:
        if stranger := next((clip for clip in clips if clip.label not in self.task.classes), None):
            known = ", ".join(self.task.classes)
            raise InputError(
                f'{data}: the label "{stranger.label}" of {stranger.id} is not one of the model\'s: {known}'
            )

    def timeline(
        self,
        clip: Input,
        *,
        fps: float | None = None,
        skeleton: str | None = None,
        min_probability: float = 0.0,
        overlay: Place | None = None,
        overwrite: bool = False,
        on_progress: Callable[[float], object] | None = None,
    ) -> list[Event]:
        """Who did what to whom, and when. `on_progress` is told how many seconds have been searched."""
        reader = self._follower
        opened = reader.opened(clip, fps, skeleton)
        video = self._vacant(overlay, overwrite, opened) if overlay else None
        timeline, told, drawn = None, [], []
        for piece in reader.pieces(opened):
            if problem := reader.saved.classifier.problem(piece):
                raise _named(problem, opened)
            timeline = timeline or self._timeline(min_probability)
            told += timeline.push(piece)
            drawn += [replace(piece, streams={})] if video else []
            if on_progress:
                on_progress(float(piece.times_s[-1]))
        events = events_of([*told, *timeline.finish()] if timeline else [])
        if video:
            from hlstcm.use.overlay import captions_of, write_overlay

            shown = opened if isinstance(opened, Source) and opened.video else People.joined(drawn)
            write_overlay(video, shown, drawn, captions_of(events))
        return events

    def evaluate_timeline(
        self, data: Place, *, min_probability: float = 0.0, on_progress: Callable[[float], object] | None = None
    ) -> TimelineEvaluation:
        """Scores on all the recordings of a table of events. `on_progress` is told the share that is done."""
        from features.datasets.recordings import events_in
        from features.datasets.request import Request

        if not Path(data).exists():
            raise InputError(f"{data}: does not exist")
        listing = events_in(Request(Path(data).absolute(), self.skeletons))
        if listing.problems or not listing.recordings:
            raise InputError("\n".join(listing.problems) or f"{data}: lists no recordings")
        true = true_events(listing)
        self._require_known([clip for clip in listing.clips if clip.label.casefold() != BACKGROUND], data)
        self._timeline(min_probability)  # What the model cannot do is no recording's fault.
        searched, failed = dict[str, Searched](), {}
        total_s, done_s = sum(each.duration_s for each in listing.recordings), 0.0

        def show(time_s: float) -> object:
            return on_progress and on_progress((done_s + time_s) / total_s)

        for recording in listing.recordings:
            try:
                found = self.timeline(recording.source, min_probability=min_probability, on_progress=show)
            except InputError as error:
                found, failed[recording.id] = [], str(error)
            searched[recording.id] = Searched(recording.duration_s, true[recording.id], found)
            done_s += recording.duration_s
        return TimelineEvaluation(score_events(list(searched.values()), self.task.classes), searched, failed)

    def watch(
        self,
        source: Watched,
        *,
        fps: float | None = None,
        skeleton: str | None = None,
        min_probability: float = 0.0,
        give_up_s: float = math.inf,
        on_trouble: Callable[[str], object] = _LOG.warning,
    ) -> Iterator[Notice]:
        """The timeline's events, as they start and end. A stream that is lost is tried again, for up to `give_up_s`.

        `on_trouble` is given a line when that happens, and when frames are skipped to keep up.
        """
        timeline = self._timeline(min_probability, starts=True)
        return notices(source, self._follower, timeline, fps, skeleton, give_up_s, on_trouble)

    @cached_property
    def _follower(self) -> Reader:
        """The scene is the same for every pair, and so cannot tell who acts."""
        return self._reader.without_scene()

    @cached_property
    def _detector(self) -> DetectorNetwork:
        if network := self.classifier.detector_network:
            return network
        from hlstcm.events.sketches import sketched_detector

        return sketched_detector(self.task, self.classifier.profile)

    def _timeline(self, min_probability: float, starts: bool = False) -> Timeline:
        return Timeline(self._follower.saved.classifier, self._detector, min_probability, starts)

    def stream(self, window_s: float | None = None, *, fps: float = DEFAULT_FPS, skeleton: str | None = None) -> Stream:
        """For one live feed. The window is as long as a typical training clip, unless given."""
        return Stream(self._reader, self.classifier.profile.duration_s if window_s is None else window_s, fps, skeleton)

    def export_onnx(self, path: Place, *, skeleton: str | None = None, overwrite: bool = False) -> None:
        """For keypoints of `skeleton`, by default that of the training clips."""
        from hlstcm.use.exporting import export_onnx

        file, classifier = self._vacant(path, overwrite), copy.deepcopy(self.classifier)
        for member in classifier.members.values():
            member.network.cpu()
        export_onnx(classifier, self._reader.skeleton(skeleton), file)

    def _vacant(self, place: Place, overwrite: bool, clip: Source | People | None = None) -> Path:
        """No output may replace a file of the model, of its pretrained networks or of the clip."""
        saved = self._reader.saved
        networks = [saved.track.detector, *saved.extract.networks()]
        return vacant(place, overwrite, [*saved.files, *networks, *(clip.paths if isinstance(clip, Source) else ())])


def _labelled_clips(data: Path, dataset: str, skeletons: tuple[Skeleton, ...]) -> tuple[Clip, ...]:
    """What would only stop training, such as a class too small to split, is no problem here."""
    from features.datasets.folder import find_entries
    from features.datasets.request import Request
    from features.datasets.table import list_dataset

    if dataset != "folder" or not data.exists():
        return list_dataset(dataset, data, skeletons=skeletons).clips
    found, _ = find_entries(Request(data.absolute(), skeletons))
    if found.problems:
        raise InputError("\n".join(found.problems))
    return tuple(entry.clip for entry in found.entries)


def _named(problem: object, clip: Source | People | None) -> InputError:
    return InputError(f"{clip.paths[0]}: {problem}" if isinstance(clip, Source) else str(problem))


@contextmanager
def _naming(clip: Source | People) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _named(error, clip) from None
