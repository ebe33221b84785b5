"""fingerprint: a small file per stage that changes when that stage's data, settings or code do.

DVC cannot see installed code, linked folders or remote storage, so this stage runs every time and must stay quick.
"""

import uuid
from pathlib import Path

from features.datasets.table import media_in, watched_paths
from features.errors import InputError
from features.storage import local
from workflows.runs.store import store_identity
from workflows.stages.start_copy import keep_copy
from workflows.store import key_of, source_key, state_key
from workflows.study.data import data_folder, poses_folder
from workflows.study.model_copies import copy_models
from workflows.study.params import reader_of
from workflows.study.records import write_record
from workflows.study.study import Study, inputs_of, lack_of
from workflows.study.training_plans import recipe_key


def run(study: Study) -> None:
    copy_models(study)  # `dvc pull` and `dvc checkout` bring the folds' models only as far as work/.
    params = study.params
    data, media = {}, {}
    for dataset in params.datasets:
        poses = poses_folder(study, dataset)
        where = (reader_of(dataset), data_folder(study, dataset).path, poses.path if poses else None)
        data[dataset] = [state_key(local(Path(path))) for path in watched_paths(*where)]
        media[dataset] = media_in(*where[:2])
    models = {
        dataset: {name: params.model(name, dataset, media=media[dataset]) for name in params.models}
        for dataset in params.datasets
    }
    lacks = {
        dataset: {name: lack for name, model in own.items() if (lack := lack_of(model, media[dataset], dataset))}
        for dataset, own in models.items()
    }
    for dataset, own in lacks.items():
        for name, lack in own.items():
            if len(own) == len(params.models) or all(name in others for others in lacks.values()):
                advice = "hlstcm" if media[dataset] == "boxes" else "irn"
                raise InputError(f"params.yaml: the model {name} {lack}; use {advice}")

    store = study.store.identity()
    tracking = study.tracking()
    extraction = {dataset: study.extraction(inputs_of(own)) for dataset, own in models.items()}
    networks = [name for settings in extraction.values() for name in settings.networks()]
    recipes = {
        f"{dataset}/{name}": [model.combine, {member: recipe_key(recipe) for member, recipe in model.members.items()}]
        for dataset, own in models.items()
        for name, model in own.items()
    }
    with_tracks = [settings.needs_tracks for settings in extraction.values()]
    training = params.seeds, params.early_prediction, params.candidates, params.recipes, params.training
    shown = params.skeletons, params.candidates
    failures = params.max_failed_share
    parts = {
        "index": (data, params.data, params.poses, params.skeletons, params.folds, source_key()),
        "track": (store, failures, tracking, _local_weights([tracking.detector]), with_tracks, source_key()),
        "extract": (store, failures, extraction, _local_weights(networks), shown, source_key()),
        "train": (store, recipes, extraction, training, keep_copy(study), source_key()),
        "evaluate": (params.mlflow, store_identity(study), source_key()),
        "report": (params, source_key()),
    }
    # These stages put back what was set aside, so then they must not come from DVC's cache.
    once = dict.fromkeys(("train", "evaluate"), uuid.uuid4().hex) if study.paths.set_aside.exists() else {}
    for stage, values in parts.items():
        write_record(study.paths.fingerprint(stage), key_of(values, once.get(stage)))


def _local_weights(names: list[str]) -> list[str]:
    return [state_key(local(Path(name))) for name in names if Path(name).is_absolute()]
