"""The online tracker: one video's detections, key frame by key frame, to people with identities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from features.boxes import areas, overlaps, shared_areas, sizes
from features.people import People
from features.tracking.association import Association, Identity
from features.tracking.settings import TrackSettings
from features.video.camera_motion import Camera

_LIMIT = 18.0
"""The cost of a match above which a strong box is more likely someone new."""
_WEAK_LIMIT = 9.0
"""A weak box must fit well to count."""
_COLOUR_WEIGHT = 20.0
_COLOUR_RATE = 0.3
"""How much of a person's remembered colours one clear view replaces."""
_DUPLICATE = 0.7
"""Boxes that overlap by more than this are one person."""
_EXPLAINED = 0.7
_DOUBT = 5
"""A box that stronger ones mostly cover is often a limb, a bag or two people, so it needs 1/_DOUBT of the doubt."""
_COAST_S = 0.25
_HIDDEN_COAST_S = 1.05
"""How long someone unseen is still reported: in the open, and behind someone else."""

_ROWS, _COLUMNS, _BANDS = 32, 12, 4
_LOW, _HIGH, _BINS = np.array([20, 104, 98]), np.array([220, 164, 158]), 5
"""The range of 8-bit Lab that clothes fall in, and the bins on each axis."""
_CENTRED = np.exp(-((np.linspace(-1, 1, _COLUMNS) / 0.6) ** 2))
"""The sides of a box are mostly background."""


@dataclass(frozen=True, eq=False)
class Detections:
    boxes: np.ndarray
    """(n, 4): left, top, right, bottom, as fractions of the frame."""
    scores: np.ndarray

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """Boxes and scores: cut to the frame, the strongest first, without those that repeat a stronger one."""
        order = np.argsort(-self.scores, kind="stable")
        boxes = self.boxes[order].clip(0, 1)
        kept = (boxes[:, 2:] > boxes[:, :2]).all(1) & ~np.tril(overlaps(boxes, boxes) > _DUPLICATE, -1).any(1)
        return boxes[kept], self.scores[order][kept]


