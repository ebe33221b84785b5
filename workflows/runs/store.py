"""The study's MLflow store, and runs in it that always end."""

import atexit
import logging
import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from features.errors import InputError
from features.storage import local
from workflows.process import NO_TELEMETRY
from workflows.store import Store, key_of
from workflows.study.layout import Layout
from workflows.study.study import Study

if TYPE_CHECKING:
    from mlflow import MlflowClient

_SQLITE = "sqlite:///"
_COLUMNS_WITH_PATHS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def tracking_uri(study: Study) -> str:
    """The study's store, ready to be opened."""
    uri = study.params.mlflow.tracking_uri or f"{_SQLITE}{study.paths.database}"
    _follow_move(uri)
    return uri


def store_identity(study: Study) -> object:
    """Changes when the study's own database or artifacts are deleted, so that the runs are logged again."""
    uri = tracking_uri(study)
    if not uri.startswith(_SQLITE):
        return None
    file = Path(uri.removeprefix(_SQLITE))
    file.parent.mkdir(parents=True, exist_ok=True)
    with _opened(file) as database:
        (number,) = database.execute("PRAGMA user_version").fetchone()  # A field of the header that MLflow leaves at 0.
        if not number:
            number = secrets.randbits(30) + 1
            database.execute(f"PRAGMA user_version = {number}")
    return number, Store(local(study.paths.artifacts)).identity()


def _follow_move(uri: str) -> None:
    """MLflow keeps absolute paths, by which a copied or moved study would go on using the original's artifacts."""
    file = Path(uri.removeprefix(_SQLITE)).absolute()
    paths = Layout(file.parent, file.parent)
    if not (uri.startswith(_SQLITE) and file.is_file() and paths.pipeline.is_file() and file == paths.database):
        return
    here = paths.artifacts.as_uri()
    with _opened(file) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        places = database.execute("SELECT artifact_location FROM experiments") if "experiments" in tables else ()
        ours = {
            place for (place,) in places if place.startswith("file:") and place.endswith(f"/{paths.artifacts.name}")
        }
        for old in ours - {here}:
            for prefix in (old, unquote(old.removeprefix("file://"))):  # MLflow's own experiments have plain paths.
                for table in tables & _COLUMNS_WITH_PATHS.keys():
                    for column in _COLUMNS_WITH_PATHS[table]:
                        database.execute(
                            f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1)"
                            f" WHERE instr({column} || '/', :old || '/') = 1",
                            {"here": here, "old": prefix},
                        )


@contextmanager
def _opened(file: Path) -> Iterator[sqlite3.Connection]:
    """One transaction."""
    try:
        with closing(sqlite3.connect(file, timeout=60)) as database, database:
            yield database
    except sqlite3.Error as error:
        raise InputError(f"{file}: {error}; restore it, or move it away and `dvc repro` logs the runs again") from error


def model_folder(uri: str) -> Path:
    """A copy of the model at `runs:/ID/model` or `models:/NAME/1`. `hlstcm.load` calls this by its name."""
    os.environ.update(NO_TELEMETRY)
    import mlflow

    chosen = mlflow.is_tracking_uri_set()
    if chosen:
        _follow_move(mlflow.get_tracking_uri())
    elif study := Study.if_here():
        mlflow.set_tracking_uri(tracking_uri(study))
    else:
        raise InputError(f"{uri}: run this in the study's folder, or set MLFLOW_TRACKING_URI")
    copy = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, copy, ignore_errors=True)  # Not sooner: its pose file is read with the first video.
    try:
        folder = Path(mlflow.artifacts.download_artifacts(uri, dst_path=copy))
    except (mlflow.MlflowException, OSError) as error:
        raise InputError(f"{uri}: {' '.join(str(error).split())}") from error
    finally:
        if not chosen:  # The calling program may use MLflow itself, or go on to another study.
            mlflow.set_tracking_uri(None)
    return folder / "data" / "model" if (folder / "MLmodel").exists() else folder


def git_commit(study: Study) -> str:
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    return subprocess.run(command, cwd=study.root, capture_output=True, text=True, check=False).stdout.strip()


class Runs:
    def __init__(self, study: Study, client: "MlflowClient") -> None:
        self.client = client
        name = study.params.mlflow.experiment or study.home.name
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            files = study.paths.artifacts.as_uri() if client.tracking_uri.startswith(_SQLITE) else None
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
    uri = tracking_uri(study)
    mlflow.set_tracking_uri(uri)
    try:
        yield Runs(study, mlflow.MlflowClient())
    except mlflow.MlflowException as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(
            f"MLflow at {uri}: {cause}; the trained models are kept, and `dvc repro` logs them later"
        ) from error


@contextmanager
def failure_recorded(study: Study, stage: str) -> Iterator[None]:
    """A stage that fails leaves a run that says so."""
    try:
        yield
    except BaseException as error:
        note = {"mlflow.note.content": str(error)[:4000] or "interrupted"}
        with suppress(BaseException), open_runs(study) as runs, runs.run(stage, note):
            raise  # Ends the run as this error demands.
        raise
