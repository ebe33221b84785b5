"""A live feed through the timeline."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import numpy as np

from features.errors import InputError
from features.video.files import DEFAULT_FPS
from hlstcm.use.reader import Reader
from hlstcm.use.stream import Feed
from hlstcm.use.timeline import Notice, Timeline

Watched = str | int | os.PathLike[str] | Iterable[np.ndarray | tuple[float, np.ndarray | None]]
"""A camera's number, a URL or a recording; or frames or poses, each alone or after its time in seconds."""


def notices(
    source: Watched,
    reader: Reader,
    timeline: Timeline,
    fps: float | None,
    skeleton: str | None,
    give_up_s: float,
    tell: Callable[[str], object],
) -> Iterator[Notice]:
    """Ctrl-C ends the events that are going on, and is then raised."""
    try:
        if isinstance(source, str | int | os.PathLike):
            from features.video.live import LiveVideo, is_live

            if not is_live(source):
                yield from timeline.run(reader.pieces(reader.opened(str(source), fps, skeleton)))
                return
            reader.warm_up()  # Or the first seconds would be skipped.
            source = LiveVideo(str(source), tell, fps, give_up_s)
        feed = Feed(reader, fps or DEFAULT_FPS, skeleton)
        for item in source:
            time_s, values = item if isinstance(item, tuple) else (None, item)
            if values is None:
                yield from timeline.wait(feed.since_start(time_s))
            elif people := (feed.frame if np.asarray(values).dtype == np.uint8 else feed.poses)(values, time_s):
                yield from timeline.push(people)
    except (KeyboardInterrupt, InputError):
        with suppress(InputError):
            yield from timeline.finish()
        raise
    yield from timeline.finish()
