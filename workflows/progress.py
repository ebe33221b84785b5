"""Progress of long work, on the terminal even while Ray's chatter goes to a file."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_LINE_EVERY_S = 20


@contextmanager
def progress(title: str, total: float, announced: bool = True) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes how much is done. Enter this before `ray_session`.

    Work that is not `announced` leaves no trace on a terminal, and none in a log unless it takes long.
    """
    with os.fdopen(os.dup(2), "w") as terminal:
        console = Console(file=terminal, markup=False, highlight=False)
        if not console.is_terminal:
            if announced:
                console.print(title)
            yield _lines(console, total)
            return
        columns = (TextColumn(title, markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
        with Progress(
            *columns, console=console, transient=not announced, redirect_stdout=False, redirect_stderr=False
        ) as bar:
            task = bar.add_task(title, total=total)
            yield lambda done: bar.update(task, completed=done)


def _lines(console: Console, total: float) -> Callable[[float], None]:
    start = shown = time.monotonic()

    def show(done: float) -> None:
        nonlocal shown
        if time.monotonic() - shown >= _LINE_EVERY_S:
            shown = time.monotonic()
            console.print(f"  {done / total:.0%} after {shown - start:.0f} s")

    return show
