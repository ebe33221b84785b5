"""A study's folder: its settings, and where each thing lies in it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from features.clips import Listing, Media
from features.storage import Place, is_uri, local
from features.streams.settings import ExtractSettings
from features.tracking.settings import TrackSettings
from hlstcm.recipe import Model
from workflows.store import Store
from workflows.study.layout import Layout
from workflows.study.params import Params, read_params
from workflows.study.records import Index, Manifest, Trained, read_record


def inputs_of(models: Mapping[str, Model]) -> frozenset[str]:
    return frozenset().union(*(model.inputs for model in models.values()))


def lack_of(model: Model, media: Media, dataset: str) -> str | None:
    """Why a dataset cannot feed a model, if it cannot."""
    if media != "video" and model.inputs - {"pose"}:
        return f"needs video in every clip, and {dataset} has clips without"
    if media == "boxes" and model.inputs:
        return f"needs video or poses in every clip, and {dataset} has clips with tracks alone"
    return None


@dataclass(frozen=True)
class Study:
    root: Path
    home: Path
    """Where relative paths in params.yaml start. It is `root`, except in the copy that `dvc exp run --temp` makes."""
    params: Params

    @classmethod
    def here(cls) -> "Study":
        paths = Layout(Path.cwd(), Path(os.environ.get("DVC_ROOT", Path.cwd())))
        return cls(paths.root, paths.home, read_params(paths.params))

    @classmethod
    def if_here(cls) -> "Study | None":
        """For commands that work anywhere, and take a study's settings when run inside one."""
        pipeline = Path("dvc.yaml")
        return cls.here() if pipeline.is_file() and b"hlstcm stage" in pipeline.read_bytes() else None

    def place(self, text: str) -> Place:
        return Place.parse(text) if is_uri(text) else local((self.home / Path(text).expanduser()).resolve())

    @cached_property
    def store(self) -> Store:
        return Store(self.place(self.params.storage))

    @property
    def paths(self) -> Layout:
        return Layout(self.root, self.home)

    def index(self, dataset: str) -> Index:
        return read_record(self.paths.index(dataset), Index)

    def manifest(self, stage: str, dataset: str) -> Manifest:
        return read_record(self.paths.manifest(stage, dataset), Manifest)

    def trained(self, dataset: str, model: str) -> Trained:
        return read_record(self.paths.trained(dataset, model), Trained)

    def models(self, dataset: str, listing: Listing) -> dict[str, Model]:
        """The study's models that this dataset can feed."""
        models = {name: self.params.model(name, dataset, listing.task, listing.media) for name in self.params.models}
        return {name: model for name, model in models.items() if not lack_of(model, listing.media, dataset)}

    def tracking(self) -> TrackSettings:
        return replace(self.params.track, detector=self._network(self.params.track.detector))

    def extraction(self, streams: frozenset[str], every_frame: bool = False) -> ExtractSettings:
        settings = self.params.extraction(streams, every_frame)
        return settings.with_networks({name: self._network(name) for name in settings.networks()})

    def _network(self, name: str) -> str:
        """A hub name as it is, and a path made absolute, since workers have another working directory."""
        path = self.home / Path(name).expanduser()
        return str(path.resolve()) if path.exists() else name
