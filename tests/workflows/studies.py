"""Running the product as a user does: its commands, in a study folder."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sysconfig
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq

from workflows.process import NO_TELEMETRY

SCRIPTS = Path(sysconfig.get_path("scripts"))
REPOSITORY = Path(__file__).parents[2]
QUICK = ["training.epochs=2", "training.calibrate=false", "early_prediction=false"]


def start(*command, cwd=None, env=None):
    """The environment is not activated, which also tests that the stages find hlstcm without it."""
    return subprocess.Popen(
        [SCRIPTS / command[0], *map(str, command[1:])],
        cwd=cwd,
        env={**os.environ, **NO_TELEMETRY, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A shell's background jobs ignore Ctrl-C.
    )


def run(*command, cwd=None, ok=True, env=None):
    process = start(*command, cwd=cwd, env=env)
    output, _ = process.communicate(timeout=1500)
    assert (process.returncode == 0) == ok, output
    assert "Traceback" not in output, output
    return output


def init(folder, *arguments, settings=()):
    run("hlstcm", "init", folder, *arguments, *(part for setting in settings for part in ("--set", setting)))
    return folder


def stages_run(output):
    return re.findall(r"Running stage '(.*)'", output)


def edit(study, old, new):
    text = (study / "params.yaml").read_text()
    assert old in text
    (study / "params.yaml").write_text(text.replace(old, new))


def metrics(study, dataset, model):
    return json.loads((study / "results" / dataset / model / "metrics.json").read_text())


def predictions(study, dataset, model):
    return pq.read_table(study / "results" / dataset / model / "predictions.parquet").to_pylist()


def git(study, *arguments):
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@localhost", *arguments], cwd=study, check=True)


def model_runs(study):
    """The runs of whole models in the study's database, newest first."""
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{study / 'mlflow.db'}")
    experiments = [each.experiment_id for each in client.search_experiments()]
    return client.search_runs(experiments, "tags.`hlstcm.level` = 'model'")


def save_own_files(study, model):
    """Does what a user might in models/ and results/, and returns each file with its content."""
    folder, results = study / "models/folder" / model, study / "results/folder" / model
    copies = [study / "models/best_v1", folder.with_name("best"), folder / "folds/best-seed0"]
    fold = next((folder / "folds").iterdir())
    for copy in copies:
        shutil.copytree(fold, copy)
    notes = [each / "note.txt" for each in (study / "models", folder, fold, study / "results", results)]
    notes += [folder / "pose.tflite", results / "plots/confusion-mine.png"]
    for note in notes:
        note.write_text("mine")
    return {file: file.read_bytes() for file in (*notes, *(file for copy in copies for file in copy.iterdir()))}


def lost(files):
    return [file for file, content in files.items() if not file.exists() or file.read_bytes() != content]


def family(process):
    try:
        return psutil.Process(process.pid).children(recursive=True)
    except psutil.NoSuchProcess:
        return []


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def skeleton_clip(path, label, seed):
    """Two walkers who come together or move apart."""
    random = np.random.default_rng(seed)
    body = np.stack([random.normal(0, 12, 15), np.linspace(-80, 80, 15)], axis=-1)
    gaps = np.linspace(200, 60, 20)[:: 1 if label == "meet" else -1]
    centres = np.stack([np.stack([400 + side * gaps, np.full(20, 300)], axis=-1) for side in (-1, 1)], axis=1)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, keypoints=centres[:, :, None] + body + random.normal(0, 1, (20, 2, 15, 2)), skeleton="sbu15", fps=15)


def skeleton_folder(folder, per_class=8):
    """A clips.csv with two folds, and labels that pages and spreadsheets would like to interpret."""
    rows = ["path,label,fold"]
    for number in range(2 * per_class):
        label = "meet" if number < per_class else "=<b>01</b>"
        skeleton_clip(folder / f"clip {number}.npz", label, number)
        rows.append(f"clip {number}.npz,{label},{number % 2 + 1}")
    (folder / "clips.csv").write_text("\n".join(rows) + "\n")
    return folder