class BoxTracker:
    def __init__(self, settings: TrackSettings, width: int, height: int) -> None:
        self._settings = settings
        self._frame = np.array([width, height, width, height], np.float64)
        self._association = Association()
        self._camera = Camera(width, height)
        self._detections = Detections(np.empty((0, 4)), np.empty(0))

    def step(self, time_s: float, picture: np.ndarray, detections: Detections | None) -> People:
        """One frame's people, in the frame's pixels. `picture` is that frame in RGB, at any size.

        Without `detections`, the last ones stand.
        """
        self._detections = detections or self._detections
        fractions, scores = self._detections.distinct()
        boxes, colours = fractions * self._frame, colours_of(picture, fractions)
        strong = self._strong(boxes, scores)
        self._association.advance(time_s)
        if motion := self._camera.motion(picture, boxes[strong]):
            zoom, shift = motion
            for person in self._association.known:
                person.centre, person.extent = zoom * person.centre + shift, zoom * person.extent
        else:  # A cut: whoever stands there now is someone else.
            self._association.known.clear()

        # As in ByteTrack, weak boxes go only to those whom no strong box claims.
        found = self._match(self._association.known, boxes, colours, strong, _LIMIT)
        left = [person for person in self._association.known if person.seen_s < time_s and person.sightings > 1]
        found |= self._match(left, boxes, colours, ~strong, _WEAK_LIMIT)
        heights = fractions[:, 3] - fractions[:, 1]
        least = self._settings.least_height(heights[strong].max(initial=0))
        for index in np.flatnonzero(strong & (heights >= least)).tolist():
            if index not in found:
                found[index] = self._association.add(boxes[index])

        seen = boxes[list(found)]
        for (index, person), covered in zip(found.items(), _covered(seen, seen, own=1), strict=True):
            rate = _COLOUR_RATE * (1 - covered) ** 2
            person.look = colours[index] if person.look is None else person.look + rate * (colours[index] - person.look)
        shown = {person: boxes[index] for index, person in found.items()}
        confidences = {person: scores[index] for index, person in found.items()}
        return self._reported(time_s, shown | self._coasting(time_s, seen), confidences)

    def _match(
        self, people: Sequence[Identity], boxes: np.ndarray, colours: np.ndarray, among: np.ndarray, limit: float
    ) -> dict[int, Identity]:
        def look_costs(people: Sequence[Identity]) -> np.ndarray:
            return _COLOUR_WEIGHT * colour_distances(np.array([person.look for person in people]), colours[among])

        indices = np.flatnonzero(among)
        matched = self._association.match(people, boxes[among], look_costs, limit)
        return {int(indices[place]): person for place, person in matched.items()}

    def _strong(self, boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Which boxes can be trusted to be one person each. They come strongest first."""
        confidence = self._settings.confidence
        explained = np.tril(shared_areas(boxes, boxes), -1).sum(1) > _EXPLAINED * areas(boxes)
        return scores >= np.where(explained, 1 - (1 - confidence) / _DOUBT, confidence)

    def _coasting(self, time_s: float, seen: np.ndarray) -> dict[Identity, np.ndarray]:
        """Those who were missed but should still be in view, where they are expected."""
        shown = {}
        for person in self._association.known:
            if person.seen_s == time_s or person.sightings < 3:
                continue
            if time_s - person.seen_s > _COAST_S and not _hidden(person, seen, time_s - person.seen_s):
                continue
            box = person.box.clip(0, self._frame)
            if areas(box) > 0.8 * areas(person.box):
                shown[person] = box
        return shown

    def _reported(self, time_s: float, shown: dict[Identity, np.ndarray], scores: dict[Identity, float]) -> People:
        """Someone who is shown without having been detected has a confidence of 0."""
        most = self._settings.max_people
        people = sorted(shown, key=lambda person: -sizes(shown[person]) * min(person.sightings, 5) ** 0.5)[:most]
        order = self._association.seat(people, most)
        boxes = np.array([*(shown[person] for person in people), np.full(4, np.nan)])
        ids = np.array([*(person.id for person in people), 0])
        confidences = np.array([*(scores.get(person, 0) for person in people), np.nan], np.float32)
        seated = People.from_boxes(np.array([time_s]), boxes[None, order], ids[None, order])
        return replace(seated, box_scores=confidences[None, order])


def _hidden(person: Identity, seen: np.ndarray, unseen_s: float) -> bool:
    """Whether someone who is unseen lies behind one of the `seen` boxes.

    Beside a person of their own size they are held there: had they walked on out of the hug, they would be seen.
    """
    covered = _covered(person.box[None], seen)[0]
    if unseen_s > _HIDDEN_COAST_S or covered < 0.3:
        return False
    cover = seen[shared_areas(person.box[None], seen).argmax()]
    if abs(cover[3] - person.box[3]) < 0.15 * sizes(cover):
        person.centre[0] = person.centre[0].clip(*sorted(cover[::2] + person.extent[0] * np.array([0.4, -0.4])))
    return True


def _covered(boxes: np.ndarray, others: np.ndarray, own: int = 0) -> np.ndarray:
    """The share of each box that others lie over. `own` is 1 where each box is itself among the others."""
    return (shared_areas(boxes, others).sum(1) / areas(boxes) - own).clip(0, 1)


def colours_of(picture: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """What each person wears, as (boxes, bands, bins) histograms. Boxes are fractions of the RGB picture."""
    height, width = picture.shape[:2]
    crops = np.zeros((len(boxes), _ROWS, _COLUMNS, 3), np.uint8)
    for crop, box in zip(crops, boxes, strict=True):
        left, top, right, bottom = (
            (box * (width, height, width, height)).astype(int).clip(0, [width - 1, height - 1] * 2)
        )
        small = cv2.resize(picture[top : bottom + 1, left : right + 1], (2 * _COLUMNS, 2 * _ROWS))
        crop[:] = cv2.cvtColor(cv2.resize(small, (_COLUMNS, _ROWS), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2Lab)
    # Each value is shared between its two nearest bins, so a slight change of light moves little weight.
    places = ((crops - _LOW) / (_HIGH - _LOW)).clip(0, 1) * (_BINS - 1)
    shares = (1 - np.abs(places[..., None] - np.arange(_BINS))).clip(min=0)
    shares[..., 0, :] *= _CENTRED[:, None] / (_CENTRED.sum() * _ROWS / _BANDS)
    light, red, yellow = np.moveaxis(shares.reshape(len(boxes), _BANDS, _ROWS * _COLUMNS // _BANDS, 3, _BINS), 3, 0)
    hues = (red[..., None] * yellow[..., None, :]).reshape(*red.shape[:3], _BINS**2)
    return (light.swapaxes(2, 3) @ hues).reshape(len(boxes), _BANDS, _BINS**3)


def colour_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, m): the Hellinger distance over all bands, from 0 for the same to 1."""
    alike = np.einsum("nbk,mbk->nm", np.sqrt(first), np.sqrt(second)) / _BANDS
    return np.sqrt((1 - alike).clip(min=0))
