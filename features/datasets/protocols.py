"""Building protocols: the published ones, and what stands in for them on a partial copy."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from features.clips import Clip, Fold, Listing, Protocol, Task
from features.datasets.request import Request
from features.errors import InputError

FOLDS = 5


def fold_of(name: str, clips: Iterable[Clip], is_test: Callable[[Clip], bool]) -> Fold:
    sides: tuple[list[str], list[str]] = ([], [])
    for clip in clips:
        sides[is_test(clip)].append(clip.id)
    return Fold(name, tuple(sides[False]), tuple(sides[True]))


def holding_out(name: str, clips: Iterable[Clip], groups: Collection[str]) -> Fold:
    return fold_of(name, clips, lambda clip: clip.group in groups)


def by_label(clips: Iterable[Clip]) -> dict[str, list[Clip]]:
    classes = defaultdict(list)
    for clip in clips:
        classes[clip.label].append(clip)
    return dict(sorted(classes.items()))


def published_listing(
    request: Request,
    task: Task,
    clips: Sequence[Clip],
    protocols: Sequence[Protocol],
    layout: str,
    problems: Sequence[str] = (),
) -> Listing:
    """A published dataset's listing, which still runs when the copy is partial.

    Each protocol's `published` says whether all of its clips are there. `layout` is shown if none are.
    """
    if not clips:
        raise InputError(problems[0] if problems else f"{request.data}: no clips found; expected {layout}")
    kept, notes = [], []
    for protocol in protocols:
        folds = tuple(fold for fold in protocol.folds if fold.train and fold.test)
        if not folds:
            notes.append(f"partial copy: {protocol.name} is left out, for lack of training or test clips")
            continue
        kept.append(replace(protocol, folds=folds, published=protocol.published and folds == protocol.folds))
        if not kept[-1].published:
            count = len(folds[0].train) + len(folds[0].test)
            notes.append(f"partial copy: {protocol.name} runs on {count:,} clips and is not the published protocol")
    if not kept and len(clips) > 1:
        kept.append(_stand_in(with_copies_grouped(clips, request), request.folds or FOLDS))
        notes.append("partial copy: the clips are cross-validated instead, which is not a published protocol")
    if not kept:
        problems = [*problems, f"{request.data}: one clip is too few to train and test on"]
    return Listing(task, tuple(clips), tuple(kept), tuple(problems), tuple(notes))


def with_tasks(listing: Listing, judge: Callable[[Sequence[Clip]], Task]) -> Listing:
    """Gives each model the task that `judge` finds in its training clips, so that test clips change nothing."""
    task = judge(listing.training_clips(None))

    def judged(fold: Fold) -> Fold:
        own = judge(listing.training_clips(fold))
        return fold if own == task else replace(fold, task=own)

    protocols = (replace(protocol, folds=tuple(map(judged, protocol.folds))) for protocol in listing.protocols)
    return replace(listing, task=task, protocols=tuple(protocols))


def with_copies_grouped(clips: Sequence[Clip], request: Request) -> list[Clip]:
    """For a split of our own making: groups that share a recording, or a copy of one, become one."""
    from scipy.cluster.hierarchy import DisjointSet

    recordings, together = request.recordings(clips), DisjointSet(clip.group for clip in clips)
    first: dict[str, str] = {}
    for clip in clips:
        together.merge(first.setdefault(recordings[clip.id], clip.group), clip.group)
    return [replace(clip, group=together[clip.group]) for clip in clips]


def _stand_in(clips: Sequence[Clip], folds: int) -> Protocol:
    """Groups dealt out into folds; or clips, where all are of one group."""
    if len({clip.group for clip in clips}) == 1:
        clips = [replace(clip, group=clip.id) for clip in clips]
    groups = sorted({clip.group for clip in clips})
    count = min(folds, len(groups))
    return Protocol("partial", tuple(holding_out(str(k + 1), clips, set(groups[k::count])) for k in range(count)))
