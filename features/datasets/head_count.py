"""How many people take part in a user's clips, and whether they form teams."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from features.clips import Listing
from features.errors import InputError
from features.people import People
from features.skeletons import Skeleton

MAX_ACTORS = 24
_SAMPLE = 24
"""Training clips that are read: enough to tell pairs from groups."""


def with_head_count(listing: Listing, skeletons: Sequence[Skeleton]) -> Listing:
    """Two actors, unless the clips name more, have teams, or usually have more people in most of their frames."""
    from features.formats.supplied import read_as_written

    tested = {each for protocol in listing.protocols if len(protocol.folds) == 1 for each in protocol.folds[0].test}
    clips = [clip for clip in listing.clips if not clip.source.needs_tracking]
    clips = [clip for clip in clips if clip.id not in tested] or clips
    sample, errors = [], []
    for clip in clips[:: max(1, len(clips) // _SAMPLE)]:
        supplied = clip.source.tracks or clip.source.poses
        assert supplied
        try:
            sample.append(read_as_written(supplied, clip.source, skeletons))
        except InputError as error:
            errors.append(str(error))
    if len(errors) > 1 and not sample:  # not a damaged clip, but a mistake in all, such as an unknown skeleton
        return replace(listing, problems=(*listing.problems, errors[0]))
    named = [len(clip.actors) for clip in listing.clips]
    sample = [people for people in sample if people.present.any()]
    counts = [_usual_count(people) for people in sample]
    in_teams = [people for people in sample if (people.teams == 0).any() and (people.teams == 1).any()]
    task = replace(listing.task, actors=max(2, *named))
    if not all(named) and 2 * len(in_teams) > len(sample):
        side = max(int((people.teams == team).sum(1).max()) for people in in_teams for team in (0, 1))
        task = replace(task, actors=2 * side, teams=True)
    elif not all(named) and counts and np.median(counts) > 2:
        task = replace(task, actors=max(task.actors, *counts))
    return replace(listing, task=replace(task, actors=min(task.actors, MAX_ACTORS)))


def _usual_count(people: People) -> int:
    counts = people.present.sum(1)
    return int(np.median(counts[counts > 0]))
