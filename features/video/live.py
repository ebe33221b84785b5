"""Frames from a camera or a network stream, as they come, for as long as it lasts."""

import math
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from features.errors import InputError
from features.video.conversion import Picture, picture_of, shown
from features.video.files import DEFAULT_FPS
from features.video.timeline import decoded

_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https")
_OPTIONS = {
    # A playlist must not make it read this machine's files.
    "protocol_whitelist": "rtsp,rtsps,rtmp,rtmps,rtp,udp,http,https,tcp,tls,crypto",
    "rtsp_transport": "tcp",
    "analyzeduration": "500000",
}
_TIMEOUT_S = 10.0
_MOST_LATE_S = 0.5
"""A frame that has waited for longer is skipped."""
_LONGEST_STEP_S = 10.0
"""Timestamps that jump further, or backwards, are a camera's clock being set."""
_LONGEST_RETRY_S = 5.0
_TELL_EVERY_S = 60.0


def is_live(source: object) -> bool:
    """Whether it is an address, a camera's number or a camera's device."""
    form = re.match(r"\d+$|/dev/video\d+$|\w+:[/\\]{2}|[^/\\]+:.*@", str(source))
    return bool(form) and not os.path.isfile(str(source))  # noqa: PTH113 - Path.is_file raises on a long name


def public_name(source: str | int) -> str:
    """Its scheme, host and port alone: cameras take passwords in the path and the query too."""
    if re.fullmatch(r"\d+|/dev/video\d+", str(source)):
        return f"camera {source}"
    scheme, _, rest = str(source).partition("://")
    if scheme.lower() not in _SCHEMES:
        return "the address"
    host = re.match(r"(\[[\da-fA-F:]+\]|[\w.-]+)(:\d+)?(?=[/?#]|$)", rest.rpartition("@")[2])
    # After a "/" or "?", an "@" may as well lie in the path, within a password.
    return f"{scheme}://{host[0] if host and not re.search('[/?].*@', rest) else '...'}"


def _is_file(container: InputContainer) -> bool:
    """Some cameras claim the largest size that there is."""
    return bool(container.duration) or 0 < (container.size or 0) < 2**31 - 1


@dataclass
class LiveVideo:
    """Gives (seconds since the first frame, RGB pixels), and while the source is lost, None for the pixels.

    It ends with a source of known length, or once one has been lost for `give_up_s`.
    """

    source: str | int
    tell: Callable[[str], object]
    """Is given a line when frames are skipped, and when the source is lost or back."""
    fps: float | None = None
    """For streams whose frames carry no times."""
    give_up_s: float = math.inf

    def __post_init__(self) -> None:
        self.name = public_name(self.source)
        self._picture: Picture | None = None
        self._time_s, self._skipped, self._told_at = -math.inf, 0, -math.inf
        self._seen_at = time.monotonic()

    def __iter__(self) -> Iterator[tuple[float, np.ndarray | None]]:
        lost_at, retry_s = None, 0.1
        while True:
            try:
                with self._opened() as container:
                    start_s = self._now_s if lost_at else 0.0
                    for frame in self._frames(container, start_s):
                        if lost_at:
                            self.tell(f"{self.name} is back, after {time.monotonic() - lost_at:.1f} s")
                        lost_at, retry_s = None, 0.1
                        yield frame
                    length_s = (container.duration or 0) / av.time_base
                    if _is_file(container) and self._time_s - start_s > length_s - 1:
                        return self._tell_skipped()
                cause = "the stream ended"
            except (av.FFmpegError, OSError) as error:
                cause = error.strerror or "it does not answer"  # The error's own text holds the whole address.
                cause = "it does not answer" if isinstance(error, av.ExitError) else cause
            if self._picture is None:
                raise InputError(f"{self.name}: gives no video ({cause})")
            if not lost_at:
                lost_at = time.monotonic()
                self._tell_skipped()
                self.tell(f"{self.name} is lost ({cause})" + "; trying again" * (self.give_up_s > 0))
            if time.monotonic() - lost_at >= self.give_up_s:
                return None
            time.sleep(min(retry_s := min(2 * retry_s, _LONGEST_RETRY_S), self.give_up_s))
            yield self._now_s, None

    @property
    def _now_s(self) -> float:
        """The clock runs on while the source is lost."""
        return self._time_s + time.monotonic() - self._seen_at

    def _opened(self) -> InputContainer:
        source = str(self.source)
        if self.name.startswith("camera"):
            if sys.platform == "darwin":
                return av.open(source, format="avfoundation", options={"framerate": "30"})
            return av.open(f"/dev/video{source}" if source.isdigit() else source, format="v4l2")
        if source.partition("://")[0].lower() not in _SCHEMES:
            raise InputError(f"the address must start with one of {', '.join(f'{each}://' for each in _SCHEMES)}")
        return av.open(source, options=_OPTIONS, timeout=_TIMEOUT_S)

    def _frames(self, container: InputContainer, start_s: float) -> Iterator[tuple[float, np.ndarray]]:
        if not container.streams.video:
            return
        stream, converter = container.streams.video[0], VideoReformatter()
        # Motion JPEG has no clock, and its decoder makes one up.
        clockless = container.format.name in ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")
        stamp_s: float | None = None
        time_s, step_s, due_at, asked_at = start_s, 0.0, None, time.monotonic()
        for frame, aspect in decoded(stream, container.demux(stream)):
            now, last_s, stamp_s = time.monotonic(), stamp_s, None if clockless else frame.time
            waited = now - asked_at > 0.25 / DEFAULT_FPS
            if due_at is not None:
                step_s = 0 if stamp_s is None or last_s is None else stamp_s - last_s
                if not 0 < step_s < _LONGEST_STEP_S:
                    step_s = 1 / self.fps if self.fps else max(now - due_at if waited else 0, 1 / (2 * DEFAULT_FPS))
                time_s, due_at = time_s + step_s, due_at + step_s
            # Having to wait for a frame for as long as one lasts shows that none is queued, however the clocks drift.
            if due_at is None or (now - asked_at > 0.8 * step_s and now > due_at):
                due_at = now
            self._time_s, self._seen_at = time_s, min(due_at, now)
            if _is_file(container) or now - due_at <= _MOST_LATE_S:  # A file can wait.
                self._picture = self._picture or picture_of(frame, aspect)
                yield time_s, shown(frame, aspect, self._picture, converter)
            else:
                self._skipped += 1
                if now - self._told_at > _TELL_EVERY_S:
                    self._tell_skipped()
            asked_at = time.monotonic()

    def _tell_skipped(self) -> None:
        if self._skipped:
            self.tell(f"fell behind {self.name}, and skipped {self._skipped:,} frame(s); short events may be missed")
            self._skipped, self._told_at = 0, time.monotonic()
