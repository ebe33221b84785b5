"""A model's inputs to people, by the extraction code and settings that made its training clips."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch

from features.clips import Source
from features.errors import InputError
from features.formats.pieces import pieces_of, supplied_pieces
from features.formats.recognise import people_from_arrays, source_for
from features.formats.supplied import for_poses_alone
from features.people import People
from features.plausibility import plausible
from features.skeletons import SKELETONS, Skeleton
from features.streams.extractor import Extractor
from features.tracking.rejoining import Rejoiner
from features.video.reading import Frame, read_frames
from hlstcm.batch import POSE
from hlstcm.saved import SavedModel

if TYPE_CHECKING:
    from features.tracking.tracker import Tracker

Input = str | os.PathLike[str] | Source | People | np.ndarray
"""A path to any kind of clip, or keypoints of shape (frames, people, joints, 2 or 3)."""

_VIDEOS_AT_ONCE = 16


class Reader:
    """Pretrained networks are loaded when the first video needs them."""

    def __init__(self, saved: SavedModel, device: torch.device) -> None:
        self.saved, self._device = saved, device
        members = saved.classifier.members.values()
        # Estimated poses are 2D, so a network that needs depth has no use for video.
        inputs = [member.recipe.network.inputs for member in members if member.shape.dims == 2]
        self._reads_video = bool(inputs)
        self._poses_suffice = any({*each} == {POSE} for each in inputs)
        self.settings = replace(saved.extract, streams=tuple(sorted(frozenset().union(*inputs))))
        self._extractor = Extractor(self.settings, device, saved.skeletons)
        posed = [member.profile for member in members if POSE in member.recipe.network.inputs]
        self.trained_skeleton = next((profile.skeleton for profile in posed), None)

    @cached_property
    def _tracker(self) -> "Tracker":
        from features.tracking.tracker import Tracker

        return Tracker(self.saved.track, self._device)

    def without_scene(self) -> "Reader":
        """For the members that look at the chosen people alone."""
        classifier = self.saved.classifier.without_scene()
        if not classifier.members:
            raise InputError("the model looks at the whole scene, and cannot tell who acts: use hlstcm, irn or fusion")
        if classifier.members == self.saved.classifier.members:
            return self
        return Reader(replace(self.saved, classifier=classifier), self._device)

    def opened(
        self, clip: Input, fps: float | None = None, skeleton: str | None = None, scores: np.ndarray | None = None
    ) -> Source | People:
        """The clip as a source that is yet to be read, or as the people that it already is."""
        if isinstance(clip, People):
            return plausible(clip)
        if not isinstance(clip, str | os.PathLike | Source):
            named = self.skeleton(skeleton, getattr(clip, "shape", ()))
            return people_from_arrays(clip, scores, named, fps, self.saved.skeletons)
        source = clip if isinstance(clip, Source) else source_for(os.fspath(clip), fps)
        if source.video and not source.poses and not self._reads_video:
            raise InputError(f"{source.video}: the model was trained on 3D poses, and a video gives no depth")
        return for_poses_alone(source, self.saved.skeletons) if self._poses_suffice else source

    def skeleton(self, name: str | None, shape: tuple[int, ...] = ()) -> Skeleton | None:
        """By name; without one, that of the training clips if keypoints of this shape can have it."""
        trained = self.trained_skeleton
        if name is None:
            return trained if trained and shape[-2:-1] in ((), (len(trained.joints),)) else None
        known = SKELETONS | {each.name: each for each in (*self.saved.skeletons, trained) if each}
        if name not in known:
            raise InputError(f'there is no skeleton "{name}"; this model knows {", ".join(known)}')
        return known[name]

    def read(self, sources: Sequence[Source]) -> Iterator[tuple[int, People | InputError]]:
        """Each source's index and its people, as each is done."""
        for start in range(0, len(sources), _VIDEOS_AT_ONCE):
            some = range(start, min(start + _VIDEOS_AT_ONCE, len(sources)))
            tracked: dict[int, People | None] = {index: None for index in some if not self._tracks(sources[index])}
            if videos := [index for index in some if index not in tracked]:
                for place, found in self._tracker.track([sources[index] for index in videos]):
                    if isinstance(found, InputError):
                        yield videos[place], found
                    else:
                        tracked[videos[place]] = found
            order = list(tracked)
            for place, found in self._extractor.extract([(sources[index], tracked[index]) for index in order]):
                yield order[place], found

    def _tracks(self, source: Source) -> bool:
        return source.needs_tracking and self.settings.needs_tracks

    def people(self, clip: Source | People) -> People:
        if isinstance(clip, People):
            return clip
        ((_, found),) = self.read([clip])
        if isinstance(found, InputError):
            raise found
        return found

    def pieces(self, clip: Source | People) -> Iterator[People]:
        """The same people, a few frames at a time. Neither a video nor an .npz is ever in memory whole."""
        if isinstance(clip, People):
            yield from pieces_of(clip)
        elif not clip.video:
            yield from supplied_pieces(clip, self.saved.skeletons)
        elif clip.needs_tracking:
            yield from filter(None, map(self.session(), read_frames(clip)))
        else:
            yield from self._extractor.pieces((clip, None))

    def warm_up(self) -> None:
        """Loads the pretrained networks."""
        self.session()(Frame(0, 0.0, np.full((240, 320, 3), 128, np.uint8)))

    def session(self) -> Callable[[Frame], People | None]:
        """Takes one video's frames in turn, and gives the people in those that the model looks at."""
        if not self._reads_video:
            raise InputError("the model was trained on 3D poses, and a video gives no depth")
        extracting = self._extractor.session()
        if not self.settings.needs_tracks:
            return lambda frame: extracting.push(frame, People.nobody(np.array([frame.time_s])))
        tracking, rejoined = self._tracker.session(), Rejoiner()
        return lambda frame: extracting.push(frame, (tracked := tracking(frame)) and rejoined(tracked))
