"""The saved model that `start_from` names: which networks begin from it, and which folds must not."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from features.clips import Fold, Listing, Source
from features.datasets.copies import Memory, pose_digest
from features.errors import InputError
from features.skeletons import Skeleton
from hlstcm.recipe import Model, Recipe
from workflows.store import key_of
from workflows.study.params import Params, reader_of
from workflows.study.records import Index
from workflows.study.study import Study

if TYPE_CHECKING:
    from hlstcm.classifier import Member
    from hlstcm.saved import SavedModel
    from hlstcm.training.transfer import Start

TRAINED_ON = "trained_on"
"""In a model's `about`: the marks of its training clips, and of those of the models that it descends from."""
_UNKNOWN = "unknown"
"""Stands among those marks for the clips of a model that recorded none."""


def marks_of(source: Source, skeletons: Sequence[Skeleton], memory: Memory, digest: Callable[[str], str]) -> list[str]:
    """Short digests of a clip's whole recording. A clip of the same file, or of the same coordinates, shares one."""
    files = [(digest(each.path), each.member) for each in (source.poses, source.tracks) if each]
    content = digest(source.video) if source.video else pose_digest(source, skeletons, memory)
    return [key_of(each)[:12] for each in (content, *files) if each]


@dataclass(frozen=True)
class StartModel:
    params: Params
    saved: "SavedModel"
    key: str
    """Of its weights and its description."""

    @classmethod
    def of(cls, study: Study) -> "StartModel | None":
        """From the study's own copy, which the first stage keeps."""
        name = study.params.start_from
        return cls.at(study.paths.start_copy(key_of(name)), study.params) if name else None

    @classmethod
    def at(cls, folder: Path, params: Params) -> "StartModel":
        from hlstcm.saved import DESCRIPTION_FILE, load_model

        saved = load_model(folder)
        if (preset := saved.about.get("preset", params.preset)) != params.preset:
            raise InputError(
                f"{params.start_from}: its networks are those of the preset {preset}, and their weights mean nothing "
                f"to those of {params.preset}; give the study the preset {preset}, or start from another model"
            )
        return cls(params, saved, key_of((folder / DESCRIPTION_FILE).read_text(encoding="utf-8")))

    def _member_for(self, recipe: Recipe) -> "Member | None":
        from hlstcm.training.transfer import nearest

        return nearest(recipe.network, self.saved.classifier.members.values())

    def reached(self, models: Iterable[tuple[str, Model]]) -> list[str]:
        """Of these models, the names of those with a network that can start from it. None at all is an InputError."""
        if not (names := self._reached(models)):
            kind = self.saved.about.get("model", "a model")
            raise InputError(
                f"{self.params.start_from}: is {kind}, and has no weights for any model that this study can train; "
                "irn starts from irn or fusion, and hlstcm, which needs video, from hlstcm or fusion"
            )
        return names

    def _reached(self, models: Iterable[tuple[str, Model]]) -> list[str]:
        return list({name: None for name, model in models if any(map(self._member_for, model.members.values()))})

    def adapter(self, listing: Listing, fold: Fold | None) -> Callable[[Recipe], Recipe]:
        """What the preset's recipes become in that fold. None stands for the model for use."""
        from hlstcm.training.transfer import adapted

        clips = len(listing.training_clips(fold)) / len(listing.task.classes)
        return lambda recipe: adapted(recipe, member, clips) if (member := self._member_for(recipe)) else recipe

    def start_for(self, recipe: Recipe, knows_clips: bool) -> "Start | None":
        from hlstcm.training.transfer import Start

        member = self._member_for(recipe)
        return Start(member, self.saved.classifier.task.classes, knows_clips) if member else None

    @cached_property
    def marks(self) -> frozenset[str]:
        recorded = self.saved.about.get(TRAINED_ON)
        return frozenset(map(str, recorded if isinstance(recorded, list) else [_UNKNOWN]))

    def has_seen(self, dataset: str, index: Index, clips: Iterable[str]) -> bool:
        """Whether it was trained on any of these clips or, where it does not say, presumably was."""
        return self._presumed(dataset, index) or any(self.marks.intersection(index.marks[each]) for each in clips)

    def _presumed(self, dataset: str, index: Index) -> bool:
        """It is of the same published dataset, or has no class that this one lacks, as a project's last round has."""
        if _UNKNOWN not in self.marks:
            return False
        ours, theirs = (
            reader_of(str(each)).rstrip("0123456789") for each in (dataset, self.saved.about.get("dataset"))
        )
        known, classes = ({*map(str.casefold, each.task.classes)} for each in (self.saved.classifier, index.listing))
        return ours == theirs != "folder" or known <= classes

    def notes(self, dataset: str, index: Index, models: Iterable[tuple[str, Model]]) -> Iterator[str]:
        """What a reader of the dataset's figures must know."""
        if not (names := self._reached(models)):
            return
        yield f"{', '.join(names)} started from {self.params.start_from}."
        folds = [fold for protocol in index.listing.protocols for fold in protocol.folds]
        afresh = sum(self.has_seen(dataset, index, (*fold.test, *fold.searched)) for fold in folds)
        if afresh:
            why = "was trained on recordings that are tested here"
            if self._presumed(dataset, index):
                why = "has training clips that are not on record, and may well have seen those that are tested here"
            yield (
                f"That model {why}. So that it cannot flatter the figures, {afresh} of {len(folds)} fold(s) started "
                "from random weights, and do not show what it adds. The model for use did start from it."
            )
        elif folds and _UNKNOWN in self.marks:
            yield "It has training clips that are not on record. If any is tested here, the figures are flattered."


def start_notes(study: Study, dataset: str) -> list[str]:
    if not (start := StartModel.of(study)):
        return []
    index = study.index(dataset)
    return list(start.notes(dataset, index, study.models(dataset, index.listing).items()))
