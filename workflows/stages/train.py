"""train: every model, fold and seed, with its test predictions; then the models as folders that load by themselves."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from features.clips import Listing
from features.streams.settings import ExtractSettings
from hlstcm.recipe import Combine
from workflows.cluster.tasks import Work
from workflows.cluster.training import complete
from workflows.runs.failures import recorded_in_mlflow
from workflows.study.records import Trained, TrainedFold, write_record
from workflows.study.shard_plans import describing
from workflows.study.study import Study, without_video
from workflows.study.training_plans import PlannedModel, Planner


def run(study: Study) -> None:
    params = study.params
    work: dict[str, Work] = {}
    plans = []
    for dataset in params.datasets:
        index = study.index(dataset)
        planner = Planner(dataset, index, study.manifest("extract", dataset), work)
        models, settings = study.models(dataset, index.listing), describing(study, dataset, index).settings
        for name, model in models.items():
            folds = planner.folds(name, model, params.seeds, params.early_prediction)
            extraction = replace(settings, streams=tuple(sorted(model.inputs)))
            saver = _Saver(study, dataset, index.listing, name, model.combine, extraction)
            plans.append((saver, folds, planner.final(name, model, params.seeds[0])))
        for name in set(params.models) - set(models):
            write_record(study.work("train", dataset, f"{name}.json"), Trained(skipped=without_video(dataset)))
    with recorded_in_mlflow(study, "train"):
        complete(work, params.ray, study.store, study.work("logs", "train.log"))
    for saver, folds, final in plans:
        folder = Path("models", saver.dataset, saver.name)
        saver.save(final, folder)
        trained = [saver.save(fold, folder / "folds" / _name(saver.listing, fold)) for fold in folds]
        write_record(study.work("train", saver.dataset, f"{saver.name}.json"), Trained(tuple(trained)))


def _name(listing: Listing, planned: PlannedModel) -> str:
    """Users name their own folds, so a name that cannot be a folder's gives way to the fold's number."""
    folds = next(protocol for protocol in listing.protocols if protocol.name == planned.protocol).folds
    names = [fold.name for fold in folds]
    safe = all(re.fullmatch(r"\w{1,40}", name) for name in names) and len({*map(str.lower, names)}) == len(names)
    return f"{planned.protocol}-{planned.fold if safe else names.index(planned.fold) + 1}-seed{planned.seed}"


@dataclass(frozen=True)
class _Saver:
    """Writes one model of one dataset, for any of its folds."""

    study: Study
    dataset: str
    listing: Listing
    name: str
    combine: Combine
    extraction: ExtractSettings

    def save(self, planned: PlannedModel, folder: Path) -> TrainedFold:
        from hlstcm.classifier import Classifier
        from hlstcm.saved import member_from_bytes, save_model

        study, params = self.study, self.study.params
        members = {name: member_from_bytes(study.store.member(key).read()) for name, key in planned.members.items()}
        about = {
            "dataset": self.dataset,
            "model": self.name,
            "preset": params.preset,
            "synthetic": self.listing.synthetic,
        }
        classifier = Classifier(self.listing.task, members, self.combine)
        settings = study.tracking(), self.extraction, params.own_skeletons
        save_model(study.root / folder, classifier, *settings, about, portable=not planned.fold)  # Folds are many.
        curves = {name: list(member.curve) for name, member in members.items()}
        return TrainedFold(planned.protocol, planned.fold, planned.seed, planned.predictions, curves, folder.as_posix())
