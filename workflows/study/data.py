"""A study's datasets as folders on this machine, wherever they really lie."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from features.errors import InputError
from features.storage import Place, local
from workflows.store import key_of, source_key
from workflows.study.params import reader_of
from workflows.study.study import Study


@dataclass(frozen=True)
class Folder:
    path: Path
    """Where the dataset's reader finds it."""
    place: Place
    """Where workers find it."""

    def locate(self, path: str) -> str:
        """The name under which workers find a file that the reader listed."""
        if self.place.remote and Path(path).is_relative_to(self.path):
            inside = Path(path).relative_to(self.path).as_posix()
            return str(self.place if inside == "." else self.place / inside)
        return path


def data_folder(study: Study, dataset: str) -> Folder:
    if dataset in study.params.data or reader_of(dataset) != "demo":
        return _folder(study, f"data.{dataset}", study.params.data[dataset])
    place = study.store.root / f"demo/{source_key('features/datasets')}"
    if not (place / "clips.csv").exists():
        _generate_demo(study.paths.demo_draft, place)
    return _folder(study, "storage", str(place))


def poses_folder(study: Study, dataset: str) -> Folder | None:
    return _folder(study, f"poses.{dataset}", study.params.poses[dataset]) if dataset in study.params.poses else None


def _generate_demo(draft: Path, place: Place) -> None:
    from features.datasets.demo import generate

    print("Generating the synthetic demo clips")
    shutil.rmtree(draft, ignore_errors=True)
    generate(draft)
    for name in sorted(local(draft).files(), key=lambda name: name == "clips.csv"):  # The list marks a whole copy.
        local(draft / name).copy_to(place / name)
    shutil.rmtree(draft)


def _folder(study: Study, setting: str, text: str) -> Folder:
    place = study.place(text)
    if not place.exists():
        raise InputError(f"params.yaml: {setting}: {place} does not exist")
    if not place.remote:
        return Folder(Path(place.location), place)
    return Folder(_mirrored(place, study.paths.mirror(key_of(place.location))), place)


def _mirrored(place: Place, mirror: Path) -> Path:
    """Readers and content keys need local files, so remote data is copied here, and from then on only what changed."""
    single = place.info().is_file
    files = {place.name: place.info()} if single else place.files()
    for name in local(mirror).files().keys() - files.keys():
        (mirror / name).unlink()

    def refresh(name: str) -> None:
        copy, info = mirror / name, files[name]
        if ".." in Path(name).parts:
            raise InputError(f'{place}: the name "{name}" leads outside the dataset')
        if not copy.exists() or (copy.stat().st_size, copy.stat().st_mtime_ns) != (info.size, info.mtime_ns):
            (place if single else place / name).copy_to(local(copy))
            os.utime(copy, ns=(info.mtime_ns, info.mtime_ns))

    with ThreadPoolExecutor(16) as pool:  # Most of a small file's time is waiting for the server.
        list(pool.map(refresh, files))
    return mirror / place.name if single else mirror
