"""The study's MLflow store, and runs in it that always end."""

import logging
import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from features.errors import InputError
from workflows.study.keys import key_of
from workflows.study.study import Study

if TYPE_CHECKING:
    from mlflow import MlflowClient


def tracking_uri(study: Study) -> str:
    return study.params.mlflow.tracking_uri or f"sqlite:///{study.home / 'mlflow.db'}"


def git_commit(study: Study) -> str:
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    return subprocess.run(command, cwd=study.root, capture_output=True, text=True, check=False).stdout.strip()


class Runs:
    def __init__(self, study: Study, client: "MlflowClient") -> None:
        self.client = client
        name = study.params.mlflow.experiment or study.home.name
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            files = (study.home / "mlruns").as_uri() if tracking_uri(study).startswith("sqlite") else None
            kind = {"mlflow.experimentKind": "custom_model_development"}  # Or the UI opens on its pages for chatbots.
            experiment = client.get_experiment(client.create_experiment(name, files, kind))
        elif experiment.lifecycle_stage != "active":
            raise InputError(f'the MLflow experiment "{name}" was deleted; restore it, or set mlflow.experiment')
        self.experiment: str = experiment.experiment_id
        folder = key_of(socket.gethostname(), str(study.root))
        self._tags = {"hlstcm.folder": folder, "mlflow.source.name": "dvc repro"}
        if commit := git_commit(study):
            self._tags["mlflow.source.git.commit"] = commit
        # DVC runs one stage of a folder at a time, so whatever still runs for this folder was killed outright.
        stale = f"attributes.status = 'RUNNING' and tags.`hlstcm.folder` = '{folder}'"
        for run in client.search_runs([self.experiment], stale):
            client.set_terminated(run.info.run_id, "KILLED")

    @contextmanager
    def run(self, name: str, tags: dict[str, str]) -> Iterator[str]:
        run_id = self.client.create_run(self.experiment, tags=self._tags | tags, run_name=name).info.run_id
        try:
            yield run_id
        except BaseException as error:
            with suppress(Exception):  # The error may be that the server has gone.
                self.client.set_terminated(run_id, "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
        self.client.set_terminated(run_id)


@contextmanager
def open_runs(study: Study) -> Iterator[Runs]:
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
    import mlflow

    for logger in ("mlflow", "alembic"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    mlflow.set_tracking_uri(tracking_uri(study))
    try:
        yield Runs(study, mlflow.MlflowClient())
    except mlflow.MlflowException as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(
            f"MLflow at {tracking_uri(study)}: {cause}; the trained models are kept, and `dvc repro` logs them later"
        ) from error
