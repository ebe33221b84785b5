"""train: every model, fold and seed, with its test predictions; then the models as folders that load by themselves."""

import re
from dataclasses import replace
from pathlib import Path

from features.clips import Listing
from hlstcm.recipe import Model
from workflows.cluster.tasks import Work
from workflows.cluster.training import complete
from workflows.runs.failures import recorded_in_mlflow
from workflows.study.records import Index, Trained, TrainedFold, write_record
from workflows.study.shard_plans import describing
from workflows.study.study import Study
from workflows.study.training_plans import PlannedModel, Planner


def run(study: Study) -> None:
    params = study.params
    work: dict[str, Work] = {}
    plans = []
    for dataset in params.datasets:
        index = study.index(dataset)
        planner = Planner(dataset, index.listing, study.manifest("extract", dataset), work)
        models = study.models(dataset, index.listing)
        for name, model in models.items():
            folds = planner.folds(name, model, params.seeds, params.early_prediction)
            plans.append((dataset, index, name, model, folds, planner.final(name, model, params.seeds[0])))
        for name in set(params.models) - set(models):
            write_record(study.work("train", dataset, f"{name}.json"), Trained(skipped=f"{dataset} has no video"))
    with recorded_in_mlflow(study, "train"):
        complete(work, params.ray, study.store, study.work("logs", "train.log"))
    for dataset, index, name, model, folds, final in plans:
        folder = Path("models", dataset, name)
        _save(study, dataset, index, name, model, final, folder)
        trained = [
            _save(study, dataset, index, name, model, fold, folder / "folds" / _name(index.listing, fold))
            for fold in folds
        ]
        write_record(study.work("train", dataset, f"{name}.json"), Trained(tuple(trained)))


def _name(listing: Listing, planned: PlannedModel) -> str:
    """Users name their own folds, so a name that cannot be a folder's gives way to the fold's number."""
    folds = next(protocol for protocol in listing.protocols if protocol.name == planned.protocol).folds
    names = [fold.name for fold in folds]
    safe = all(re.fullmatch(r"\w{1,40}", name) for name in names) and len({*map(str.lower, names)}) == len(names)
    return f"{planned.protocol}-{planned.fold if safe else names.index(planned.fold) + 1}-seed{planned.seed}"


def _save(
    study: Study, dataset: str, index: Index, name: str, model: Model, planned: PlannedModel, folder: Path
) -> TrainedFold:
    from hlstcm.classifier import Classifier
    from hlstcm.saved import member_from_bytes, save_model

    listing = index.listing
    members = {member: member_from_bytes(study.store.member(key).read()) for member, key in planned.members.items()}
    extraction = replace(describing(study, dataset, index).settings, streams=tuple(sorted(model.inputs)))
    about = {"dataset": dataset, "model": name, "preset": study.params.preset, "synthetic": listing.synthetic}
    classifier = Classifier(listing.task, members, model.combine)
    settings = study.tracking(), extraction, study.params.own_skeletons
    save_model(study.root / folder, classifier, *settings, about, portable=not planned.fold)  # Folds are many.
    curves = {member: list(trained.curve) for member, trained in members.items()}
    return TrainedFold(planned.protocol, planned.fold, planned.seed, planned.predictions, curves, folder.as_posix())
