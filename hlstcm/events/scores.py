"""How well found events match true ones. Imports no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from features.clips import Listing
from features.events import Event
from hlstcm.models.detector.settings import BACKGROUND

OVERLAPS = (0.3, 0.5, 0.7)
"""Intersections over union, in time, from which an event counts as found."""
HALF = 0.5


@dataclass(frozen=True)
class Searched:
    """One recording. If it could not be read, nothing was found in it."""

    duration_s: float
    true: Sequence[Event]
    found: Sequence[Event]


@dataclass(frozen=True)
class Matched:
    precision: float
    recall: float
    f1: float
    average_precision: float
    """With labels, the mean over the classes that occur: mAP."""


@dataclass(frozen=True)
class EventScores:
    """Shares are fractions. `dataclasses.asdict` gives valid JSON."""

    true: int
    found: int
    hours: float
    any_label: Mapping[str, Matched]
    with_label: Mapping[str, Matched]
    """Both by overlap, such as "0.5"."""
    false_alarms_per_hour: float | None
    """Found events that share no time with any true one of those people."""
    start_error_s: float | None
    end_error_s: float | None
    """Mean absolute errors of the events that were found at half overlap, whatever their label."""
    role_accuracy: float | None
    """Over those of them whose actor is known."""
    class_f1: Mapping[str, float | None]
    """At half overlap."""

    def figures(self) -> dict[str, float]:
        """Flat, as in f1_with_label_50 for half overlap."""
        flat = {name: value for name, value in vars(self).items() if isinstance(value, int | float)}
        for kind, table in (("any_label", self.any_label), ("with_label", self.with_label)):
            flat |= {
                f"{name}_{kind}_{100 * float(at):.0f}": value
                for at, row in table.items()
                for name, value in vars(row).items()
            }
        return flat


def true_events(listing: Listing) -> dict[str, list[Event]]:
    """Of each recording. What a table itself calls background is no event."""
    events = {clip.id: Event.of(clip) for clip in listing.clips if clip.label.casefold() != BACKGROUND}
    return {each.id: [events[name] for name in each.events if name in events] for each in listing.recordings}


def overlaps_in_time(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of spans: (n, 2), (m, 2) -> (n, m)."""
    shared = np.minimum(first[:, None, 1], second[:, 1]) - np.maximum(first[:, None, 0], second[:, 0])
    whole = np.maximum(first[:, None, 1], second[:, 1]) - np.minimum(first[:, None, 0], second[:, 0])
    return shared.clip(min=0) / np.maximum(whole, 1e-9)


def matches(searched: Searched, least: float, labelled: bool, once: bool = True) -> list[Event | None]:
    """For each found event, the true one that it stands for. The surest choose first.

    Where a true event names its people, the found one must have the same, or some of them, or those and more.
    """
    true, taken = sorted(searched.true, key=lambda event: event.start_s), set[int]()
    spans = np.reshape([(event.start_s, event.end_s) for event in true], (-1, 2))
    reached = np.maximum.accumulate(spans[:, 1])
    result: list[Event | None] = [None] * len(searched.found)
    for place, event in sorted(enumerate(searched.found), key=lambda each: -each[1].probability):
        first, stop = np.searchsorted(reached, event.start_s), np.searchsorted(spans[:, 0], event.end_s)
        (overlaps,) = overlaps_in_time(np.array([[event.start_s, event.end_s]]), spans[first:stop])
        for at in (first + np.argsort(-overlaps, kind="stable")).tolist():
            ours, theirs = set(event.people), set(true[at].people)
            fits = (ours <= theirs or theirs <= ours) and (event.label == true[at].label or not labelled)
            if fits and overlaps[at - first] >= least - 1e-9 and not (once and at in taken):
                taken.add(at)
                result[place] = true[at]
                break
    return result


def score_events(recordings: Sequence[Searched], classes: Sequence[str]) -> EventScores:
    found, true = ([event for each in recordings for event in getattr(each, side)] for side in ("found", "true"))
    hours = sum(each.duration_s for each in recordings) / 3600

    def matched(least: float, labelled: bool, once: bool = True) -> list[Event | None]:
        return [event for each in recordings for event in matches(each, least, labelled, once)]

    def summed_up(partners: Sequence[Event | None], label: str | None = None) -> Matched:
        own = sorted(
            (at for at, event in enumerate(found) if label in (None, event.label)),
            key=lambda at: -found[at].probability,
        )
        hits, count = (
            np.array([partners[at] is not None for at in own]),
            sum(label in (None, each.label) for each in true),
        )
        # As in ActivityNet, each precision gives way to any higher one at a higher recall.
        precisions = np.maximum.accumulate((np.cumsum(hits) / np.arange(1, len(own) + 1))[::-1])[::-1]
        right = int(hits.sum())
        shares = right / max(len(own), 1), right / max(count, 1), 2 * right / max(len(own) + count, 1)
        return Matched(*shares, float(precisions @ hits) / max(count, 1))

    occurring = sorted({event.label for event in true})
    labelled = {least: matched(least, labelled=True) for least in OVERLAPS}
    by_class = {least: {name: summed_up(own, name) for name in occurring} for least, own in labelled.items()}
    pairs = [(ours, theirs) for ours, theirs in zip(found, matched(HALF, labelled=False), strict=True) if theirs]
    false_alarms = matched(2e-9, labelled=False, once=False).count(None)
    return EventScores(
        true=len(true),
        found=len(found),
        hours=hours,
        any_label={str(least): summed_up(matched(least, labelled=False)) for least in OVERLAPS},
        with_label={
            str(least): replace(
                summed_up(own),
                average_precision=_mean([each.average_precision for each in by_class[least].values()]) or 0.0,
            )
            for least, own in labelled.items()
        },
        false_alarms_per_hour=false_alarms / hours if hours else None,
        start_error_s=_mean([abs(ours.start_s - theirs.start_s) for ours, theirs in pairs]),
        end_error_s=_mean([abs(ours.end_s - theirs.end_s) for ours, theirs in pairs]),
        role_accuracy=_mean([ours.actor == theirs.actor for ours, theirs in pairs if theirs.actor is not None]),
        class_f1={name: by_class[HALF][name].f1 if name in occurring else None for name in classes},
    )


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None
