"""Whether a file is a video, by its content."""

import re
from itertools import islice
from pathlib import Path

from features.errors import InputError

_FEWEST_FRAMES = 3
"""A picture can come with a thumbnail."""
_PROBED_BYTES = 8192
"""FFmpeg knows a container by its first bytes, and would go through a megabyte of anything else."""
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a]|^YUV4MPEG2 ")
_TEXT_ART = frozenset({"adf", "bin", "idf", "tty", "xbin"})
"""FFmpeg plays any file with one of their suffixes, as characters on a screen."""


def is_video(path: Path) -> bool:
    """Text (playlists too), sound and single pictures are not."""
    try:
        with path.open("rb") as file:
            if not _BINARY.search(file.read(_PROBED_BYTES)):
                return False
        from features.video.timeline import open_video  # Only now is PyAV needed.

        with open_video(path, formatprobesize=str(_PROBED_BYTES)) as (container, stream):
            if container.format.name in _TEXT_ART or not stream.codec_context.width:
                return False
            packets = (packet for packet in container.demux(stream) if packet.size)
            return len(list(islice(packets, _FEWEST_FRAMES))) == _FEWEST_FRAMES
    except (InputError, OSError, ValueError):
        return False
