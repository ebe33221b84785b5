"""The training clips that one network can learn from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from features.actors import trimmed
from features.clips import Task
from features.errors import InputError
from features.people import People
from hlstcm.batch import Actors, shape_of, unmet_need
from hlstcm.profile import Profile, Traits
from hlstcm.recipe import Architecture, Shape

CACHE_BYTES = 128 << 20
"""This much of a sequence that is read from disk stays in memory. The rest is read again in each epoch."""
_PROFILED_CLIPS = 100
"""About this many of each class, spread over the dataset, make its profile."""


class Examples:
    """Reads every clip once, to find the network's shape, the clips that it can judge, and their profile."""

    def __init__(self, clips: Sequence[People], labels: Sequence[int], network: Architecture, task: Task) -> None:
        if len(clips) != len(labels) or not all(0 <= label < len(task.classes) for label in labels):
            raise ValueError(f"each of the {len(clips)} clips needs a label from 0 to {len(task.classes) - 1}")
        self.task, self.labels, inputs = task, np.asarray(labels, np.int64), network.inputs
        self._clips, self._inputs = clips, inputs
        self._cached: dict[int, Actors] = {}
        self._room = np.inf if isinstance(clips, list | tuple) else CACHE_BYTES
        shape: Shape | None = None
        usable, cause = [], "found nobody in them"
        traits: list[list[Traits]] = [[] for _ in task.classes]
        strides, seen, skeleton = 1 + np.bincount(self.labels) // _PROFILED_CLIPS, [0] * len(traits), None
        for index, label in enumerate(labels):
            people = clips[index]
            common = own = shape_of(people, inputs, task, network.attends)
            if shape:  # One clip without depth makes the network 2D, since depth can be dropped but not made up.
                largest = max(shape, own, key=lambda each: each.people)
                common = replace(largest, widths=shape.widths, dims=min(shape.dims, own.dims))
            if need := unmet_need(people, inputs, common):
                cause = need if people.present.any() else cause
            elif Actors.of(people, inputs, common).visible:
                shape, skeleton = common, skeleton or people.skeleton
                usable.append(index)
                if seen[label] % strides[label] == 0 and people.present.any():
                    traits[label].append(Traits.of(trimmed(people.narrowed(task.actors))))
                seen[label] += 1
        if shape is None:
            raise InputError(f"none of the {len(clips)} training clips can be used: the model {cause}")
        self.shape: Shape = shape
        self.usable = np.array(usable)
        self.profile = Profile.of(traits, skeleton)

    def read(self, indices: np.ndarray) -> list[Actors]:
        """Clips on disk are read in their own order, which keeps the reads within a shard together."""
        read = {index: self._cached.get(index) or self._read(index) for index in np.unique(indices).tolist()}
        return [read[index] for index in indices.tolist()]

    def _read(self, index: int) -> Actors:
        actors = Actors.of(self._clips[index], self._inputs, self.shape)
        if actors.nbytes <= self._room:
            self._cached[index], self._room = actors, self._room - actors.nbytes
        return actors
