"""The central type: one clip's people over time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from features.skeletons import Skeleton

NOBODY = -1
"""In `People.ids`, an empty slot; in `People.teams`, no team."""

MIRRORED = "_mirrored"
"""A stream `x` made from pixels has a twin `x_mirrored`: the same stream of the video flipped left to right."""


@dataclass(frozen=True, eq=False)
class People:
    """People over time, as arrays of (frames, slots, ...).

    A slot holds one person at a time, and may pass to another once the first has left, so the arrays grow with the
    crowd at one moment and not with everyone who ever appears. After `features.actors.choose_actors`, each slot is
    one person. Axes are x to the right, y down and z away from the camera, all in one unit (pixels, for video).
    What is missing is NaN, never zero.
    """

    times_s: np.ndarray
    """(frames,) float64, increasing: seconds since the clip's start."""
    ids: np.ndarray
    """(frames, slots) int64: who is in the slot, or NOBODY."""
    boxes: np.ndarray
    """(frames, slots, 4) float32: left, top, right, bottom. For poses without boxes, the extent of the joints."""
    teams: np.ndarray
    """(frames, slots) int8: 0 for the left team, 1 for the right, or NOBODY."""
    keypoints: np.ndarray | None = None
    """(frames, slots, joints, 2 or 3) float32."""
    scores: np.ndarray | None = None
    """(frames, slots, joints) float32: the pose estimator's confidence, from 0 to 1."""
    skeleton: Skeleton | None = None
    streams: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Named features, each (frames, slots, width) float16."""
    box_scores: np.ndarray | None = None
    """(frames, slots) float32: the detector's confidence, from 0 to 1. None where the boxes came without any."""
    scene: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Named features of the whole picture, each (frames, width) float16."""

    def __post_init__(self) -> None:
        grid = (len(self.times_s), *self.ids.shape[1:2])
        arrays = {"ids": self.ids, "boxes": self.boxes, "teams": self.teams, "keypoints": self.keypoints}
        for name, array in {**arrays, "scores": self.scores, "box_scores": self.box_scores, **self.streams}.items():
            if array is not None and array.shape[:2] != grid:
                raise ValueError(f"{name} has shape {array.shape}, which does not start with (frames, slots) = {grid}")
        joints = None if self.keypoints is None else self.keypoints.shape[2]
        if joints != (self.skeleton and len(self.skeleton.joints)):
            raise ValueError(f"keypoints with {joints} joints do not fit the skeleton {self.skeleton}")

    @classmethod
    def from_boxes(
        cls, times_s: np.ndarray, boxes: np.ndarray, ids: np.ndarray | None = None, teams: np.ndarray | None = None
    ) -> "People":
        """People wherever `boxes` is finite. `ids` and `teams` broadcast to (frames, slots); ids default to slots."""
        present = np.isfinite(boxes).all(-1)
        return cls(
            times_s=np.asarray(times_s, np.float64),
            ids=np.where(present, np.arange(present.shape[1]) if ids is None else ids, NOBODY).astype(np.int64),
            boxes=np.where(present[..., None], boxes, np.nan).astype(np.float32),
            teams=np.where(present, NOBODY if teams is None else teams, NOBODY).astype(np.int8),
        )

    @classmethod
    def nobody(cls, times_s: np.ndarray) -> "People":
        return cls.from_boxes(times_s, np.full((len(times_s), 1, 4), np.nan))

    @classmethod
    def from_keypoints(
        cls,
        times_s: np.ndarray,
        keypoints: np.ndarray,
        skeleton: Skeleton,
        scores: np.ndarray | None = None,
        ids: np.ndarray | None = None,
    ) -> "People":
        """People wherever a joint is known. Pose files write a missing joint as zeros, so zeros become NaN."""
        keypoints = np.asarray(keypoints, np.float32)
        known = np.isfinite(keypoints).all(-1) & keypoints.any(-1)
        if scores is not None:
            known &= ~(scores <= 0)
            scores = np.where(known, scores, np.nan).astype(np.float32)
        keypoints = np.where(known[..., None], keypoints, np.nan)
        flat = keypoints[..., :2]
        boxes = np.concatenate([np.fmin.reduce(flat, axis=2), np.fmax.reduce(flat, axis=2)], axis=-1)
        return replace(cls.from_boxes(times_s, boxes, ids), keypoints=keypoints, scores=scores, skeleton=skeleton)

    @classmethod
    def joined(cls, parts: Sequence["People"]) -> "People":
        """Consecutive stretches of one clip, end to end. They hold the same kinds of array."""
        slots = max(part.slots for part in parts)
        parts = [part.widened(slots) for part in parts]

        def join(name: str) -> np.ndarray:
            return np.concatenate([getattr(part, name) for part in parts])

        first = parts[0]
        names = ("times_s", "ids", "boxes", "teams", "keypoints", "scores", "box_scores")
        arrays = {name: join(name) for name in names if getattr(first, name) is not None}
        streams = {name: np.concatenate([part.streams[name] for part in parts]) for name in first.streams}
        scene = {name: np.concatenate([part.scene[name] for part in parts]) for name in first.scene}
        return replace(first, **arrays, streams=streams, scene=scene)  # type: ignore[arg-type]

    @property
    def frames(self) -> int:
        return len(self.times_s)

    @property
    def slots(self) -> int:
        return int(self.ids.shape[1])

    @property
    def present(self) -> np.ndarray:
        """(frames, slots) bool."""
        return self.ids != NOBODY

    def boxes_by_id(self, frame: int) -> dict[int, np.ndarray]:
        """Of those who are in one frame."""
        present = self.ids[frame] != NOBODY
        return dict(zip(self.ids[frame, present].tolist(), self.boxes[frame, present], strict=True))

    def at(self, frames: np.ndarray | slice) -> "People":
        """Some of the frames, with their times."""
        scene = {name: values[frames] for name, values in self.scene.items()}
        return self._mapped(lambda array: array[frames], self.times_s[frames], scene)

    def until(self, time_s: float) -> "People":
        """What had been seen by `time_s`. Extraction never looks ahead, so this equals extracting a shorter clip."""
        return self.at(slice(int(np.searchsorted(self.times_s, time_s, side="right"))))

    def rearranged(self, slots: np.ndarray) -> "People":
        """New slots from old: `slots[frame, new]` is the old slot to take, or NOBODY."""
        taken, frames = slots != NOBODY, np.arange(self.frames)[:, None]

        def take(array: np.ndarray) -> np.ndarray:
            result = np.full((*slots.shape, *array.shape[2:]), _missing(array), array.dtype)
            result[taken] = array[np.broadcast_to(frames, slots.shape)[taken], slots[taken]]
            return result

        return self._mapped(take, self.times_s, self.scene)

    def narrowed(self, slots: int) -> "People":
        """Only the first `slots` slots."""
        return self._mapped(lambda array: array[:, :slots], self.times_s, self.scene)

    def widened(self, slots: int) -> "People":
        """The same people with empty slots added, up to `slots`."""
        if slots <= self.slots:
            return self
        order = np.arange(slots)
        return self.rearranged(np.tile(np.where(order < self.slots, order, NOBODY), (self.frames, 1)))

    def _mapped(
        self, change: Callable[[np.ndarray], np.ndarray], times_s: np.ndarray, scene: Mapping[str, np.ndarray]
    ) -> "People":
        return People(
            times_s=times_s,
            ids=change(self.ids),
            boxes=change(self.boxes),
            teams=change(self.teams),
            keypoints=None if self.keypoints is None else change(self.keypoints),
            scores=None if self.scores is None else change(self.scores),
            skeleton=self.skeleton,
            streams={name: change(stream) for name, stream in self.streams.items()},
            box_scores=None if self.box_scores is None else change(self.box_scores),
            scene=scene,
        )


def _missing(array: np.ndarray) -> float:
    return np.nan if array.dtype.kind == "f" else NOBODY
