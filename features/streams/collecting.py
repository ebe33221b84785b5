"""Gathering a clip's frames into one People, in memory that does not grow with the clip."""

import io
import tempfile
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from features.people import People

IN_MEMORY_BYTES = 8 << 20
"""A stream that outgrows this moves to a temporary file."""


class Collector:
    """Takes frames that all have the same slots and streams."""

    def __init__(self) -> None:
        self._parts: list[People] = []
        self._files: dict[str, BinaryIO] = {}

    def add(self, frames: People) -> None:
        self._parts.append(replace(frames, streams={}))
        if len(self._parts) == 256:  # One frame's few numbers cost less than the objects around them.
            self._parts = [People.joined(self._parts)]
        for name, stream in frames.streams.items():
            file = self._files.setdefault(name, io.BytesIO())
            file.write(stream.tobytes())
            if isinstance(file, io.BytesIO) and file.tell() > IN_MEMORY_BYTES:
                self._files[name] = tempfile.TemporaryFile()  # noqa: SIM115
                self._files[name].write(file.getbuffer())

    def finish(self) -> People:
        people, streams = People.joined(self._parts), {}
        for name, file in self._files.items():
            with file:
                file.flush()
                in_memory = isinstance(file, io.BytesIO) and bytearray(file.getbuffer())
                values = np.frombuffer(in_memory, np.float16) if in_memory else np.memmap(file, np.float16, "c")
            streams[name] = values.reshape(people.frames, people.slots, -1)
        return replace(people, streams=streams)
