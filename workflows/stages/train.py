"""train: every model, fold and seed, with its test predictions; then the models as folders that load by themselves."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from features.clips import Listing, Media
from features.storage import local
from features.streams.settings import ExtractSettings
from hlstcm.models.baseline import BASELINE
from hlstcm.recipe import Combine
from workflows.cluster.tasks import Work
from workflows.cluster.training import complete
from workflows.runs.store import failure_recorded
from workflows.study.model_copies import copy_models
from workflows.study.records import Curves, Trained, TrainedFold, write_record
from workflows.study.shard_plans import ShardPlan
from workflows.study.start import TRAINED_ON, StartModel
from workflows.study.study import Study, lack_of
from workflows.study.training_plans import PlannedModel, Planner


def run(study: Study) -> None:
    params = study.params
    work: dict[str, Work] = {}
    plans, start = [], StartModel.of(study)
    if start:
        start.reached(
            each for name in params.datasets for each in study.models(name, study.index(name).listing).items()
        )
    for dataset in params.datasets:
        index = study.index(dataset)
        models, settings = study.models(dataset, index.listing), ShardPlan(study, dataset).settings
        planner = Planner(
            dataset, index, study.manifest("extract", dataset), work, params, start, settings.scene.encoder
        )
        baseline = planner.folds(BASELINE, params.seeds, early=False)
        for name, model in models.items():
            folds = planner.folds(name, params.seeds, params.early_prediction)
            extraction = replace(settings, streams=tuple(sorted(model.inputs)))
            saver = _Saver(study, dataset, index.listing, name, model.combine, extraction)
            plans.append((saver, folds, planner.final(name, params.seeds[0]), baseline))
        for name in set(params.models) - set(models):
            _skip(study, dataset, name, index.listing.media)
    with failure_recorded(study, "train"):
        complete(work, params.ray, study.store, study.paths.log("train"))
    for saver, folds, final, baseline in plans:
        saver.save(final, folds, baseline)
    copy_models(study)


def _skip(study: Study, dataset: str, model: str, media: Media) -> None:
    """dvc.yaml pairs every dataset with every model, and DVC wants each pair's files."""
    from hlstcm.saved import save_skipped

    lack = str(lack_of(study.params.model(model, dataset, media=media), media, dataset))
    save_skipped(study.paths.trained_model(dataset, model), lack)
    write_record(study.paths.trained(dataset, model), Trained(skipped=lack))


@dataclass(frozen=True)
class _Saver:
    """Writes one model of one dataset, with its folds and their predictions."""

    study: Study
    dataset: str
    listing: Listing
    name: str
    combine: Combine
    extraction: ExtractSettings

    def save(self, final: PlannedModel, folds: list[PlannedModel], baseline: list[PlannedModel]) -> None:
        paths = self.study.paths
        curves = self._save_model(final, paths.trained_model(self.dataset, self.name))
        own, beside = tuple(map(self._save_fold, folds)), tuple(map(self._save_predictions, baseline))
        write_record(paths.trained(self.dataset, self.name), Trained(own, curves, baseline=beside))

    def _save_fold(self, planned: PlannedModel) -> TrainedFold:
        fold = self._save_predictions(planned)
        folder = self.study.paths.trained_model(self.dataset, self.name) / "folds" / fold.name
        return replace(fold, curves=self._save_model(planned, folder))

    def _save_predictions(self, planned: PlannedModel) -> TrainedFold:
        paths = self.study.paths
        folds = next(protocol for protocol in self.listing.protocols if protocol.name == planned.protocol).folds
        names = [fold.name for fold in folds]
        # Users name their own folds, so a name that cannot be a folder's gives way to the fold's number.
        safe = all(re.fullmatch(r"\w{1,40}", name) for name in names) and len({*map(str.lower, names)}) == len(names)
        name = f"{planned.protocol}-{planned.fold if safe else names.index(planned.fold) + 1}-seed{planned.seed}"
        # DVC cannot see the store, so later stages read copies.
        for key in (*planned.predictions, *planned.events):
            self.study.store.predictions(key).copy_to(local(paths.trained_predictions(self.dataset, self.name, key)))
        return TrainedFold(planned.protocol, planned.fold, planned.seed, planned.predictions, {}, name, planned.events)

    def _save_model(self, planned: PlannedModel, folder: Path) -> Curves:
        from hlstcm.classifier import Classifier
        from hlstcm.saved import member_from_bytes, save_model

        study, params = self.study, self.study.params
        members = {name: member_from_bytes(study.store.read_member(key)) for name, key in planned.members.items()}
        about = {
            "dataset": self.dataset,
            "model": self.name,
            "preset": params.preset,
            "synthetic": self.listing.synthetic,
            TRAINED_ON: planned.marks,
        }
        classifier = Classifier.of(planned.task, members, self.combine, planned.labels)
        settings = study.tracking(), self.extraction, params.own_skeletons
        # Folds are many, so only the model for use carries a pose model.
        save_model(folder, classifier, *settings, about, overwrite=True, portable=not planned.fold)
        return {name: list(member.curve) for name, member in members.items() if member.curve}
