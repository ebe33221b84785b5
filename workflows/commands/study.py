"""The commands that run inside a study: `hlstcm ui`, and `hlstcm stage` for dvc.yaml."""

import importlib
import os
import sys
import time
from typing import Annotated, Literal

from typer import Argument, Option

from features.errors import InputError

Stage = Literal["fingerprint", "index", "track", "extract", "train", "evaluate", "report"]


def stage(name: Stage, arguments: Annotated[list[str] | None, Argument()] = None) -> None:
    """Run one stage of dvc.yaml."""
    started = time.monotonic()
    from workflows.study.records import write_record
    from workflows.study.study import Study
    from workflows.study.upgrade import keeping_users_files

    study, arguments = Study.here(), arguments or []
    with keeping_users_files(study, first_stage=name == "fingerprint"):
        importlib.import_module(f"workflows.stages.{name}").run(study, *arguments)
    write_record(study.paths.timings / f"{'.'.join([name, *arguments])}.json", time.monotonic() - started)


def ui(port: Annotated[int, Option(min=1, max=65535)] = 5000) -> None:
    """Browse this study's runs in MLflow, served on loopback."""
    from workflows.runs.store import tracking_uri
    from workflows.study.study import Study

    study = Study.here()
    uri = tracking_uri(study)
    if uri.startswith("http"):
        print(f"This study's runs are at {uri}")
        return
    if study.params.mlflow.tracking_uri is None and not study.paths.database.exists():
        raise InputError(f"{study.home} has no runs yet; run `dvc repro` first")
    page = f"http://127.0.0.1:{port}/#/experiments?workflowType=machine_learning"
    print(f"The runs will be at {page} in a few seconds. Ctrl-C stops the server.", flush=True)
    options = ["--backend-store-uri", uri, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    options += ["--no-serve-artifacts", "--uvicorn-opts", "--log-level warning"]
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"  # Several more processes, for features we do not use.
    os.environ["PYTHONWARNINGS"] = "ignore"  # MLflow's own use of deprecated libraries is no concern of our users.
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *options])
