"""How many people take part in a user's clips, and whether they form teams."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from features.clips import Clip, Listing, Task
from features.datasets.protocols import with_tasks
from features.errors import InputError
from features.skeletons import Skeleton

MAX_ACTORS = 24
_SAMPLE = 24
"""Training clips that are read: enough to tell pairs from groups."""


def with_head_count(listing: Listing, skeletons: Sequence[Skeleton]) -> Listing:
    """Two actors, unless the clips name more, have teams, or usually have more people in most of their frames."""
    from features.formats.supplied import read_as_written

    errors: dict[Clip, str] = {}

    @cache
    def heads(clip: Clip) -> tuple[int, int]:
        """How many people are usually in view, and the size of the larger team. 0 where there are none."""
        supplied = clip.source.tracks or clip.source.poses
        assert supplied
        try:
            people = read_as_written(supplied, clip.source, skeletons)
        except InputError as error:
            errors[clip] = str(error)
            return 0, 0
        counts = people.present.sum(1)
        teams = [int((people.teams == team).sum(1).max()) for team in (0, 1)]
        return int(np.median(counts[counts > 0])) if counts.any() else 0, max(teams) if all(teams) else 0

    def judge(clips: Sequence[Clip]) -> Task:
        named = [len(clip.actors) for clip in clips]
        clips = [clip for clip in clips if not clip.source.needs_tracking]
        sample = [each for each in map(heads, clips[:: max(1, len(clips) // _SAMPLE)]) if each[0]]
        counts, teams = [count for count, _ in sample], [team for _, team in sample if team]
        actors, in_teams = max([2, *named]), not all(named) and 2 * len(teams) > len(sample)
        if in_teams:
            actors = 2 * max(teams)
        elif not all(named) and counts and np.median(counts) > 2:
            actors = max(actors, *counts)
        return replace(listing.task, actors=min(actors, MAX_ACTORS), teams=in_teams)

    listing = with_tasks(listing, judge)
    if 1 < len(errors) == heads.cache_info().currsize:  # not damage, but a mistake in all, such as an unknown skeleton
        return replace(listing, problems=(*listing.problems, next(iter(errors.values()))))
    return listing
