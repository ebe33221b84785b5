"""A folder on a disk, a shared mount or S3, through `pyarrow.fs`."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from features.errors import InputError


def is_uri(place: str) -> bool:
    return "://" in place


@cache
def _filesystem(scheme_and_bucket: str, query: str) -> tuple[fs.FileSystem, str]:
    try:
        filesystem, bucket = fs.FileSystem.from_uri(f"{scheme_and_bucket}?{query}" if query else scheme_and_bucket)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{scheme_and_bucket}: cannot be opened ({error})") from error
    return filesystem, bucket


@dataclass(frozen=True)
class Place:
    """A file or folder: an absolute path, or a URI such as `s3://bucket/study?region=eu-west-1`.

    It holds no connection, so each process that receives one opens it with its own credentials.
    """

    location: str
    query: str = ""

    @classmethod
    def parse(cls, text: str) -> "Place":
        if is_uri(text):
            location, _, query = text.partition("?")
            return cls(location.rstrip("/"), query)
        return cls(text)

    def __str__(self) -> str:
        return f"{self.location}?{self.query}" if self.query else self.location

    def __truediv__(self, name: str) -> "Place":
        return Place(f"{self.location}/{name}", self.query)

    @property
    def remote(self) -> bool:
        return is_uri(self.location)

    @property
    def name(self) -> str:
        return self.location.rpartition("/")[2]

    def resolve(self) -> tuple[fs.FileSystem, str]:
        if not self.remote:
            return fs.LocalFileSystem(), self.location
        scheme, _, rest = self.location.partition("://")
        bucket, _, key = rest.partition("/")
        filesystem, root = _filesystem(f"{scheme}://{bucket}", self.query)
        return filesystem, f"{root}/{key}".rstrip("/")

    def info(self) -> fs.FileInfo:
        filesystem, path = self.resolve()
        return filesystem.get_file_info(path)

    def exists(self) -> bool:
        return bool(self.info().type != fs.FileType.NotFound)

    def files(self) -> dict[str, fs.FileInfo]:
        """Every file below this folder, by relative path, in order."""
        filesystem, path = self.resolve()
        found = filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=True))
        return {info.path[len(path) + 1 :]: info for info in sorted(found, key=lambda info: info.path) if info.is_file}

    def open(self) -> pa.NativeFile:
        filesystem, path = self.resolve()
        return filesystem.open_input_file(path)

    def read(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())

    @contextmanager
    def writing(self) -> Iterator[pa.NativeFile]:
        """A stream that becomes this file at once when the block ends, and never if it fails."""
        filesystem, path = self.resolve()
        folder = path.rpartition("/")[0]
        draft = f"{folder}/.{uuid.uuid4().hex}.part"  # Parquet readers pass over names that start with a dot.
        if not self.remote:
            filesystem.create_dir(folder)
        try:
            with filesystem.open_output_stream(draft, compression=None) as stream:
                yield stream
            filesystem.move(draft, path)
        except BaseException:
            with suppress(OSError):
                filesystem.delete_file(draft)
            raise

    def write(self, data: bytes) -> None:
        with self.writing() as stream:
            stream.write(data)

    def delete(self) -> None:
        filesystem, path = self.resolve()
        kind = self.info().type
        if kind == fs.FileType.File:
            filesystem.delete_file(path)
        elif kind == fs.FileType.Directory:
            filesystem.delete_dir(path)

    def copy_to(self, target: "Place") -> None:
        """Copy a file, or the files below a folder."""
        if self.info().type == fs.FileType.Directory:
            for name in self.files():
                (self / name).copy_to(target / name)
            return
        with self.open() as source, target.writing() as stream:
            shutil.copyfileobj(source, stream, 1 << 22)


def local(path: Path) -> Place:
    return Place(str(path.absolute()))
