"""`hlstcm check` in a terminal."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from features.datasets.checks import Check, FoldCounts, Spread

_MOST_LINES = 100


def check_view(check: Check) -> RenderableType:
    """Print it with `soft_wrap=True`, which keeps each problem on one line. Users' text is never read as markup."""
    parts: list[RenderableType] = [_summary(check), _classes(check)] if check.clips else []
    parts += _lines("duplicates", [", ".join(same) for same in check.duplicates], "yellow")
    parts += _lines("note", check.notes, "yellow")
    parts += _lines("problem", check.problems, "red")
    verdict = Text(f"{len(check.problems):,} problem(s)", "bold red")
    return Group(*parts, verdict if check.problems else Text("No problems", "bold green"))


def _summary(check: Check) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    table.add_column(no_wrap=False, overflow="fold")
    name = f"{check.dataset} (synthetic)" if check.synthetic else check.dataset
    kind = "events" if check.recordings else "clips"
    rows = [(name, f"{check.clips:,} {kind} of {len(check.classes)} classes, in {check.groups:,} groups")]
    rows += [("searched", f"{check.recordings:,} recordings, {check.hours:,.2f} hours")] * bool(check.recordings)
    if check.frames and check.seconds:
        rows += [("frames", _spread(check.frames)), ("seconds", _spread(check.seconds))]
    in_view = f"{_spread(check.people)} in view" if check.people else "to be found by tracking"
    rows.append(("people", f"{in_view}; up to {check.actors} take part{', in two teams' if check.teams else ''}"))
    if check.missing_joints is not None:
        kinds = "; ".join(f"{kind} ({count:,} clips)" for kind, count in check.skeletons.items())
        rows.append(("poses", f"{kinds}; {check.missing_joints:.1%} of joints missing"))
    for protocol, folds in _protocols(check).items():
        tests = ", ".join(f"{sum(fold.test.values()):,}" for fold in folds)
        sizes = (
            f"{len(folds)} folds, testing" if len(folds) > 1 else f"trains on {sum(folds[0].train.values()):,}, tests"
        )
        rows.append((protocol, f"{sizes} on {tests}{' (published protocol)' if folds[0].published else ''}"))
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def _classes(check: Check) -> Table:
    protocols = _protocols(check)
    table = Table("class", box=box.SIMPLE_HEAD)
    table.add_column("events" if check.recordings else "clips", justify="right")
    for name, folds in protocols.items():
        table.add_column(Text(f"{name}\n{'test, per fold' if len(folds) > 1 else 'train / test'}"), justify="right")
    for label, count in check.classes.items():
        table.add_row(Text(label), f"{count:,}", *(_share(label, folds) for folds in protocols.values()))
    return table


def _protocols(check: Check) -> dict[str, list[FoldCounts]]:
    return {fold.protocol: [each for each in check.folds if each.protocol == fold.protocol] for fold in check.folds}


def _share(label: str, folds: Sequence[FoldCounts]) -> str:
    if len(folds) == 1:
        return f"{folds[0].train[label]:,} / {folds[0].test[label]:,}"
    counts = [fold.test[label] for fold in folds]
    return _range(min(counts), max(counts))


def _spread(spread: Spread) -> str:
    median = "" if spread.least == spread.most else f" (median {round(spread.median, 1):,g})"
    return _range(round(spread.least, 1), round(spread.most, 1)) + median


def _range(least: float, most: float) -> str:
    return f"{least:,g}" if least == most else f"{least:,g} to {most:,g}"


def _lines(kind: str, lines: Sequence[str], style: str) -> Iterator[Text]:
    for line in lines[:_MOST_LINES]:
        yield Text.assemble((f"{kind}: ", style), line)
    if len(lines) > _MOST_LINES:
        yield Text(f"... and {len(lines) - _MOST_LINES:,} more, which --json lists", style)
