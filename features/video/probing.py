"""Whether a file is a video, by its content."""

import re
from functools import cache
from itertools import islice
from pathlib import Path

from features.errors import InputError

_FEWEST_FRAMES = 3
"""A picture can come with a thumbnail."""
_PROBED_BYTES = 8192
"""FFmpeg knows a container by its first bytes, and would go through a megabyte of anything else."""
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a]|^YUV4MPEG2 ")
_NO_VIDEO = re.compile(r"adf|bin|idf|tty|xbin|tedcaptions|image2|(?!jpeg_).*_pipe")
"""FFmpeg's readers of text, which it plays as characters on a screen, and of pictures, which it would read whole."""


def is_video(path: Path) -> bool:
    """Text (playlists too), sound and single pictures are not."""
    try:
        with path.open("rb") as file:
            if not _BINARY.search(file.read(256)):
                return False
        from features.video.timeline import open_video  # Only now is PyAV needed.

        options = {"formatprobesize": str(_PROBED_BYTES), "format_whitelist": _video_formats()}
        with open_video(path, **options) as (container, stream):
            if not stream.codec_context.width:
                return False
            packets = (packet for packet in container.demux(stream) if packet.size)
            return len(list(islice(packets, _FEWEST_FRAMES))) == _FEWEST_FRAMES
    except (InputError, OSError, ValueError):
        return False


@cache
def _video_formats() -> str:
    import av

    return ",".join(name for name in av.formats_available if not _NO_VIDEO.fullmatch(name))
