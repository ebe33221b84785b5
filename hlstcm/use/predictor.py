"""What `hlstcm.load` returns."""

import copy
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from features.actors import choose_actors
from features.clips import Clip, Source
from features.devices import best_device
from features.errors import InputError
from features.outputs import vacant
from features.people import People
from features.skeletons import Skeleton
from features.video.files import DEFAULT_FPS
from hlstcm.metrics import Scores, score
from hlstcm.saved import SavedModel, load_model
from hlstcm.use.prediction import NO_PEOPLE, Prediction, attended, predictions
from hlstcm.use.reader import Input, Reader
from hlstcm.use.stream import Stream
from hlstcm.use.timeline import MIN_PROBABILITY, Segment, Timeline

Place = str | os.PathLike[str]
Read = Callable[[Sequence[Source]], Iterable[tuple[int, People | InputError]]]
"""Gives each source's index and its people, in any order."""

_CLIPS_AT_ONCE = 32


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    clips: tuple[Clip, ...]
    predictions: tuple[Prediction | InputError, ...]
    """For each of `clips`."""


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
        if stranger := next((clip for clip in clips if clip.label not in classes), None):
            known = ", ".join(classes)
            raise InputError(
                f'{data}: the label "{stranger.label}" of {stranger.id} is not one of the model\'s: {known}'
            )
        results = self.predict_many(
            [clip.source for clip in clips], ids=[clip.actors for clip in clips], read=read, on_progress=on_progress
        )
        found = [each.probabilities if isinstance(each, Prediction) else {} for each in results]
        probabilities = np.array([[each.get(name, np.nan) for name in classes] for each in found])
        return Evaluation(
            score([classes.index(clip.label) for clip in clips], probabilities, classes), clips, tuple(results)
        )

    def timeline(
        self,
        clip: Input,
        *,
        fps: float | None = None,
        skeleton: str | None = None,
        min_probability: float = MIN_PROBABILITY,
        overlay: Place | None = None,
        overwrite: bool = False,
        on_progress: Callable[[float], object] | None = None,
    ) -> list[Segment]:
        """Who did what with whom, and when. `on_progress` is told how many seconds have been searched."""
        reader = self._reader.without_scene()  # The scene is the same for every pair, and so cannot tell who acts.
        opened = reader.opened(clip, fps, skeleton)
        video = self._vacant(overlay, overwrite, opened) if overlay else None
        timeline = Timeline(reader.saved.classifier, min_probability)
        shown = opened if isinstance(opened, Source) and opened.video else reader.people(opened)

        def settled() -> Iterator[People]:
            """The pieces that the timeline has done with, so that an overlay follows a few seconds behind it."""
            behind: deque[People] = deque()
            for piece in reader.pieces(shown):
                with _naming(opened):
                    timeline.push(piece)
                behind.append(replace(piece, streams={}))
                if on_progress:
                    on_progress(float(piece.times_s[-1]))
                while behind[0].times_s[-1] < timeline.settled_s:
                    yield behind.popleft()
            timeline.finish()
            yield from behind

        def captions(time_s: float) -> list[str]:
            return [
                f"{each.label} {each.probability:.0%}: {', '.join(map(str, each.people))}"
                for each in timeline.at(time_s)
            ]

        pieces = settled()
        if video:
            from hlstcm.use.overlay import write_overlay

            write_overlay(video, shown, pieces, captions)
        deque(pieces, maxlen=0)
        return timeline.segments()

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
